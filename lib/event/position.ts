import { BadRecord } from './errors.js';

/**
 * Where a change stands in its source's history; `compare` orders two. Positions are text of digits and lower-case
 * letters, so that they sort the same way in JavaScript, in Parquet and under any SQL collation.
 * They are stored, so this encoding is part of the format.
 */
export type Position = string;

const MAX_DIGITS = 36 * 36 - 1;
const LENGTHS = Array.from({ length: MAX_DIGITS + 1 }, (_, length) => length.toString(36).padStart(2, '0'));

/** Known to be one without a look at its text. */
export function isNatural(value: unknown): value is number | bigint {
  return (typeof value === 'bigint' || Number.isSafeInteger(value)) && (value as number | bigint) >= 0;
}

/** Encodes a natural number so that text order is numeric order: its length, then its digits. */
export function sortable(number: string | number | bigint): string {
  if (number === 0) return LENGTHS[0] as string;
  const text = String(number);
  if (!(isNatural(number) || /^\d+$/.test(text)) || text.length > MAX_DIGITS) {
    throw new BadRecord('the position in the source log is not a natural number');
  }
  const digits = text[0] === '0' ? text.replace(/^0+/, '') : text;
  return LENGTHS[digits.length] + digits;
}

/**
 * `era` is when the source's numbering began, in epoch milliseconds, or 0. `offset` is a run of
 * {@link sortable} numbers, the most significant first.
 */
export function positionOf(era: number, offset: string): Position {
  return sortable(era) + offset;
}

/** Above `position` and below every later change. `rank` orders the positions made from the same one. */
export function justAfter(position: Position, rank = ''): Position {
  return position + sortable(0) + rank;
}

/** The offset of a scan or an export: below every change of its era, and ordered by its time. */
export function snapshotOffset(epochMicros: bigint): string {
  return sortable(0) + sortable(epochMicros);
}

/** When a scan or an export showed the row, in epoch microseconds. Undefined for any other position. */
export function readTimeOf(position: Position): bigint | undefined {
  const micros = /^(?:00|0d\d{13})000g(\d{16})$/.exec(position)?.[1];
  return micros === undefined ? undefined : BigInt(micros);
}
