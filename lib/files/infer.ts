import { Decimal } from '../event/decimal.js';
import { SetupError } from '../event/errors.js';
import { memoize } from '../event/memoize.js';
import type { Column, Type } from '../event/schema.js';
import { Temporal } from '../event/temporal.js';
import { checkDepth, isList, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';
import { asInferred } from './inferred-scale.js';

export interface InferenceOptions {
  /** Types for some columns. The others are inferred. */
  readonly types?: ReadonlyMap<string, Type>;
  /** How dates and times are written, if not as ISO 8601, such as `dd/MM/yyyy`. */
  readonly dateFormat?: string | readonly string[];
  /** Hears how many rows have been looked at. */
  readonly onScan?: (rows: number) => void;
}

/** Gives text in a file's own notation in the plain one, or undefined if it cannot be sure. */
export type Rewriter = (text: string) => string | undefined;

export const isTemporal = ({ kind }: Type) => ['date', 'time', 'datetime', 'timestamp'].includes(kind);

/** The library of date formats is loaded only for a file that needs it. */
export async function rewriterOfDates({ dateFormat = [] }: InferenceOptions): Promise<Rewriter | undefined> {
  const formats = [dateFormat].flat();
  return formats.length > 0 ? (await import('./date-format.js')).dateRewriter(formats) : undefined;
}

// Notations that a number would lose, such as 0916, +44 and -0, do not match.
const PLAIN_NUMBER = /^(?!-0$)-?(?:0|[1-9]\d{0,199})(?:\.\d{1,200})?$/;
// 1E5 may well be a code, so an exponent counts only beside a point or a sign.
const SCIENTIFIC = /^-?[1-9](?:\.\d{1,40}e[+-]?|e[+-])\d{1,3}$/i;
const BOOLEAN = /^(?:true|false)$/i;
// Finer fractions would be rounded, and any other offset would be forgotten.
const WHOLE_TIME = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|\+00(?::?00)?)?)?$/;
// Those that need no calendar to be sure of.
const SURE_DAY = String.raw`[1-9]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])`;
const SURE_TIME = String.raw`[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?`;
const SURELY: Partial<Record<Kind, RegExp>> = {
  boolean: BOOLEAN,
  date: RegExp(`^${SURE_DAY}$`),
  datetime: RegExp(`^${SURE_DAY}${SURE_TIME}$`),
  timestamp: RegExp(`^${SURE_DAY}${SURE_TIME}Z$`),
};
const MAX_STRUCT_FIELDS = 1000;

/** Matches plain numbers of at most this many digits before and after the point, as in `5,2`. */
export const numbersWithin = memoize((digits: string) => {
  const [whole = 0, scale = 0] = digits.split(',').map(Number);
  const before = whole > 0 ? `0|[1-9]\\d{0,${whole - 1}}` : '0';
  return RegExp(`^(?!-0$)-?(?:${before})${scale > 0 ? `(?:\\.\\d{1,${scale}})?` : ''}$`);
});

type Kind = 'string' | 'boolean' | 'number' | 'date' | 'datetime' | 'timestamp' | 'list' | 'struct' | 'json';

/** Finds a type that holds, unchanged, every value that it is shown. */
export class TypeGuess {
  #kind: Kind | undefined;
  #wholeDigits = 0;
  #scale = 0;
  #integers: 'int' | 'long' | 'decimal' = 'int';
  /** Matches text that would change nothing. */
  #moreOfTheSame: RegExp | undefined;
  #items: TypeGuess | undefined;
  readonly #fields = new Map<string, TypeGuess>();

  /** For a format in which everything is text. */
  seeText(text: string): void {
    if (this.#kind === 'string' || this.#moreOfTheSame?.test(text)) return;
    const kind = this.#kindOfText(text);
    this.#kind = this.#kind === undefined || this.#kind === kind ? kind : 'string';
    // Numbers of ten or nineteen digits may need the next size of integer.
    const sureDigits =
      this.#scale > 0 ? Number.POSITIVE_INFINITY : { int: 9, long: 18, decimal: 200 }[this.#integers];
    const wholeDigits = Math.min(this.#wholeDigits, sureDigits);
    this.#moreOfTheSame =
      this.#kind === 'number' ? numbersWithin(`${wholeDigits},${this.#scale}`) : SURELY[this.#kind];
  }

  /** For JSON, where text is meant as text. */
  seeValue(value: Value, depth = 0): void {
    if (value === null || this.#kind === 'json') return;
    const kind = this.#kindOfValue(value, depth);
    this.#kind = this.#kind === undefined || this.#kind === kind ? kind : 'json';
    if (this.#fields.size > MAX_STRUCT_FIELDS) this.#kind = 'json';
  }

  seeFields(struct: Struct, depth = 0): void {
    checkDepth(depth);
    for (const name in struct) this.field(name).seeValue(struct[name] as Value, depth + 1);
  }

  /** The guess for a field or a column, which this adds if it is new. */
  field(name: string): TypeGuess {
    const guess = this.#fields.get(name) ?? new TypeGuess();
    this.#fields.set(name, guess);
    return guess;
  }

  get items(): TypeGuess {
    this.#items ??= new TypeGuess();
    return this.#items;
  }

  /** No further value can make it anything but text. */
  get isText(): boolean {
    return this.#kind === 'string';
  }

  get fields(): Column[] {
    return [...this.#fields].map(([name, { type }]) => ({ name, type }));
  }

  get fieldCount(): number {
    return this.#fields.size;
  }

  get type(): Type {
    const kind = this.#kind ?? 'string';
    if (kind === 'list') return { kind, of: this.items.type };
    if (kind === 'struct') return this.#fields.size ? { kind, fields: this.fields } : { kind: 'json' };
    if (kind !== 'number') return { kind };
    return this.#scale === 0 && this.#integers !== 'decimal' ? { kind: this.#integers } : this.decimal;
  }

  /** A decimal that holds the numbers that it has seen. */
  get decimal(): Type {
    const precision = [18, 38].find((digits) => digits >= this.#wholeDigits + this.#scale);
    return precision ? asInferred({ kind: 'decimal', precision, scale: this.#scale }) : { kind: 'decimal' };
  }

  #kindOfText(text: string): Kind {
    if (PLAIN_NUMBER.test(text)) return this.#seeNumber(new Decimal(text));
    if (WHOLE_TIME.test(text)) return (Temporal.parse(text)?.kind as Kind | undefined) ?? 'string';
    if (SCIENTIFIC.test(text)) return this.#seeNumber(Decimal.from(text));
    return BOOLEAN.test(text) ? 'boolean' : 'string';
  }

  #kindOfValue(value: Value, depth: number): Kind {
    if (typeof value === 'string') return 'string';
    if (typeof value === 'boolean') return 'boolean';
    if (isNumeric(value)) return this.#seeNumber(value instanceof Decimal ? value : Decimal.from(value));
    if (isStruct(value)) {
      this.seeFields(value, depth);
      return 'struct';
    }
    if (!isList(value)) return 'json';
    checkDepth(depth);
    for (const item of value) this.items.seeValue(item, depth + 1);
    return 'list';
  }

  #seeNumber({ text, wholeDigits, scale }: Decimal): Kind {
    this.#wholeDigits = Math.max(this.#wholeDigits, wholeDigits);
    this.#scale = Math.max(this.#scale, scale);
    const mayOverflow = wholeDigits > (this.#integers === 'int' ? 9 : 18);
    if (this.#scale === 0 && mayOverflow) {
      const integer = BigInt(text);
      if (BigInt.asIntN(64, integer) !== integer) this.#integers = 'decimal';
      else if (this.#integers === 'int' && BigInt.asIntN(32, integer) !== integer) this.#integers = 'long';
    }
    return 'number';
  }
}

/** Puts declared types in the place of inferred ones. */
export function withTypes(columns: readonly Column[], types: InferenceOptions['types']): Column[] {
  for (const name of types?.keys() ?? []) columnIndex(columns, name);
  return columns.map((column) => ({ ...column, type: types?.get(column.name) ?? column.type }));
}

export function columnIndex(columns: readonly Column[], name: string): number {
  const index = columns.findIndex((column) => column.name === name);
  if (index >= 0) return index;
  const names = columns.map((column) => `"${column.name}"`).join(', ');
  throw new SetupError(`there is no column "${name}"`, `the columns are ${names || 'none'}`);
}
