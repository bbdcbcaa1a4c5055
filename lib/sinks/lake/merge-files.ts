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
import { withoutCopies } from './copies.js';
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
  const idAt = placeOf(schema, '_event_id');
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

  try {
    const compare = orderBy(schema, [...key, '_position', '_event_id', '_event_time']);
    const sorted = sortRows(readInputs(), { schema, compare, scratch, runBytes });
    const distinct = withoutCopies(sorted, { schema, key, checkpoint, onRepeat: (row) => repeated.add(row) });
    await scratch.put(DRAFT, writeParquet(schema, distinct));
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
