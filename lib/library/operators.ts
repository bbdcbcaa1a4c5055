import { slices } from '../event/collections.js';
import { located, SetupError } from '../event/errors.js';
import type { Column, Schema } from '../event/schema.js';
import { formatType } from '../event/type-name.js';
import { isList } from '../event/value.js';
import { concatenate } from '../files/combine.js';
import { columnIndex } from '../files/infer.js';
import {
  checkDistinct,
  mapBatches,
  type RowSet,
  type RowValues,
  type UsedColumns,
} from '../files/row-set.js';
import { compilePredicate } from '../mapping/expression/index.js';
import { fold, matchName } from '../mapping/names.js';
import { stepsOf } from '../mapping/path.js';
import { Row } from './row.js';

const BATCH_ROWS = 1024;

/** Batches start small and double, so that the first rows of a slow source are not held back. */
export async function* inBatches<T>(items: Iterable<T> | AsyncIterable<T>): AsyncIterable<T[]> {
  let batch: T[] = [];
  let size = 1;
  for await (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    [batch, size] = [[], Math.min(2 * size, BATCH_ROWS)];
  }
  if (batch.length > 0) yield batch;
}

/** Asks `ask` about each row in turn, and keeps the cells that `use` makes of the answer. */
export function eachRow<T>(
  { schema, batches }: RowSet,
  ask: (row: Row) => T | Promise<T>,
  use: (answer: T, cells: RowValues) => RowValues | undefined,
): AsyncIterable<RowValues[]> {
  return mapBatches(batches, async (batch) => {
    const kept: RowValues[] = [];
    for (const cells of batch) {
      const answer = ask(new Row(schema, cells));
      const result = use(answer instanceof Promise ? await answer : answer, cells);
      if (result) kept.push(result);
    }
    return kept;
  });
}

/** Rows from `start` up to `end`. Nothing is read past the end. */
export function slice({ schema, batches }: RowSet, start: number, end: number): RowSet {
  async function* sliced() {
    if (end === 0) return;
    let seen = 0;
    for await (const batch of batches) {
      yield batch.slice(Math.max(start - seen, 0), end - seen);
      seen += batch.length;
      if (seen >= end) return;
    }
  }
  return { schema, batches: sliced() };
}

export function project(rows: RowSet, names: readonly string[]): RowSet {
  const { columns } = rows.schema;
  const indexes = names.map((name) => columnIndex(columns, name));
  return {
    schema: { columns: distinct(indexes.map((index) => columns[index] as Column)) },
    rowCount: rows.rowCount,
    batches: mapBatches(rows.batches, (batch) =>
      batch.map((cells) => indexes.map((at) => cells[at] ?? null)),
    ),
  };
}

export function explode({ schema, batches }: RowSet, name: string): RowSet {
  const index = columnIndex(schema.columns, name);
  const { type } = schema.columns[index] as Column;
  if (type.kind !== 'list') {
    throw new SetupError(`column "${name}" is ${formatType(type)}`, 'only a list can be exploded');
  }
  async function* exploded() {
    for await (const batch of batches) {
      const rows = batch.flatMap((cells) => {
        const list = cells[index];
        return isList(list) ? list.map((item) => cells.with(index, item)) : [];
      });
      yield* slices(rows, BATCH_ROWS);
    }
  }
  return { schema: { columns: schema.columns.with(index, { name, type: type.of }) }, batches: exploded() };
}

/** Columns are matched by name, and take a type that holds both sides' values. */
export function union(first: RowSet, second: RowSet): RowSet {
  for (const { name } of second.schema.columns) columnIndex(first.schema.columns, name);
  for (const { name } of first.schema.columns) columnIndex(second.schema.columns, name);
  return concatenate([
    { name: 'one stream', ...first },
    { name: 'the other', ...second },
  ]);
}

export function distinct(columns: readonly Column[]): readonly Column[] {
  checkDistinct(columns.map(({ name }) => name));
  return columns;
}

const columnsIn = (path: string) => [path, stepsOf(path)[0] ?? path];

/** The columns that are `used`, and those that an expression may mean. */
export function alsoReadBy(expression: string, used: UsedColumns): UsedColumns {
  const read = new Set(
    compilePredicate(expression)
      .paths.flatMap(columnsIn)
      .map((name) => fold(name)),
  );
  return (name) => used(name) || read.has(fold(name));
}

/** An expression as a test of rows. A misspelt column is an error, where it would quietly match nothing. */
export function rowPredicate(expression: string, { columns }: Schema): (row: Row) => boolean {
  const holds = compilePredicate(expression);
  const names = columns.map(({ name }) => name);
  for (const path of holds.paths) {
    if (!columnsIn(path).some((name) => matchName(name, names))) columnIndex(columns, path);
  }
  let count = 0;
  return (row) => {
    count++;
    try {
      return holds(row.toObject());
    } catch (error) {
      throw located(`the filter, on row ${count}`, error);
    }
  };
}
