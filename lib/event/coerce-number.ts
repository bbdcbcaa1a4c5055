import { type Coercer, misfit } from './coercer.js';
import { Decimal } from './decimal.js';
import { BadRecord } from './errors.js';
import type { Type } from './schema.js';
import type { Value } from './value.js';

export function asDecimal(value: Exclude<Value, null>): Decimal {
  if (value instanceof Decimal) return value;
  if (typeof value === 'boolean') return new Decimal(value ? '1' : '0');
  if (typeof value === 'object') throw misfit(value, 'a number');
  return Decimal.from(value);
}

export function toInteger(type: Extract<Type, { kind: 'int' | 'long' }>): Coercer {
  const limit = type.kind === 'int' ? 2n ** 31n : 2n ** 63n;
  const { min = -limit, max = limit - 1n } = type;
  const [low, high] = type.kind === 'int' ? [Number(min), Number(max)] : [min, max];
  const convert = type.kind === 'int' ? Number : BigInt;
  return (value) => {
    const whole = Number.isSafeInteger(value) ? (value as number) : asDecimal(value).canonical();
    if (typeof whole === 'string' && whole.includes('.')) {
      throw new BadRecord('the number has a fraction', 'use a decimal column');
    }
    const integer = convert(whole);
    if (integer < low || integer > high) {
      throw new BadRecord(`the number is outside ${min} to ${max}`, 'widen the column');
    }
    return integer;
  };
}

const NOT_FINITE = /^(?:NaN|[+-]?Infinity)$/;

export function toFloat({ kind, finite }: Extract<Type, { kind: 'float' | 'double' }>): Coercer {
  const outOfRange = () => new BadRecord(`the number does not fit a ${kind}`, 'use a decimal column');
  return (value) => {
    if (typeof value === 'number' ? !Number.isFinite(value) : NOT_FINITE.test(textOrNone(value))) {
      if (finite) throw outOfRange();
      return Number(value);
    }
    const exact = typeof value === 'number' ? value : asDecimal(value);
    const wide = typeof exact === 'number' ? exact : Number(exact.text);
    const rounded = kind === 'float' ? Math.fround(wide) : wide;
    const vanished = rounded === 0 && /[1-9]/.test(String(exact));
    if (vanished || !Number.isFinite(rounded)) throw outOfRange();
    return rounded;
  };
}

const textOrNone = (value: Value) => (typeof value === 'string' ? value : '');

export function toDecimal({ precision, scale = 0 }: Extract<Type, { kind: 'decimal' }>): Coercer {
  if (precision === undefined) return asDecimal;
  return (value) => {
    const rounded = asDecimal(value).round(scale);
    if (rounded.wholeDigits > Math.max(precision - scale, 0)) {
      throw new BadRecord(`the number does not fit decimal(${precision},${scale})`, 'widen the column');
    }
    return rounded;
  };
}
