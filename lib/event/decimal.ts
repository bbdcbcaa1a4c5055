import Big from 'big.js';
import { BadRecord } from './errors.js';

const PLAIN = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;
const NUMERIC = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const MAX_DIGITS = 1000;
const [POINT, ZERO] = [0x2e, 0x30];

export type DecimalInput = Decimal | string | number | bigint;

/** An exact number of any size. */
export class Decimal {
  /** `text` is plain notation, as in `-12.50`. Use {@link Decimal.from} for any other notation. */
  constructor(readonly text: string) {}

  static from(value: DecimalInput): Decimal {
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
    if (scale <= 0) return new Decimal(String(BigInt(unscaled) * 10n ** BigInt(-scale)));
    const sign = unscaled < 0 ? '-' : '';
    const text = String(sign ? -unscaled : unscaled).padStart(scale + 1, '0');
    return new Decimal(`${sign}${text.slice(0, -scale)}.${text.slice(-scale)}`);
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
    if (scale < 0) return this.round(scale).unscaled(0) / 10n ** BigInt(-scale);
    const { text } = this;
    // One pass finds the scale and, while a double holds them exactly, the digits.
    let digits = 0;
    let places = 0;
    for (let at = text[0] === '-' ? 1 : 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === POINT) places = text.length - at - 1;
      else digits = digits * 10 + (code - ZERO);
    }
    if (places > scale) return this.round(scale).unscaled(scale);
    for (let place = places; place < scale; place++) digits *= 10;
    if (Number.isSafeInteger(digits)) return BigInt(text[0] === '-' ? -digits : digits);
    return BigInt(text.replace('.', '') + '0'.repeat(scale - places));
  }

  /** -1 if this is the smaller, 1 if it is the larger, and otherwise 0. */
  compare(other: DecimalInput): number {
    return new Big(this.text).cmp(Decimal.from(other).text);
  }

  equals(other: DecimalInput): boolean {
    return this.compare(other) === 0;
  }

  /** As in SQL, a sum has the larger of the two scales. */
  plus(other: DecimalInput): Decimal {
    const addend = Decimal.from(other);
    const scale = Math.max(this.scale, addend.scale);
    return Decimal.fromUnscaled(this.unscaled(scale) + addend.unscaled(scale), scale);
  }

  minus(other: DecimalInput): Decimal {
    return this.plus(Decimal.from(other).times(-1));
  }

  /** Never rounds: the scales add up. */
  times(other: DecimalInput): Decimal {
    const factor = Decimal.from(other);
    const product = this.unscaled(this.scale) * factor.unscaled(factor.scale);
    return Decimal.fromUnscaled(product, this.scale + factor.scale);
  }

  /** Rounded to `scale` places, half away from zero. */
  dividedBy(other: DecimalInput, scale = 20): Decimal {
    const divisor = Decimal.from(other);
    if (divisor.equals(0)) throw new BadRecord('a number is divided by zero');
    const common = Math.max(this.scale, divisor.scale);
    // One more digit, cut short, settles the rounding.
    const quotient = this.unscaled(common + scale + 1) / divisor.unscaled(common);
    return Decimal.fromUnscaled(Decimal.fromUnscaled(quotient, scale + 1).unscaled(scale), scale);
  }

  /** The nearest double, which holds 15 digits. */
  toNumber(): number {
    return Number(this.text);
  }

  /** Rounded to a whole number. */
  toBigInt(): bigint {
    return this.unscaled(0);
  }

  /** Rounded or padded to `scale` places. */
  toFixed(scale: number): string {
    return Decimal.fromUnscaled(this.unscaled(scale), scale).text;
  }

  /** A double for `<`, `>` and `*`, and the exact text for everything else. */
  [Symbol.toPrimitive](hint: string): number | string {
    return hint === 'number' ? this.toNumber() : this.text;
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
  // Most numbers fit a double, however wide their column.
  let number = 0;
  for (let at = 0; at < bytes.length; at++) number = number * 256 + (bytes[at] as number);
  if (Number.isSafeInteger(number)) return BigInt(number);
  return BigInt(`0x0${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('hex')}`);
}

function tooManyDigits(): BadRecord {
  return new BadRecord(`the number has more than ${MAX_DIGITS} digits`, 'use a text type');
}
