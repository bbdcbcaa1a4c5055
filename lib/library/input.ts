import { Decimal } from '../event/decimal.js';
import { BadRecord, locate } from '../event/errors.js';
import { orderedStruct } from '../event/key-order.js';
import type { Column, Schema, Type } from '../event/schema.js';
import { Temporal } from '../event/temporal.js';
import { parseType } from '../event/type-name.js';
import { checkDepth, isStruct, Json, type Value } from '../event/value.js';
import { withOpenScales } from '../files/inferred-scale.js';
import { type RowValues, rowFitter } from '../files/row-set.js';
import { Row } from './row.js';

/** What a caller may give for a value. A struct may be an object, or an array in its fields' order. */
export type Input = Value | Date | undefined | readonly Input[] | Fields;
export interface Fields {
  readonly [name: string]: Input;
}

/** A row by column name, or in the schema's order. */
export type RowInput = Row | Fields | readonly Input[];

/** A type's name, such as `decimal(38,5)` or `list<int>`, or an object for a struct. */
export type TypeInput = string | TypeNames;
export interface TypeNames {
  readonly [column: string]: TypeInput;
}
export type SchemaInput = TypeNames | Schema;

export function toType(type: TypeInput): Type {
  return typeof type === 'string' ? parseType(type) : { kind: 'struct', fields: toSchema(type).columns };
}

/** A schema for rows that are yet to come, which a scale that was inferred from others must not round. */
export function toSchema(schema: SchemaInput): Schema {
  if (Array.isArray(schema.columns)) return { ...schema, columns: withOpenScales(schema.columns) };
  return { columns: Object.entries(schema).map(([name, type]) => ({ name, type: toType(type) })) };
}

/** Fits callers' rows to columns, numbering them from 1 for messages. */
export function inputFitter(
  columns: readonly Column[],
  placeOf = (count: number) => `row ${count}`,
): (row: RowInput) => RowValues {
  const fit = rowFitter(columns, {});
  const names = new Set(columns.map(({ name }) => name));
  let count = 0;
  return (row) => {
    const place = placeOf(++count);
    const cells = locate(place, () => inOrder(row instanceof Row ? row.toObject() : row, columns, names, 0));
    return fit(cells, () => place);
  };
}

function inOrder(row: Input, columns: readonly Column[], names: ReadonlySet<string>, depth: number): Value[] {
  const read = (cell: Input, { name, type }: Column) => locate(`"${name}"`, () => toValue(cell, type, depth));
  if (Array.isArray(row)) {
    if (row.length === columns.length) return columns.map((column, index) => read(row[index], column));
    throw new BadRecord(`found ${row.length} values for ${columns.length} columns`, 'give one for each');
  }
  if (!isFields(row)) throw new BadRecord('a row must be a Row, a plain object or an array');
  const unknown = Object.keys(row).find((name) => !names.has(name));
  if (unknown !== undefined)
    throw new BadRecord(`the schema has no column "${unknown}"`, 'add it to the schema');
  return columns.map((column) => read(Object.hasOwn(row, column.name) ? row[column.name] : null, column));
}

const isFields = (input: Input): input is Fields => isStruct(input as Value);

function toValue(input: Input, type: Type | undefined, depth: number): Value {
  checkDepth(depth);
  if (input === undefined || input === null) return null;
  if (typeof input === 'number' && (type?.kind === 'long' || type?.kind === 'decimal')) {
    if (Number.isInteger(input) && !Number.isSafeInteger(input)) {
      throw new BadRecord('a JavaScript number this large has lost digits', 'give a bigint or text');
    }
  }
  if (typeof input !== 'object' && typeof input !== 'function') return input;
  if (input instanceof Date) return Temporal.from(input);
  if (type?.kind === 'struct' && (Array.isArray(input) || isFields(input))) {
    const names = type.fields.map(({ name }) => name);
    const values = inOrder(input, type.fields, new Set(names), depth + 1);
    return Object.fromEntries(names.map((name, index) => [name, values[index] as Value]));
  }
  if (Array.isArray(input)) {
    return input.map((item) => toValue(item, type?.kind === 'list' ? type.of : undefined, depth + 1));
  }
  if (isFields(input)) {
    return orderedStruct(
      Object.entries(input).map(([name, each]) => [name, toValue(each, undefined, depth + 1)]),
    );
  }
  if ([Decimal, Temporal, Json, Uint8Array].some((kind) => input instanceof kind)) return input as Value;
  throw new BadRecord(`a ${input.constructor.name} cannot be stored`, 'give a plain object or an array');
}
