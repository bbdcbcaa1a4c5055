import { Heap } from 'heap-js';
import { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import { allEnded } from '../../event/promises.js';
import type { Schema } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import type { Value } from '../../event/value.js';
import { openParquet } from '../../files/parquet/reader.js';
import { weigh, writeParquet } from '../../files/parquet/writer.js';
import type { Store } from '../../files/store.js';

type Cells = Value[];
export type Batches = AsyncIterable<readonly Cells[]>;

export interface SortOptions {
  readonly schema: Schema;
  readonly compare: (a: Cells, b: Cells) => number;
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
  async function spill(batches: Batches | Cells[][]): Promise<void> {
    const key = `run-${spilled++}.parquet`;
    await scratch.put(key, writeParquet(schema, batches, runBytes / FAN_IN));
    runs.push(key);
  }

  let rows: Cells[] = [];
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

async function* merge(runs: readonly string[], { compare, scratch }: SortOptions): Batches {
  const readers = await Promise.all(runs.map((key) => openParquet(scratch, key)));
  yield* mergeSorted(
    readers.map((reader) => reader.batches()),
    compare,
  );
  for (const key of runs) await scratch.delete(key);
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
  for (let cursor = cursors.pop(); cursor; cursor = cursors.pop()) {
    merged.push(head(cursor));
    if (++cursor.at < cursor.rows.length) cursors.push(cursor);
    else {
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
  if (typeof a !== 'object') return a < b ? -1 : a > b ? 1 : 0;
  if (a instanceof Temporal && b instanceof Temporal) return a.seconds - b.seconds || a.nanos - b.nanos;
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b);
  // Doubles that differ are in the right order, and the text settles those that do not.
  const rough = a instanceof Decimal && b instanceof Decimal ? Number(a.text) - Number(b.text) : 0;
  return rough || compareValues(toText(a), toText(b));
}
