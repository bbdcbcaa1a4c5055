import type { Column, Type } from '../event/schema.js';

// An inferred scale is right for the values that it was inferred from. Wherever other values may
// follow, it gives way to an open one, so that it never rounds them.

/** Any number. A format that needs one scale for a column measures the values before it writes them. */
export const OPEN_DECIMAL: Type = { kind: 'decimal' };

const inferred = new WeakSet<Type>([OPEN_DECIMAL]);

export const isInferred = (type: Type) => inferred.has(type);

export function asInferred(decimal: Type): Type {
  inferred.add(decimal);
  return decimal;
}

/** Puts `replacement` in the place of each inferred decimal, at any depth. */
export function withOpenScales(
  columns: readonly Column[],
  replacement: (inferred: Type) => Type = () => OPEN_DECIMAL,
): Column[] {
  const open = (type: Type): Type => {
    if (type.kind === 'list') return { ...type, of: open(type.of) };
    if (type.kind === 'struct') return { ...type, fields: withOpenScales(type.fields, replacement) };
    return isInferred(type) ? replacement(type) : type;
  };
  return columns.map((column) => ({ ...column, type: open(column.type) }));
}

/** The types that hold no others, in a type. */
export function leavesOf(type: Type): Type[] {
  if (type.kind === 'list') return leavesOf(type.of);
  return type.kind === 'struct' ? type.fields.flatMap((field) => leavesOf(field.type)) : [type];
}
