import { sum } from '../../../event/collections.js';
import { BadRecord } from '../../../event/errors.js';
import type { Value } from '../../../event/value.js';
import type { Cells } from '../../state/change.js';
import { pick } from '../../state/change.js';
import type { Session } from '../database.js';
import type { Syntax, TextColumn } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { isAboutRows } from '../failure.js';
import { keyMatch, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import type { Table, TableName, TargetColumn } from '../table.js';
import type { TableLayout } from '../write/edit.js';
import { limitsOf, type PageRow, ROW_OVERHEAD, readPage } from './page.js';

const KEYS_A_CALL = 5000;
const KEY_CHARACTERS_A_CALL = 300_000;
/** Quotes, a comma, and digits that the database adds. */
const CELL_OVERHEAD = 5;

/** SQL for the row `t` as `readPage` takes it. */
export function documentOf(syntax: Syntax, columns: readonly TargetColumn[]): string {
  const stored = (column: TargetColumn) => `t.${syntax.quote(column.name)}`;
  return syntax.jsonArray(columns.map((column) => syntax.textOf(column, stored(column))));
}

/** What no `Value` can hold, such as an infinite date, stays as the database's text. */
export function valuesOf(syntax: Syntax, columns: readonly TargetColumn[], texts: PageRow['cells']): Value[] {
  return columns.map((column, index) => {
    const text = texts[index] ?? null;
    try {
      return text === null ? null : syntax.valueOf(column, text);
    } catch (error) {
      if (error instanceof BadRecord) return text;
      throw error;
    }
  });
}

/**
 * For each key, the texts of the row that `join` finds for it, if any. The database works out every row
 * that it is asked for, so a call asks for no more than should fit its page, by `sizeOf` or by the last.
 */
export async function lookUp(
  session: Session,
  keys: readonly TextColumn[],
  document: string,
  join: string,
  sizeOf: (place: number) => number = () => 0,
) {
  const dialect = dialectOf(session);
  const { bytes } = limitsOf(session);
  const count = keys[0]?.length ?? 0;
  const found: (PageRow['cells'] | undefined)[] = Array.from({ length: count });
  for (let start = 0, limit = KEYS_A_CALL; start < count; ) {
    let end = start;
    for (let [sent, expected] = [0, 0]; end < Math.min(count, start + limit); end++) {
      if (sent >= KEY_CHARACTERS_A_CALL || expected >= bytes) break;
      for (const column of keys) sent += column[end]?.length ?? 0;
      expected += sizeOf(end);
    }
    const rows = dialect.rows(keys.map((column) => column.slice(start, end)));
    const page = await readPage(
      session,
      dialect,
      sql`SELECT r.n, ${raw(document)} AS doc FROM ${rows} ${raw(`${dialect.lookupJoin} ${join}${dialect.latest}`)}`,
    );
    for (const { n, cells } of page.rows) found[start + n - 1] = cells;
    const answered = page.more ? (page.rows.at(-1)?.n ?? 0) : end - start;
    limit = Math.min(Math.ceil((page.more ? answered : limit) * 1.25), KEYS_A_CALL);
    start += answered;
  }
  return found;
}

/** The table's row for each of `keys`: the values of the columns `wanted`, or undefined. */
export async function readRows(
  session: Session,
  layout: Pick<TableLayout, 'columns' | 'key' | 'childKey'> & {
    readonly target: TableName & Pick<Table, 'key'>;
  },
  keys: readonly Cells[],
  wanted: readonly number[],
): Promise<(Value[] | undefined)[]> {
  const dialect = dialectOf(session);
  const key = layout.childKey ?? layout.key;
  const columns = pick(layout.columns, wanted);
  const matched = pick(layout.columns, key);
  const [table, match] = [quotedName(dialect, layout.target), keyMatch(dialect, matched)];
  const isIndexed = layout.target.key?.every((name) => matched.some((column) => column.name === name));
  const names = [...new Set(columns)].map(({ name }) => dialect.quote(name)).join(', ');
  const join = isIndexed ? dialect.indexed(table, match, names) : `${table} t ON ${match}`;
  // Where `keys` are whole rows, the table's are likely to be much like them.
  const sizeOf = (place: number) =>
    ROW_OVERHEAD + sum(wanted, (index) => textLength(keys[place]?.[index]) + CELL_OVERHEAD);
  const found = await lookUp(session, textColumns(keys, key), documentOf(dialect, columns), join, sizeOf);
  return found.map((texts) => texts && valuesOf(dialect, columns, texts));
}

const textLength = (cell: Cells[number]) => (typeof cell === 'string' ? cell.length : 0);

/** As `readRows`, but as cells that can be written again. */
export async function readCells(
  session: Session,
  layout: TableLayout,
  keys: readonly Cells[],
  wanted: readonly number[],
) {
  const cellsOf = encoderOf(session, layout, wanted);
  return (await readRows(session, layout, keys, wanted)).map((values) => values && cellsOf(values));
}

/** The cells of whichever row the table gives first, if it has one. */
export async function readAnyCells(session: Session, layout: TableLayout, wanted: readonly number[]) {
  const dialect = dialectOf(session);
  const columns = pick(layout.columns, wanted);
  const query = `SELECT 1 AS n, ${documentOf(dialect, columns)} AS doc FROM ${quotedName(dialect, layout.target)} t LIMIT 1`;
  const [row] = (await readPage(session, dialect, raw(query))).rows;
  return row && encoderOf(session, layout, wanted)(valuesOf(dialect, columns, row.cells));
}

function encoderOf(session: Session, layout: TableLayout, wanted: readonly number[]) {
  const encoders = pick(layout.columns, wanted).map(dialectOf(session).encoder);
  return (values: readonly Value[]): Cells => {
    const cells: Cells = [];
    values.forEach((value, place) => {
      cells[wanted[place] as number] = value === null ? null : encoders[place]?.(value);
    });
    return cells;
  };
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
export async function findLogged(session: Session, tag: string, keys: readonly string[]) {
  const { indexed, own } = dialectOf(session);
  const join = indexed(own('logged'), 't.row_key = r.c0');
  const found = await textsFor(session, [keys.map((key) => tag + key)], '1', join);
  return new Set(keys.filter((_, index) => found[index]));
}

/** The row index that each source row has been given, if any. */
export function rowIndexesOf(session: Session, sourceRows: readonly string[]) {
  const { indexed, own } = dialectOf(session);
  const join = indexed(own('row_indexes'), 't.source_row = r.c0');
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
export async function asStored(session: Session, column: TargetColumn, cells: string[]): Promise<Value[]> {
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
