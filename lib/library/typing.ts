import type { Decimal } from '../event/decimal.js';
import type { Schema } from '../event/schema.js';
import type { Temporal } from '../event/temporal.js';
import type { Json, Value } from '../event/value.js';

// What the compiler makes of a schema that is written out. Nothing here exists at run time.

/** A row or a value whose type is known only once the program runs, as a file's is. */
// biome-ignore lint/suspicious/noExplicitAny: `row.get('npv') > 0` is to compile for any file
export type Untyped = any;

/** The row of a schema: `RowOf<{ id: 'long' }>` is `{ id: bigint | null }`. */
export type RowOf<S> = S extends Schema
  ? Untyped
  : string extends keyof S
    ? Untyped
    : { -readonly [K in keyof S as `${K & (string | number)}`]: ValueOf<S[K]> | null };

/** What a row holds for a type. `never` for a name that is no type. */
export type ValueOf<T> = T extends string ? (string extends T ? Untyped : Named<Trimmed<T>>) : RowOf<T>;

interface Scalars {
  string: string;
  uuid: string;
  boolean: boolean;
  int: number;
  float: number;
  double: number;
  long: bigint;
  decimal: Decimal;
  date: Temporal;
  time: Temporal;
  datetime: Temporal;
  timestamp: Temporal;
  binary: Uint8Array;
  json: Json;
}

type Named<T extends string> =
  Lowercase<T> extends keyof Scalars
    ? Scalars[Lowercase<T>]
    : T extends `${infer Container}<${infer Inside}>`
      ? Contained<Lowercase<Trimmed<Container>>, Inside>
      : Lowercase<T> extends `decimal${'' | ' '}(${`${number}` | `${number},${number}`})`
        ? Decimal
        : never;

type Contained<Container, Inside extends string> = Container extends 'list'
  ? Unless<ValueOf<Inside>, readonly (ValueOf<Inside> | null)[]>
  : Container extends 'struct'
    ? StructOf<{
        [M in Members<Inside> as M extends `${infer N}:${string}`
          ? Trimmed<N>
          : M]: M extends `${string}:${infer T}` ? T : '';
      }>
    : never;

type StructOf<S> = S extends Corrected<S> ? RowOf<S> : never;
type Unless<Part, Whole> = [Part] extends [never] ? never : Whole;
type Trimmed<T extends string> = T extends `${' ' | '\n'}${infer Rest}` | `${infer Rest}${' ' | '\n'}`
  ? Trimmed<Rest>
  : T;

/** Splits at the commas that no bracket holds. */
type Members<T extends string, Start extends string = ''> = T extends `${infer Head},${infer Tail}`
  ? IsClosed<`${Start}${Head}`> extends true
    ? `${Start}${Head}` | Members<Tail>
    : Members<Tail, `${Start}${Head},`>
  : `${Start}${T}`;
type IsClosed<T> = [Tally<T, '<'>, Tally<T, '('>] extends [Tally<T, '>'>, Tally<T, ')'>] ? true : false;
type Tally<T, Mark extends string> = T extends `${string}${Mark}${infer Rest}`
  ? [0, ...Tally<Rest, Mark>]
  : [];

type TypeName = keyof Scalars | 'decimal(p,s)' | 'list<T>' | 'struct<name:T>';
type Corrected<T> = T extends Schema
  ? T
  : T extends string
    ? [ValueOf<T>] extends [never]
      ? Exclude<TypeName, T>
      : T
    : { [K in keyof T]: Corrected<T[K]> };

/** A schema or a type as it was given, if it names only types that exist. */
export type Checked<T> = [T] extends [Corrected<T>] ? T : NoInfer<Corrected<T>>;

/** A column's name. Text that is not known until the program runs is checked then. */
export type ColumnName<R, K> = string extends K ? K : K extends keyof R ? K : keyof R & string;
export type Cell<R, K> = K extends keyof R ? R[K] : Value;

type Flat<R> = { [K in keyof R]: R[K] } & {};
type IfKnown<K, R> = string extends K ? Untyped : Flat<R>;
type Others<R, K> = { [Name in keyof R as Name extends K ? never : Name]: R[Name] };

export type Mapped<R, S> = [S] extends [undefined] ? R : RowOf<NonNullable<S>>;
export type Selected<R, K extends string> = IfKnown<K, { [Name in K]: Cell<R, Name> }>;
export type Removed<R, K> = IfKnown<K, Others<R, K>>;
export type Added<R, K extends string, V> = IfKnown<K, Others<R, K> & { [Name in K]: V }>;
export type Renamed<R, From, To extends string> = string extends From
  ? Untyped
  : Added<Others<R, From>, To, Cell<R, From>>;
export type Retyped<R, S> = Flat<Others<R, keyof RowOf<S>> & RowOf<S>>;
export type Exploded<R, K extends string> = Added<R, K, ItemOf<Cell<R, K>>>;
type ItemOf<List> = 0 extends 1 & List ? Untyped : List extends readonly (infer Item)[] ? Item : never;

/** The columns of two streams together, whose numbers take the wider type. */
export type United<A, B> = string extends keyof A | keyof B
  ? Untyped
  : { [K in keyof A]: Widened<A[K] | Cell<B, K>> };
type Widened<V> = 0 extends 1 & V
  ? Untyped
  : Decimal extends V
    ? Exclude<V, number | bigint>
    : number | bigint extends V
      ? bigint | Decimal | null
      : V;

/** What may be given for a column that holds `V`. Text and JSON take anything. */
type Accepted<V> = V extends number | bigint | Decimal
  ? number | bigint | Decimal | string
  : V extends string | Json
    ? unknown
    : V extends boolean
      ? boolean | number | string
      : V extends Temporal
        ? Temporal | Date | string
        : V extends null
          ? never
          : object | string;

/** `Given`, unless it cannot be what a column of `V` takes. */
type FittingValue<V, Given> = [NonNullable<Given>] extends [never]
  ? Given
  : [Extract<Given, Accepted<V>>] extends [never]
    ? Accepted<V>
    : NonNullable<V> extends { readonly [name: string]: Value }
      ? Fitting<NonNullable<V>, Given>
      : Given;

/** `Given`, unless it names a column that `R` lacks or holds a value that cannot fit. */
export type Fitting<R, Given> = Given extends { readonly [name: string]: unknown }
  ? string extends keyof Given | keyof R
    ? Given
    : {
        [K in keyof Given]: `${K & (string | number)}` extends infer Name extends keyof R
          ? FittingValue<R[Name], Given[K]>
          : never;
      }
  : Given;

/** A row or a value, or a promise of one, as it was given if it fits. */
export type CheckedRow<R, Given> = IfWithin<Given, Fitting<R, Awaited<Given>>>;
export type CheckedValue<V, Given> = IfWithin<Given, FittingValue<V, Awaited<Given>>>;
type IfWithin<Given, Allowed> = [Awaited<Given>] extends [Allowed]
  ? Given
  : NoInfer<Allowed | Promise<Allowed>>;
