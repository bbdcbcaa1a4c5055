import { BadRecord } from '../event/errors.js';
import { Temporal } from '../event/temporal.js';
import { isList, isNumeric, type Value } from '../event/value.js';

/** A part of a parsed message, which may be missing or of any type. */
export type Field = Value | undefined;

export function textOf(value: Field): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function namesOf(value: Field): readonly string[] | undefined {
  return isList(value) && value.length > 0 && value.every(textOf) ? (value as string[]) : undefined;
}

/** The digits of a natural number, whether it came as a number or as text. */
export function digitsOf(value: Field): string | undefined {
  if (value === undefined || value === null) return undefined;
  const text = typeof value === 'string' || isNumeric(value) ? String(value) : '';
  return /^\d{1,100}$/.test(text) ? text : undefined;
}

export function isTrue(value: Field): boolean {
  return value === true || value === 'true';
}

/** Undefined for 0, which producers send for "unknown", and for anything that is no time. */
export function epochTime(value: Field, perSecond: 1 | 1000): Temporal | undefined {
  const count = typeof value === 'number' ? value : Number(digitsOf(value));
  const seconds = Math.floor(count / perSecond);
  if (!(count > 0 && seconds < 1e11)) return undefined;
  return new Temporal('timestamp', seconds, Math.floor(count % perSecond) * (1e9 / perSecond));
}

/** A time with no zone is read as UTC. */
export function isoTime(value: Field): Temporal | undefined {
  // The year keeps an offset from carrying the time out of range.
  const time = typeof value === 'string' && /^(?:19|2)/.test(value) ? Temporal.parse(value) : undefined;
  if (time?.kind === 'datetime') return time.toInstant('UTC');
  return time?.kind === 'timestamp' ? time : undefined;
}

/** `Buffer.from` skips what it cannot read, which shows as a short result. */
export function fromBase64(text: unknown): Buffer {
  if (typeof text === 'string') {
    const bytes = Buffer.from(text, 'base64');
    if (bytes.length === Buffer.byteLength(text, 'base64')) return bytes;
  }
  throw new BadRecord('binary data is not in base64', 'check how the producer encodes it');
}
