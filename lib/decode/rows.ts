import { Decimal } from '../event/decimal.js';
import { BadRecord, located } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import type { Type } from '../event/schema.js';
import { Temporal, type TemporalKind } from '../event/temporal.js';
import { checkDepth, isStruct, Json, type Struct, setField, type Value } from '../event/value.js';
import type { Field } from './fields.js';

/** The row that a message must have in `part`. */
export function rowOf(value: Field, part: string): Struct {
  if (!isStruct(value))
    throw new BadRecord(`the message has no row in "${part}"`, "check the producer's settings");
  checkNesting(value, 0);
  return value;
}

/** Like {@link rowOf}, but a missing or empty row is none. */
export function optionalRowOf(value: Field, part: string): Struct | undefined {
  if (value === undefined || value === null) return undefined;
  const row = rowOf(value, part);
  for (const _ in row) return row;
  return undefined;
}

function checkNesting(container: object, depth: number): void {
  checkDepth(depth);
  for (const name in container) {
    const child = (container as Struct)[name];
    if (typeof child === 'object' && child !== null && !(child instanceof Decimal)) {
      checkNesting(child, depth + 1);
    }
  }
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
    for (const [name, read] of this.#readers) {
      if (!Object.hasOwn(row, name) || row[name] === null) continue;
      try {
        setField(row, name, read(row[name] as Exclude<Value, null>));
      } catch (error) {
        throw located(`column ${JSON.stringify(name)}`, error);
      }
    }
    return row;
  }
}

/** Text that is no time, such as MySQL's zero date, is left for the target's column to judge. */
export function temporalText(kind: TemporalKind): WireType {
  return { type: { kind }, read: (value) => (typeof value === 'string' && Temporal.parse(value)) || value };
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
