import { SetupError } from '../../event/errors.js';
import { memoizeWeakly } from '../../event/memoize.js';
import { snapshotOffset } from '../../event/position.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { matchName, styledName } from '../../mapping/names.js';
import type { Mapping } from '../../mapping/settings.js';
import type { DecodedBatch } from '../../pipeline/deliver.js';
import { routeEvents } from '../../pipeline/routing.js';
import type { NoticeListener, Sink } from '../../sinks/sink.js';
import type { Engine } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { quotedName } from '../../sinks/sql/fragments.js';
import { displayName } from '../../sinks/sql/table.js';
import type { Part, Source } from '../../sources/source.js';
import type { FirstPass, Reference } from './order.js';

/** Rows that must be written together are held in memory. */
const MAX_ROWS_TOGETHER = 200_000;

/** The earliest that a row can have been read, so that it never overwrites one that is whole. */
const BELOW_ALL = snapshotOffset(10n ** 15n);

/** What a first pass reads. Its parts have ids of their own, since the tables are read again. */
export function firstPassSource(
  { members }: FirstPass,
  onNotice: NoticeListener,
): Pick<Source, 'parts' | 'width'> {
  const parts = members.flatMap((member) => member.parts);
  async function* readTogether() {
    const events: WAEvent[] = [];
    for (const part of parts) {
      for await (const page of part.read()) {
        if (events.push(...page.events) <= MAX_ROWS_TOGETHER) continue;
        const names = members.map(({ table }) => `"${qualifiedName(table)}"`).join(' and ');
        const remedy = 'if their rows wait, drop one of those foreign keys for the load';
        return onNotice({
          problem: `${names} require each other, and are too large to write together`,
          remedy,
        });
      }
    }
    yield { events };
  }
  const read = parts.length > 1 ? readTogether : (parts[0] as Part).read;
  return { parts: [{ id: `first pass ${parts.map(({ id }) => id)}`, read }], width: 1 };
}

/**
 * Writes to replicas alone, since a log or the lake would keep the unfinished row for good. It counts
 * nothing and sets nothing aside: the tables' own load meets the same faults, and does both.
 */
export function firstPassWriter(
  { blanked, rigid }: FirstPass,
  mappings: readonly Mapping[],
  sink: Sink,
  engine: Engine,
) {
  const unfinished = memoizeWeakly((table: SourceTable) =>
    memoizeWeakly((mapping: Mapping) =>
      blanked.filter(({ from }) => from.table === table).reduce(withNulls, mapping),
    ),
  );
  return {
    async write({ events }: DecodedBatch) {
      const early = events.map((event) => event.with({ offset: BELOW_ALL }));
      const routes = routeEvents(early, mappings, 'sql')
        .filter(({ mapping }) => mapping.sql?.mode === 'replicate')
        .map((route) => ({ ...route, mapping: unfinished(route.table)(route.mapping) }));
      const { rejected } = await sink.write(routes);
      const waits = ({ from }: Reference) =>
        rejected.some(({ waiting, event }) => waiting && event.table === from.table);
      if (rigid.length > 0 && rigid.every(waits)) throw deadlock(rigid, engine);
      return [];
    },
  };
}

/** It is the mapping that leaves the reference out, so that filters and other columns still see its value. */
function withNulls(mapping: Mapping, { from, mapping: owner, nullable }: Reference): Mapping {
  if (owner.name !== mapping.name) return mapping;
  const columns = { ...mapping.columns };
  const exclude = [...mapping.exclude];
  for (const column of nullable) {
    const name = matchName(column, Object.keys(columns)) ?? column;
    // Or the source column, which is now unread, would be reported or given a column of its own.
    const styledAlike = [...(from.table.types?.keys() ?? [])].filter(
      (each) => styledName(mapping, each) === column,
    );
    exclude.push(columns[name]?.from ?? name, ...styledAlike);
    columns[name] = { expr: 'NULL' };
  }
  return { ...mapping, columns, exclude };
}

function deadlock(rigid: readonly Reference[], engine: Engine): SetupError {
  const tables = [...new Set(rigid.map(({ target }) => `"${displayName(target)}"`))].join(' and ');
  const { target, key } = rigid[0] as Reference;
  const dialect = dialectOf({ engine });
  const { quote } = dialect;
  const alter = `ALTER TABLE ${quotedName(dialect, target)}`;
  const remedy =
    engine === 'postgres'
      ? `run ${alter} ALTER CONSTRAINT ${quote(key.name)} DEFERRABLE`
      : `MySQL cannot defer a check, so let ${key.columns.map(quote).join(', ')} be null, or run ${alter} DROP FOREIGN KEY ${quote(key.name)} for the load`;
  return new SetupError(
    `rows of ${tables} require each other, so none can be written first`,
    `${remedy}, then run the backfill again`,
  );
}
