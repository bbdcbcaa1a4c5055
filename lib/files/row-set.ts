import { coercerFor } from '../event/coerce.js';
import { located } from '../event/errors.js';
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

/** Fits a row to columns. `place` says where the row came from, should it not fit. */
export function rowFitter(
  columns: readonly Column[],
  conventions: Conventions,
): (cells: readonly (Value | undefined)[], place: () => string) => RowValues {
  const coercers = columns.map(({ type }) => coercerFor(type, conventions));
  return (cells, place) =>
    coercers.map((fit, index) => {
      try {
        return fit(cells[index] ?? null);
      } catch (error) {
        throw located(`${place()}, column "${columns[index]?.name}"`, error);
      }
    });
}

export async function* mapBatches<T, U>(
  batches: AsyncIterable<T>,
  change: (batch: T) => U | Promise<U>,
): AsyncIterable<U> {
  for await (const batch of batches) yield change(batch);
}
