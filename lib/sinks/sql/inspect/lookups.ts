import { slices } from '../../../event/collections.js';
import { hasBookkeeping } from '../bookkeeping/tables.js';
import type { Session } from '../database.js';
import { TAG_LENGTH } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { keyMatch, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import type { Target } from '../table.js';
import { type Cells, pick, type TableLayout } from '../write/edit.js';

const KEYS_A_CALL = 1000;

/** Those of a log's changes that it already holds. */
export async function findLogged(
  session: Session,
  { tag }: Target,
  keys: readonly string[],
): Promise<Set<string>> {
  const dialect = dialectOf(session);
  const logged = new Set<string>();
  for (const some of slices(keys, KEYS_A_CALL)) {
    const found = await session.query(sql`SELECT r.c0 FROM ${dialect.rows([some.map((key) => tag + key)])}
      ${raw(`${dialect.lookupJoin} ${dialect.own('logged')} t ON t.row_key = r.c0`)}`);
    for (const [key] of found) logged.add(String(key).slice(tag.length));
  }
  return logged;
}

/** How many of a child table's rows belong to these parents. */
export async function countChildren(
  session: Session,
  layout: TableLayout,
  parents: readonly Cells[],
): Promise<number> {
  const dialect = dialectOf(session);
  const join = `${quotedName(dialect, layout.target)} t ON ${keyMatch(dialect, pick(layout.columns, layout.key))}`;
  let total = 0;
  for (const some of slices(parents, KEYS_A_CALL)) {
    const [[count] = []] = await session.query(sql`${raw(dialect.pinned('SELECT'))} COUNT(*)
      FROM ${dialect.rows(textColumns(some, layout.key))} ${raw(`${dialect.lookupJoin} ${join}`)}`);
    total += Number(count);
  }
  return total;
}

/** Times are epoch seconds, and 0 when they are not known. */
export interface LastWrite {
  readonly table: string;
  readonly writtenAt: number;
  readonly committedAt: number;
}

/** Both times in one signed 64-bit number, so that MAX gives the two of one row. */
const TIMES = '(written_at - 2147483648) * 4294967296 + LEAST(GREATEST(committed_at, 0), 4294967295)';

/** Each target's last write. The times have no index, which would slow every write, so this is one pass over the keys. */
export async function lastWrites(session: Session): Promise<LastWrite[]> {
  if (!(await hasBookkeeping(session))) return [];
  const { own } = dialectOf(session);
  const newest = (from: string) =>
    `SELECT SUBSTR(row_key, 1, ${TAG_LENGTH}) AS tag, MAX(${TIMES}) AS times FROM ${from} GROUP BY 1`;
  // A blank ledger entry is only a lock that was once taken.
  const rows = await session.query(
    raw(`SELECT t.name, CONCAT(MAX(w.times)) FROM ${own('targets')} t
      LEFT JOIN (${newest(`${own('ledger')} WHERE newest <> ''`)} UNION ALL ${newest(own('logged'))}) w ON w.tag = t.tag
      GROUP BY t.name ORDER BY t.name`),
  );
  return rows.map(([table, text]) => {
    const times = text ? BigInt(text) + 2n ** 63n : 0n;
    return { table: table ?? '', writtenAt: Number(times >> 32n), committedAt: Number(times % 2n ** 32n) };
  });
}
