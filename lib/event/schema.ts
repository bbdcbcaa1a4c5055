import type { Diagnosis } from './errors.js';
import type { EpochUnit } from './temporal.js';
import type { Value } from './value.js';

/** Characters that a target cannot store, and what to tell the user. */
export interface Repertoire extends Diagnosis {
  readonly forbidden: RegExp;
}

/** What a target's column holds besides the values that every column of its kind does. */
export interface Extremes {
  /** PostgreSQL's infinities, `NaN`, and years outside 1 to 9999. They are fitted as its text. */
  readonly unbounded?: boolean;
  /** MySQL's year 0; or its zero date, as text, in a column that cannot hold null in its place. */
  readonly keepsZero?: boolean;
}

/**
 * A column's type. The optional limits come from a target's catalogue. `isDuration` and `numbers` come
 * from a source, and say what its values stand for; see `conversionFrom`.
 */
export type Type = Kind & {
  /** A source's values are as its engine keeps this native type; see `nativeType`. */
  readonly readFrom?: string;
};

type Kind =
  | {
      readonly kind: 'string';
      /** In characters. */
      readonly maxLength?: number;
      readonly maxBytes?: number;
      /** An enum's labels, in their order. */
      readonly allowed?: readonly string[];
      /** A MySQL SET's. */
      readonly members?: readonly string[];
      readonly repertoire?: Repertoire;
      /** The name of a database's own type, which is no text but is written as text. */
      readonly native?: string;
      /** Puts a value into that type's notation. */
      readonly spell?: (value: Exclude<Value, null>, conventions: Conventions) => string;
      readonly isDuration?: boolean;
      /** The text is a number: an enum's or a set's, whose labels are not known, or any count of bits. */
      readonly numbers?: 'enum' | 'set' | 'bits';
    }
  /** A duration counts microseconds. */
  | ({
      readonly kind: 'int' | 'long';
      readonly min?: bigint;
      readonly max?: bigint;
      readonly isDuration?: boolean;
    } & Extremes)
  | { readonly kind: 'float' | 'double'; readonly finite?: boolean }
  /** Without a precision, any number: `numeric` on PostgreSQL and exact text elsewhere. */
  | ({ readonly kind: 'decimal'; readonly precision?: number; readonly scale?: number } & Extremes)
  /** `precision` is the digits kept after the second; 6 by default. A duration may lie outside one day. */
  | ({
      readonly kind: 'time' | 'datetime' | 'timestamp';
      readonly precision?: number;
      readonly isDuration?: boolean;
    } & Extremes)
  | ({ readonly kind: 'date' } & Extremes)
  | {
      readonly kind: 'binary';
      readonly maxBytes?: number;
      /** MySQL's geometry, with the one SRID that the column takes, if it names one. */
      readonly spatial?: { readonly srid?: number; readonly isPoint?: boolean };
    }
  /** A string of 0 and 1. */
  | { readonly kind: 'bits'; readonly length: number }
  | { readonly kind: 'json'; readonly repertoire?: Repertoire }
  | { readonly kind: 'boolean' | 'uuid' }
  /** `nests`: like PostgreSQL's arrays, it may have any number of dimensions. */
  | { readonly kind: 'list'; readonly of: Type; readonly nests?: boolean }
  | { readonly kind: 'struct'; readonly fields: readonly Column[] };

export interface Column {
  readonly name: string;
  readonly type: Type;
  readonly notNull?: boolean;
  /** The database fills it when a row does not. */
  readonly hasDefault?: boolean;
  /** The database computes it, so it is never written. */
  readonly generated?: boolean;
  /** It was made for the source column of just this name, and no name that is merely alike matches it. */
  readonly isExact?: boolean;
  /** What the target calls it, where `name` is the source's spelling and that is another. */
  readonly storedName?: string;
}

export interface Schema {
  readonly columns: readonly Column[];
  /** The primary key's column names, where there is one. */
  readonly key?: readonly string[];
}

/** What a wire format or a mapping says about values that do not speak for themselves. */
export interface Conventions {
  /** For values and columns that carry no zone. UTC by default. */
  readonly timeZone?: string;
  /** The unit of a number that stands for a date or time. */
  readonly epoch?: EpochUnit;
  /** How bytes are encoded as text. */
  readonly binaryText?: 'base64' | 'hex' | 'utf8' | 'latin1';
  /** Text in a json column is the document's source, not a JSON string. */
  readonly jsonText?: boolean;
  readonly replaceNul?: string;
  /** Reads the producer's own spellings of a type's values. Undefined for a type that has none. */
  readonly readerFor?: (type: Type, conventions: Conventions) => Reader | undefined;
}

/** Gives back as it is any value that it has nothing to say about. */
export type Reader = (value: Exclude<Value, null>) => Exclude<Value, null>;
