import { groupBy } from '../event/collections.js';
import { type Diagnosis, SetupError, within } from '../event/errors.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import { inheriting } from './mask/inherit.js';
import { hasMasks } from './mask/rules.js';
import type { Mapping } from './settings.js';
import { fitsGlob } from './wildcard.js';

/** Each sink goes by the mapping setting that it serves. */
export const SINK_NAMES = ['sql', 'parquet'] as const satisfies (keyof Mapping)[];

export type SinkName = (typeof SINK_NAMES)[number];

/** The events of one source table that one mapping takes, in order of arrival. */
export interface Route {
  readonly mapping: Mapping;
  readonly table: SourceTable;
  readonly events: readonly WAEvent[];
  /** Other source tables may write to the mapping's SQL table. */
  readonly isShared?: boolean;
  /** Other mappings name the same SQL table. */
  readonly hasPeers?: boolean;
}

export function sinksOf(mappings: readonly Mapping[]): SinkName[] {
  return SINK_NAMES.filter((sink) => mappings.some((mapping) => mapping[sink]));
}

const EXACT = Number.MAX_SAFE_INTEGER;

/**
 * The mappings that take a table to `sink`: of those whose source fits, all the most specific ones.
 * An exact name beats a glob, and a glob beats one with fewer literal characters. Each comes with
 * what it inherits, so it may not be the object in `mappings`.
 */
export function mappingsFor(table: SourceTable, mappings: readonly Mapping[], sink: SinkName): Mapping[] {
  return rightfulMappings(table, mappings, sink).filter(({ isSkipped }) => !isSkipped);
}

/** As {@link mappingsFor}, with those that `--only` skips. */
export function rightfulMappings(
  table: SourceTable,
  mappings: readonly Mapping[],
  sink: SinkName,
): Mapping[] {
  // A mapping that hides columns wins even for a sink that it does not write, or a broader one would show them there.
  const candidates = mappings.filter(
    (mapping) => (mapping[sink] || hidesColumns(mapping)) && takesTable(mapping, table),
  );
  const highest = Math.max(...candidates.map(specificity));
  return candidates
    .filter((mapping) => mapping[sink] && specificity(mapping) === highest)
    .map((mapping) => asAppliedTo(table, mapping, mappings));
}

export function hidesColumns(mapping: Mapping): boolean {
  return hasMasks(mapping) || mapping.exclude.length > 0;
}

/** The mapping with what the table's broader mappings hide, whichever sink they write and even if they are paused. */
export function asAppliedTo(table: SourceTable, mapping: Mapping, mappings: readonly Mapping[]): Mapping {
  const broader = mappings
    .filter((other) => specificity(other) < specificity(mapping) && takesTable(other, table))
    .sort((a, b) => specificity(b) - specificity(a) || (a.name < b.name ? -1 : 1));
  return inheriting(mapping, [...groupBy(broader, specificity).values()], table);
}

/** Whether the mapping's `source` fits the table and its `excludeSources` do not. */
export function takesTable(mapping: Mapping, table: SourceTable): boolean {
  return fits(mapping.source, table) && !mapping.excludeSources.some((glob) => fits(glob, table));
}

/** The table that a mapping's `source` names, for when no sample shows it. */
export function namedTable({ source }: Pick<Mapping, 'source'>): SourceTable {
  const dot = source.lastIndexOf('.');
  const format = { name: 'unknown', absent: 'null', conventions: {} } as const;
  return { format, schema: dot < 0 ? undefined : source.slice(0, dot), name: source.slice(dot + 1) };
}

/** A table's own stream is attached on purpose, so mappings that miss it are a mistake. */
export function unnamedStreams(tables: Iterable<SourceTable>, mappings: readonly Mapping[]): Diagnosis[] {
  return [...tables]
    .filter((table) => mappings.length && !mappings.some(({ source }) => fits(source, table)))
    .map(({ name }) => ({
      problem: `no mapping has the source "${name}"`,
      remedy: "add one, minding the name's case",
    }));
}

/** Names the mapping in each problem of a wrong set-up. */
export async function inMapping<T>({ name }: Mapping, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    const place = `mapping "${name}"`;
    throw SetupError.of(
      error.all.map((each) => (each.problem.startsWith(place) ? each : within(place, each))),
    );
  }
}

/** Fills in `${table}` and `${schema}` verbatim, so the caller quotes the result. */
export function expandName(template: string, table: Pick<SourceTable, 'schema' | 'name'>): string {
  return template.replace(/\$\{(table|schema)\}/g, (_, part) =>
    part === 'table' ? table.name : (table.schema ?? ''),
  );
}

function fits(glob: string, table: SourceTable): boolean {
  const normalised = (name: string) => (table.format.exactNames ? name : name.toLowerCase());
  const pattern = normalised(glob);
  if (fitsGlob(normalised(table.name), pattern)) return true;
  if (!glob.includes('.')) return false;
  // A schema may itself be qualified, as in SQL Server's database.schema.table.
  const parts = normalised(qualifiedName(table)).split('.');
  const schemaParts = table.schema ? table.schema.split('.').length : 0;
  return parts.some((_, from) => from < schemaParts && fitsGlob(parts.slice(from).join('.'), pattern));
}

function specificity({ source }: Mapping): number {
  const literal = source.replace(/[*?]/g, '');
  return literal === source ? EXACT : literal.length;
}

/** Whether all the tables that the mapping's source matches go to one SQL table. */
export function mergesSources({ source, sql }: Mapping): boolean {
  return /[*?]/.test(source) && !sql?.table.includes('${table}');
}
