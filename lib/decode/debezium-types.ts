import { Decimal } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import type { Type } from '../event/schema.js';
import { type EpochUnit, Temporal, type TemporalKind } from '../event/temporal.js';
import { checkDepth, isList, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';
import { fromBase64 } from './base64.js';
import { digitsOf, type Field, textOf } from './fields.js';
import { Shape, type WireType } from './tables.js';
import { jsonDocument, temporalText } from './text-types.js';

const plain = (
  kind: 'string' | 'boolean' | 'int' | 'long' | 'float' | 'double' | 'uuid' | 'json',
): WireType => ({ type: { kind } });

/** By Kafka Connect's name for the type, as its JSON converter spells it. */
const PRIMITIVES = new Map<unknown, WireType>([
  ['boolean', plain('boolean')],
  ['int8', plain('int')],
  ['int16', plain('int')],
  ['int32', plain('int')],
  ['int64', plain('long')],
  ['float', plain('float')],
  ['float32', plain('float')],
  ['double', plain('double')],
  ['float64', plain('double')],
  ['string', plain('string')],
  ['bytes', { type: { kind: 'binary' }, read: fromBase64 }],
]);

const LOGICAL = new Map<unknown, WireType>([
  ['io.debezium.time.Date', counted('date', 'days')],
  ['io.debezium.time.Time', counted('time', 'milliseconds')],
  ['io.debezium.time.MicroTime', counted('time', 'microseconds')],
  ['io.debezium.time.NanoTime', counted('time', 'nanoseconds')],
  ['io.debezium.time.Timestamp', counted('datetime', 'milliseconds')],
  ['io.debezium.time.MicroTimestamp', counted('datetime', 'microseconds')],
  ['io.debezium.time.NanoTimestamp', counted('datetime', 'nanoseconds')],
  ['io.debezium.time.ZonedTimestamp', temporalText('timestamp')],
  ['io.debezium.time.IsoDate', isoText('date')],
  ['io.debezium.time.IsoTime', isoText('time')],
  ['io.debezium.time.IsoTimestamp', isoText('datetime')],
  ['org.apache.kafka.connect.data.Date', counted('date', 'days')],
  ['org.apache.kafka.connect.data.Time', counted('time', 'milliseconds')],
  ['org.apache.kafka.connect.data.Timestamp', counted('datetime', 'milliseconds')],
  ['io.debezium.data.Json', jsonDocument],
  ['io.debezium.data.Uuid', plain('uuid')],
  [
    'io.debezium.data.VariableScaleDecimal',
    { type: { kind: 'decimal' }, read: (value) => variableDecimal(value) ?? value },
  ],
]);

/** The columns of a Kafka Connect struct. Its defaults are not applied: an explicit null is null. */
export function shapeOfFields(fields: Field, depth = 0): Shape {
  const declared = isList(fields) ? fields.filter(isStruct) : [];
  return new Shape(declared.map((each) => [textOf(each.field) ?? '', wireType(each, depth)]));
}

function wireType(schema: Struct, depth: number): WireType {
  checkDepth(depth);
  const parameters = isStruct(schema.parameters) ? schema.parameters : {};
  if (schema.name === 'org.apache.kafka.connect.data.Decimal') return decimal(parameters);
  if (schema.name === 'io.debezium.data.Bits') return bits(Number(digitsOf(parameters.length)));
  const known = LOGICAL.get(schema.name) ?? PRIMITIVES.get(schema.type);
  if (known) return known;
  if (schema.type === 'array' && isStruct(schema.items)) {
    const { type, read } = wireType(schema.items, depth + 1);
    return {
      type: { kind: 'list', of: type },
      read:
        read && ((list) => (isList(list) ? list.map((item) => (item === null ? null : read(item))) : list)),
    };
  }
  if (schema.type !== 'struct') return plain('json');
  const shape = shapeOfFields(schema.fields, depth + 1);
  const fields = Array.from(shape.types, ([name, type]) => ({ name, type }));
  return { type: { kind: 'struct', fields }, read: (value) => (isStruct(value) ? shape.read(value) : value) };
}

// PostgreSQL's infinite timestamps. They fit no time, but a text column or an unmapped one takes them.
const INFINITIES = new Map([
  ['9223372036825200000', 'infinity'],
  ['-9223372036832400000', '-infinity'],
]);

function counted(kind: TemporalKind, unit: EpochUnit): WireType {
  const read = (value: Value) => {
    if (Number.isSafeInteger(value)) return Temporal.fromEpoch(kind, value as number, unit);
    if (!(value instanceof Decimal)) return value;
    return INFINITIES.get(value.text) ?? Temporal.fromEpoch(kind, value, unit);
  };
  return { type: { kind }, read };
}

/** `time.precision.mode=isostring` ends even wall-clock values with a Z. */
function isoText(kind: TemporalKind): WireType {
  const read = (value: Value) =>
    (typeof value === 'string' && Temporal.parse(value.replace(/Z$/, ''))) || value;
  return { type: { kind }, read };
}

function decimal(parameters: Struct): WireType {
  const scale = Number(textOf(parameters.scale) ?? digitsOf(parameters.scale));
  const precision = Number(digitsOf(parameters['connect.decimal.precision']));
  const type: Type =
    scale >= 0 && precision >= scale && precision > 0
      ? { kind: 'decimal', precision, scale }
      : { kind: 'decimal' };
  return { type, read: (value) => (isNumeric(value) ? value : fromUnscaled(value, scale)) };
}

/** `{scale, value}` says what it is even without a schema. */
export function variableDecimal(value: Value): Decimal | undefined {
  if (!isStruct(value) || typeof value.scale !== 'number' || typeof value.value !== 'string')
    return undefined;
  return Object.keys(value).length === 2 ? fromUnscaled(value.value, value.scale) : undefined;
}

const MAX_DECIMAL_BYTES = 415;

/** Big-endian two's complement, in base64. */
function fromUnscaled(base64: Value, scale: number): Decimal {
  const bytes = fromBase64(base64);
  if (!Number.isInteger(scale) || bytes.length === 0 || bytes.length > MAX_DECIMAL_BYTES) {
    throw new BadRecord(
      'the decimal has no scale, no digits or too many',
      'set decimal.handling.mode=string',
    );
  }
  return Decimal.fromUnscaled(BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`)), scale);
}

const MAX_BITS = 65_536;

/** Little-endian bytes. A `varbit` with no limit declares the largest integer as its length. */
function bits(length: number): WireType {
  const digits = (value: Value) => BigInt(`0x0${fromBase64(value).reverse().toString('hex')}`).toString(2);
  if (!(length > 0 && length <= MAX_BITS)) return { type: { kind: 'string' }, read: digits };
  return { type: { kind: 'bits', length }, read: (value) => digits(value).padStart(length, '0') };
}
