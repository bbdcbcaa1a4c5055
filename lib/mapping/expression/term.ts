import type { Type } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import type { Scope } from './scope.js';

/** Undefined means absent: the result depends on a column that the event left unchanged. */
export type Evaluate = (scope: Scope) => Value | undefined;

/** A compiled part of an expression. */
export interface Term {
  readonly evaluate: Evaluate;
  /** Where it is the same for every row. */
  readonly type?: Type;
  /** Where it is just a column's value. */
  readonly column?: string;
}

export interface Builtin {
  /** The fewest and the most arguments. */
  readonly arity: readonly [number, number];
  build(args: readonly Term[]): Term;
}

export type Present = Exclude<Value, null>;

export const BOOLEAN: Type = { kind: 'boolean' };
export const DECIMAL: Type = { kind: 'decimal' };
export const INT: Type = { kind: 'int' };
export const JSON_TYPE: Type = { kind: 'json' };
export const STRING: Type = { kind: 'string' };

/** A function that is absent when any argument is, and otherwise sees nulls. */
export function overValues(
  type: Type | undefined,
  arity: Builtin['arity'],
  compute: (scope: Scope, values: Value[]) => Value,
): Builtin {
  return {
    arity,
    build: (args) => ({
      type,
      evaluate(scope) {
        const values = args.map((arg) => arg.evaluate(scope));
        return values.includes(undefined) ? undefined : compute(scope, values as Value[]);
      },
    }),
  };
}

/** A function that is also null when any argument is, as most are in SQL. */
export function strict<Args extends (Present | undefined)[]>(
  type: Type | undefined,
  arity: Builtin['arity'],
  compute: (scope: Scope, ...values: Args) => Value,
): Builtin {
  return overValues(type, arity, (scope, values) =>
    values.includes(null) ? null : compute(scope, ...(values as Args)),
  );
}

/**
 * What an expression reads besides the columns that it names: other columns, by number or as the
 * whole row; the source table's name; or facts of the change, which the row alone cannot give.
 */
export type ExtraInput = 'unnamed' | 'table' | 'change';
