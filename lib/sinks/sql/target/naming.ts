import type { Column, Schema } from '../../../event/schema.js';
import { styledName } from '../../../mapping/names.js';
import type { Mapping } from '../../../mapping/settings.js';
import type { ColumnNote } from '../bookkeeping/notes.js';
import type { Table, TargetColumn } from '../table.js';
import { writtenColumns } from './columns.js';

/** The table with what `create` has noted of its columns. */
export function withNotes<T extends Table>(table: T, notes: readonly ColumnNote[] = []): T {
  const exact = new Set(notes.flatMap(([name, source]) => (source === undefined ? name : [])));
  const sources = new Map(notes.flatMap(([name, source]) => (source === undefined ? [] : [[name, source]])));
  const columns = table.columns.map((column) => ({
    ...column,
    ...(exact.has(column.name) && { isExact: true }),
    ...(sources.has(column.name) && { source: sources.get(column.name) }),
  }));
  return { ...table, columns };
}

/** Gives the name that a column matches by: its source's, unless the mapping declares the column. */
export function matchedNames(mapping: Mapping): (column: TargetColumn) => string {
  const stated = new Set(writtenColumns(mapping));
  return ({ name, source = name }) => (stated.has(name) ? name : source);
}

/** The columns as a mapping must see them, so that it need know nothing of `naming`. */
export function inSourceSpelling(
  mapping: Mapping,
  stored: readonly TargetColumn[],
  key: readonly string[],
): Schema {
  const nameOf = matchedNames(mapping);
  const names = new Map(stored.map((column) => [column.name, nameOf(column)]));
  const columns = stored.map(
    (column): Column => ({ ...column, name: nameOf(column), storedName: column.name }),
  );
  return { columns, key: key.map((name) => names.get(name) ?? name) };
}

/**
 * A free column name for each of `sources`. Of two that want the same, the key's gets it, or else the one that is
 * already spelt so. The other is numbered.
 */
export function newColumnNames(
  mapping: Mapping,
  table: Table | undefined,
  sources: readonly string[],
  key: readonly string[] = [],
): Map<string, string> {
  const stated = writtenColumns(mapping);
  const taken = new Set([...stated, ...(table?.columns.map(({ name }) => name) ?? [])]);
  const rankOf = (source: string) =>
    key.includes(source) ? 0 : styledName(mapping, source) === source ? 1 : 2;
  const names = new Map<string, string>();
  for (const source of sources.toSorted((a, b) => rankOf(a) - rankOf(b))) {
    if (stated.includes(source)) names.set(source, source);
    else {
      const stem = styledName(mapping, source);
      let name = stem;
      for (let number = 2; taken.has(name); number++) name = `${stem}_${number}`;
      taken.add(name);
      names.set(source, name);
    }
  }
  return names;
}
