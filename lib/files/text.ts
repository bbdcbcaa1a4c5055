import { BadRecord, SetupError } from '../event/errors.js';
import type { Conventions } from '../event/schema.js';
import { textDecoderFor } from '../event/text-decoder.js';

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

/** `encoding` is for text that has no byte-order mark. */
export async function* decodeText(
  chunks: AsyncIterable<Uint8Array>,
  encoding?: string,
): AsyncIterable<string> {
  let decoder: ReturnType<typeof textDecoderFor> | undefined;
  try {
    for await (const chunk of chunks) {
      decoder ??= textDecoderFor(chunk, encoding);
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
        yield decoder.decode(chunk.subarray(at, at + PIECE_BYTES), { stream: true });
      }
    }
    yield decoder?.decode() ?? '';
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_NOT_SUPPORTED')
      throw new SetupError(`the encoding "${encoding}" is unknown`, EXAMPLE);
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    // Only a caller that names an encoding has an option for it.
    const remedy = encoding ? `save it as UTF-8, or ${EXAMPLE}` : 'save it as UTF-8';
    throw new SetupError(`the file is not ${decoder?.encoding} text`, remedy);
  }
}

const EXAMPLE = 'give an --encoding such as windows-1252';

export function countOf(character: string, text: string): number {
  let count = 0;
  for (let at = text.indexOf(character); at >= 0; at = text.indexOf(character, at + 1)) count++;
  return count;
}

/** The same fault, with a remedy that suits the file where one is known. */
export function advised(error: unknown, remedy: string | undefined): unknown {
  return remedy && error instanceof BadRecord ? new BadRecord(error.problem, remedy) : error;
}
