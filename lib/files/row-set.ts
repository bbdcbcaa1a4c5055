import { coercerFor } from '../event/coerce.js';
import { located, SetupError } from '../event/errors.js';
import type { Column, Conventions, Schema } from '../event/schema.js';
import type { Value } from '../event/value.js';

/** Coerced values in the order of a schema's columns. */
export type RowValues = readonly Value[];

/** A schema and its rows. Nothing is read until `batches` is iterated, which can be done once. */
export interface RowSet {
  readonly schema: Schema;
  readonly batches: AsyncIterable<readonly RowValues[]>;
  /** How many rows there are, where the source knows. */
  readonly rowCount?: number;
}

/** Whether anything will look at a column. A source may leave the others null. */
export type UsedColumns = (name: string) => boolean;

/** The most that a CSV or JSON file may have. */
export const MAX_COLUMNS = 10_000;

/** Fits a value to a column. `place` says where its row came from, should it not fit. */
export function cellFitter({ name, type }: Column, conventions: Conventions) {
  const fit = coercerFor(type, conventions);
  return (value: Value, place: () => string): Value => {
    try {
      return fit(value);
    } catch (error) {
      throw located(`${place()}, column "${name}"`, error);
    }
  };
}

/** {@link cellFitter} for a whole row. */
export function rowFitter(
  columns: readonly Column[],
  conventions: Conventions,
): (cells: readonly (Value | undefined)[], place: () => string) => RowValues {
  const fitters = columns.map((column) => cellFitter(column, conventions));
  return (cells, place) => fitters.map((fit, index) => fit(cells[index] ?? null, place));
}

export async function* mapBatches<T, U>(
  batches: AsyncIterable<T>,
  change: (batch: T) => U | Promise<U>,
): AsyncIterable<U> {
  for await (const batch of batches) yield change(batch);
}

export function checkDistinct(names: readonly string[]): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) throw new SetupError(`two columns would be named "${name}"`, 'rename or remove one');
    seen.add(name);
  }
}
