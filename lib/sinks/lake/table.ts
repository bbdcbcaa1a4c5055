import { isDeepStrictEqual } from 'node:util';
import type { Diagnosis } from '../../event/errors.js';
import { SetupError } from '../../event/errors.js';
import type { Mark } from '../../event/order.js';
import type { Column } from '../../event/schema.js';
import { SECONDS_PER_DAY } from '../../event/temporal.js';
import { mayBeOneTable, qualifiedName, type SourceTable } from '../../event/wa-event.js';
import type { Store } from '../../files/store.js';
import { fieldNamer, type LakeColumn, withoutLimits } from './columns.js';
import { TABLE_FILE, TABLES_FOLDER } from './layout.js';
import { parseNote, type TableStore } from './notes.js';

const FORMAT = 1;

/** Kinds of row that cost the views more work, so they handle only those that have been written. */
export type Feature =
  | 'partial'
  | 'moves'
  | 'truncates'
  | 'elements'
  | 'witnesses'
  | 'loads'
  | 'arrivals'
  | 'images'
  | 'owners'
  // The prefix was begun in format 2, and so is spared the work that format 1 takes.
  | 'format2';

/** Whether some rows may have been written with the positions and ids of format 1, and with no owner. */
export function hasFormat1({ revision, features }: LakeTable): boolean {
  return revision > 0 && !features.includes('format2');
}

/** What is known about one prefix. It is only added to, and always before the files that need it. */
export interface LakeTable {
  readonly format: typeof FORMAT;
  readonly prefix: string;
  /** Rises with every change. */
  readonly revision: number;
  readonly columns: readonly LakeColumn[];
  /** Names of the columns that tell rows apart; for an exploded list, that tell parents apart. */
  readonly key?: readonly string[];
  /** The columns that tell one parent's elements apart. */
  readonly elementKey?: readonly string[];
  readonly sources: readonly string[];
  readonly mappings: readonly string[];
  readonly features: readonly Feature[];
  /** The latest truncate of each source. Releases before this field left it to the files. */
  readonly truncates?: readonly (Mark & { readonly source: string })[];
  /** Each `restartedAt` that a mapping has given a source, in epoch milliseconds and in order. */
  readonly restarts?: readonly { readonly source: string; readonly at: number }[];
  /** The sources whose keys have timelines, and since when in epoch milliseconds; 0 if from the first file. */
  readonly timelines?: readonly { readonly source: string; readonly since: number }[];
  /** The mappings that keep an Iceberg table of it; since when every file has gone to the inbox, or 0; and its Glue database. */
  readonly iceberg?: {
    readonly mappings: readonly string[];
    readonly since: number;
    readonly database?: string;
  };
  /** The earliest partition, and the furthest that one has lain in the future. */
  readonly firstDay?: string;
  readonly daysAhead: number;
}

export interface StoredTable {
  readonly table: LakeTable;
  /** Undefined when the prefix has never been written. */
  readonly version?: string;
}

export async function readLakeTable(store: TableStore, prefix: string): Promise<StoredTable> {
  const key = TABLES_FOLDER + prefix + TABLE_FILE;
  const stored = await store.getVersioned(key);
  if (!stored) {
    const nothing = { columns: [], sources: [], mappings: [], features: [] };
    return { table: { format: FORMAT, prefix, revision: 0, daysAhead: 0, ...nothing } };
  }
  const table = await parseNote<LakeTable | null>(store, key, stored.bytes);
  if (table?.format !== FORMAT) {
    throw new SetupError(`${store.location}/${key} is not in lake format ${FORMAT}`, 'upgrade Tailrace');
  }
  return { table, version: stored.version };
}

/** The table as it was saved, or undefined when another writer has changed it since `version`. */
export async function saveLakeTable(
  store: TableStore,
  { table, version }: StoredTable,
): Promise<LakeTable | undefined> {
  // The clock keeps revisions rising for the catalog, even if the lake is emptied and begun again.
  const saved = { ...table, revision: Math.max(table.revision + 1, Date.now()) };
  const key = TABLES_FOLDER + table.prefix + TABLE_FILE;
  return (await store.putIf(key, JSON.stringify(saved, null, 1), version)) ? saved : undefined;
}

/** The tables that these mappings have written, or all of them. */
export async function listTables(
  store: Store,
  mappings?: readonly { name: string; parquet?: { prefix: string } }[],
): Promise<LakeTable[]> {
  const tables: LakeTable[] = [];
  for await (const { key } of store.list(TABLES_FOLDER)) {
    if (!key.endsWith(TABLE_FILE)) continue;
    const { table } = await readLakeTable(store, key.slice(TABLES_FOLDER.length, -TABLE_FILE.length));
    const isWanted = mappings?.some(
      ({ name, parquet }) => table.mappings.includes(name) || parquet?.prefix === table.prefix,
    );
    if (isWanted ?? true) tables.push(table);
  }
  return tables;
}

export function withColumns(
  table: LakeTable,
  added: readonly Column[],
  format?: string,
  styled = (name: string) => name,
): LakeTable {
  const fieldFor = fieldNamer(table.columns);
  // A name that is already in style keeps it, and a like-named one is numbered.
  const isRespelt = ({ name }: Column) => Number(styled(name) !== name);
  const fields = new Map(
    added.toSorted((a, b) => isRespelt(a) - isRespelt(b)).map(({ name }) => [name, fieldFor(styled(name))]),
  );
  const columns = added.map(({ name, type }) => ({
    name,
    field: fields.get(name) as string,
    type: withoutLimits(type),
    format,
  }));
  return { ...table, columns: [...table.columns, ...columns] };
}

/** The name that the prefix knows a source by. A backfill may spell it unlike the stream. */
export function sourceName(table: LakeTable, source: SourceTable): string {
  if (source.anonymous && table.sources[0] !== undefined) return table.sources[0];
  const name = qualifiedName(source);
  if (source.format.exactNames || table.sources.includes(name)) return name;
  const alike = table.sources.filter((known) => mayBeOneTable(known, name));
  return alike.length === 1 ? (alike[0] as string) : name;
}

export function keyFields({ key, columns }: LakeTable): string[] | undefined {
  return key?.map((name) => columns.find((column) => column.name === name)?.field ?? name);
}

export function noKeyNotice({ prefix }: LakeTable): Diagnosis {
  const problem = `no key is known for the lake prefix "${prefix}", so it has no _current view`;
  return { problem, remedy: 'set keyColumns in its mapping' };
}

export function withTruncate(table: LakeTable, source: string, truncate: Mark): LakeTable {
  const others = table.truncates?.filter((each) => each.source !== source) ?? [];
  return { ...table, truncates: [...others, { ...truncate, source }] };
}

export function timelinesSince({ timelines }: LakeTable, source: string): number | undefined {
  return timelines?.find((each) => each.source === source)?.since;
}

/** Without `since`, the source's timelines are given up. The same object when nothing changes. */
export function withTimelines(table: LakeTable, source: string, since: number | undefined): LakeTable {
  if (timelinesSince(table, source) === since) return table;
  const others = table.timelines?.filter((each) => each.source !== source) ?? [];
  return { ...table, timelines: since === undefined ? others : [...others, { source, since }] };
}

/** The table once it covers these rows. It is the same object when nothing was new. */
export function covering(
  table: LakeTable,
  rows: { source: string; mapping: string; features: Iterable<Feature>; days: Iterable<string> },
): LakeTable {
  const days = [...rows.days, ...(table.firstDay ? [table.firstDay] : [])].sort();
  const ahead = Math.ceil((Date.parse(days.at(-1) ?? '') - Date.now()) / (SECONDS_PER_DAY * 1000));
  const next = {
    ...table,
    sources: [...new Set([...table.sources, rows.source])],
    mappings: [...new Set([...table.mappings, rows.mapping])],
    features: [...new Set([...table.features, ...rows.features])],
    firstDay: days[0],
    daysAhead: Math.max(table.daysAhead, ahead),
  };
  return isDeepStrictEqual(next, table) ? table : next;
}

const FRESH_MS = 60_000;

/** Tables only grow, so an old copy is safe to write with, and a change to one finds out that it is old. */
export class TableCache {
  readonly #known = new Map<string, StoredTable & { readonly expires: number }>();

  constructor(readonly store: TableStore) {}

  async read(prefix: string, mustBeNewest = false): Promise<StoredTable> {
    const known = this.#known.get(prefix);
    // A batch that the filter leaves out saves no table, and so would not find out that there now are files.
    return known?.version && !mustBeNewest && Date.now() < known.expires ? known : this.#fetch(prefix);
  }

  /** Undefined when the copy was old. Either way, `read` then gives the newest. */
  async save(changed: StoredTable): Promise<LakeTable | undefined> {
    const saved = await saveLakeTable(this.store, changed);
    await this.#fetch(changed.table.prefix);
    return saved;
  }

  async #fetch(prefix: string): Promise<StoredTable> {
    const stored = await readLakeTable(this.store, prefix);
    this.#known.set(prefix, { ...stored, expires: Date.now() + FRESH_MS });
    return stored;
  }
}
