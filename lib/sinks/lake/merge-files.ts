import { createHash } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { pMapIterable } from 'p-map';
import { SetupError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { folderStore } from '../../files/folder-store.js';
import { openParquet, type ParquetReader, readParquet } from '../../files/parquet/reader.js';
import { writeParquet } from '../../files/parquet/writer.js';
import type { Store, StoredObject } from '../../files/store.js';
import { fileSchema, placeOf } from './columns.js';
import { mergedKey } from './layout.js';
import { type Batches, orderBy, sortRows } from './sort.js';
import { keyFields, type LakeTable } from './table.js';

export interface MergeOptions {
  readonly runBytes: number;
  /** Throws when it is time to stop. */
  readonly checkpoint: () => void;
}

const WHOLE_READ_BYTES = 4 << 20;
export const REQUESTS_AT_ONCE = 8;
const MAX_REMEMBERED_IDS = 100_000;
const MAX_HELD_SNAPSHOTS = 10_000;
const DRAFT = 'draft.parquet';

/**
 * Writes one file that holds all the changes of `inputs`, and verifies it. It is named after them, so
 * it is never one of them, and two compactors with the same inputs write the same object.
 */
export async function mergeFiles(
  store: Store,
  table: LakeTable,
  inputs: readonly StoredObject[],
  { runBytes, checkpoint }: MergeOptions,
): Promise<{ rows: number; repeats: number }> {
  const schema = fileSchema(table.columns);
  const key = keyFields(table) ?? [];
  const recipe = JSON.stringify([schema, key, inputs.map((input) => [input.key, input.size])]);
  const output = mergedKey(posix.dirname(inputs[0]?.key ?? ''), recipe);
  const [idAt, opAt, timeAt] = [
    placeOf(schema, '_event_id'),
    placeOf(schema, '_op'),
    placeOf(schema, '_event_time'),
  ];
  const scratch = folderStore(await mkdtemp(join(tmpdir(), 'tailrace-compact-')));
  const [read, repeated, written] = [new IdChecksum(idAt), new IdChecksum(idAt), new IdChecksum(idAt)];

  async function* readInputs(): Batches {
    const readers = pMapIterable(inputs, (input) => open(store, input), { concurrency: REQUESTS_AT_ONCE });
    for await (const reader of readers) {
      for await (const rows of conformed(reader, schema, table.prefix)) {
        checkpoint();
        for (const row of rows) read.add(row);
        yield rows;
      }
    }
  }

  /** Keeps the same copy of a change as the views do. They drop any copies that lie too far apart to be seen here. */
  async function* withoutCopies(sorted: Batches): Batches {
    const byKey = orderBy(schema, key);
    const seen = new Set<Value | undefined>();
    // A key's snapshots are held back, since a later copy takes an earlier one's place, and keeps its time.
    const snapshots = new Map<Value | undefined, Value[]>();
    let previous: Value[] = [];
    for await (const rows of sorted) {
      checkpoint();
      const kept: Value[][] = [];
      for (const row of rows) {
        const [id, isSnapshot, isNewKey] = [row[idAt], row[opAt] === 'snapshot', byKey(previous, row) !== 0];
        if (isNewKey || seen.size === MAX_REMEMBERED_IDS) seen.clear();
        if (snapshots.size && (isNewKey || !isSnapshot || snapshots.size === MAX_HELD_SNAPSHOTS)) {
          kept.push(...snapshots.values());
          snapshots.clear();
        }
        previous = row;
        const earlier = snapshots.get(id);
        if (snapshots.delete(id) || seen.has(id)) repeated.add(row);
        else if (!isSnapshot) kept.push(row);
        if (isSnapshot) snapshots.set(id, earlier ? row.with(timeAt, earlier[timeAt] ?? null) : row);
        else seen.add(id);
      }
      yield kept;
    }
    yield [...snapshots.values()];
  }

  try {
    const compare = orderBy(schema, [...key, '_position', '_event_id', '_event_time']);
    const sorted = sortRows(readInputs(), { schema, compare, scratch, runBytes });
    await scratch.put(DRAFT, writeParquet(schema, withoutCopies(sorted)));
    for await (const rows of (await openParquet(scratch, DRAFT)).batches()) {
      checkpoint();
      for (const row of rows) written.add(row);
    }
    if (!read.isSumOf(written, repeated))
      throw new Error('the merged file lacks changes, so it was not kept');
    await store.put(output, scratch.stream(DRAFT));
    if ((await checksum(store.stream(output))) !== (await checksum(scratch.stream(DRAFT)))) {
      throw new Error(
        `${output} differs from what was sent, so its inputs were kept; delete it and compact again`,
      );
    }
  } finally {
    await rm(scratch.location, { recursive: true, force: true });
  }
  return { rows: written.rows, repeats: repeated.rows };
}

async function open(store: Store, { key, size }: StoredObject): Promise<ParquetReader> {
  if (size > WHOLE_READ_BYTES) return openParquet(store, key, size);
  const bytes = await store.get(key);
  if (!bytes) throw new Error(`${key} has gone`);
  return readParquet(bytes, `${store.location}/${key}`);
}

/** The file's rows in the prefix's present schema, with null for the columns that are newer. */
async function* conformed(reader: ParquetReader, schema: Schema, prefix: string): Batches {
  const names = reader.schema.columns.map(({ name }) => name);
  const indexes = schema.columns.map(({ name }) => names.indexOf(name));
  if (indexes.filter((at) => at >= 0).length < names.length) {
    throw new SetupError(`a file of "${prefix}" has a column that its table.json lacks`, 'restore that file');
  }
  for await (const rows of reader.batches()) {
    yield names.length === indexes.length ? rows : rows.map((row) => indexes.map((at) => row[at] ?? null));
  }
}

/** Counts rows and sums their ids, which gives the same result in any order. */
class IdChecksum {
  rows = 0;
  #sum = 0;

  constructor(readonly idAt: number) {}

  add(row: readonly Value[]): void {
    const id = String(row[this.idAt]);
    let code = 0;
    for (let at = 0; at < id.length; at++) code = (Math.imul(code, 31) + id.charCodeAt(at)) | 0;
    this.#sum = (this.#sum + code) | 0;
    this.rows++;
  }

  isSumOf(a: IdChecksum, b: IdChecksum): boolean {
    return this.rows === a.rows + b.rows && this.#sum === ((a.#sum + b.#sum) | 0);
  }
}

async function checksum(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}
