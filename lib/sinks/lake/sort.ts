import { Heap } from 'heap-js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { openParquet } from '../../files/parquet/reader.js';
import { weigh, writeParquet } from '../../files/parquet/writer.js';
import type { Store } from '../../files/store.js';

type Row = Value[];
export type Batches = AsyncIterable<readonly Row[]>;

export interface SortOptions {
  readonly schema: Schema;
  readonly compare: (a: Row, b: Row) => number;
  /** Where sorted runs wait. */
  readonly scratch: Store;
  /** Roughly the memory that the rows of one run may take. */
  readonly runBytes: number;
}

const FAN_IN = 32;

/** An external merge sort: it holds one run, or one small row group from each of a few runs. */
export async function* sortRows(input: Batches, options: SortOptions): Batches {
  const { schema, compare, scratch, runBytes } = options;
  const runs: string[] = [];
  let spilled = 0;
  async function spill(batches: Batches | Row[][]): Promise<void> {
    const key = `run-${spilled++}.parquet`;
    await scratch.put(key, writeParquet(schema, batches, runBytes / FAN_IN));
    runs.push(key);
  }

  let rows: Row[] = [];
  let weight = 0;
  for await (const batch of input) {
    for (const row of batch) {
      rows.push(row);
      weight += weigh(row);
      if (weight < runBytes) continue;
      await spill([rows.sort(compare)]);
      [rows, weight] = [[], 0];
    }
  }
  rows.sort(compare);
  if (runs.length === 0) {
    yield rows;
    return;
  }
  await spill([rows.splice(0)]);
  while (runs.length > FAN_IN) await spill(merge(runs.splice(0, FAN_IN), options));
  yield* merge(runs, options);
}

interface Cursor {
  readonly batches: AsyncIterator<Row[]>;
  readonly rows: readonly Row[];
  at: number;
}

async function* merge(runs: readonly string[], { compare, scratch }: SortOptions): Batches {
  const head = ({ rows, at }: Cursor) => rows[at] as Row;
  const cursors = new Heap<Cursor>((a, b) => compare(head(a), head(b)));
  async function refill(batches: AsyncIterator<Row[]>): Promise<void> {
    const { done, value } = await batches.next();
    if (!done) cursors.push({ batches, rows: value, at: 0 });
  }

  for (const key of runs) await refill((await openParquet(scratch, key)).batches());
  const merged: Row[] = [];
  for (let cursor = cursors.pop(); cursor; cursor = cursors.pop()) {
    merged.push(head(cursor));
    if (++cursor.at < cursor.rows.length) cursors.push(cursor);
    else {
      yield merged.splice(0);
      await refill(cursor.batches);
    }
  }
  for (const key of runs) await scratch.delete(key);
}
