import type { Diagnosis } from '../../../event/errors.js';
import { throwAny } from '../../../event/errors.js';
import type { Column, Type } from '../../../event/schema.js';
import { matchName, missingColumn, nameMatcher } from '../../../mapping/names.js';
import type { Projection } from '../../../mapping/projection.js';
import type { Mapping, SqlSettings } from '../../../mapping/settings.js';
import type { Table, TargetColumn } from '../table.js';
import { displayName } from '../table.js';

export type OwnRole =
  'rowIndex' | 'operation' | 'position' | 'eventId' | 'eventTime' | 'deleted' | 'deletedAt';

export function sqlSettings(mapping: Mapping): SqlSettings {
  return mapping.sql as SqlSettings;
}

/** The columns that Tailrace fills itself, with the types that `create` gives them. */
export function ownColumns(settings: SqlSettings): (Column & { readonly role: OwnRole })[] {
  const all: [OwnRole, string | undefined, Type][] = [
    ['rowIndex', settings.rowIndexColumn, { kind: 'long' }],
    ['operation', settings.operationColumn, { kind: 'string' }],
    ['position', settings.positionColumn, { kind: 'string' }],
    ['eventId', settings.eventIdColumn, { kind: 'string' }],
    ['eventTime', settings.eventTimeColumn, { kind: 'timestamp' }],
    ['deleted', settings.softDelete?.column, { kind: 'boolean' }],
    ['deletedAt', settings.softDelete?.timeColumn, { kind: 'timestamp' }],
  ];
  return all.flatMap(([role, name, type]) => (name === undefined ? [] : [{ role, name, type }]));
}

/** The columns that a mapping names as ones that it writes. */
export function writtenColumns(mapping: Mapping): string[] {
  const own = ownColumns(sqlSettings(mapping)).map(({ name }) => name);
  return [...Object.keys(mapping.columns ?? {}), ...own].concat(mapping.restColumn ?? []);
}

/** The table's column of that name, whatever its case and underscores, or else the one made for that source. */
export function findTableColumn({ columns }: Table, name: string): TargetColumn | undefined {
  const found = matchName(
    name,
    columns.map((column) => column.name),
  );
  return columns.find((column) => (found === undefined ? column.source === name : column.name === found));
}

export function columnNamed(table: Table, name: string): TargetColumn {
  throwAny(missingColumns(table, [name]));
  return findTableColumn(table, name) as TargetColumn;
}

/** The table's own spelling of a column that the database does not compute. */
export function writableColumn(table: Table, name: string): string {
  return columnNamed({ ...table, columns: table.columns.filter(({ generated }) => !generated) }, name).name;
}

export function missingColumns(table: Table, wanted: readonly string[]): Diagnosis[] {
  const names = table.columns.map(({ name }) => name);
  const columnFor = nameMatcher(names);
  return [...new Set(wanted)]
    .filter((name) => columnFor(name) === undefined && !table.columns.some(({ source }) => source === name))
    .map((name) => missingColumn(`"${displayName(table)}"`, name, names));
}

export function isRequired({ notNull, hasDefault, generated }: Column): boolean {
  return Boolean(notNull && !hasDefault && !generated);
}

/** The key's columns and the required ones that nothing fills. No row could be written without them. */
export function unfilledColumns(
  table: Table,
  key: readonly string[],
  isFilled: (name: string) => boolean,
  howToFill = 'map it under columns',
): Diagnosis[] {
  return table.columns
    .filter((column) => (key.includes(column.name) || isRequired(column)) && !isFilled(column.name))
    .map(({ name }) => ({
      problem: `nothing fills the ${key.includes(name) ? 'key' : 'required'} column "${name}" of "${displayName(table)}"`,
      remedy: `${howToFill}, or ${key.includes(name) ? 'set keyColumns' : 'give it a default'}`,
    }));
}

export function unmatchedColumns(table: Table, { unmatched }: Projection): Diagnosis[] {
  return Array.from(unmatched, (name) => ({
    problem: `the source column "${name}" has no column in "${displayName(table)}"`,
    remedy: 'add one, or exclude it',
  }));
}
