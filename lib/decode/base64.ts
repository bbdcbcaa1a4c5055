import { BadRecord } from '../event/errors.js';

/** `Buffer.from` skips what it cannot read, which shows as a short result. */
export function fromBase64(text: unknown): Buffer {
  if (typeof text === 'string') {
    const bytes = Buffer.from(text, 'base64');
    if (bytes.length === Buffer.byteLength(text, 'base64')) return bytes;
  }
  throw new BadRecord('binary data is not in base64', 'check how the producer encodes it');
}
