import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { cellValue, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { displayName } from '../table.js';
import { type KeyChange, pick } from './edit.js';
import type { Reduction } from './reduction.js';

/** The units whose rows name a parent that is missing. One call a foreign key, however many there are. */
export async function findOrphans(
  transaction: Session,
  { layout, outcomes }: Reduction,
): Promise<Set<KeyChange>> {
  const dialect = dialectOf(transaction);
  const orphans = new Set<KeyChange>();
  for (const { columns, parent, parentColumns } of layout.target.foreignKeys) {
    // A parent in the same table may be among these very rows.
    if (displayName(parent) === displayName(layout.target)) continue;
    const indexes = columns.map((name) => layout.columns.findIndex((column) => column.name === name));
    const children = [...outcomes.values()].flatMap(({ action, unit, cells, rows = [cells] }) =>
      action === 'put' && unit
        ? rows
            .filter((row) => indexes.every((index) => typeof row[index] === 'string'))
            .map((row) => ({ unit, row }))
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
    for (const [n] of found) orphans.add(children[Number(n) - 1]?.unit as KeyChange);
  }
  return orphans;
}
