import type { Value } from '../../event/value.js';
import type { Session } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { isAboutRows } from '../../sinks/sql/failure.js';
import { keyMatch, quotedName, textColumns } from '../../sinks/sql/fragments.js';
import { lookUp, valuesOf } from '../../sinks/sql/read/rows.js';
import type { Target, TargetColumn } from '../../sinks/sql/table.js';
import { type Cells, pick, type TableLayout } from '../../sinks/sql/write/edit.js';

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

/** The row index that each source row has been given, if any. */
export function rowIndexesOf(session: Session, sourceRows: readonly string[]) {
  const join = `${dialectOf(session).own('row_indexes')} t ON t.source_row = r.c0`;
  return textsFor(session, [sourceRows], 't.row_index', join);
}

/** The source row that each of a target's row indexes was given to, if any. */
export async function sourceRowsOf(session: Session, { tag }: Target, rowIndexes: readonly string[]) {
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
