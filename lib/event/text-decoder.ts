import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';

/** For a file that starts with these bytes. Its byte-order mark outranks `encoding`, and bad bytes throw. */
export function textDecoderFor(start: Uint8Array, encoding = 'utf-8') {
  return new TextDecoder(getBOMEncoding(start) ?? encoding, { fatal: true });
}
