import { isDeepStrictEqual } from 'node:util';
import { type Diagnosis, within } from '../../event/errors.js';
import type { Column } from '../../event/schema.js';
import { formatType } from '../../event/type-name.js';
import { openStore } from '../../files/file.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { namedTable } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { fitsGlob } from '../../mapping/wildcard.js';
import { listTables } from '../../sinks/lake/table.js';
import type { Engine, Session } from '../../sinks/sql/database.js';
import { describe } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import type { Table } from '../../sinks/sql/table.js';
import { drafted } from '../../sinks/sql/target/growth.js';
import { statedTypes, typeConflicts } from '../../sinks/sql/target/retype.js';
import { targetNameOf } from '../../sinks/sql/target/targets.js';
import { emptyDatabase } from '../../sinks/sql/transports/driver.js';
import { reading } from '../destinations.js';
import type { Locations } from '../locations.js';

export interface Revision {
  readonly old?: Mapping;
  readonly next: Mapping;
}

const inMapping = ({ name }: Mapping, all: readonly Diagnosis[]) =>
  all.map((each) => within(`mapping "${name}"`, each));

/** The changes that the targets cannot follow. One whose location is not given is taken to be as the old mapping made it. */
export async function refusalsOf(
  revisions: readonly Revision[],
  { db, lake, engine }: Locations & { readonly engine: Engine },
): Promise<Diagnosis[]> {
  const refusals = revisions.flatMap(({ next }) => inMapping(next, maskedNonText(next)));
  async function checkTables(session: Session): Promise<void> {
    for (const { old, next } of revisions.filter(({ next }) => next.sql)) {
      const name = targetNameOf({ mapping: next, table: namedTable(next) });
      const isKept = old?.sql?.table === next.sql?.table;
      const table = (db && (await describe(session, name))) || (isKept && old && asDeclared(session, old));
      const conflicts = table ? await typeConflicts(session, next, table) : [];
      refusals.push(
        ...inMapping(
          next,
          conflicts.filter(({ isRefused }) => isRefused),
        ),
      );
    }
  }
  await (db === undefined ? checkTables(emptyDatabase(engine)) : reading(db, checkTables));
  if (lake !== undefined)
    refusals.push(
      ...(await lakeTypeConflicts(
        revisions.map(({ next }) => next),
        lake,
      )),
    );
  for (const { old, next } of revisions) {
    if (!old?.parquet || old.parquet.prefix !== next.parquet?.prefix) continue;
    if (lake === undefined) refusals.push(...prefixConflicts(next, typedColumnsOf(old)));
    const isRekeyed =
      old.keyColumns &&
      next.keyColumns &&
      !isDeepStrictEqual(old.keyColumns.toSorted(), next.keyColumns.toSorted());
    if (isRekeyed || Boolean(old.explode) !== Boolean(next.explode)) {
      const problem = `the prefix "${old.parquet.prefix}" cannot change its key`;
      refusals.push(...inMapping(next, [{ problem, remedy: 'use a new prefix, and backfill it' }]));
    }
  }
  return refusals;
}

/** No masked value would fit these columns. */
function maskedNonText(mapping: Mapping): Diagnosis[] {
  return columnRulesOf(mapping).declared.flatMap(({ name, type, expression, reads: [path = name] }) => {
    const method = maskerOf(mapping).covering(path)?.mask.method ?? 'drop';
    if (expression || !type || method === 'drop' || ['string', 'json', 'list'].includes(type.kind)) return [];
    const problem = `the mask on "${path}" gives text, and column "${name}" is ${formatType(type)}`;
    return { problem, remedy: 'set its type to string, or use drop' };
  });
}

function typedColumnsOf(mapping: Mapping): Column[] {
  return columnRulesOf(mapping).declared.flatMap(({ name, type }) => (type ? { name, type } : []));
}

function asDeclared(session: Session, mapping: Mapping): Table {
  const name = targetNameOf({ mapping, table: namedTable(mapping) });
  const growth = {
    added: typedColumnsOf(mapping),
    widened: [],
    key: mapping.keyColumns ?? [],
    refused: new Map(),
  };
  return drafted(dialectOf(session), name, growth);
}

/** A lake's files are never altered, so a column keeps its first type. */
export async function lakeTypeConflicts(mappings: readonly Mapping[], lake: string): Promise<Diagnosis[]> {
  const writers = mappings.filter(({ parquet }) => parquet);
  const tables = writers.length ? await listTables(openStore(lake), writers) : [];
  return writers.flatMap((mapping) => {
    const { prefix = '' } = mapping.parquet ?? {};
    const glob = prefix.replace(/\$\{\w+\}/g, '*').replace(/\/$/, '');
    return tables
      .filter(
        (table) =>
          fitsGlob(table.prefix, glob) && (table.prefix === prefix || table.mappings.includes(mapping.name)),
      )
      .flatMap(({ columns }) => prefixConflicts(mapping, columns));
  });
}

function prefixConflicts(mapping: Mapping, columns: readonly Column[]): Diagnosis[] {
  const conflicts = [...statedTypes(mapping, columns)]
    .map(([{ name, type }, stated]) => ({ name, held: formatType(type), stated: formatType(stated) }))
    .filter(({ held, stated }) => held !== stated)
    .map(({ name, held, stated }) => ({
      problem: `column "${name}": the prefix holds it as ${held}, not ${stated}`,
      remedy: 'map it under a new name, or use a new prefix',
    }));
  return inMapping(mapping, conflicts);
}
