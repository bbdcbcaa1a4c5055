import { BadRecord } from './errors.js';
import type { Conventions } from './schema.js';

type Encoding = NonNullable<Conventions['binaryText']>;

/** Undefined for text that is not in the encoding. `Buffer.from` would skip what it cannot read. */
export function bytesIn(text: string, encoding: Encoding): Buffer | undefined {
  const bytes = Buffer.from(text, encoding);
  const written = bytes.toString(encoding);
  if (written === text) return bytes;
  if (encoding === 'hex') return written === text.toLowerCase() ? bytes : undefined;
  const isUrlSafe = encoding === 'base64' && written.replaceAll('+', '-').replaceAll('/', '_') === text;
  return isUrlSafe ? bytes : undefined;
}

/** PostgreSQL's `\x00ff` says what it is, where nothing else does. */
export function decodeBytes(text: string, encoding: Encoding | undefined): Buffer {
  const isEscaped = text.startsWith('\\x') && encoding !== 'utf8' && encoding !== 'latin1';
  const bytes = isEscaped ? bytesIn(text.slice(2), 'hex') : encoding && bytesIn(text, encoding);
  if (bytes) return bytes;
  throw encoding
    ? new BadRecord(`the text is not ${encoding}`, "set the column's encoding")
    : new BadRecord(
        'text stands for bytes, and its encoding is unknown',
        "set the column's encoding, such as hex",
      );
}
