import { slices } from '../../event/collections.js';
import { hasBookkeeping } from '../bookkeeping.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { type Cells, type Layout, pick } from '../edit.js';
import { keyMatch, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import type { Target } from '../target.js';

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
  layout: Layout,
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

/** Each target's last write. The times have no index, which would slow every write, so this is one pass over the keys. */
export async function lastWrites(session: Session): Promise<LastWrite[]> {
  if (!(await hasBookkeeping(session))) return [];
  const { own } = dialectOf(session);
  const writes: LastWrite[] = [];
  for (const [tag, name] of await session.query(
    raw(`SELECT tag, name FROM ${own('targets')} ORDER BY name`),
  )) {
    const ofTarget = sql`row_key > ${`${tag}`} AND row_key < ${`${tag}~`}`;
    const newest = raw('ORDER BY written_at DESC, committed_at DESC LIMIT 1');
    // A blank ledger entry is only a lock that was once taken.
    const [[writtenAt = 0, committedAt = 0] = []] = await session.query(sql`
      (SELECT written_at, committed_at FROM ${raw(own('ledger'))} WHERE ${ofTarget} AND newest <> '' ${newest}) UNION ALL
      (SELECT written_at, committed_at FROM ${raw(own('logged'))} WHERE ${ofTarget} ${newest}) ${newest}`);
    writes.push({ table: name ?? '', writtenAt: Number(writtenAt), committedAt: Number(committedAt) });
  }
  return writes;
}
