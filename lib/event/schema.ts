import type { Diagnosis } from './errors.js';
import type { EpochUnit } from './temporal.js';

/** Characters that a target cannot store, and what to tell the user. */
export interface Repertoire extends Diagnosis {
  readonly forbidden: RegExp;
}

/** A column's type. The optional limits come from a target's catalogue. */
export type Type =
  | {
      readonly kind: 'string';
      /** In characters. */
      readonly maxLength?: number;
      readonly maxBytes?: number;
      /** An enum's labels. */
      readonly allowed?: readonly string[];
      readonly repertoire?: Repertoire;
    }
  | { readonly kind: 'int' | 'long'; readonly min?: bigint; readonly max?: bigint }
  | { readonly kind: 'float' | 'double'; readonly finite?: boolean }
  /** Without a precision, any number: `numeric` on PostgreSQL and exact text elsewhere. */
  | { readonly kind: 'decimal'; readonly precision?: number; readonly scale?: number }
  /** `precision` is the digits kept after the second; 6 by default. */
  | { readonly kind: 'time' | 'datetime' | 'timestamp'; readonly precision?: number }
  | { readonly kind: 'binary'; readonly maxBytes?: number }
  /** A string of 0 and 1. */
  | { readonly kind: 'bits'; readonly length: number }
  | { readonly kind: 'json'; readonly repertoire?: Repertoire }
  | { readonly kind: 'boolean' | 'date' | 'uuid' }
  | { readonly kind: 'list'; readonly of: Type }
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
  /** A number in a date column counts days, unless `epoch` says otherwise. */
  readonly datesAreDays?: boolean;
  /** How bytes are encoded as text. */
  readonly binaryText?: 'base64' | 'hex' | 'utf8' | 'latin1';
  /** Text in a json column is the document's source, not a JSON string. */
  readonly jsonText?: boolean;
  readonly replaceNul?: string;
}
