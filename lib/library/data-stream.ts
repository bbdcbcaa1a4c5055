import { SetupError } from '../event/errors.js';
import { DATA } from '../event/functions.js';
import type { Schema } from '../event/schema.js';
import type { WAEvent } from '../event/wa-event.js';
import { conform } from '../files/combine.js';
import { columnIndex, withTypes } from '../files/infer.js';
import { mapBatches, type RowSet, type UsedColumns } from '../files/row-set.js';
import {
  type Input,
  inputFitter,
  type RowInput,
  type SchemaInput,
  type TypeInput,
  type TypeNames,
  toSchema,
  toType,
} from './input.js';
import {
  alsoReadBy,
  distinct,
  eachRow,
  explode,
  inBatches,
  project,
  rowPredicate,
  slice,
  union,
} from './operators.js';
import { Row } from './row.js';
import type {
  Added,
  Checked,
  CheckedRow,
  CheckedValue,
  ColumnName,
  Exploded,
  Fitting,
  Mapped,
  Removed,
  Renamed,
  Retyped,
  RowOf,
  Selected,
  United,
  Untyped,
  ValueOf,
} from './typing.js';

export interface DataSource<R = Untyped> {
  toDataStream(): DataStream<R>;
}

export interface DataSink {
  /** Resolves once every row is durable. After a failure, none is. */
  write(rows: RowSet): Promise<void>;
}

type Items<T> = Iterable<T> | AsyncIterable<T>;
type RowFunction<R, T> = (row: Row<R>) => T | Promise<T>;
type Opener = (used: UsedColumns) => Promise<RowSet>;

const ALL: UsedColumns = () => true;
const NONE: UsedColumns = () => false;

/**
 * A schema and its rows. A stream is a recipe: nothing is read until `to`, `collect`, `count` or a
 * loop asks, each of them reads the source afresh, and rows are read only as fast as they are used.
 */
export class DataStream<R = Untyped> implements AsyncIterable<Row<R>> {
  readonly #open: Opener;

  /**
   * For a source of your own. `open` gives a schema, and batches of values that already fit it. It
   * may leave null the columns that are not `used`.
   */
  constructor(open: Opener) {
    this.#open = open;
  }

  static fromValues<const S extends SchemaInput, Given extends RowInput>(
    schema: Checked<S>,
    rows: Items<Given> & Items<NoInfer<Fitting<RowOf<S>, Given>>>,
  ): DataStream<RowOf<S>> {
    return fromItems<RowInput>(toSchema(schema as S), rows, (row) => row);
  }

  /** One row for each event: what `select` makes of it, or its data. */
  static fromEvents<const S extends SchemaInput, Given extends RowInput>(
    schema: Checked<S>,
    events: Items<WAEvent>,
    select?: (event: WAEvent) => CheckedRow<RowOf<S>, Given>,
  ): DataStream<RowOf<S>> {
    return fromItems(toSchema(schema as S), events, (select ?? DATA) as typeof DATA);
  }

  async schema(): Promise<Schema> {
    return (await this.#open(NONE)).schema;
  }

  /** Keeps the rows that pass a function, or an expression such as `npv > 0`. */
  filter(test: RowFunction<R, unknown> | string): DataStream<R> {
    const keep = (rows: RowSet) => {
      const passes = typeof test === 'string' ? rowPredicate(test, rows.schema) : test;
      return {
        schema: rows.schema,
        batches: eachRow(rows, passes, (keep, cells) => (keep ? cells : undefined)),
      };
    };
    return this.#then(keep, (used) => (typeof test === 'string' ? alsoReadBy(test, used) : ALL));
  }

  /** Replaces each row. The new rows must fit `schema`, which by default stays as it is. */
  map<Given extends RowInput | Promise<RowInput>, const S extends SchemaInput | undefined = undefined>(
    change: (row: Row<R>) => CheckedRow<Mapped<R, S>, Given>,
    schema?: Checked<S>,
  ): DataStream<Mapped<R, S>> {
    const replace = (rows: RowSet) => {
      const { columns } = toSchema((schema as S) ?? rows.schema);
      return {
        ...rows,
        schema: { columns },
        batches: eachRow(rows, change as RowFunction<R, RowInput>, inputFitter(columns)),
      };
    };
    return this.#then(replace, () => ALL);
  }

  take(count: number): DataStream<R> {
    checkCount(count);
    return this.#then((rows) => slice(rows, 0, count));
  }

  drop(count: number): DataStream<R> {
    checkCount(count);
    return this.#then((rows) => slice(rows, count, Number.POSITIVE_INFINITY));
  }

  /** Just these columns, in this order. */
  select<K extends string>(...names: ColumnName<R, K>[]): DataStream<Selected<R, K>> {
    const kept = new Set<string>(names);
    return this.#then(
      (rows) => project(rows, names),
      (used) => (name) => kept.has(name) && used(name),
    );
  }

  /** The same rows, with other types for some columns. */
  cast<const S extends TypeNames>(types: Checked<S>): DataStream<Retyped<R, S>> {
    const given = new Map(toSchema(types as S).columns.map(({ name, type }) => [name, type]));
    return this.#then((rows) => {
      const { columns, key } = rows.schema;
      const cast = conform(rows, withTypes(columns, given));
      return { ...cast, schema: { ...cast.schema, key } };
    });
  }

  /** Adds a last column, which holds a constant or what a function makes of each row. */
  addField<K extends string, const T extends TypeInput, Given extends Input | Promise<Input>>(
    name: K,
    type: Checked<T>,
    value: Input | ((row: Row<R>) => CheckedValue<ValueOf<T>, Given>),
  ): DataStream<Added<R, K, ValueOf<T> | null>> {
    const column = { name, type: toType(type as T) };
    const add = (rows: RowSet) => {
      const fit = inputFitter([column]);
      const compute = (typeof value === 'function' ? value : () => value) as RowFunction<R, Input>;
      return {
        ...rows,
        schema: { ...rows.schema, columns: distinct([...rows.schema.columns, column]) },
        batches: eachRow(rows, compute, (added, cells) => [...cells, ...fit([added])]),
      };
    };
    return this.#then(add, (used) => (typeof value === 'function' ? ALL : used));
  }

  renameField<From extends string, To extends string>(
    from: ColumnName<R, From>,
    to: To,
  ): DataStream<Renamed<R, From, To>> {
    const rename = (rows: RowSet) => {
      const { columns } = rows.schema;
      const at = columnIndex(columns, from);
      const renamed = columns.map((column, index) => (index === at ? { ...column, name: to } : column));
      return { ...rows, schema: { columns: distinct(renamed) } };
    };
    return this.#then(rename, (used) => (name) => used(name === from ? to : name));
  }

  removeField<K extends string>(removed: ColumnName<R, K>): DataStream<Removed<R, K>> {
    const remove = (rows: RowSet) => {
      const { columns } = rows.schema;
      const kept = columns.toSpliced(columnIndex(columns, removed), 1).map((column) => column.name);
      return project(rows, kept);
    };
    return this.#then(remove, (used) => (name) => name !== removed && used(name));
  }

  /** One row for each element of a list column. An empty or null list gives none. */
  explode<K extends string>(list: ColumnName<R, K>): DataStream<Exploded<R, K>> {
    return this.#then(
      (rows) => explode(rows, list),
      (used) => (name) => name === list || used(name),
    );
  }

  /** This stream's rows, then the other's. Both must have the same columns, in any order; types are widened. */
  union<Other>(other: DataStream<Other>): DataStream<United<R, Other>> {
    return new DataStream(async (used) => union(await this.#open(used), await other.#open(used)));
  }

  async count(): Promise<number> {
    let count = 0;
    for await (const batch of (await this.#open(NONE)).batches) count += batch.length;
    return count;
  }

  async collect(): Promise<Row<R>[]> {
    const rows: Row<R>[] = [];
    for await (const row of this) rows.push(row);
    return rows;
  }

  /** Writes every row, and gives their number. */
  async to(sink: DataSink, onProgress?: (written: number, total?: number) => void): Promise<number> {
    const rows = await this.#open(ALL);
    let count = 0;
    const batches = mapBatches(rows.batches, (batch) => {
      count += batch.length;
      onProgress?.(count, rows.rowCount);
      return batch;
    });
    await sink.write({ ...rows, batches });
    return count;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Row<R>> {
    const { schema, batches } = await this.#open(ALL);
    for await (const batch of batches) for (const cells of batch) yield new Row(schema, cells);
  }

  /** `needs` gives the columns that `change` must have, from those that are used after it. */
  #then(change: (rows: RowSet) => RowSet, needs = (used: UsedColumns) => used): DataStream {
    return new DataStream(async (used) => change(await this.#open(needs(used))));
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
