import { SetupError } from '../../event/errors.js';
import { matchName, suggest } from '../../mapping/names.js';
import { displayName, type Table } from '../../sinks/sql/table.js';

/** The table's own spelling of a column that can be written. */
export function targetColumn(table: Table, name: string): string {
  const names = table.columns.filter((column) => !column.generated).map((column) => column.name);
  const found = matchName(name, names);
  if (found !== undefined) return found;
  const remedy = suggest(name, names, 'add it, or leave it out');
  throw new SetupError(`table "${displayName(table)}" has no column "${name}" that can be written`, remedy);
}

/** Target column to source column, for those that match by name. */
export function matchColumns(table: Table, sources: readonly string[]): Map<string, string> {
  return new Map(
    table.columns.flatMap(({ name, generated }) => {
      const source = generated ? undefined : matchName(name, sources);
      return source === undefined ? [] : [[name, source] as const];
    }),
  );
}

export function checkRequired(table: Table, filled: readonly (string | undefined)[]): void {
  const missing = table.columns
    .filter(
      ({ name, notNull, hasDefault, generated }) =>
        notNull && !hasDefault && !generated && !filled.includes(name),
    )
    .map(({ name }) => `"${name}"`);
  if (missing.length > 0) {
    throw new SetupError(
      `table "${displayName(table)}" needs a value for ${missing.join(', ')}, which nothing fills`,
      'supply it, or give the column a default',
    );
  }
}
