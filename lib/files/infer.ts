import { Decimal } from '../event/decimal.js';
import { SetupError } from '../event/errors.js';
import type { Column, Type } from '../event/schema.js';
import { Temporal } from '../event/temporal.js';
import { checkDepth, isList, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';

export interface InferenceOptions {
  /** Types for some columns. The others are inferred. */
  readonly types?: ReadonlyMap<string, Type>;
  /** Hears how many rows have been looked at. */
  readonly onScan?: (rows: number) => void;
}

// Notations that a number would lose, such as 0916, +44 and -0, do not match.
const PLAIN_NUMBER = /^(?!-0$)-?(?:0|[1-9]\d{0,199})(?:\.\d{1,200})?$/;
// 1E5 may well be a code, so an exponent counts only beside a point or a sign.
const SCIENTIFIC = /^-?[1-9](?:\.\d{1,40}e[+-]?|e[+-])\d{1,3}$/i;
const BOOLEAN = /^(?:true|false)$/i;
// Finer fractions would be rounded, and any other offset would be forgotten.
const WHOLE_TIME = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|\+00(?::?00)?)?)?$/;
const MAX_STRUCT_FIELDS = 1000;

type Kind = 'string' | 'boolean' | 'number' | 'date' | 'datetime' | 'timestamp' | 'list' | 'struct' | 'json';

/** Finds a type that holds, unchanged, every value that it is shown. */
export class TypeGuess {
  #kind: Kind | undefined;
  #wholeDigits = 0;
  #scale = 0;
  #integers: 'int' | 'long' | 'decimal' = 'int';
  #items: TypeGuess | undefined;
  readonly #fields = new Map<string, TypeGuess>();

  /** For a format in which everything is text. */
  seeText(text: string): void {
    if (this.#kind === 'string') return;
    const kind = this.#kindOfText(text);
    this.#kind = this.#kind === undefined || this.#kind === kind ? kind : 'string';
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
    for (const name in struct) {
      const guess = this.#fields.get(name) ?? new TypeGuess();
      this.#fields.set(name, guess);
      guess.seeValue(struct[name] as Value, depth + 1);
    }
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
    if (kind === 'list') return { kind, of: (this.#items ?? new TypeGuess()).type };
    if (kind === 'struct') return this.#fields.size ? { kind, fields: this.fields } : { kind: 'json' };
    if (kind !== 'number') return { kind };
    if (this.#scale === 0 && this.#integers !== 'decimal') return { kind: this.#integers };
    const precision = [18, 38].find((digits) => digits >= this.#wholeDigits + this.#scale);
    return precision ? { kind: 'decimal', precision, scale: this.#scale } : { kind: 'decimal' };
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
    this.#items ??= new TypeGuess();
    for (const item of value) this.#items.seeValue(item, depth + 1);
    return 'list';
  }

  #seeNumber({ text, wholeDigits, scale }: Decimal): Kind {
    this.#wholeDigits = Math.max(this.#wholeDigits, wholeDigits);
    this.#scale = Math.max(this.#scale, scale);
    if (this.#scale === 0 && wholeDigits > 9) {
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
  return columns.map(({ name, type }) => ({ name, type: types?.get(name) ?? type }));
}

export function columnIndex(columns: readonly Column[], name: string): number {
  const index = columns.findIndex((column) => column.name === name);
  if (index >= 0) return index;
  const names = columns.map((column) => `"${column.name}"`).join(', ');
  throw new SetupError(`there is no column "${name}"`, `the columns are ${names || 'none'}`);
}
