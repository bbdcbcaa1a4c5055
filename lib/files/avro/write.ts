import { randomBytes } from 'node:crypto';
import { deflateRawSync } from 'node:zlib';
import { mapValues } from '../../event/collections.js';
import type { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import type { Column, Type } from '../../event/schema.js';
import { SECONDS_PER_DAY, type Temporal } from '../../event/temporal.js';
import { asBuffer, field, type Struct, type Value } from '../../event/value.js';
import type { RowSet, RowValues } from '../row-set.js';
import { blockType, exactType, headerType, MAGIC, SOURCE_NAME } from './container.js';

interface AvroEncoder<T = Exclude<Value, null>> {
  readonly schema: unknown;
  encode(value: T): unknown;
}

const BLOCK_BYTES = 1 << 19;
/** Bounds the rows in a block when they are very short. */
const RECORD_OVERHEAD = 64;

/** An object container file of deflated blocks. Every field may be null. */
export async function* writeAvro({ schema, batches }: RowSet): AsyncIterable<Uint8Array> {
  const row = recordOf(schema.columns, 'Row');
  const type = exactType(row.schema, false);
  const { header, blockOf } = containerOf(row.schema);
  yield header;
  let records: Buffer[] = [];
  let length = 0;
  for await (const batch of batches) {
    for (const cells of batch) {
      const record = type.toBuffer(row.encode(cells));
      records.push(record);
      length += record.length + RECORD_OVERHEAD;
      if (length < BLOCK_BYTES) continue;
      yield blockOf(records);
      [records, length] = [[], 0];
    }
  }
  if (records.length > 0) yield blockOf(records);
}

/** Makes small files whole, of a schema that is given as Avro declares it. `notes` go in the header. */
export function recordsWriter(schema: object) {
  let type: ReturnType<typeof exactType> | undefined;
  return (records: readonly object[], notes: Readonly<Record<string, string>>): Uint8Array => {
    type ??= exactType(schema, false);
    const { header, blockOf } = containerOf(schema, notes);
    const encoded = records.map(type.toBuffer, type);
    return encoded.length > 0 ? Buffer.concat([header, blockOf(encoded)]) : header;
  };
}

function containerOf(schema: unknown, notes: Readonly<Record<string, string>> = {}) {
  const sync = randomBytes(16);
  const texts = { ...notes, 'avro.schema': JSON.stringify(schema), 'avro.codec': 'deflate' };
  return {
    header: headerType.toBuffer({ magic: MAGIC, meta: mapValues(texts, (text) => Buffer.from(text)), sync }),
    blockOf: (records: readonly Buffer[]) =>
      blockType.toBuffer({ count: records.length, data: deflateRawSync(Buffer.concat(records)), sync }),
  };
}

function recordOf(columns: readonly Column[], path: string): AvroEncoder<RowValues> {
  const taken = new Set<string>();
  const fields = columns.map((column, index) => {
    let name = column.name.replace(/\W/g, '_').replace(/^(?=\d|$|__proto__$)/, '_');
    while (taken.has(name)) name += `_${index + 1}`;
    taken.add(name);
    const renamed = name === column.name ? {} : { [SOURCE_NAME]: column.name };
    return { name, renamed, ...nullable(column.type, `${path}_${index + 1}`) };
  });
  return {
    schema: {
      type: 'record',
      name: path,
      fields: fields.map(({ name, schema, renamed }) => ({ name, type: schema, default: null, ...renamed })),
    },
    encode: (cells) =>
      Object.fromEntries(fields.map(({ name, encode }, index) => [name, encode(cells[index] ?? null)])),
  };
}

function nullable(type: Type, path: string): AvroEncoder<Value> {
  const { schema, encode } = encoderOf(type, path);
  return { schema: ['null', schema], encode: (value) => (value === null ? null : encode(value)) };
}

const LOGICAL_TIMES = { time: 'time', datetime: 'local-timestamp', timestamp: 'timestamp' };

function encoderOf(type: Type, path: string): AvroEncoder {
  switch (type.kind) {
    case 'boolean':
    case 'int':
    case 'long':
    case 'float':
    case 'double':
    case 'string':
      return { schema: type.kind, encode: (value) => value };
    case 'bits':
      return { schema: 'string', encode: toText };
    case 'uuid':
    case 'json':
      return { schema: { type: 'string', logicalType: type.kind }, encode: toText };
    case 'binary':
      return { schema: 'bytes', encode: (value) => asBuffer(value as Uint8Array) };
    case 'decimal': {
      const { precision, scale = 0 } = type;
      if (precision === undefined) return { schema: 'string', encode: toText };
      return {
        schema: { type: 'bytes', logicalType: 'decimal', precision, scale },
        encode: (value) => twosComplement((value as Decimal).unscaled(scale)),
      };
    }
    case 'date':
      return {
        schema: { type: 'int', logicalType: 'date' },
        encode: (value) => (value as Temporal).seconds / SECONDS_PER_DAY,
      };
    case 'time':
    case 'datetime':
    case 'timestamp': {
      const isFine = (type.precision ?? 6) > 6 && type.kind !== 'time';
      const logicalType = `${LOGICAL_TIMES[type.kind]}-${isFine ? 'nanos' : 'micros'}`;
      const unit = isFine ? 'nanoseconds' : 'microseconds';
      return { schema: { type: 'long', logicalType }, encode: (value) => (value as Temporal).toEpoch(unit) };
    }
    case 'list': {
      const { schema: items, encode } = nullable(type.of, path);
      return { schema: { type: 'array', items }, encode: (value) => (value as RowValues).map(encode) };
    }
    case 'struct': {
      const { schema, encode } = recordOf(type.fields, path);
      const cellsOf = (struct: Struct) => type.fields.map(({ name }) => field(struct, name) ?? null);
      return { schema, encode: (value) => encode(cellsOf(value as Struct)) };
    }
  }
}

function twosComplement(number: bigint): Buffer {
  const length = Math.floor((number < 0n ? ~number : number).toString(2).length / 8) + 1;
  const hex = BigInt.asUintN(length * 8, number).toString(16);
  return Buffer.from(hex.padStart(length * 2, '0'), 'hex');
}
