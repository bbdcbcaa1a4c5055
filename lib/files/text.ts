import { BadRecord, SetupError } from '../event/errors.js';
import type { Conventions } from '../event/schema.js';

/** Reads a file's text from its start, each time it is called. */
export type TextSource = () => AsyncIterable<string>;

/** How CSV cells encode what they have no notation for. The writers do the same. */
export const FILE_CONVENTIONS: Conventions = { binaryText: 'base64', jsonText: true };

// Rows made from a small piece die young. From larger ones they reach V8's old space and swell the heap.
const PIECE_BYTES = 1 << 14;

export const MAX_RECORD_LENGTH = 16 * 2 ** 20;

export function recordTooLong(line: number): BadRecord {
  return new BadRecord(`line ${line}: the row is longer than 16 MiB`, 'look for a quote that is not closed');
}

export async function* decodeText(
  chunks: AsyncIterable<Uint8Array>,
  encoding = 'utf-8',
): AsyncIterable<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (bytes?: Uint8Array) => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw new SetupError(
        `the file is not ${encoding} text`,
        'save it as UTF-8, or set its encoding, such as windows-1252 or utf-16le',
      );
    }
  };
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield decode(chunk.subarray(at, at + PIECE_BYTES));
  }
  yield decode();
}

export function countOf(character: string, text: string): number {
  let count = 0;
  for (let at = text.indexOf(character); at >= 0; at = text.indexOf(character, at + 1)) count++;
  return count;
}
