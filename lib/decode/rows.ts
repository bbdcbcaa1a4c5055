import { Decimal } from '../event/decimal.js';
import { BadRecord, type Diagnosis, unlessBad, within } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import type { Type } from '../event/schema.js';
import { Temporal, type TemporalKind } from '../event/temporal.js';
import { checkDepth, field, isStruct, Json, type Struct, setField, type Value } from '../event/value.js';
import type { Field } from './fields.js';

/** The row that a message must have in `part`. */
export function rowOf(value: Field, part: string): Struct {
  if (!isStruct(value))
    throw new BadRecord(`the message has no row in "${part}"`, "check the producer's settings");
  for (const name in value) {
    if (typeof value[name] === 'object') readColumn(value, name, notTooDeep);
  }
  return value;
}

const unreadable = new WeakMap<Struct, Map<string, Diagnosis>>();

/** The columns of a row that could not be read, and why. Only a mapping that uses one refuses the row. */
export function unreadableIn(row: Struct): ReadonlyMap<string, Diagnosis> | undefined {
  return unreadable.get(row);
}

/** Replaces a value of a freshly parsed row with what `read` makes of it, or with null if it cannot be read. */
export function readColumn(row: Struct, name: string, read: NonNullable<WireType['read']>): void {
  const sent = row[name] as Value;
  if (sent === null) return;
  try {
    const value = read(sent);
    if (value !== sent) setField(row, name, value);
  } catch (error) {
    if (!(error instanceof BadRecord)) throw error;
    setField(row, name, null);
    unreadable.set(row, (unreadable.get(row) ?? new Map()).set(name, error));
  }
}

/** Throws for the first of these columns. */
export function checkReadable(faults: ReadonlyMap<string, Diagnosis> | undefined): void {
  for (const [name, reason] of faults ?? [])
    throw new BadRecord(within(`column ${JSON.stringify(name)}`, reason));
}

function notTooDeep(value: Value): Value {
  checkNesting(value, 1);
  return value;
}

/** Like {@link rowOf}, but a missing or empty row is none. */
export function optionalRowOf(value: Field, part: string): Struct | undefined {
  if (value === undefined || value === null) return undefined;
  const row = rowOf(value, part);
  for (const _ in row) return row;
  return undefined;
}

export function checkNesting(value: Value, depth: number): void {
  if (typeof value !== 'object' || value === null || value instanceof Decimal) return;
  checkDepth(depth);
  for (const name in value) checkNesting((value as Struct)[name] as Value, depth + 1);
}

/** A message's own metadata: everything but the parts that hold rows. */
export function without(message: Struct, ...parts: string[]): Struct {
  return Object.fromEntries(Object.entries(message).filter(([name]) => !parts.includes(name)));
}

/** A declared column: its type, and how to make its wire value exact. */
export interface WireType {
  readonly type: Type;
  readonly read?: (value: Exclude<Value, null>) => Value;
}

let rowTypes = 0;

/** The declared columns of a table, interpreted once. */
export class RowType {
  readonly id = ++rowTypes;
  readonly types: ReadonlyMap<string, Type>;
  readonly #readers: [string, NonNullable<WireType['read']>][];

  constructor(columns: readonly (readonly [string, WireType])[]) {
    this.types = new Map(columns.map(([name, { type }]) => [name, type]));
    this.#readers = [...new Map(columns)].flatMap(([name, { read }]) => (read ? [[name, read]] : []));
  }

  /** Makes a freshly parsed row exact, in place. */
  read(row: Struct): Struct {
    for (const [name, read] of this.#readers) if (Object.hasOwn(row, name)) readColumn(row, name, read);
    return row;
  }

  /** For a struct within a column, which is unreadable if any of its fields is. */
  readAll(struct: Struct): Struct {
    checkReadable(unreadableIn(this.read(struct)));
    return struct;
  }
}

/** Text that is no `Temporal`, such as MySQL's zero date, is left for the target's column to judge. */
export function timeOrText(text: string): Temporal | string {
  return unlessBad(() => Temporal.parse(text)) ?? text;
}

export function temporalText(kind: TemporalKind): WireType {
  return { type: { kind }, read: (value) => (typeof value === 'string' ? timeOrText(value) : value) };
}

/** The columns that an update gives as null in its new row, and has no old value for. */
export function blanksIn(image: Struct, beforeImage: Struct = {}): string[] | undefined {
  const blanks = Object.keys(image).filter(
    (name) => image[name] === null && (field(beforeImage, name) ?? null) === null,
  );
  return blanks.length > 0 ? blanks : undefined;
}

export const jsonDocument: WireType = {
  type: { kind: 'json' },
  read(value) {
    if (typeof value !== 'string') return value;
    // MySQL reads an empty JSON value as JSON's null.
    const text = value || 'null';
    parseJson(text);
    return new Json(text);
  },
};
