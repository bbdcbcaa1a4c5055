import { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import type { Schema } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import type { Value } from '../../event/value.js';

type Compare = (a: readonly Value[], b: readonly Value[]) => number;

/** Orders rows by the named columns, nulls first. */
export function orderBy(schema: Schema, names: readonly string[]): Compare {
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
