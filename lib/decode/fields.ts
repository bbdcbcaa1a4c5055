import { Decimal } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import { Temporal } from '../event/temporal.js';
import { checkDepth, isList, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';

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

/** The row that a message must have in `part`. */
export function rowOf(value: Field, part: string): Struct {
  if (!isStruct(value))
    throw new BadRecord(`the message has no row in "${part}"`, "check the producer's settings");
  checkNesting(value, 0);
  return value;
}

/** Like {@link rowOf}, but a missing or empty row is none. */
export function optionalRowOf(value: Field, part: string): Struct | undefined {
  if (value === undefined || value === null) return undefined;
  const row = rowOf(value, part);
  for (const _ in row) return row;
  return undefined;
}

function checkNesting(container: object, depth: number): void {
  checkDepth(depth);
  for (const name in container) {
    const child = (container as Struct)[name];
    if (typeof child === 'object' && child !== null && !(child instanceof Decimal)) {
      checkNesting(child, depth + 1);
    }
  }
}

/** A message's own metadata: everything but the parts that hold rows. */
export function without(message: Struct, ...parts: string[]): Struct {
  return Object.fromEntries(Object.entries(message).filter(([name]) => !parts.includes(name)));
}

export function unknownOperation(format: string, part: string, known: Iterable<unknown>): BadRecord {
  return new BadRecord(
    `the ${format} message's "${part}" is none of ${[...known].join(', ')}`,
    "use the producer's default names",
  );
}
