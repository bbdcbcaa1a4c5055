import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';

const SHORT_TEXT = 48;

/** Bytes that grow at the end. A writer that encodes each value at once leaves little to collect. */
export class ByteBuffer extends ByteWriter {
  #whole: Buffer | undefined;

  /** Appends UTF-8, and gives its length. */
  appendText(text: string): number {
    this.ensure(3 * text.length);
    const { view, index } = this;
    let length = 0;
    // For short ASCII, a loop is quicker than a call into Node.
    if (text.length <= SHORT_TEXT) {
      for (; length < text.length && text.charCodeAt(length) < 0x80; length++) {
        view.setUint8(index + length, text.charCodeAt(length));
      }
    }
    if (length < text.length) length = this.#bytes().write(text, index);
    this.index += length;
    this.offset += length;
    return length;
  }

  #bytes(): Buffer {
    if (this.#whole?.length !== this.buffer.byteLength) this.#whole = Buffer.from(this.buffer);
    return this.#whole;
  }
}
