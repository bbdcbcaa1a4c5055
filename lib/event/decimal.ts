import Big from 'big.js';
import { BadRecord } from './errors.js';

const PLAIN = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;
const NUMERIC = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const MAX_DIGITS = 1000;

/** An exact number of any size. */
export class Decimal {
  /** `text` is plain notation, as in `-12.50`. Use {@link Decimal.from} for any other notation. */
  constructor(readonly text: string) {}

  static from(value: string | number | bigint): Decimal {
    const text = String(value);
    if (text.length > MAX_DIGITS) throw tooManyDigits();
    if (PLAIN.test(text)) return new Decimal(text);
    if (!NUMERIC.test(text)) throw new BadRecord('the value is not a number', 'use a text type');
    const big = new Big(text.replace(/^\+/, ''));
    if (Math.abs(big.e) > MAX_DIGITS) throw tooManyDigits();
    return new Decimal(big.toFixed());
  }

  /** `digits` × 10^-`scale`, as in Parquet, Avro and Debezium. Bytes are big-endian two's complement. */
  static fromUnscaled(digits: bigint | number | Uint8Array, scale: number): Decimal {
    const unscaled =
      digits instanceof Uint8Array ? BigInt.asIntN(digits.length * 8, unsigned(digits)) : digits;
    if (Math.abs(scale) > MAX_DIGITS) throw tooManyDigits();
    return new Decimal(new Big(`${unscaled}e${-scale}`).toFixed(Math.max(scale, 0)));
  }

  /** Digits after the point, as written. */
  get scale(): number {
    const point = this.text.indexOf('.');
    return point < 0 ? 0 : this.text.length - point - 1;
  }

  /** Digits before the point; none for a number below one. */
  get wholeDigits(): number {
    const start = this.text[0] === '-' ? 1 : 0;
    if (this.text[start] === '0') return 0;
    const point = this.text.indexOf('.');
    return (point < 0 ? this.text.length : point) - start;
  }

  /** Rounds half away from zero, as SQL does. Never pads. */
  round(scale: number): Decimal {
    if (this.scale <= scale) return this;
    return new Decimal(new Big(this.text).round(scale, Big.roundHalfUp).toFixed());
  }

  /** The same text for equal numbers: `2.20` and `2.2` both give `2.2`. */
  canonical(): string {
    const text = this.text.includes('.') ? this.text.replace(/\.?0*$/, '') : this.text;
    return text === '-0' ? '0' : text;
  }

  /** The number × 10^`scale`, rounded. */
  unscaled(scale: number): bigint {
    const rounded = this.round(scale);
    return BigInt(rounded.text.replace('.', '') + '0'.repeat(scale - rounded.scale));
  }

  toString(): string {
    return this.text;
  }

  toJSON(): string {
    return this.text;
  }
}

/** Big-endian bytes as a natural number. */
export function unsigned(bytes: Uint8Array): bigint {
  return BigInt(`0x0${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('hex')}`);
}

function tooManyDigits(): BadRecord {
  return new BadRecord(`the number has more than ${MAX_DIGITS} digits`, 'use a text type');
}
