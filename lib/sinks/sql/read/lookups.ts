import type { Value } from '../../../event/value.js';
import { hasBookkeeping } from '../bookkeeping/tables.js';
import type { Session } from '../database.js';
import { TAG_LENGTH } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { isAboutRows } from '../failure.js';
import { keyMatch, quotedName, textColumns } from '../fragments.js';
import { raw } from '../statement.js';
import type { TargetColumn } from '../table.js';
import { type Cells, pick, type TableLayout } from '../write/edit.js';
import { lookUp, valuesOf } from './rows.js';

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

const NO_TABLE = '(SELECT 1 AS one) o ON TRUE';

/** One text for each key, or undefined where `join` finds nothing. */
async function textsFor(session: Session, keys: Parameters<typeof lookUp>[1], text: string, join = NO_TABLE) {
  const document = dialectOf(session).jsonArray([`CONCAT('', ${text})`]);
  return (await lookUp(session, keys, document, join)).map((cells) => cells?.[0] ?? undefined);
}

/** How many rows a child table has under each parent's key. */
export async function countChildren(session: Session, layout: TableLayout, keys: readonly Cells[]) {
  const dialect = dialectOf(session);
  const match = keyMatch(dialect, pick(layout.columns, layout.key));
  const count = `(SELECT COUNT(*) FROM ${quotedName(dialect, layout.target)} t WHERE ${match})`;
  return (await textsFor(session, textColumns(keys, layout.key), count)).map(Number);
}

/** Those of a log's changes that it already holds. */
export async function findLogged(
  session: Session,
  tag: string,
  keys: readonly string[],
): Promise<Set<string>> {
  const join = `${dialectOf(session).own('logged')} t ON t.row_key = r.c0`;
  const found = await textsFor(session, [keys.map((key) => tag + key)], '1', join);
  return new Set(keys.filter((_, index) => found[index]));
}

/** The row index that each source row has been given, if any. */
export function rowIndexesOf(session: Session, sourceRows: readonly string[]) {
  const join = `${dialectOf(session).own('row_indexes')} t ON t.source_row = r.c0`;
  return textsFor(session, [sourceRows], 't.row_index', join);
}

/** The source row that each of a target's row indexes was given to, if any. */
export async function sourceRowsOf(session: Session, tag: string, rowIndexes: readonly string[]) {
  const { own, bigint } = dialectOf(session);
  const join = `${own('row_indexes')} t ON t.row_index = CAST(r.c0 AS ${bigint})`;
  const found = await textsFor(session, [rowIndexes], 't.source_row', join);
  return found.map((sourceRow) => (sourceRow?.startsWith(tag) ? sourceRow : undefined));
}

/** What a column would hold for each cell, for types that only the database can read, such as `interval`. */
export async function asStored(
  session: Session,
  column: TargetColumn,
  cells: readonly string[],
): Promise<Value[]> {
  const dialect = dialectOf(session);
  try {
    const texts = await textsFor(session, [cells], dialect.textOf(column, dialect.cast(column, 'r.c0')));
    return texts.map((text = '') => valuesOf(dialect, [column], [text])[0] ?? null);
  } catch (error) {
    if (!isAboutRows(error)) throw error;
    if (cells.length === 1) return [...cells];
    const half = cells.length >> 1;
    return [
      ...(await asStored(session, column, cells.slice(0, half))),
      ...(await asStored(session, column, cells.slice(half))),
    ];
  }
}
