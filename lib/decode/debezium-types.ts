// What each type in a Kafka Connect schema is, and how its values are read.
import { Decimal, unsigned } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import type { Reader, Type } from '../event/schema.js';
import type { EpochUnit, TemporalKind } from '../event/temporal.js';
import { MAX_PRECISION, parseType } from '../event/type-name.js';
import { checkDepth, isList, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';
import { countedTime, unwrapped, withoutZone } from './debezium-times.js';
import { digitsOf, type Field, fromBase64, textOf } from './fields.js';
import { jsonDocument, RowType, temporalText, timeOrText, type WireType } from './rows.js';

/** The connectors that mean something of their own by a type. */
export type Connector = 'mysql' | 'sqlserver' | 'other';

const plain = (name: string): WireType => ({ type: parseType(name) });

/** By Kafka Connect's name for the type, as its JSON converter writes it. */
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

/** A name that is not here is read as the primitive, the array or the struct that carries it. */
const LOGICAL = new Map<unknown, WireType | ((parameters: Struct, connector: Connector) => WireType)>([
  ['io.debezium.time.Date', counted('date', 'days')],
  ['io.debezium.time.Time', counted('time', 'milliseconds')],
  ['io.debezium.time.MicroTime', counted('time', 'microseconds')],
  ['io.debezium.time.NanoTime', counted('time', 'nanoseconds')],
  ['io.debezium.time.Timestamp', counted('datetime', 'milliseconds')],
  ['io.debezium.time.MicroTimestamp', counted('datetime', 'microseconds')],
  [
    'io.debezium.time.NanoTimestamp',
    (_, connector) => counted('datetime', 'nanoseconds', connector === 'sqlserver' ? unwrapped : undefined),
  ],
  ['io.debezium.time.ZonedTimestamp', temporalText('timestamp')],
  ['io.debezium.time.IsoDate', wallClockText('date')],
  ['io.debezium.time.IsoTime', wallClockText('time')],
  ['io.debezium.time.IsoTimestamp', wallClockText('datetime')],
  // These stay maps until a column takes them, since columns have been made to hold them as maps.
  ['io.debezium.time.StructuredDate', plain('date')],
  ['io.debezium.time.StructuredTime', plain('time')],
  ['io.debezium.time.StructuredTimestamp', plain('datetime')],
  ['io.debezium.time.StructuredZonedTimestamp', plain('timestamp')],
  ['io.debezium.time.MicroDuration', { type: { kind: 'long', isDuration: true } }],
  ['io.debezium.time.Interval', { type: { kind: 'string', isDuration: true } }],
  ['org.apache.kafka.connect.data.Date', counted('date', 'days')],
  ['org.apache.kafka.connect.data.Time', counted('time', 'milliseconds')],
  ['org.apache.kafka.connect.data.Timestamp', counted('datetime', 'milliseconds')],
  ['org.apache.kafka.connect.data.Decimal', decimal],
  ['io.debezium.data.VariableScaleDecimal', { type: { kind: 'decimal' }, read: variableDecimal }],
  ['io.debezium.data.Bits', bits],
  ['io.debezium.data.Json', jsonDocument],
  ['io.debezium.data.Uuid', plain('uuid')],
]);

/** The columns of a Kafka Connect struct. Its defaults are not applied: an explicit null is null. */
export function rowTypeOf(fields: Field, connector: Connector, depth = 0): RowType {
  const declared = isList(fields) ? fields.filter(isStruct) : [];
  return new RowType(declared.map((each) => [textOf(each.field) ?? '', wireType(each, connector, depth)]));
}

function wireType(schema: Struct, connector: Connector, depth: number): WireType {
  checkDepth(depth);
  const parameters = isStruct(schema.parameters) ? schema.parameters : {};
  const entry = LOGICAL.get(schema.name) ?? PRIMITIVES.get(schema.type);
  const known = typeof entry === 'function' ? entry(parameters, connector) : entry;
  if (known) return connector === 'mysql' ? onMysql(known, parameters) : known;
  if (schema.type === 'array' && isStruct(schema.items)) {
    const { type, read } = wireType(schema.items, connector, depth + 1);
    const readItem = (item: Value) => (item === null || !read ? item : read(item));
    const readList = (list: Value) => (isList(list) ? list.map(readItem) : list);
    return { type: { kind: 'list', of: type }, read: read && readList };
  }
  if (schema.type !== 'struct') return plain('json');
  const rowType = rowTypeOf(schema.fields, connector, depth + 1);
  const fields = Array.from(rowType.types, ([name, type]) => ({ name, type }));
  return {
    type: { kind: 'struct', fields },
    read: (value) => (isStruct(value) ? rowType.readAll(value) : value),
  };
}

function onMysql({ type, read }: WireType, parameters: Struct): WireType {
  if (type.kind === 'time') return { type: { kind: 'time', isDuration: true }, read };
  // Only `column.propagate.source.type` tells an unsigned bigint from a signed one.
  const declared = textOf(parameters['__debezium.source.column.type']) ?? '';
  const isUnsigned = type.kind === 'long' && /^(?:(?:BIGINT|INT8) UNSIGNED|SERIAL)/i.test(declared);
  return isUnsigned ? { ...plain('decimal(20,0)'), read: readUnsigned } : { type, read };
}

/** By default the 64 bits of a BIGINT UNSIGNED come as a signed number. */
export const readUnsigned: Reader = (value) => {
  if (!isNumeric(value) || !/^-\d{1,19}$/.test(String(value))) return value;
  const signed = BigInt(String(value));
  return signed < -(2n ** 63n) ? value : Decimal.from(BigInt.asUintN(64, signed));
};

function counted(kind: TemporalKind, unit: EpochUnit, mend?: Reader): WireType {
  const read: Reader = (sent) => {
    const count = mend ? mend(sent) : sent;
    return isNumeric(count) ? countedTime(kind, unit, count) : count;
  };
  return { type: { kind }, read };
}

function wallClockText(kind: TemporalKind): WireType {
  return {
    type: { kind },
    read: (value) => (typeof value === 'string' ? timeOrText(withoutZone(value)) : value),
  };
}

function decimal(parameters: Struct): WireType {
  const scale = Number(textOf(parameters.scale) ?? digitsOf(parameters.scale));
  const precision = Number(digitsOf(parameters['connect.decimal.precision']));
  const type: Type =
    scale >= 0 && precision >= scale && precision > 0 && precision <= MAX_PRECISION
      ? { kind: 'decimal', precision, scale }
      : { kind: 'decimal' };
  return { type, read: (value) => (isNumeric(value) ? value : fromUnscaled(value, scale)) };
}

/** `{scale, value}` says what it is even without a schema. Any other value stays as it is. */
export function variableDecimal(value: Value): Value {
  if (!isStruct(value) || typeof value.scale !== 'number' || Object.keys(value).length !== 2) return value;
  return typeof value.value === 'string' ? fromUnscaled(value.value, value.scale) : value;
}

const MAX_DECIMAL_BYTES = 415;

export function fromUnscaled(base64: Value, scale: number): Decimal {
  const bytes = fromBase64(base64);
  if (!Number.isInteger(scale) || bytes.length === 0 || bytes.length > MAX_DECIMAL_BYTES) {
    throw new BadRecord(
      'the decimal has no scale, no digits or too many',
      'set decimal.handling.mode=string',
    );
  }
  return Decimal.fromUnscaled(bytes, scale);
}

function bits(parameters: Struct): WireType {
  const type = bitsType(Number(digitsOf(parameters.length)));
  return { type, read: (value) => bitDigits(value, type) };
}

/** The bytes are little-endian. */
export function bitDigits(base64: Value, type?: Type): string {
  return bitsText(unsigned(fromBase64(base64).reverse()), type);
}

const MAX_BITS = 65_536;

/** Debezium gives a column's limit and not a value's length. A `varbit` with no limit has a very large one. */
function bitsType(length: number): Type {
  return length > 0 && length <= MAX_BITS ? { kind: 'bits', length } : { kind: 'string', numbers: 'bits' };
}

function bitsText(number: bigint, type?: Type): string {
  return number.toString(2).padStart(type?.kind === 'bits' ? type.length : 0, '0');
}
