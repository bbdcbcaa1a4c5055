import { isNatural, sortable } from '../event/position.js';
import { digitsOf, type Field } from './fields.js';

/** Sortable text for a position of several numbers. A missing one counts as 0. */
export function numbers(...parts: (Field | bigint)[]): string {
  let run = '';
  for (const part of parts) run += sortable(isNatural(part) ? part : (digitsOf(part) ?? 0));
  return run;
}

/** Hexadecimal groups of fixed width, as one number: SQL Server's LSN or Oracle's redo address. */
export function hexNumber(value: Field): bigint | undefined {
  const digits = typeof value === 'string' ? value.trim().replace(/^0x|[.:]/gi, '') : '';
  return /^[\da-f]{1,80}$/i.test(digits) ? BigInt(`0x${digits}`) : undefined;
}

/** PostgreSQL's `16/B374D848`, whose halves are not padded. */
export function postgresLsn(value: Field): number | bigint | undefined {
  const halves = typeof value === 'string' ? /^([\da-f]{1,8})\/([\da-f]{1,8})$/i.exec(value) : null;
  if (!halves) return undefined;
  const [high, low] = [Number.parseInt(halves[1] as string, 16), Number.parseInt(halves[2] as string, 16)];
  const lsn = high * 2 ** 32 + low;
  // A bigint takes several times as long to make and to print.
  return Number.isSafeInteger(lsn) ? lsn : (BigInt(high) << 32n) + BigInt(low);
}

/** By the file's number, since `mysql-bin.1000000` follows `mysql-bin.999999`. */
export function binlogPosition(file: Field, offset: Field, ...more: Field[]): string | undefined {
  const number = typeof file === 'string' ? digitsOf(file.slice(file.lastIndexOf('.') + 1)) : undefined;
  return number && digitsOf(offset) ? numbers(number, offset, ...more) : undefined;
}

export function later<T extends number | bigint>(a: T, b: T): T {
  return a > b ? a : b;
}
