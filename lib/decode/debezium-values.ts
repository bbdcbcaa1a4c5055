// What a value of Debezium's is, where no schema says and the column that takes it does.
import { isUtf8 } from 'node:buffer';
import { bytesIn } from '../event/bytes.js';
import { BadRecord } from '../event/errors.js';
import { toText } from '../event/json.js';
import type { Conventions, Reader, Type } from '../event/schema.js';
import type { TemporalKind } from '../event/temporal.js';
import { asBuffer, isNumeric, isStruct } from '../event/value.js';
import {
  countedTime,
  infinityOf,
  isInfinityText,
  structuredDuration,
  structuredTime,
  unwrapped,
  withoutZone,
} from './debezium-times.js';
import { bitDigits, type Connector, fromUnscaled, readUnsigned } from './debezium-types.js';

export function debeziumReader(
  connector: Connector,
  type: Type,
  conventions: Conventions,
): Reader | undefined {
  const { binaryText, epoch } = conventions;
  switch (type.kind) {
    case 'binary':
      return binaryText || type.spatial
        ? undefined
        : (value) => (typeof value === 'string' ? bytesOf(value) : value);
    case 'bits':
      return readBits;
    case 'long':
      if (connector !== 'mysql' || type.max !== 2n ** 64n - 1n) return undefined;
      return (value) => readUnsigned(refuseUnscaled(value));
    case 'decimal':
      return binaryText === 'base64' && type.precision ? unscaledAt(type.scale ?? 0) : refuseUnscaled;
    case 'date':
    case 'time':
    case 'datetime':
    case 'timestamp':
      if (connector === 'sqlserver' && epoch === 'nanoseconds' && type.kind !== 'time') return unwrapped;
      if (connector !== 'mysql' || type.kind !== 'timestamp' || !type.keepsZero)
        return timeReader(type.kind, conventions);
      return orZeroTimestamp(timeReader(type.kind, conventions));
    case 'list':
      return (value) => (value instanceof Uint8Array && isUtf8(value) ? asBuffer(value).toString() : value);
    case 'string':
      return type.native ? nativeReader(type.native, conventions) : undefined;
    default:
      return undefined;
  }
}

/** Every `binary.handling.mode` but the default makes bytes a string in the schema, and none says which it is. */
function bytesOf(text: string): Uint8Array | string {
  const [hex, base64] = readingsOf(text);
  if (hex && base64 && text !== '') {
    throw new BadRecord(
      'the text reads both as hex and as base64',
      "set the column's encoding to what binary.handling.mode is; its default is base64",
    );
  }
  return hex ?? base64 ?? text;
}

function readingsOf(text: string): [hex: Buffer | undefined, base64: Buffer | undefined] {
  // A UUID would pass for base64's URL-safe form.
  if (/^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text)) return [undefined, undefined];
  const base64 = bytesIn(text, 'base64');
  // Debezium's hex is in lower case.
  return [base64 && /[A-F]/.test(text) ? undefined : bytesIn(text, 'hex'), base64];
}

const readBits: Reader = (value) =>
  typeof value === 'string' && !/^[01]+$/.test(value) && bytesIn(value, 'base64') ? bitDigits(value) : value;

const unscaledAt =
  (scale: number): Reader =>
  (value) =>
    typeof value === 'string' ? fromUnscaled(value, scale) : value;

const refuseUnscaled: Reader = (value) => {
  if (typeof value !== 'string' || /^[\d.e+-]+$|infinity$/i.test(value) || !bytesIn(value, 'base64')?.length)
    return value;
  throw new BadRecord(
    'the text is no number, and as a decimal in base64 it has no scale',
    "send the schema or set decimal.handling.mode=string; or give the column the source's type, decimal(p,s), and encoding: base64",
  );
};

function timeReader(kind: TemporalKind, { epoch }: Conventions): Reader {
  return (value) => {
    if (typeof value === 'string') {
      if (kind === 'date' && !epoch && /^-?\d{1,10}$/.test(value))
        return countedTime(kind, 'days', Number(value));
      const isWallClock = value.endsWith('Z') && (!value.includes('T') || isInfinityText(value));
      return isWallClock && !value.includes(' ') ? withoutZone(value) : value;
    }
    if (isStruct(value)) return structuredTime(value) ?? structuredDuration(value) ?? value;
    // A date counts days in every mode.
    if (kind === 'date' && isNumeric(value) && (epoch ?? 'days') === 'days')
      return countedTime(kind, 'days', value);
    return infinityOf(value) ?? value;
  };
}

/** A required TIMESTAMP's zero comes as the first instant of 1970, which no TIMESTAMP can hold. */
const orZeroTimestamp =
  (read: Reader): Reader =>
  (value) =>
    /^1970-01-01T00:00:00(?:\.0+)?Z$/.test(toText(value)) ? '0000-00-00' : read(value);

/** Types whose own text always has a bracket or a quote, which no encoding of it has. */
const PUNCTUATED = /^(?:tsvector|tsquery|box|lseg|path|polygon|circle|line|cube|record|\w+multirange)$/;

function nativeReader(name: string, { binaryText }: Conventions): Reader | undefined {
  if (name === 'varbit') return readBits;
  if (name === 'money') return refuseUnscaled;
  if (name === 'interval') return (value) => (isStruct(value) && structuredDuration(value)) || value;
  if (name === 'timetz') return (value) => (isStruct(value) && structuredTime(value)) || value;
  // Under include.unknown.datatypes, a type that Debezium does not know comes as the bytes of its text.
  if (binaryText) return (value) => (typeof value === 'string' && bytesIn(value, binaryText)) || value;
  if (!PUNCTUATED.test(name)) return undefined;
  const isOwnText = (bytes?: Buffer) =>
    bytes && isUtf8(bytes) && /^[!'([{<]/.test(bytes.toString('latin1', 0, 1));
  return (value) => (typeof value === 'string' && readingsOf(value).find(isOwnText)) || value;
}
