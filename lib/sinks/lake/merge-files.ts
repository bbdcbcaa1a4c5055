import { createHash } from 'node:crypto';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { pMapIterable } from 'p-map';
import { SetupError } from '../../event/errors.js';
import { mapAtOnce } from '../../event/promises.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { folderStore } from '../../files/folder-store.js';
import { openParquet, type ParquetReader, readParquet } from '../../files/parquet/reader.js';
import { writeParquet } from '../../files/parquet/writer.js';
import { keysOf, type Store, type StoredObject } from '../../files/store.js';
import type { ErasureFile } from '../erasure-file.js';
import { fileSchema, placeOf } from './columns.js';
import { withoutCopies } from './copies.js';
import type { LakeErasure } from './erasures.js';
import { RowEraser } from './erasures.js';
import { mergedKey } from './layout.js';
import { type Batches, orderBy, sortRows } from './sort.js';
import { keyFields, type LakeTable, readLakeTable } from './table.js';

export interface MergeOptions {
  readonly runBytes?: number;
  /** Throws when it is time to stop. */
  readonly checkpoint?: () => void;
  /** The one input is overwritten, for a writer, which may not delete. */
  readonly inPlace?: boolean;
}

const WHOLE_READ_BYTES = 4 << 20;
const RUN_BYTES = 8 << 20;
export const REQUESTS_AT_ONCE = 8;
const DRAFT = 'draft.parquet';

export interface Merged {
  readonly output: StoredObject;
  readonly rows: number;
  readonly repeats: number;
}

/**
 * Puts one file in the place of `inputs`, without what has been erased by the time that it is stored.
 * Undefined when someone else has taken one of them first.
 */
export async function replaceFiles(
  erasureFile: ErasureFile<LakeErasure>,
  prefix: string,
  inputs: readonly StoredObject[],
  options: MergeOptions,
): Promise<Merged | undefined> {
  const { store } = erasureFile;
  const erasures = await erasureFile.read();
  const hasMoreErasures = async () => (await erasureFile.read()) !== erasures;
  // Read after the listing, so that it has every column that the files do.
  const { table } = await readLakeTable(store, prefix);
  const merged = await mergeFiles(store, table, inputs, { ...options, erasures, hasMoreErasures }).catch(
    async (error) => {
      options.checkpoint?.();
      if (!(await wasOvertaken(store, inputs))) throw error;
    },
  );
  if (merged === 'outdated') return replaceFiles(erasureFile, prefix, inputs, options);
  if (!merged) return undefined;
  if (!options.inPlace) await mapAtOnce(inputs, REQUESTS_AT_ONCE, ({ key }) => store.delete(key));
  if (!(await hasMoreErasures())) return merged;
  // No later run is sure to come back to this file, so the deadline does not apply.
  return (
    (await replaceFiles(erasureFile, prefix, [merged.output], { ...options, checkpoint: undefined })) ??
    merged
  );
}

/** Whether a read failed because a compactor or an erasure had taken some of these files of one partition. */
export async function wasOvertaken(store: Store, files: readonly StoredObject[]): Promise<boolean> {
  const left = new Set(await keysOf(store, `${posix.dirname(files[0]?.key ?? '')}/`));
  return files.some(({ key }) => !left.has(key));
}

/**
 * Writes one file that holds all the changes of `inputs`, and verifies it. Unless `inPlace`, it is named after
 * them, so it is never one of them, and two compactors with the same inputs write the same object. It writes
 * nothing if more has been erased meanwhile.
 */
async function mergeFiles(
  store: Store,
  table: LakeTable,
  inputs: readonly StoredObject[],
  {
    runBytes = RUN_BYTES,
    checkpoint = () => {},
    inPlace,
    erasures,
    hasMoreErasures,
  }: MergeOptions & { erasures: readonly LakeErasure[]; hasMoreErasures(): Promise<boolean> },
): Promise<Merged | 'outdated'> {
  const schema = fileSchema(table.columns);
  const key = keyFields(table) ?? [];
  const recipe = JSON.stringify([schema, key, inputs.map((input) => [input.key, input.size])]);
  const first = inputs[0]?.key ?? '';
  const output = inPlace ? first : mergedKey(posix.dirname(first), recipe);
  const eraser = new RowEraser(erasures, table, schema);
  const idAt = placeOf(schema, '_event_id');
  const scratch = folderStore(await mkdtemp(join(tmpdir(), 'tailrace-compact-')));
  const [read, repeated, written] = [new IdChecksum(idAt), new IdChecksum(idAt), new IdChecksum(idAt)];

  async function* readInputs(): Batches {
    const readers = pMapIterable(inputs, (input) => open(store, input), { concurrency: REQUESTS_AT_ONCE });
    for await (const reader of readers) {
      for await (const all of conformed(reader, schema, table.prefix)) {
        checkpoint();
        const rows = eraser.surviving(all);
        for (const row of rows) read.add(row);
        yield rows;
      }
    }
  }

  try {
    const compare = orderBy(schema, [...key, '_position', '_event_id', '_event_time']);
    const sorted = sortRows(readInputs(), { compare, folder: scratch.location, runBytes });
    const distinct = withoutCopies(sorted, { schema, key, checkpoint, onRepeat: (row) => repeated.add(row) });
    await scratch.put(DRAFT, writeParquet(schema, distinct));
    for await (const rows of (await openParquet(scratch, DRAFT)).batches()) {
      checkpoint();
      for (const row of rows) written.add(row);
    }
    if (!read.isSumOf(written, repeated))
      throw new Error('the merged file lacks changes, so it was not kept');
    if (await hasMoreErasures()) return 'outdated';
    await store.put(output, scratch.stream(DRAFT));
    if ((await checksum(store.stream(output))) !== (await checksum(scratch.stream(DRAFT)))) {
      throw new Error(
        `${output} differs from what was sent, so its inputs were kept; delete it and compact again`,
      );
    }
    const { size, mtime: modified } = await stat(join(scratch.location, DRAFT));
    return { output: { key: output, size, modified }, rows: written.rows, repeats: repeated.rows };
  } finally {
    await rm(scratch.location, { recursive: true, force: true });
  }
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
