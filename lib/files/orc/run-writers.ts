import { ByteBuffer } from '../byte-buffer.js';
import type { Integer } from './stream-reader.js';

/** One stream of the stripe that is being gathered. */
export interface StreamWriter {
  /** Roughly its bytes so far. */
  readonly size: number;
  /** The stripe's bytes, which last until the next value is added. */
  take(): Uint8Array;
}

export class RawWriter extends ByteBuffer implements StreamWriter {
  constructor() {
    super(64);
  }

  get size(): number {
    return this.index;
  }

  take(): Uint8Array {
    const bytes = this.getBytes();
    this.index = 0;
    return bytes;
  }

  /** Seven bits to a byte, the lowest first, and of any length. */
  appendUnsigned(value: Integer): void {
    let rest = value;
    for (; typeof rest === 'bigint' && rest > Number.MAX_SAFE_INTEGER; rest >>= 7n) {
      this.appendUint8(Number(rest & 0x7fn) | 0x80);
    }
    let low = Number(rest);
    for (; low > 0x7f; low = Math.floor(low / 0x80)) this.appendUint8((low & 0x7f) | 0x80);
    this.appendUint8(low);
  }

  /** With the sign in the lowest bit. */
  appendSigned(value: Integer): void {
    const small = Number(value);
    if (Math.abs(small) < 2 ** 52) this.appendUnsigned(small < 0 ? -2 * small - 1 : 2 * small);
    else this.appendUnsigned(small < 0 ? ~(BigInt(value) << 1n) : BigInt(value) << 1n);
  }
}

const MIN_RUN = 3;
const MAX_RUN = 130;
const MAX_LITERALS = 128;

/** Run-length encoding, version 1, which every reader knows. Integers may run in steps, and bytes only repeat. */
export class RunWriter implements StreamWriter {
  readonly #bytes = new RawWriter();
  readonly #values: Integer[] = [];

  constructor(readonly kind: 'signed' | 'unsigned' | 'bytes') {}

  get size(): number {
    return this.#bytes.size + this.#values.length;
  }

  add(value: Integer): void {
    if (this.#values.push(value) === 32 * MAX_RUN) this.#flush();
  }

  take(): Uint8Array {
    this.#flush();
    return this.#bytes.take();
  }

  #flush(): void {
    const values = this.#values;
    let literalsStart = 0;
    for (let at = 0; at < values.length; ) {
      const step = this.#stepAt(at);
      let length = 1;
      while (step !== undefined && length < MAX_RUN && this.#stepAt(at + length - 1) === step) length++;
      if (length < MIN_RUN) at++;
      else {
        this.#writeLiterals(literalsStart, at);
        this.#bytes.appendUint8(length - MIN_RUN);
        if (this.kind !== 'bytes') this.#bytes.appendUint8(step as number);
        this.#writeValue(at);
        at += length;
        literalsStart = at;
      }
    }
    this.#writeLiterals(literalsStart, values.length);
    values.length = 0;
  }

  /** The step to the next value, if a run can take it. */
  #stepAt(at: number): number | undefined {
    if (at + 1 === this.#values.length) return undefined;
    // One stream holds only numbers or only bigints.
    const step = Number((this.#values[at + 1] as number) - (this.#values[at] as number));
    return Math.abs(step) <= (this.kind === 'bytes' ? 0 : 127) ? step : undefined;
  }

  #writeLiterals(start: number, end: number): void {
    for (let at = start; at < end; at++) {
      if ((at - start) % MAX_LITERALS === 0) this.#bytes.appendUint8(-Math.min(end - at, MAX_LITERALS));
      this.#writeValue(at);
    }
  }

  #writeValue(at: number): void {
    const value = this.#values[at] as Integer;
    if (this.kind === 'signed') this.#bytes.appendSigned(value);
    else if (this.kind === 'unsigned') this.#bytes.appendUnsigned(value);
    else this.#bytes.appendUint8(value as number);
  }
}

/** Eight to a byte, the first in the highest bit. */
export class BooleanWriter implements StreamWriter {
  readonly #bytes = new RunWriter('bytes');
  #byte = 0;
  #bit = 0x80;

  get size(): number {
    return this.#bytes.size;
  }

  add(value: boolean): void {
    if (value) this.#byte |= this.#bit;
    this.#bit >>= 1;
    if (this.#bit === 0) this.#endByte();
  }

  take(): Uint8Array {
    if (this.#bit !== 0x80) this.#endByte();
    return this.#bytes.take();
  }

  #endByte(): void {
    this.#bytes.add(this.#byte);
    this.#byte = 0;
    this.#bit = 0x80;
  }
}
