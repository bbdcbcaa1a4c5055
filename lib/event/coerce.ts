import { parseArray } from './array-literal.js';
import { decodeBytes } from './bytes.js';
import { toTemporal } from './coerce-time.js';
import { Decimal, unsigned } from './decimal.js';
import { BadRecord, locate } from './errors.js';
import { geometryOf, mysqlGeometry } from './geometry.js';
import { parseJson, toJson, toText } from './json.js';
import type { Column, Conventions, Repertoire, Type } from './schema.js';
import {
  asBuffer,
  checkDepth,
  field,
  isList,
  isNumeric,
  isStruct,
  Json,
  misfit,
  setField,
  type Value,
} from './value.js';

type Coercer = (value: Exclude<Value, null>) => Value;

/**
 * Fits a value to a type, or throws `BadRecord`; it never cuts or guesses. The result is null or:
 * `string` for string, uuid and bits; `number` for int, float and double; `bigint` for long; and
 * `boolean`, `Decimal`, `Temporal`, `Uint8Array`, `Json`, an array or a `Struct` for the rest.
 * A type's `Extremes` are text.
 */
export function coerce(value: Value, type: Type, conventions: Conventions = {}): Value {
  return coercerFor(type, conventions)(value);
}

/** {@link coerce} with the type looked at once, for a column of values. */
export function coercerFor(type: Type, conventions: Conventions = {}): (value: Value) => Value {
  const fit = build(type, conventions);
  const read = conventions.readerFor?.(type, conventions);
  if (read) return (value) => (value === null ? null : fit(read(value)));
  return (value) => (value === null ? null : fit(value));
}

function build(type: Type, conventions: Conventions): Coercer {
  switch (type.kind) {
    case 'string':
      return toStringOf(type, conventions);
    case 'boolean':
      return toBoolean;
    case 'int':
    case 'long':
      return toInteger(type);
    case 'float':
    case 'double':
      return toFloat(type);
    case 'decimal':
      return toDecimal(type);
    case 'date':
    case 'time':
    case 'datetime':
    case 'timestamp':
      return toTemporal(type, conventions);
    case 'binary':
      return type.spatial ? toGeometry(type.spatial.srid, conventions) : toBinary(type.maxBytes, conventions);
    case 'bits':
      return toBits(type.length, conventions);
    case 'uuid':
      return toUuid;
    case 'json':
      return toDocument(type.repertoire, conventions);
    case 'list':
      return toList(type, conventions);
    case 'struct':
      return toStruct(type.fields, conventions);
  }
}

function toStringOf(type: Extract<Type, { kind: 'string' }>, conventions: Conventions): Coercer {
  const { maxLength, maxBytes, repertoire, spell } = type;
  const { replaceNul } = conventions;
  const allowed = type.allowed && new Set(type.allowed);
  return (value) => {
    let text = spell ? spell(value, conventions) : toText(value);
    if (replaceNul !== undefined) text = text.replaceAll('\0', () => replaceNul);
    checkCharacters(text, repertoire);
    if (maxLength !== undefined && text.length > maxLength && [...text].length > maxLength) {
      throw new BadRecord(`the text is longer than ${maxLength} characters`, 'widen the column');
    }
    if (maxBytes !== undefined && Buffer.byteLength(text) > maxBytes) throw tooManyBytes(maxBytes);
    if (allowed && !allowed.has(text) && !allowed.has(asCatalogued(text))) {
      throw new BadRecord("the text is not one of the enum's labels", 'add the label');
    }
    return text;
  };
}

/** MySQL's catalogue shows a label's emoji as question marks, which leaves the database to tell them apart. */
export function asCatalogued(label: string): string {
  return label.replace(/[\u{10000}-\u{10ffff}]/gu, '?');
}

function checkCharacters(text: string, repertoire: Repertoire | undefined): void {
  if (!text.isWellFormed()) {
    throw new BadRecord('the text holds half of a surrogate pair', 'mend it at the source');
  }
  if (repertoire?.forbidden.test(text)) throw new BadRecord(repertoire);
}

function tooManyBytes(limit: number): BadRecord {
  return new BadRecord(`the value is longer than ${limit} bytes`, 'widen the column');
}

const toBoolean: Coercer = (value) => {
  if (typeof value === 'boolean') return value;
  const text = typeof value === 'string' || isNumeric(value) ? String(value) : '';
  if (/^(?:1|t|true)$/i.test(text)) return true;
  if (/^(?:0|f|false)$/i.test(text)) return false;
  throw misfit(value, 'a boolean');
};

function toBinary(maxBytes: number | undefined, { binaryText }: Conventions): Coercer {
  return (value) => {
    const bytes = typeof value === 'string' ? decodeBytes(value, binaryText) : value;
    if (!(bytes instanceof Uint8Array)) throw misfit(value, 'binary');
    if (maxBytes !== undefined && bytes.length > maxBytes) throw tooManyBytes(maxBytes);
    return bytes;
  };
}

function toGeometry(srid: number | undefined, { binaryText }: Conventions): Coercer {
  return (value) =>
    mysqlGeometry(
      geometryOf(value, (text) => decodeBytes(text, binaryText)),
      srid,
    );
}

function toBits(length: number, { binaryText }: Conventions): Coercer {
  return (given) => {
    const value = typeof given === 'string' && binaryText === 'hex' ? decodeBytes(given, binaryText) : given;
    let number: bigint | undefined;
    if (typeof value === 'boolean') number = BigInt(value);
    else if (typeof value === 'string' && /^[01]+$/.test(value)) number = BigInt(`0b${value}`);
    else if (value instanceof Uint8Array) number = unsigned(value);
    else if (isNumeric(value) && /^\d+$/.test(String(value))) number = BigInt(String(value));
    // Java has no unsigned integers, so a word whose first bit is set may come as a negative one.
    else if (isNumeric(value) && /^-\d+$/.test(String(value)) && (length === 32 || length === 64)) {
      const signed = BigInt(String(value));
      if (BigInt.asIntN(length, signed) === signed) number = BigInt.asUintN(length, signed);
    }
    const bits = number?.toString(2);
    if (!bits || bits.length > length) throw misfit(value, `${length} bits`);
    return bits.padStart(length, '0');
  };
}

const UUID = /^([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})$/;

const toUuid: Coercer = (value) => {
  const text = value instanceof Uint8Array ? asBuffer(value).toString('hex') : value;
  const groups = typeof text === 'string' ? UUID.exec(text.toLowerCase()) : null;
  if (!groups) throw misfit(value, 'a UUID');
  return groups.slice(1).join('-');
};

// Escapes are matched whole, so that an escaped backslash before "u0000" is left alone.
const ESCAPE = /\\(?:u[\da-f]{4}|.)/gi;

function toDocument(repertoire: Repertoire | undefined, conventions: Conventions): Coercer {
  const nul = JSON.stringify(conventions.replaceNul ?? '\0').slice(1, -1);
  return (value) => {
    const isSource = typeof value === 'string' && conventions.jsonText;
    if (isSource) parseJson(value);
    let text = isSource ? value : toJson(value);
    let characters = text;
    if (text.includes('\\u')) {
      text = text.replace(ESCAPE, (sequence) => (sequence === '\\u0000' ? nul : sequence));
      characters = text.replace(ESCAPE, (sequence) => JSON.parse(`"${sequence}"`));
    }
    checkCharacters(characters, repertoire);
    return new Json(text);
  };
}

function unpack(value: Value): Value {
  if (value instanceof Json) return parseJson(value.text);
  return typeof value === 'string' && /^\s*[[{]/.test(value) ? parseJson(value) : value;
}

function toList({ of, nests }: Extract<Type, { kind: 'list' }>, conventions: Conventions): Coercer {
  const item = coercerFor(of, conventions);
  const hasDimensions = nests && of.kind !== 'json';
  const fit = (each: Value, depth: number): Value => {
    if (!isList(each) || (depth > 0 && !hasDimensions)) return item(each);
    checkDepth(depth);
    return each.map((inner) => fit(inner, depth + 1));
  };
  return (value) => {
    const list = typeof value === 'string' && value.startsWith('{') ? parseArray(value) : unpack(value);
    if (!isList(list)) throw misfit(value, 'a list');
    return fit(list, 0);
  };
}

function toStruct(fields: readonly Column[], conventions: Conventions): Coercer {
  const coercers = new Map(fields.map(({ name, type }) => [name, coercerFor(type, conventions)]));
  return (value) => {
    const source = unpack(value);
    if (!isStruct(source)) throw misfit(value, 'a struct');
    if (Object.keys(source).some((name) => !coercers.has(name))) {
      throw new BadRecord('the map has a field that the struct lacks', 'declare it, or use json');
    }
    const struct: Record<string, Value> = {};
    for (const [name, fit] of coercers) {
      const fitted = locate(`field "${name}"`, () => fit(field(source, name) ?? null));
      setField(struct, name, fitted);
    }
    return struct;
  };
}

export function asDecimal(value: Exclude<Value, null>): Decimal {
  if (value instanceof Decimal) return value;
  if (typeof value === 'boolean') return new Decimal(value ? '1' : '0');
  if (typeof value === 'object') throw misfit(value, 'a number');
  return Decimal.from(value);
}

function toInteger(type: Extract<Type, { kind: 'int' | 'long' }>): Coercer {
  const limit = type.kind === 'int' ? 2n ** 31n : 2n ** 63n;
  const { min = -limit, max = limit - 1n } = type;
  const [low, high] = type.kind === 'int' ? [Number(min), Number(max)] : [min, max];
  const convert = type.kind === 'int' ? Number : BigInt;
  return (value) => {
    const whole = Number.isSafeInteger(value) ? (value as number) : asDecimal(value).canonical();
    if (typeof whole === 'string' && whole.includes('.')) {
      throw new BadRecord('the number has a fraction', 'use a decimal column');
    }
    const integer = convert(whole);
    if ((integer < low || integer > high) && !(type.keepsZero && integer === 0)) {
      throw new BadRecord(`the number is outside ${min} to ${max}`, 'widen the column');
    }
    return integer;
  };
}

/** As databases and Java print them, and as Debezium names them. */
const NOT_FINITE = /^(?:nan|(?:[+-]|positive_|negative_)?inf(?:inity)?)$/i;

/** Undefined for a finite number, and for what is no number at all. */
function notFinite(value: Value): number | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : value;
  if (typeof value !== 'string' || !NOT_FINITE.test(value)) return undefined;
  if (/^nan$/i.test(value)) return Number.NaN;
  return /^[-n]/i.test(value) ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
}

function cannotHoldNotFinite(): BadRecord {
  return new BadRecord('the number is NaN or infinite, which the column cannot hold', 'use a text column');
}

function toFloat({ kind, finite }: Extract<Type, { kind: 'float' | 'double' }>): Coercer {
  const outOfRange = () => new BadRecord(`the number does not fit a ${kind}`, 'use a decimal column');
  return (value) => {
    const special = notFinite(value);
    if (special !== undefined) {
      if (finite) throw cannotHoldNotFinite();
      return special;
    }
    const exact = typeof value === 'number' ? value : asDecimal(value);
    const wide = typeof exact === 'number' ? exact : Number(exact.text);
    const rounded = kind === 'float' ? Math.fround(wide) : wide;
    const vanished = rounded === 0 && /[1-9]/.test(String(exact));
    if (vanished || !Number.isFinite(rounded)) throw outOfRange();
    return rounded;
  };
}

function toDecimal({ precision, scale = 0, unbounded }: Extract<Type, { kind: 'decimal' }>): Coercer {
  return (value) => {
    const special = notFinite(value);
    if (special !== undefined) {
      if (unbounded && (precision === undefined || Number.isNaN(special))) return String(special);
      throw cannotHoldNotFinite();
    }
    if (precision === undefined) return asDecimal(value);
    const rounded = asDecimal(value).round(scale);
    if (rounded.wholeDigits > Math.max(precision - scale, 0)) {
      throw new BadRecord(`the number does not fit decimal(${precision},${scale})`, 'widen the column');
    }
    return rounded;
  };
}
