import { Decimal } from './decimal.js';
import { BadRecord } from './errors.js';
import { Temporal } from './temporal.js';

/** A JSON document, kept as text so that its numbers keep their digits. */
export class Json {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

/** An exact value. A `number` stands for its shortest decimal text, so longer ones are `Decimal`. */
export type Value =
  | null
  | boolean
  | string
  | number
  | bigint
  | Decimal
  | Temporal
  | Json
  | Uint8Array
  | readonly Value[]
  | Struct;

/** Named values: a row's image or a nested document. Read and write it with `field` and `setField`. */
export interface Struct {
  readonly [name: string]: Value;
}

export const MAX_DEPTH = 64;

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) {
    throw new BadRecord(`the value nests deeper than ${MAX_DEPTH} levels`, 'flatten it at the source');
  }
}

export function isList(value: Value | undefined): value is readonly Value[] {
  return Array.isArray(value);
}

export function isStruct(value: Value | undefined): value is Struct {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

export function isNumeric(value: Value | undefined): value is number | bigint | Decimal {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal;
}

/** Undefined when absent, even for a column named `constructor`. */
export function field(struct: Struct, name: string): Value | undefined {
  return Object.hasOwn(struct, name) ? struct[name] : undefined;
}

/** Safe for a column named `__proto__`. */
export function setField(struct: Record<string, Value>, name: string, value: Value): void {
  if (name !== '__proto__') struct[name] = value;
  else Object.defineProperty(struct, name, { value, enumerable: true, writable: true, configurable: true });
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** What kind of value this is, for messages that must not show it. */
export function describeValue(value: Value): string {
  if (value === null) return 'null';
  if (typeof value === 'string') return 'text';
  if (typeof value === 'boolean') return 'a boolean';
  if (isNumeric(value)) return 'a number';
  if (value instanceof Temporal) return `a ${value.kind}`;
  if (value instanceof Json) return 'a JSON document';
  if (value instanceof Uint8Array) return 'binary';
  return isList(value) ? 'a list' : 'a map';
}

export function misfit(value: Value, wanted: string): BadRecord {
  return new BadRecord(
    `found ${describeValue(value)} that does not read as ${wanted}`,
    "change the column's type or mend the source",
  );
}
