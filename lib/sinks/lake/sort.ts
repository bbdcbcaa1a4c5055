import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Heap } from 'heap-js';
import { sum } from '../../event/collections.js';
import { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import { allEnded } from '../../event/promises.js';
import type { Schema } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import type { Value } from '../../event/value.js';
import { weigh } from '../../files/parquet/writer.js';
import { evenBatches, readSpool, type Spool, writeSpool } from '../../files/spool.js';

type Cells = Value[];
export type Batches = AsyncIterable<readonly Cells[]>;

export interface SortOptions {
  readonly compare: (a: Cells, b: Cells) => number;
  /** Where sorted runs wait. */
  readonly folder: string;
  /** Roughly the memory that the rows of one run may take. */
  readonly runBytes: number;
}

const MAX_FAN_IN = 256;
/** Compressing a run takes longer than the rest of sorting it, so it begins only when the disk may need it. */
const PLAIN_BYTES = 1 << 30;

/** An external merge sort: it holds one run, or one small batch from each of several runs. */
export async function* sortRows(input: Batches, { compare, folder, runBytes }: SortOptions): Batches {
  const batchBytes = (2 * runBytes) / MAX_FAN_IN;
  const runs: Spool[] = [];
  let spilled = 0;
  async function spill(sorted: Batches | Cells[][]): Promise<void> {
    const isCompressed = sum(runs, ({ lengths }) => sum(lengths, Number)) > PLAIN_BYTES;
    runs.push(
      await writeSpool(join(folder, `run-${spilled++}`), evenBatches(sorted, batchBytes), isCompressed),
    );
  }
  async function* merge(some: readonly Spool[]): Batches {
    const readers = some.map(readSpool);
    try {
      yield* mergeSorted(readers, compare);
    } finally {
      for (const reader of readers) await reader.return(undefined);
    }
    for (const { path } of some) await rm(path);
  }

  const rows: Cells[] = [];
  let [weight, heaviest] = [0, 0];
  for await (const batch of input) {
    for (const row of batch) {
      const own = weigh(row);
      rows.push(row);
      weight += own;
      heaviest = Math.max(heaviest, own);
      if (weight < runBytes) continue;
      await spill([rows.splice(0).sort(compare)]);
      weight = 0;
    }
  }
  rows.sort(compare);
  if (runs.length === 0) {
    yield rows;
    return;
  }
  await spill([rows.splice(0)]);
  // A batch holds at least one row, however large.
  const fanIn = Math.max(Math.min(Math.floor((2 * runBytes) / heaviest), MAX_FAN_IN), 2);
  while (runs.length > fanIn) {
    const count = Math.min(runs.length - fanIn + 1, fanIn);
    await spill(merge(runs.slice(0, count)));
    runs.splice(0, count);
  }
  yield* merge(runs);
}

interface Cursor {
  readonly batches: AsyncIterator<readonly Cells[]>;
  readonly rows: readonly Cells[];
  at: number;
}

/** Makes one sorted run of several, holding one batch of each. */
export async function* mergeSorted(runs: readonly Batches[], compare: SortOptions['compare']): Batches {
  const head = ({ rows, at }: Cursor) => rows[at] as Cells;
  const cursors = new Heap<Cursor>((a, b) => compare(head(a), head(b)));
  async function refill(batches: Cursor['batches']): Promise<void> {
    const { done, value } = await batches.next();
    if (!done && value.length === 0) return refill(batches);
    if (!done) cursors.push({ batches, rows: value, at: 0 });
  }

  await allEnded(runs.map((run) => refill(run[Symbol.asyncIterator]())));
  const merged: Cells[] = [];
  for (let cursor = cursors.peek(); cursor; cursor = cursors.peek()) {
    merged.push(head(cursor));
    if (cursor.at + 1 < cursor.rows.length) {
      cursor.at++;
      cursors.replace(cursor);
    } else {
      cursors.pop();
      yield merged.splice(0);
      await refill(cursor.batches);
    }
  }
}

/** Orders rows by the named columns, nulls first. */
export function orderBy(schema: Schema, names: readonly string[]): SortOptions['compare'] {
  const indexes = names.map((name) => schema.columns.findIndex((column) => column.name === name));
  return (a, b) => {
    for (const index of indexes) {
      const order = compareValues(a[index] ?? null, b[index] ?? null);
      if (order !== 0) return order;
    }
    return 0;
  };
}

/** Both are null or of one column's type. */
function compareValues(a: Value, b: Value): number {
  if (a === b) return 0;
  if (a === null || b === null) return a === null ? -1 : 1;
  if (typeof a === 'string') return a < (b as string) ? -1 : 1;
  if (typeof a !== 'object') return a < b ? -1 : a > b ? 1 : 0;
  if (a instanceof Temporal && b instanceof Temporal) return a.seconds - b.seconds || a.nanos - b.nanos;
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b);
  // Doubles that differ are in the right order, and the text settles those that do not.
  const rough = a instanceof Decimal && b instanceof Decimal ? Number(a.text) - Number(b.text) : 0;
  return rough || compareValues(toText(a), toText(b));
}
