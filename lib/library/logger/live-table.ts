import { SetupError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { RowValues } from '../../files/row-set.js';
import { type DataSource, DataStream } from '../data-stream.js';
import { type Fields, inputFitter, type RowInput, type SchemaInput, toSchema } from '../input.js';
import { Row } from '../row.js';
import type { Checked, CheckedRow, RowOf, Untyped } from '../typing.js';

/** What one update did to one row. An added row has no `before`, and a removed one no `after`. */
export interface LiveChange<R = Untyped> {
  readonly index: number;
  readonly before?: Row<R>;
  readonly after?: Row<R>;
}

export type LiveListener<R = Untyped> = (changes: readonly LiveChange<R>[]) => void;

/** A table in memory that tells of its changes. A row keeps its index, and no index is used twice. */
export class LiveTable<const S extends SchemaInput = Untyped> implements DataSource<RowOf<S>> {
  readonly schema: Schema;
  readonly #fit: (row: RowInput) => RowValues;
  readonly #rows = new Map<number, Row>();
  readonly #listeners = new Set<LiveListener>();
  #nextIndex = 0;
  /** The open update's new rows; undefined for one that it removes. */
  #draft: Map<number, Row | undefined> | undefined;

  constructor(
    readonly name: string,
    schema: Checked<S>,
  ) {
    this.schema = toSchema(schema as S);
    this.#fit = inputFitter(this.schema.columns, () => `table "${name}"`);
  }

  get(index: number): Row<RowOf<S>> | undefined {
    return (this.#draft?.has(index) ? this.#draft : this.#rows).get(index);
  }

  /** Gives the new row's index. */
  add<Given extends RowInput>(row: CheckedRow<RowOf<S>, Given>): number {
    const added = new Row(this.schema, this.#fit(row as Given));
    const index = this.#nextIndex++;
    this.#set(index, added);
    return index;
  }

  /** Changes the columns that `changes` names. */
  modify<Given extends Fields>(index: number, changes: CheckedRow<RowOf<S>, Given>): void {
    this.#set(
      index,
      new Row(this.schema, this.#fit({ ...this.#existing(index).toObject(), ...(changes as Given) })),
    );
  }

  remove(index: number): void {
    this.#existing(index);
    this.#set(index, undefined);
  }

  /** Makes the changes of `work` one update. If it throws, none of them is made. */
  update<T>(work: () => T): T {
    if (this.#draft) return work();
    const draft = new Map<number, Row | undefined>();
    this.#draft = draft;
    let result: T;
    try {
      result = work();
    } finally {
      this.#draft = undefined;
    }
    if (result instanceof Promise) throw new SetupError('an update cannot be async', 'await before it');
    this.#commit(draft);
    return result;
  }

  /** Every row, as if it had just been added. */
  snapshot(): LiveChange<RowOf<S>>[] {
    return Array.from(this.#rows, ([index, after]) => ({ index, after }));
  }

  /** Calls `listener` after each update with its net changes. Gives the function that stops this. */
  subscribe(listener: LiveListener<RowOf<S>>): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** The rows as they are when the stream is read. */
  toDataStream(): DataStream<RowOf<S>> {
    return DataStream.fromValues(this.schema, { [Symbol.iterator]: () => [...this.#rows.values()].values() });
  }

  #existing(index: number): Row {
    const row = this.get(index);
    if (!row) throw new RangeError(`table "${this.name}" has no row ${index}; use an index that add() gave`);
    return row;
  }

  #set(index: number, row: Row | undefined): void {
    this.update(() => this.#draft?.set(index, row));
  }

  #commit(draft: ReadonlyMap<number, Row | undefined>): void {
    const changes: LiveChange[] = [];
    for (const [index, after] of draft) {
      const before = this.#rows.get(index);
      if (before || after) changes.push({ index, before, after });
      if (after) this.#rows.set(index, after);
      else this.#rows.delete(index);
    }
    if (changes.length > 0) for (const listener of this.#listeners) listener(changes);
  }
}
