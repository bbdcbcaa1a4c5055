import { groupBy } from '../../../event/collections.js';
import type { Session } from '../database.js';
import { type Database, DatabaseFailure } from '../database.js';
import { dialectOf } from '../dialects.js';
import { cellValue, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { displayName } from '../table.js';
import type { TableLayout } from './edit.js';
import { type KeyChange, pick } from './edit.js';
import type { Reduced } from './reduction.js';

/** The changes whose rows name a parent that is missing. One call a foreign key, however many there are. */
export async function findOrphans(
  transaction: Session,
  { layout, outcomes }: Reduced,
): Promise<Set<KeyChange>> {
  const dialect = dialectOf(transaction);
  const orphans = new Set<KeyChange>();
  for (const { columns, parent, parentColumns } of layout.target.foreignKeys) {
    // A parent in the same table may be among these very rows.
    if (displayName(parent) === displayName(layout.target)) continue;
    const indexes = columns.map((name) => layout.columns.findIndex((column) => column.name === name));
    const children = [...outcomes.values()].flatMap(({ action, change, cells, rows = [cells] }) =>
      action === 'put' && change
        ? rows
            .filter((row) => indexes.every((index) => typeof row[index] === 'string'))
            .map((row) => ({ change, row }))
        : [],
    );
    if (!children.length) continue;
    const match = pick(layout.columns, indexes).map((column, place) =>
      dialect.equals(
        column,
        `t.${dialect.quote(parentColumns[place] as string)}`,
        cellValue(dialect, column, place),
      ),
    );
    const rows = dialect.rows(
      textColumns(
        children.map((child) => child.row),
        indexes,
      ),
    );
    const found =
      await transaction.query(sql`${raw(dialect.pinned('SELECT'))} r.n FROM ${rows} WHERE NOT EXISTS (
      SELECT 1 FROM ${raw(`${quotedName(dialect, parent)} t WHERE ${match.join(' AND ')}${dialect.latest}`)}) LIMIT 10000`);
    for (const [n] of found) orphans.add(children[Number(n) - 1]?.change as KeyChange);
  }
  return orphans;
}

/** Bounds what a wrong hint can cost. Any further rows are found by splitting. */
const MAX_VIOLATIONS = 100;

/**
 * The changes whose rows look as if a check constraint would refuse them. One call a table spares
 * splitting the batch to find them. It is only a hint: each is still tried.
 */
export async function findCheckViolations(
  database: Database,
  changes: readonly KeyChange[],
): Promise<Set<KeyChange>> {
  const violations = new Set<KeyChange>();
  for (const [layout, own] of groupBy(changes, (change) => change.layout)) {
    const found = await failingChecks(database, layout, own).catch((error) => {
      // Not every constraint can be evaluated apart from its table.
      if (error instanceof DatabaseFailure) return [];
      throw error;
    });
    for (const change of found) violations.add(change);
  }
  return violations;
}

async function failingChecks(
  database: Database,
  { target: { checks }, columns }: TableLayout,
  changes: readonly KeyChange[],
): Promise<KeyChange[]> {
  const dialect = dialectOf(database);
  const read = [...columns.keys()].filter((index) =>
    checks.some((check) => check.includes(columns[index]?.name ?? '')),
  );
  const rowsOf = ({ edit }: KeyChange) => (edit.kind === 'delete' ? [] : (edit.rows ?? [edit.cells]));
  if (!read.length) return [];
  const owners = changes.flatMap((change) => rowsOf(change).map(() => change));
  const values = pick(columns, read).map(
    (column, place) => `${cellValue(dialect, column, place)} AS ${dialect.quote(column.name)}`,
  );
  const rows = dialect.rows(textColumns(changes.flatMap(rowsOf), read));
  const found = await database.query(sql`${raw(dialect.pinned('SELECT'))} tailrace_n
    FROM (SELECT r.n AS tailrace_n, ${raw(values.join(', '))} FROM ${rows}) t
    WHERE NOT (${raw(checks.map((check) => `(${check})`).join(' AND '))}) LIMIT ${raw(String(MAX_VIOLATIONS))}`);
  return found.map(([n]) => owners[Number(n) - 1] as KeyChange);
}
