import type { SchemaElement } from 'hyparquet-writer';
import type { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import type { Column, Type } from '../../event/schema.js';
import { SECONDS_PER_DAY, type Temporal } from '../../event/temporal.js';
import { field, type Struct, type Value } from '../../event/value.js';

/** How a type is written: its part of the file's schema, and a coerced value's physical form. */
export interface ColumnEncoder {
  readonly elements: readonly SchemaElement[];
  encode(value: Value | undefined): unknown;
}

type Annotation = Omit<SchemaElement, 'name'>;

/** Readers refuse or round wider decimals, so those are written as text. */
export const MAX_DECIMAL_PRECISION = 38;
const MAX_INT64_PRECISION = 18;

const TEXT: Annotation = { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
const PRIMITIVES = {
  boolean: 'BOOLEAN',
  int: 'INT32',
  long: 'INT64',
  float: 'FLOAT',
  double: 'DOUBLE',
  binary: 'BYTE_ARRAY',
} as const;

/** Every column is optional, and an undefined value is written as null. */
export function columnEncoder({ name, type }: Column): ColumnEncoder {
  const as = <T>(annotation: Annotation, encode: (value: T) => unknown, nested: SchemaElement[] = []) => ({
    elements: [{ name, repetition_type: 'OPTIONAL' as const, ...annotation }, ...nested],
    encode: (value: Value | undefined) => (value === null || value === undefined ? null : encode(value as T)),
  });

  switch (type.kind) {
    case 'string':
    case 'bits':
      return as(TEXT, toText);
    case 'json':
      return as({ type: 'BYTE_ARRAY', converted_type: 'JSON', logical_type: { type: 'JSON' } }, toText);
    case 'uuid':
      return as({ type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, logical_type: { type: 'UUID' } }, uuidBytes);
    case 'decimal': {
      const { precision, scale = 0 } = type;
      if (!precision || precision > MAX_DECIMAL_PRECISION) return as(TEXT, toText);
      return as(decimalAnnotation(precision, scale), (value: Decimal) => value.unscaled(scale));
    }
    case 'date':
      return as(
        { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } },
        (value: Temporal) => value.seconds / SECONDS_PER_DAY,
      );
    case 'time':
    case 'datetime':
    case 'timestamp':
      return as(timeAnnotation(type), (value: Temporal) => ticks(value, type));
    case 'list': {
      const item = columnEncoder({ name: 'element', type: type.of });
      return as(
        { converted_type: 'LIST', logical_type: { type: 'LIST' }, num_children: 1 },
        (list: readonly Value[]) => list.map(item.encode),
        [{ name: 'list', repetition_type: 'REPEATED', num_children: 1 }, ...item.elements],
      );
    }
    case 'struct': {
      // Parquet has no empty group.
      if (type.fields.length === 0) return as(TEXT, toText);
      const fields = type.fields.map((each) => ({ name: each.name, ...columnEncoder(each) }));
      return as(
        { num_children: fields.length },
        (struct: Struct) =>
          Object.fromEntries(fields.map((each) => [each.name, each.encode(field(struct, each.name))])),
        fields.flatMap((each) => each.elements),
      );
    }
    default:
      return as({ type: PRIMITIVES[type.kind] }, (value) => value);
  }
}

const uuidBytes = (uuid: string) => Buffer.from(uuid.replaceAll('-', ''), 'hex');

function decimalAnnotation(precision: number, scale: number): Annotation {
  const bytes = Math.ceil((precision * Math.log2(10) + 1) / 8);
  return {
    ...(precision <= MAX_INT64_PRECISION
      ? { type: 'INT64' }
      : { type: 'FIXED_LEN_BYTE_ARRAY', type_length: bytes }),
    converted_type: 'DECIMAL',
    logical_type: { type: 'DECIMAL', precision, scale },
    precision,
    scale,
  };
}

type TimeType = Extract<Type, { kind: 'time' | 'datetime' | 'timestamp' }>;

const needsNanos = ({ precision = 6 }: TimeType) => precision > 6;

function timeAnnotation(type: TimeType): Annotation {
  const unit = needsNanos(type) ? 'NANOS' : 'MICROS';
  const isInstant = type.kind === 'timestamp';
  return {
    type: 'INT64',
    ...(isInstant && unit === 'MICROS' && { converted_type: 'TIMESTAMP_MICROS' }),
    logical_type: { type: type.kind === 'time' ? 'TIME' : 'TIMESTAMP', isAdjustedToUTC: isInstant, unit },
  };
}

function ticks(value: Temporal, type: TimeType): bigint {
  if (type.kind === 'time' && (value.seconds < 0 || value.seconds + value.nanos / 1e9 > SECONDS_PER_DAY)) {
    throw new BadRecord('a Parquet time lies within one day', 'use a string column');
  }
  if (!needsNanos(type)) {
    const micros = value.seconds * 1e6 + Math.floor(value.nanos / 1000);
    return Number.isSafeInteger(micros) ? BigInt(micros) : value.toEpoch('microseconds');
  }
  const nanos = value.toEpoch('nanoseconds');
  if (BigInt.asIntN(64, nanos) !== nanos) {
    throw new BadRecord(
      'Parquet nanoseconds span 1678 to 2261',
      'declare its type: a timestamp or datetime keeps microseconds, and a string everything',
    );
  }
  return nanos;
}
