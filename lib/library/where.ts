import { located } from '../event/errors.js';
import type { Schema } from '../event/schema.js';
import { columnIndex } from '../files/infer.js';
import { compilePredicate } from '../mapping/expression/index.js';
import { matchName } from '../mapping/names.js';
import { stepsOf } from '../mapping/path.js';
import type { Row } from './row.js';

/** An expression as a test of rows. A misspelt column is an error, where it would quietly match nothing. */
export function rowPredicate(expression: string, { columns }: Schema): (row: Row) => boolean {
  const holds = compilePredicate(expression);
  const names = columns.map(({ name }) => name);
  for (const path of holds.paths) {
    if (![path, stepsOf(path)[0] ?? path].some((name) => matchName(name, names))) columnIndex(columns, path);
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
