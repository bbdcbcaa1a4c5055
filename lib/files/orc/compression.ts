import { brotliDecompressSync, deflateRawSync, inflateRawSync } from 'node:zlib';
import { decompressZstd } from 'hyparquet-compressors';
import { BadRecord } from '../../event/errors.js';
import { asBuffer } from '../../event/value.js';
import { unlz4, unsnappy } from '../decompress.js';
import { damaged, type Messages } from './messages.js';

export const BLOCK_BYTES = 1 << 18;
const HEADER_BYTES = 3;
/** A chunk's header has 23 bits for its length. */
const MAX_BLOCK_BYTES = 1 << 23;

/** Gives a stream's bytes a chunk at a time. */
export type Decompressor = (stream: Uint8Array) => Iterable<Uint8Array>;

const CODECS: Partial<Record<string, (chunk: Uint8Array, limit: number) => Uint8Array>> = {
  ZLIB: (chunk, limit) => inflateRawSync(chunk, { maxOutputLength: limit, chunkSize: 1 << 16 }),
  SNAPPY: unsnappy,
  LZ4: unlz4,
  ZSTD: (chunk) => decompressZstd(chunk),
  BROTLI: (chunk, limit) => brotliDecompressSync(chunk, { maxOutputLength: limit }),
};

export function decompressor({ compression = 'NONE' }: Messages['PostScript']): Decompressor {
  if (compression === 'NONE') return (stream) => [stream];
  const codec = CODECS[compression];
  if (!codec) {
    throw new BadRecord(
      `the file is compressed with ${compression}`,
      'write it with zlib, Snappy, zstd or LZ4',
    );
  }
  const expand = (chunk: Uint8Array) => {
    try {
      return codec(chunk, MAX_BLOCK_BYTES);
    } catch {
      throw damaged();
    }
  };
  return function* (stream) {
    for (let at = 0; at < stream.length; ) {
      if (at + HEADER_BYTES > stream.length) throw damaged();
      const header = asBuffer(stream).readUIntLE(at, HEADER_BYTES);
      const start = at + HEADER_BYTES;
      at = start + (header >> 1);
      if (at > stream.length) throw damaged();
      const isOriginal = header & 1;
      yield isOriginal ? stream.subarray(start, at) : expand(stream.subarray(start, at));
    }
  };
}

/** A stream as zlib chunks. One that does not shrink is stored as it is. */
export function compress(stream: Uint8Array): Uint8Array {
  const parts: Uint8Array[] = [];
  for (let at = 0; at < stream.length; at += BLOCK_BYTES) {
    const original = stream.subarray(at, at + BLOCK_BYTES);
    const deflated = deflateRawSync(original, { level: 1, chunkSize: 1 << 16 });
    const chunk = deflated.length < original.length ? deflated : original;
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUIntLE(2 * chunk.length + Number(chunk === original), 0, HEADER_BYTES);
    parts.push(header, chunk);
  }
  return Buffer.concat(parts);
}
