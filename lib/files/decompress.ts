import { snappyUncompress } from 'hyparquet';
import { decompressLz4Raw } from 'hyparquet-compressors';

// These give a block's bytes without being told how many, and throw for more than `limit`.

export function unsnappy(block: Uint8Array, limit: number): Uint8Array {
  // The length comes first, seven bits to a byte.
  const digits = block.subarray(0, block.findIndex((byte) => byte < 0x80) + 1);
  const length = digits.reduceRight((total, byte) => total * 0x80 + (byte & 0x7f), 0);
  const output = new Uint8Array(within(limit, length));
  snappyUncompress(block, output);
  return output;
}

/** The library needs the length, which is the sum of each sequence's literals and match. */
export function unlz4(block: Uint8Array, limit: number): Uint8Array {
  let at = 0;
  const extended = (nibble: number) => {
    let count = nibble;
    for (let more = nibble === 15; more; more = block[at++] === 255) count += block[at] ?? Number.NaN;
    return count;
  };
  let length = 0;
  while (at < block.length) {
    const token = block[at++] as number;
    const literals = extended(token >> 4);
    at += literals + 2;
    length += literals + (at > block.length ? 0 : 4 + extended(token & 15));
  }
  return decompressLz4Raw(block, within(limit, length));
}

function within(limit: number, length: number): number {
  if (length <= limit) return length;
  throw new RangeError('the block is too long');
}
