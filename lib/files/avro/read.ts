import { crc32, inflateRawSync } from 'node:zlib';
import type avro from 'avsc';
import { decompressZstd } from 'hyparquet-compressors';
import { BadRecord } from '../../event/errors.js';
import { asBuffer, field, type Struct } from '../../event/value.js';
import { unsnappy } from '../decompress.js';
import type { RowSet, RowValues } from '../row-set.js';
import {
  type Block,
  blockType,
  exactType,
  type Header,
  headerType,
  MAGIC,
  withLegalNames,
} from './container.js';
import { avroDecoder } from './decode.js';

const MAX_BLOCK_BYTES = 256 * 2 ** 20;
const CHECKSUM_BYTES = 4;

const CODECS = new Map<string, (data: Buffer) => Buffer>([
  ['null', (data) => data],
  ['deflate', (data) => inflateRawSync(data, { maxOutputLength: MAX_BLOCK_BYTES })],
  ['snappy', checkedSnappy],
  ['zstandard', (data) => asBuffer(decompressZstd(data))],
]);

/** Reads an object container file a block at a time. */
export async function readAvro(open: () => AsyncIterable<Uint8Array>): Promise<RowSet> {
  const { meta, sync } = await readHeader(open());
  const codecName = meta['avro.codec']?.toString() ?? 'null';
  const decompress = CODECS.get(codecName);
  if (!decompress) {
    throw new BadRecord(
      `the file is compressed with ${codecName}`,
      'write it with deflate, snappy or zstandard',
    );
  }
  const declared = intact(() => withLegalNames(JSON.parse(String(meta['avro.schema']))));
  const codec = codecOf(declared);
  const { type, decode } = avroDecoder(declared, codec);
  const columns = type.kind === 'struct' ? type.fields : [{ name: 'value', type }];
  const toCells = (stored: unknown): RowValues => {
    const value = decode(stored);
    return type.kind === 'struct' ? columns.map(({ name }) => field(value as Struct, name) ?? null) : [value];
  };

  async function* batches() {
    for await (const part of readParts(open())) {
      if ('meta' in part) continue;
      if (!part.sync.equals(sync)) throw damaged();
      yield intact(() => decodeBlock(decompress?.(part.data) as Buffer, part.count, codec)).map(toCells);
    }
  }
  return { schema: { columns }, batches: batches() };
}

function codecOf(declared: unknown): avro.Type {
  try {
    return exactType(declared, true);
  } catch (error) {
    // This message is about the schema, so it holds no row's values.
    throw new BadRecord(
      `the Avro schema is not valid (${(error as Error).message.slice(0, 200)})`,
      'write the file again',
    );
  }
}

async function readHeader(chunks: AsyncIterable<Uint8Array>): Promise<Header> {
  for await (const part of readParts(chunks)) return part as Header;
  throw notAvro();
}

/** The header, then each block. */
async function* readParts(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Header | Block> {
  let type = headerType;
  let held: Uint8Array[] = [];
  let length = 0;
  let enough = MAGIC.length;
  function* take() {
    let bytes = Buffer.concat(held);
    if (type === headerType && !bytes.subarray(0, MAGIC.length).equals(MAGIC)) throw notAvro();
    for (;;) {
      const { value, offset } = intact(() => type.decode(bytes));
      if (offset < 0) break;
      yield value;
      [bytes, type] = [bytes.subarray(offset), blockType];
    }
    if (bytes.length > MAX_BLOCK_BYTES) throw damaged();
    [held, length, enough] = [[bytes], bytes.length, 2 * bytes.length];
  }
  for await (const chunk of chunks) {
    held.push(chunk);
    length += chunk.length;
    if (length >= enough) yield* take();
  }
  yield* take();
  if (length > 0) throw damaged();
}

function decodeBlock(data: Buffer, count: number, codec: avro.Type): unknown[] {
  if (count > Math.max(data.length, 2 ** 20)) throw damaged();
  let at = 0;
  const values = Array.from({ length: count }, () => {
    const { value, offset } = codec.decode(data, at);
    if (offset < 0) throw damaged();
    at = offset;
    return value;
  });
  if (at !== data.length) throw damaged();
  return values;
}

function checkedSnappy(data: Buffer): Buffer {
  const output = asBuffer(unsnappy(data.subarray(0, -CHECKSUM_BYTES), MAX_BLOCK_BYTES));
  if (crc32(output) !== data.readUInt32BE(data.length - CHECKSUM_BYTES)) throw damaged();
  return output;
}

/** The libraries' own messages can quote the data. */
function intact<T>(read: () => T): T {
  try {
    return read();
  } catch {
    throw damaged();
  }
}

const notAvro = () => new BadRecord('this is not an Avro container file', 'check its format');
const damaged = () => new BadRecord('the Avro file is damaged or cut short', 'copy or write it again');
