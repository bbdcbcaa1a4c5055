import Big from 'big.js';
import { asDecimal, coerce, coercerFor } from '../../event/coerce.js';
import { toText } from '../../event/json.js';
import { memoize } from '../../event/memoize.js';
import type { Type } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import { formatType } from '../../event/type-name.js';
import { isNumeric, type Value } from '../../event/value.js';
import { ANY_ONE, ANY_RUN, fitsWildcards, type Wildcards } from '../wildcard.js';
import type { Scope } from './scope.js';
import { BOOLEAN, type Builtin, overValues, type Present, strict, type Term } from './term.js';

const toBoolean = coercerFor(BOOLEAN);

export function truthOf(value: Value | undefined): boolean | null | undefined {
  return value === undefined ? undefined : (toBoolean(value) as boolean | null);
}

/** Text takes the kind of the value beside it, since many sources send everything as text. */
function compare({ timeZone }: Scope, a: Present, b: Present): number {
  if (a instanceof Temporal || b instanceof Temporal) {
    const isTime = [a, b].some((each) => each instanceof Temporal && each.kind === 'time');
    const type: Type = { kind: isTime ? 'time' : 'timestamp', precision: 9 };
    const [first, second] = [a, b].map((each) => coerce(each, type, { timeZone }) as Temporal | null);
    if (!first || !second) return first ? 1 : -1;
    return first.seconds - second.seconds || first.nanos - second.nanos;
  }
  if (typeof a === 'boolean' || typeof b === 'boolean') return Number(toBoolean(a)) - Number(toBoolean(b));
  if (isNumeric(a) || isNumeric(b)) return new Big(asDecimal(a).text).cmp(asDecimal(b).text);
  const [first, second] = [toText(a), toText(b)];
  return first === second ? 0 : first < second ? -1 : 1;
}

export function isEqual(scope: Scope, a: Value, b: Value): boolean {
  return a !== null && b !== null && compare(scope, a, b) === 0;
}

const comparison = (holds: (order: number) => boolean) =>
  strict(BOOLEAN, [2, 2], (scope, a: Present, b: Present) => holds(compare(scope, a, b)));

/** AND and OR. One decisive side settles it even when the other is null or absent. */
const connective = (decisive: boolean): Builtin => ({
  arity: [2, 2],
  build: (sides) => ({
    type: BOOLEAN,
    evaluate(scope) {
      let result: boolean | null | undefined = !decisive;
      for (const side of sides) {
        const truth = truthOf(side.evaluate(scope));
        if (truth === decisive) return decisive;
        if (truth !== !decisive && result !== undefined) result = truth;
      }
      return result;
    },
  }),
});

const likePattern = memoize(
  (pattern: string): Wildcards =>
    [...pattern.matchAll(/\\(.)|./gsu)].map(
      ([mark, escaped]) => escaped ?? (mark === '%' ? ANY_RUN : mark === '_' ? ANY_ONE : mark),
    ),
);

/** The operators that compare their first operand with something. */
export const COMPARISONS: Record<string, Builtin> = {
  '=': comparison((order) => order === 0),
  '<>': comparison((order) => order !== 0),
  '<': comparison((order) => order < 0),
  '<=': comparison((order) => order <= 0),
  '>': comparison((order) => order > 0),
  '>=': comparison((order) => order >= 0),
  'IS NULL': overValues(BOOLEAN, [1, 1], (_, [value]) => value === null),
  IN: overValues(BOOLEAN, [2, Infinity], (scope, [value = null, ...items]) => {
    if (items.some((item) => isEqual(scope, value, item))) return true;
    return value === null || items.includes(null) ? null : false;
  }),
  BETWEEN: overValues(BOOLEAN, [3, 3], (scope, [value = null, low = null, high = null]) => {
    if (value === null) return null;
    if (low !== null && compare(scope, value, low) < 0) return false;
    if (high !== null && compare(scope, value, high) > 0) return false;
    return low === null || high === null ? null : true;
  }),
  LIKE: strict(BOOLEAN, [2, 2], (_, text: Present, pattern: Present) =>
    fitsWildcards(toText(text), likePattern(toText(pattern))),
  ),
};

/** The type of a choice among terms, where they agree. */
export function sharedType(terms: readonly Term[]): Type | undefined {
  const types = terms.filter((term) => term !== NULL).map(({ type }) => type);
  return new Set(types.map((type) => type && formatType(type))).size === 1 ? types[0] : undefined;
}

export const NULL: Term = { evaluate: () => null };

export const LOGIC: Record<string, Builtin> = {
  AND: connective(false),
  OR: connective(true),
  NOT: strict(BOOLEAN, [1, 1], (_, value: Present) => !truthOf(value)),
  NULLIF: overValues(undefined, [2, 2], (scope, [a = null, b = null]) => (isEqual(scope, a, b) ? null : a)),
  COALESCE: {
    arity: [1, Infinity],
    build: (choices) => ({
      type: sharedType(choices),
      evaluate(scope) {
        for (const choice of choices) {
          const value = choice.evaluate(scope);
          if (value !== null) return value;
        }
        return null;
      },
    }),
  },
};
