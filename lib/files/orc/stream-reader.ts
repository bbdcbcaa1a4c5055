import { asBuffer } from '../../event/value.js';
import { damaged } from './messages.js';

/** A number while that is exact, since most values are small and a bigint is slow. */
export type Integer = number | bigint;

/** A decimal of 38 digits takes 19 bytes. Hive 0.11 set no limit. */
const MAX_VARINT_BITS = 1024n;

/** Reads one stream of a stripe from its start, decompressing no further than it has read. */
export class StreamReader {
  readonly #chunks: Iterator<Uint8Array>;
  #chunk: Buffer = Buffer.alloc(0);
  #at = 0;

  constructor(chunks: Iterable<Uint8Array>) {
    this.#chunks = chunks[Symbol.iterator]();
  }

  byte(): number {
    while (this.#at === this.#chunk.length) this.#nextChunk();
    return this.#chunk[this.#at++] as number;
  }

  bytes(length: number): Buffer {
    const parts: Buffer[] = [];
    for (let left = length; left > 0; ) {
      if (this.#at === this.#chunk.length) this.#nextChunk();
      const part = this.#chunk.subarray(this.#at, this.#at + left);
      parts.push(part);
      this.#at += part.length;
      left -= part.length;
    }
    return Buffer.concat(parts);
  }

  text(length: number): string {
    if (this.#at + length > this.#chunk.length) return this.bytes(length).toString();
    this.#at += length;
    return this.#chunk.toString('utf8', this.#at - length, this.#at);
  }

  /** Seven bits to a byte, the lowest first. */
  varint(): Integer {
    let low = 0;
    for (let unit = 1; unit < 2 ** 49; unit *= 0x80) {
      const byte = this.byte();
      low += (byte & 0x7f) * unit;
      if (byte < 0x80) return low;
    }
    let whole = BigInt(low);
    for (let shift = 49n; shift < MAX_VARINT_BITS; shift += 7n) {
      const byte = this.byte();
      whole |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return whole;
    }
    throw damaged();
  }

  /** `count` big-endian values of `width` bits. The rest of the last byte is padding. */
  packed(count: number, width: number): Integer[] {
    let byte = 0;
    let unread = 0;
    const bits = (wanted: number) => {
      let value = 0;
      for (let left = wanted; left > 0; ) {
        if (unread === 0) {
          byte = this.byte();
          unread = 8;
        }
        const taken = Math.min(left, unread);
        unread -= taken;
        left -= taken;
        value = value * (1 << taken) + ((byte >> unread) & ((1 << taken) - 1));
      }
      return value;
    };
    const values: Integer[] = [];
    while (values.length < count) {
      values.push(width <= 48 ? bits(width) : (BigInt(bits(width - 32)) << 32n) | BigInt(bits(32)));
    }
    return values;
  }

  #nextChunk(): void {
    const { done, value } = this.#chunks.next();
    if (done) throw damaged();
    this.#chunk = asBuffer(value);
    this.#at = 0;
  }
}

/** Undoes the encoding that keeps the sign in the lowest bit. */
export function unzigzag(value: Integer): Integer {
  if (typeof value === 'bigint') return (value >> 1n) ^ -(value & 1n);
  return value % 2 ? -(value + 1) / 2 : value / 2;
}
