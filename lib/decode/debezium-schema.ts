import { Decimal, unsigned } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import { memoize } from '../event/memoize.js';
import type { Type } from '../event/schema.js';
import { type EpochUnit, Temporal, type TemporalKind } from '../event/temporal.js';
import { parseType } from '../event/type-name.js';
import { checkDepth, isList, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';
import { digitsOf, type Field, fromBase64, textOf } from './fields.js';
import { jsonDocument, RowType, rowOf, temporalText, type WireType } from './rows.js';

/** What a message's Kafka Connect schema says about its rows. */
export interface RowSchema {
  readonly rowType: RowType;
  /** For a flattened row, the topic: `server.schema.table`. */
  readonly topic?: string;
}

/** A message in Kafka Connect's `{schema, payload}` envelope. */
export interface Enveloped {
  readonly schema: RowSchema | undefined;
  readonly payload: Field;
}

const SCHEMA_START = '{"schema":{';
const PAYLOAD_START = '},"payload":';

const schemaOf = memoize((text, parsed?: Struct) => interpret(parsed ?? rowOf(parseJson(text), 'schema')));

/** Parses only the payload when the schema, which is most of the text, has been seen before. */
export function splitEnvelope(text: string): Enveloped | undefined {
  const end = text.startsWith(SCHEMA_START) && text.endsWith('}') ? text.indexOf(PAYLOAD_START) : -1;
  if (end < 0) return undefined;
  const schemaText = text.slice(SCHEMA_START.length - 1, end + 1);
  try {
    return {
      schema: schemaOf(schemaText),
      payload: parseJson(text.slice(end + PAYLOAD_START.length, -1)),
    };
  } catch {
    // The cut was not between the two parts, or one is damaged. Parsing the whole will tell.
    return undefined;
  }
}

export function openEnvelope(message: Struct): Enveloped {
  const schema = isStruct(message.schema) ? rowOf(message.schema, 'schema') : undefined;
  return { schema: schema && schemaOf(JSON.stringify(schema), schema), payload: message.payload };
}

function interpret(schema: Struct): RowSchema {
  const fields = isList(schema.fields) ? schema.fields.filter(isStruct) : [];
  const topic = /^(.+)\.Value$/.exec(textOf(schema.name) ?? '')?.[1];
  const image = fields.find(
    ({ field, type }) => (field === 'after' || field === 'before') && type === 'struct',
  );
  if (image) return { rowType: rowTypeOf(image.fields) };
  return { rowType: rowTypeOf(fields.filter(({ field }) => !textOf(field)?.startsWith('__'))), topic };
}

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
  ['io.debezium.data.VariableScaleDecimal', { type: { kind: 'decimal' }, read: variableDecimal }],
]);

/** The columns of a Kafka Connect struct. Its defaults are not applied: an explicit null is null. */
function rowTypeOf(fields: Field, depth = 0): RowType {
  const declared = isList(fields) ? fields.filter(isStruct) : [];
  return new RowType(declared.map((each) => [textOf(each.field) ?? '', wireType(each, depth)]));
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
    const readItem = (item: Value) => (item === null || !read ? item : read(item));
    const readList = (list: Value) => (isList(list) ? list.map(readItem) : list);
    return { type: { kind: 'list', of: type }, read: read && readList };
  }
  if (schema.type !== 'struct') return plain('json');
  const rowType = rowTypeOf(schema.fields, depth + 1);
  const fields = Array.from(rowType.types, ([name, type]) => ({ name, type }));
  return {
    type: { kind: 'struct', fields },
    read: (value) => (isStruct(value) ? rowType.read(value) : value),
  };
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

/** `{scale, value}` says what it is even without a schema. Any other value stays as it is. */
export function variableDecimal(value: Value): Value {
  if (!isStruct(value) || typeof value.scale !== 'number' || typeof value.value !== 'string') return value;
  return Object.keys(value).length === 2 ? fromUnscaled(value.value, value.scale) : value;
}

const MAX_DECIMAL_BYTES = 415;

function fromUnscaled(base64: Value, scale: number): Decimal {
  const bytes = fromBase64(base64);
  if (!Number.isInteger(scale) || bytes.length === 0 || bytes.length > MAX_DECIMAL_BYTES) {
    throw new BadRecord(
      'the decimal has no scale, no digits or too many',
      'set decimal.handling.mode=string',
    );
  }
  return Decimal.fromUnscaled(bytes, scale);
}

const MAX_BITS = 65_536;

/** Little-endian bytes. A `varbit` with no limit declares the largest integer as its length. */
function bits(length: number): WireType {
  const digits = (value: Value) => unsigned(fromBase64(value).reverse()).toString(2);
  if (!(length > 0 && length <= MAX_BITS)) return { type: { kind: 'string' }, read: digits };
  return { type: { kind: 'bits', length }, read: (value) => digits(value).padStart(length, '0') };
}
