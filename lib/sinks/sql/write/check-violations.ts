import { groupBy } from '../../../event/collections.js';
import { type Database, DatabaseFailure } from '../database.js';
import { dialectOf } from '../dialects.js';
import { cellValue, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { type KeyChange, pick, type TableLayout } from './edit.js';

/** Bounds what a wrong hint can cost. Any further rows are found by splitting. */
const MAX_SUSPECTS = 100;

/**
 * The units whose rows look as if a check constraint would refuse them. One call a table spares
 * splitting the batch to find them. It is only a hint: each is still tried.
 */
export async function findCheckViolations(
  database: Database,
  units: readonly KeyChange[],
): Promise<Set<KeyChange>> {
  const suspects = new Set<KeyChange>();
  for (const [layout, own] of groupBy(units, (unit) => unit.layout)) {
    const found = await failingChecks(database, layout, own).catch((error) => {
      // Not every constraint can be evaluated apart from its table.
      if (error instanceof DatabaseFailure) return [];
      throw error;
    });
    for (const unit of found) suspects.add(unit);
  }
  return suspects;
}

async function failingChecks(
  database: Database,
  { target: { checks }, columns }: TableLayout,
  units: readonly KeyChange[],
): Promise<KeyChange[]> {
  const dialect = dialectOf(database);
  const read = [...columns.keys()].filter((index) =>
    checks.some((check) => check.includes(columns[index]?.name ?? '')),
  );
  const rowsOf = ({ edit }: KeyChange) => (edit.kind === 'delete' ? [] : (edit.rows ?? [edit.cells]));
  if (!read.length) return [];
  const owners = units.flatMap((unit) => rowsOf(unit).map(() => unit));
  const values = pick(columns, read).map(
    (column, place) => `${cellValue(dialect, column, place)} AS ${dialect.quote(column.name)}`,
  );
  const rows = dialect.rows(textColumns(units.flatMap(rowsOf), read));
  const found = await database.query(sql`${raw(dialect.pinned('SELECT'))} tailrace_n
    FROM (SELECT r.n AS tailrace_n, ${raw(values.join(', '))} FROM ${rows}) t
    WHERE NOT (${raw(checks.map((check) => `(${check})`).join(' AND '))}) LIMIT ${raw(String(MAX_SUSPECTS))}`);
  return found.map(([n]) => owners[Number(n) - 1] as KeyChange);
}
