import type { SchemaElement, SchemaTree } from 'hyparquet';
import { parseFloat16 } from 'hyparquet/src/convert.js';
import { coercerFor } from '../../event/coerce.js';
import { Decimal } from '../../event/decimal.js';
import { SetupError } from '../../event/errors.js';
import { toJson, toText } from '../../event/json.js';
import type { Type } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import { asBuffer, Json, type Struct, type Value } from '../../event/value.js';

/** How a part of a file's schema is read: its type, and the exact value of its physical form. */
export interface Decoding {
  readonly type: Type;
  decode(physical: unknown): Value;
}

const UNITS = { MILLIS: 'milliseconds', MICROS: 'microseconds', NANOS: 'nanoseconds' } as const;
const PRIMITIVES = {
  BOOLEAN: 'boolean',
  INT32: 'int',
  INT64: 'long',
  FLOAT: 'float',
  DOUBLE: 'double',
} as const;

function as<T>(type: Type, decode: (physical: T) => Value = (physical) => physical as Value): Decoding {
  return {
    type,
    decode: (physical) => (physical === null || physical === undefined ? null : decode(physical as T)),
  };
}

const annotationOf = (element: SchemaElement) => element.logical_type?.type ?? element.converted_type;

/** The library assembles plain objects, which cannot take this one name. */
export const safeName = (name: string) => (name === '__proto__' ? '__proto__\0' : name);

/** The element with no annotation that would make the library round through a number or a date. */
export function physicalElement(element: SchemaElement): SchemaElement {
  const isText = ['STRING', 'UTF8', 'ENUM', 'JSON'].includes(annotationOf(element) ?? '');
  const { converted_type: _converted, logical_type: _logical, ...physical } = element;
  return { ...physical, name: safeName(element.name), ...(isText && { converted_type: 'UTF8' }) };
}

export function decodingOf(node: SchemaTree): Decoding {
  const single = singleOf(node);
  return node.element.repetition_type === 'REPEATED' ? listOf(single) : single;
}

function listOf(item: Decoding): Decoding {
  return as({ kind: 'list', of: item.type }, (items: unknown[]) => items.map(item.decode));
}

function memberOf(node: SchemaTree, inner: Decoding): Decoding {
  const name = safeName(node.element.name);
  return as(inner.type, (group: Record<string, unknown>) => inner.decode(group[name]));
}

function singleOf(node: SchemaTree): Decoding {
  const [repeated] = node.children;
  if (!repeated) return leafOf(node.element);
  const annotation = annotationOf(node.element);
  if (annotation === 'VARIANT') {
    throw new SetupError(`column "${node.path.join('.')}" is a Parquet VARIANT`, 'write it as JSON instead');
  }
  if (annotation === 'LIST') {
    // Older writers repeat the element itself, with no wrapper around it.
    const [item, ...others] = repeated.children;
    const isWrapper = item && others.length === 0 && !/^array$|_tuple$/.test(repeated.element.name);
    return memberOf(repeated, isWrapper ? listOf(memberOf(item, decodingOf(item))) : decodingOf(repeated));
  }
  if (annotation === 'MAP') {
    const entries = memberOf(repeated, decodingOf(repeated));
    return as({ kind: 'json' }, (map) => {
      const pairs = (entries.decode(map) as Struct[]).map((entry) => Object.values(entry));
      return new Json(
        toJson(Object.fromEntries(pairs.map(([key, value]) => [toText(key ?? ''), value ?? null]))),
      );
    });
  }
  const fields = node.children.map((child) => ({
    name: child.element.name,
    ...memberOf(child, decodingOf(child)),
  }));
  return as({ kind: 'struct', fields: fields.map(({ name, type }) => ({ name, type })) }, (group) =>
    Object.fromEntries(fields.map(({ name, decode }) => [name, decode(group)])),
  );
}

function leafOf(element: SchemaElement): Decoding {
  const { type: physical = 'BYTE_ARRAY', logical_type: logical } = element;
  if (logical?.type === 'TIME') return clockOf('time', logical.unit);
  if (logical?.type === 'TIMESTAMP') {
    return clockOf(logical.isAdjustedToUTC ? 'timestamp' : 'datetime', logical.unit);
  }
  const unsigned = logical?.type === 'INTEGER' && !logical.isSigned && `UINT_${logical.bitWidth}`;
  switch (unsigned || annotationOf(element)) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
      return as({ kind: 'string' });
    case 'JSON':
      return as({ kind: 'json' }, (text: string) => new Json(text));
    case 'UUID':
      return as({ kind: 'uuid' }, coercerFor({ kind: 'uuid' }));
    case 'DECIMAL':
      return decimalOf(logical?.type === 'DECIMAL' ? logical : element);
    case 'DATE':
      return as({ kind: 'date' }, (days: number) => Temporal.fromEpoch('date', days, 'days'));
    case 'TIME_MILLIS':
      return clockOf('time', 'MILLIS');
    case 'TIME_MICROS':
      return clockOf('time', 'MICROS');
    case 'TIMESTAMP_MILLIS':
      return clockOf('timestamp', 'MILLIS');
    case 'TIMESTAMP_MICROS':
      return clockOf('timestamp', 'MICROS');
    case 'UINT_32':
      return as({ kind: 'long' }, (signed: number) => BigInt(signed >>> 0));
    case 'UINT_64':
      return as({ kind: 'decimal', precision: 20, scale: 0 }, (signed: bigint) =>
        Decimal.from(BigInt.asUintN(64, signed)),
      );
    case 'FLOAT16':
      return as({ kind: 'float' }, (bytes: Uint8Array) => parseFloat16(bytes) ?? null);
    case 'INTERVAL':
      return as({ kind: 'string' }, intervalText);
  }
  if (physical === 'INT96') return clockOf('timestamp', 'NANOS');
  if (physical === 'BYTE_ARRAY' || physical === 'FIXED_LEN_BYTE_ARRAY') return as({ kind: 'binary' });
  return as({ kind: PRIMITIVES[physical] });
}

function clockOf(kind: 'time' | 'datetime' | 'timestamp', unit: keyof typeof UNITS): Decoding {
  return as(unit === 'NANOS' ? { kind, precision: 9 } : { kind }, (count: bigint | number) =>
    Temporal.fromEpoch(kind, count, UNITS[unit]),
  );
}

function decimalOf({ precision, scale = 0 }: { precision?: number; scale?: number }): Decoding {
  return as({ kind: 'decimal', precision, scale }, (unscaled: number | bigint | Uint8Array) =>
    Decimal.fromUnscaled(
      unscaled instanceof Uint8Array
        ? BigInt.asIntN(unscaled.length * 8, BigInt(`0x0${asBuffer(unscaled).toString('hex')}`))
        : BigInt(unscaled),
      scale,
    ),
  );
}

/** As an ISO 8601 duration. */
function intervalText(bytes: Uint8Array): string {
  const part = (index: number) => asBuffer(bytes).readUInt32LE(index * 4);
  return `P${part(0)}M${part(1)}DT${part(2) / 1000}S`;
}
