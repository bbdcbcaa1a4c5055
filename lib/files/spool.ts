import { createWriteStream, readSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Value } from '../event/value.js';
import { packRows, unpackRows } from './packed-rows.js';
import { weigh } from './parquet/writer.js';
import type { RowSet, RowValues } from './row-set.js';
import { inTemporaryFolder } from './temporary.js';

type Batches = AsyncIterable<readonly RowValues[]> | Iterable<readonly RowValues[]>;

const BATCH_WEIGHT = 2 << 20;

/** Rows that wait in a temporary file, in blocks of these lengths. */
export interface Spool {
  readonly path: string;
  readonly lengths: readonly number[];
  readonly isCompressed: boolean;
}

/** Reads every row into a private temporary file, and lets `work` read that as often as it needs. */
export function spooled(
  source: RowSet['batches'],
  work: (again: () => RowSet['batches']) => Promise<void>,
): Promise<void> {
  return inTemporaryFolder(async (folder) => {
    const spool = await writeSpool(join(folder, 'rows'), evenBatches(source, BATCH_WEIGHT));
    await work(() => readSpool(spool));
  });
}

export async function writeSpool(path: string, batches: Batches, isCompressed = false): Promise<Spool> {
  const lengths: number[] = [];
  async function* blocks() {
    for await (const rows of batches) {
      const block = isCompressed ? deflateRawSync(packRows(rows), { level: 1 }) : packRows(rows);
      lengths.push(block.length);
      yield block;
    }
  }
  await pipeline(blocks, createWriteStream(path, { highWaterMark: 1 << 20 }));
  return { path, lengths, isCompressed };
}

/** Gives the batches as they were written, and holds one at a time. */
export async function* readSpool({ path, lengths, isCompressed }: Spool): AsyncGenerator<Value[][]> {
  const file = await open(path);
  try {
    for (const length of lengths) {
      const buffer = Buffer.allocUnsafe(length);
      // A block is small, and waiting for another thread would take longer than reading it.
      const block = buffer.subarray(0, readSync(file.fd, buffer));
      yield unpackRows(isCompressed ? inflateRawSync(block) : block);
    }
  } finally {
    await file.close();
  }
}

/** The same rows, in batches that each take about `limit` bytes of memory. */
export async function* evenBatches<Row>(
  source: AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>,
  limit: number,
): AsyncGenerator<Row[]> {
  const rows: Row[] = [];
  let weight = 0;
  for await (const batch of source) {
    for (const cells of batch) {
      rows.push(cells);
      weight += weigh(cells);
      if (weight < limit) continue;
      yield rows.splice(0);
      weight = 0;
    }
  }
  if (rows.length > 0) yield rows;
}
