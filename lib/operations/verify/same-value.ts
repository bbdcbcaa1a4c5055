import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { parseJson, toJson, toText } from '../../event/json.js';
import { asBuffer, isList, isNumeric, isStruct, Json, type Value } from '../../event/value.js';
import type { TargetColumn } from '../../sinks/sql/table.js';

/** Whether a column holds a value, however the database has padded, reordered or respelt it. */
export function holds(column: TargetColumn, stored: Value, expected: Value): boolean {
  if (stored === null || expected === null) return stored === expected;
  if (toText(stored) === toText(expected)) return true;
  if (column.padded) return unpadded(stored) === unpadded(expected);
  return typeof stored !== 'string' && haveOneMeaning(stored, expected);
}

/** Compares numbers by value, and documents whatever the order of their members. */
export function haveOneMeaning(a: Value, b: Value): boolean {
  try {
    return canonical(a) === canonical(b);
  } catch (error) {
    if (error instanceof BadRecord) return false;
    throw error;
  }
}

function canonical(value: Value): string {
  if (value instanceof Json) return canonical(parseJson(value.text));
  if (isList(value)) return `[${value.map(canonical)}]`;
  if (isStruct(value)) {
    const members = Object.entries(value).map(([name, each]) => `${toJson(name)}:${canonical(each)}`);
    return `{${members.sort()}}`;
  }
  const hasDigits = isNumeric(value) && (typeof value !== 'number' || Number.isFinite(value));
  return hasDigits ? Decimal.from(String(value)).canonical() : toJson(value);
}

function unpadded(value: Exclude<Value, null>): string {
  if (value instanceof Uint8Array)
    return asBuffer(value)
      .toString('latin1')
      .replace(/(?<!\0)\0+$/, '');
  return toText(value).replace(/(?<! ) +$/, '');
}
