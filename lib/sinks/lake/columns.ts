import type { Column, Schema, Type } from '../../event/schema.js';
import { MAX_DECIMAL_PRECISION } from '../../files/parquet/encode.js';
import { fingerprint } from './layout.js';

export interface LakeColumn extends Column {
  /** Its name in files and views: `name` in the mapping's `naming`, unless a query engine could not tell that from another. */
  readonly field: string;
  /** The wire format whose spelling `name` is. Earlier releases did not note it. */
  readonly format?: string;
}

/**
 * What a row stands for, where `_op` does not say it all.
 * - `moved`: the delete of an old key whose unchanged values pass to the new one.
 * - `element`: a row of an exploded list. A change's elements replace the parent's earlier ones.
 * - `removed`: the delete of an element that the new list lacks.
 * - `emptied`: a delete that stands for a list with no elements, and holds the parent's values.
 */
export type RowRole = 'moved' | 'element' | 'removed' | 'emptied';

const STRING: Type = { kind: 'string' };

/** Files of format 1 lack these. No mapped column can have taken their names. */
export const NEWER_COLUMNS = [
  { name: 'tailrace_owner', type: STRING },
  // The id that format 1 gave the change, where that is another.
  { name: 'tailrace_former_id', type: STRING },
  // The arrival of the change's last copy, once compaction has dropped that.
  { name: 'tailrace_resent', type: STRING },
  // How many values the row holds. A filter may strip one delivery of a delete and not another.
  { name: 'tailrace_values', type: { kind: 'int' } },
] as const satisfies readonly Column[];

/** These follow the mapped columns in every file. */
export const OWN_COLUMNS = [
  { name: '_op', type: STRING },
  { name: '_event_id', type: STRING },
  { name: '_position', type: STRING },
  { name: '_event_time', type: { kind: 'timestamp' } },
  { name: '_source_table', type: STRING },
  { name: '_unchanged', type: { kind: 'list', of: STRING } },
  // A partial image also leaves alone the columns that the prefix had not met when it was written.
  { name: '_known_columns', type: { kind: 'int' } },
  { name: '_row_role', type: STRING },
  ...NEWER_COLUMNS,
] as const satisfies readonly Column[];

const RESERVED = [...OWN_COLUMNS.map(({ name }) => name), '_valid_from', '_valid_to'];
const MAX_NAME_BYTES = 250;

/** Athena and DuckDB ignore case, and the partition and the views' own columns begin with `tailrace_`. */
export function fieldNamer(others: readonly LakeColumn[]): (name: string) => string {
  const taken = new Set([...RESERVED, ...others.map(({ field }) => field.toLowerCase())]);
  return (name) => {
    const isUsable =
      name !== '' && !/[\p{Cc}\p{Cs}]/u.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES;
    const base = isUsable ? name.replace(/^(?=tailrace_)/i, '_') : `column_${fingerprint(name, 8)}`;
    let field = base;
    for (let copy = 2; taken.has(field.toLowerCase()); copy++) field = `${base}_${copy}`;
    taken.add(field.toLowerCase());
    return field;
  };
}

/** The type without the limits of its source, which may widen while the lake's schema cannot. */
export function withoutLimits(type: Type): Type {
  switch (type.kind) {
    case 'list':
      return { kind: 'list', of: withoutLimits(type.of) };
    case 'struct':
      return {
        kind: 'struct',
        fields: type.fields.map(({ name, type }) => ({ name, type: withoutLimits(type) })),
      };
    case 'decimal':
      return type.precision
        ? { kind: 'decimal', precision: type.precision, scale: type.scale }
        : { kind: 'decimal' };
    case 'bits':
      return { kind: 'bits', length: type.length };
    default:
      return { kind: type.kind };
  }
}

/** What Athena has no type for is written as text. */
export function fileType(type: Type): Type {
  switch (type.kind) {
    case 'list':
      return { kind: 'list', of: fileType(type.of) };
    case 'struct':
      if (type.fields.length === 0) return STRING;
      return {
        kind: 'struct',
        fields: type.fields.map(({ name, type }) => ({ name, type: fileType(type) })),
      };
    case 'decimal':
      return type.precision && type.precision <= MAX_DECIMAL_PRECISION ? type : STRING;
    case 'time':
    case 'uuid':
    case 'bits':
      return STRING;
    default:
      return type;
  }
}

export function fileSchema(columns: readonly LakeColumn[]): Schema {
  return {
    columns: [...columns.map(({ field, type }) => ({ name: field, type: fileType(type) })), ...OWN_COLUMNS],
  };
}

export function placeOf({ columns }: Schema, own: (typeof OWN_COLUMNS)[number]['name']): number {
  return columns.findIndex(({ name }) => name === own);
}
