import Big from 'big.js';
import { asDecimal, coercerFor } from '../../event/coerce.js';
import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { type Builtin, DECIMAL, INT, type Present, strict } from './term.js';

const QUOTIENT_PLACES = 38;

const Exact = Big();
Exact.DP = QUOTIENT_PLACES;

const exact = (value: Present) => new Exact(asDecimal(value).text);
const decimal = (number: Big) => Decimal.from(number.toFixed());

export const toInt = coercerFor(INT) as (value: Present) => number;

const unary = (compute: (number: Big) => Big) =>
  strict(DECIMAL, [1, 1], (_, value: Present) => decimal(compute(exact(value))));

const binary = (compute: (a: Big, b: Big) => Big) =>
  strict(DECIMAL, [2, 2], (_, a: Present, b: Present) => decimal(compute(exact(a), exact(b))));

function divisor(number: Big): Big {
  if (number.eq(0)) throw new BadRecord('the expression divides by zero', 'wrap the divisor in NULLIF(…, 0)');
  return number;
}

export const ARITHMETIC: Record<string, Builtin> = {
  '+': binary((a, b) => a.plus(b)),
  '-': binary((a, b) => a.minus(b)),
  '*': binary((a, b) => a.times(b)),
  '/': binary((a, b) => a.div(divisor(b))),
  '%': binary((a, b) => a.mod(divisor(b))),
  NEGATE: unary((number) => number.neg()),
  ABS: unary((number) => number.abs()),
  FLOOR: unary((number) => number.round(0, number.lt(0) ? Big.roundUp : Big.roundDown)),
  CEIL: unary((number) => number.round(0, number.lt(0) ? Big.roundDown : Big.roundUp)),
  ROUND: strict(DECIMAL, [1, 2], (_, value: Present, places: Present = 0) =>
    decimal(exact(value).round(Math.max(-1e6, Math.min(toInt(places), 1e6)), Big.roundHalfUp)),
  ),
};
