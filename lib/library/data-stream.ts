import { SetupError } from '../event/errors.js';
import { DATA } from '../event/functions.js';
import type { Schema } from '../event/schema.js';
import type { WAEvent } from '../event/wa-event.js';
import { columnIndex } from '../files/infer.js';
import { mapBatches, type RowSet } from '../files/row-set.js';
import {
  type Input,
  inputFitter,
  type RowInput,
  type SchemaInput,
  type TypeInput,
  toSchema,
  toType,
} from './input.js';
import { distinct, eachRow, explode, inBatches, project, rowPredicate, slice, union } from './operators.js';
import { Row } from './row.js';

export interface DataSource {
  toDataStream(): DataStream;
}

export interface DataSink {
  /** Resolves once every row is durable. After a failure, none is. */
  write(rows: RowSet): Promise<void>;
}

type Items<T> = Iterable<T> | AsyncIterable<T>;
type RowFunction<T> = (row: Row) => T | Promise<T>;

/**
 * A schema and its rows. A stream is a recipe: nothing is read until `to`, `collect`, `count` or a
 * loop asks, each of them reads the source afresh, and rows are read only as fast as they are used.
 */
export class DataStream implements AsyncIterable<Row> {
  readonly #open: () => Promise<RowSet>;

  /** For a source of your own. `open` gives a schema, and batches of values that already fit it. */
  constructor(open: () => Promise<RowSet>) {
    this.#open = open;
  }

  static fromValues(schema: SchemaInput, rows: Items<RowInput>): DataStream {
    return fromItems(toSchema(schema), rows, (row) => row);
  }

  /** One row for each event: what `select` makes of it, or its data. */
  static fromEvents(
    schema: SchemaInput,
    events: Items<WAEvent>,
    select: (event: WAEvent) => RowInput = DATA,
  ): DataStream {
    return fromItems(toSchema(schema), events, select);
  }

  async schema(): Promise<Schema> {
    return (await this.#open()).schema;
  }

  /** Keeps the rows that pass a function, or an expression such as `npv > 0`. */
  filter(test: RowFunction<unknown> | string): DataStream {
    return this.#then((rows) => {
      const passes = typeof test === 'string' ? rowPredicate(test, rows.schema) : test;
      return {
        schema: rows.schema,
        batches: eachRow(rows, passes, (keep, cells) => (keep ? cells : undefined)),
      };
    });
  }

  /** Replaces each row. The new rows must fit `schema`, which by default stays as it is. */
  map(change: RowFunction<RowInput>, schema?: SchemaInput): DataStream {
    return this.#then((rows) => {
      const { columns } = schema ? toSchema(schema) : rows.schema;
      return { ...rows, schema: { columns }, batches: eachRow(rows, change, inputFitter(columns)) };
    });
  }

  take(count: number): DataStream {
    checkCount(count);
    return this.#then((rows) => slice(rows, 0, count));
  }

  drop(count: number): DataStream {
    checkCount(count);
    return this.#then((rows) => slice(rows, count, Number.POSITIVE_INFINITY));
  }

  /** Just these columns, in this order. */
  select(...names: string[]): DataStream {
    return this.#then((rows) => project(rows, names));
  }

  /** Adds a last column, which holds a constant or what a function makes of each row. */
  addField(name: string, type: TypeInput, value: Input | RowFunction<Input>): DataStream {
    const column = { name, type: toType(type) };
    return this.#then((rows) => {
      const fit = inputFitter([column]);
      const compute = typeof value === 'function' ? value : () => value;
      return {
        ...rows,
        schema: { ...rows.schema, columns: distinct([...rows.schema.columns, column]) },
        batches: eachRow(rows, compute, (added, cells) => [...cells, ...fit([added])]),
      };
    });
  }

  renameField(from: string, to: string): DataStream {
    return this.#then((rows) => {
      const { columns } = rows.schema;
      const at = columnIndex(columns, from);
      const renamed = columns.map((column, index) => (index === at ? { ...column, name: to } : column));
      return { ...rows, schema: { columns: distinct(renamed) } };
    });
  }

  removeField(name: string): DataStream {
    return this.#then((rows) => {
      const { columns } = rows.schema;
      const kept = columns.toSpliced(columnIndex(columns, name), 1).map((column) => column.name);
      return project(rows, kept);
    });
  }

  /** One row for each element of a list column. An empty or null list gives none. */
  explode(name: string): DataStream {
    return this.#then((rows) => explode(rows, name));
  }

  /** This stream's rows, then the other's. Both must have the same columns, in any order. */
  union(other: DataStream): DataStream {
    return new DataStream(async () => union(await this.#open(), await other.#open()));
  }

  async count(): Promise<number> {
    let count = 0;
    for await (const batch of (await this.#open()).batches) count += batch.length;
    return count;
  }

  async collect(): Promise<Row[]> {
    const rows: Row[] = [];
    for await (const row of this) rows.push(row);
    return rows;
  }

  /** Writes every row, and gives their number. */
  async to(sink: DataSink, onProgress?: (written: number, total?: number) => void): Promise<number> {
    const rows = await this.#open();
    let count = 0;
    const batches = mapBatches(rows.batches, (batch) => {
      count += batch.length;
      onProgress?.(count, rows.rowCount);
      return batch;
    });
    await sink.write({ ...rows, batches });
    return count;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Row> {
    const { schema, batches } = await this.#open();
    for await (const batch of batches) for (const cells of batch) yield new Row(schema, cells);
  }

  #then(change: (rows: RowSet) => RowSet): DataStream {
    return new DataStream(async () => change(await this.#open()));
  }
}

function fromItems<T>(schema: Schema, items: Items<T>, toRow: (item: T) => RowInput): DataStream {
  let isSpent = false;
  async function* batches() {
    if (isSpent) throw new SetupError('an iterator gives its rows once', 'use an array to read them again');
    isSpent = 'next' in items;
    const fit = inputFitter(schema.columns);
    // Each item is fitted as it comes, since a generator may reuse one object.
    async function* rows() {
      for await (const item of items) yield fit(toRow(item));
    }
    yield* inBatches(rows());
  }
  return new DataStream(async () => ({ schema, batches: batches() }));
}

function checkCount(count: number): void {
  if (!Number.isInteger(count) || count < 0) throw new RangeError('give a whole number of rows, 0 or more');
}
