import { pMapIterable } from 'p-map';
import { chunk, sum } from '../../../event/collections.js';
import { SetupError } from '../../../event/errors.js';
import type { Schema } from '../../../event/schema.js';
import { RowGroups } from '../../../files/parquet/row-groups.js';
import { weigh } from '../../../files/parquet/writer.js';
import type { Ranges, Store, StoredObject } from '../../../files/store.js';
import type { Row } from './shape.js';
import { REQUESTS_AT_ONCE } from './version.js';

const MAX_FILES = 1000;
const PART_BYTES = 16 << 20;
/** Roughly the memory that a part's values may take. */
const PART_WEIGHT = 64 << 20;

/** Some files' rows, in order of arrival. */
export interface Part {
  readonly files: readonly StoredObject[];
  readonly rows: readonly Row[];
}

/** The oldest files of an inbox, and one more than a part can take if there are so many. */
export async function firstFiles(store: Store, folder: string): Promise<StoredObject[]> {
  const files: StoredObject[] = [];
  for await (const file of store.list(folder)) if (files.push(file) > MAX_FILES) break;
  return files;
}

/** Reads whole files until it has `maxRows`. One that another merger has taken counts as empty. */
export async function readPart(
  store: Store,
  schema: Schema,
  listed: readonly StoredObject[],
  maxRows: number,
): Promise<Part> {
  const [wanted = []] = chunk(listed, ({ size }) => size, PART_BYTES, MAX_FILES);
  const [files, rows]: [StoredObject[], Row[]] = [[], []];
  let weight = 0;
  const fetch = async (file: StoredObject) => ({ file, bytes: await store.get(file.key) });
  for await (const { file, bytes } of pMapIterable(wanted, fetch, { concurrency: REQUESTS_AT_ONCE })) {
    files.push(file);
    for await (const batch of bytes
      ? lakeRows(inMemory(bytes), `${store.location}/${file.key}`, schema)
      : []) {
      for (const row of batch) rows.push(row);
      weight += sum(batch, (row) => sum(row, (value) => (value === null ? 8 : weigh(value))));
    }
    if (rows.length >= maxRows || weight >= PART_WEIGHT) break;
  }
  return { files, rows };
}

function inMemory(bytes: Uint8Array): Ranges {
  const { buffer } = new Uint8Array(bytes);
  return { byteLength: buffer.byteLength, slice: async (start, end) => buffer.slice(start, end) };
}

/** The rows of one of the lake's files in the prefix's present schema, with null for the columns that are newer. */
export async function* lakeRows(ranges: Ranges, name: string, schema: Schema): AsyncGenerator<Row[]> {
  const file = await RowGroups.open(ranges, name);
  const byName = new Map(file.columns.map((column) => [column.name, column]));
  const columns = schema.columns.map((column) => byName.get(column.name));
  if (columns.filter(Boolean).length < byName.size)
    throw new SetupError(`${name} has a column that its prefix's table.json lacks`, 'restore that file');
  for await (const slab of file.read(file.columns)) {
    const readers = await Promise.all(columns.map((column) => (column ? slab.column(column) : () => null)));
    yield Array.from({ length: slab.length }, (_, row) => readers.map((read) => read(row)));
  }
}
