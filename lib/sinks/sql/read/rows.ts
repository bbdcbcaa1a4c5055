import { BadRecord } from '../../../event/errors.js';
import type { Value } from '../../../event/value.js';
import type { Entry } from '../bookkeeping/ledger.js';
import type { Session } from '../database.js';
import type { Syntax, TextColumn } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { keyMatch, quotedName, textColumns } from '../fragments.js';
import { raw, sql } from '../statement.js';
import type { TableName, TargetColumn } from '../table.js';
import { ENTRY_COLUMNS, parseEntry } from '../write/claims.js';
import { type Cells, pick, type TableLayout } from '../write/edit.js';
import { type PageRow, readPage } from './page.js';

const KEYS_A_CALL = 2500;
const KEY_CHARACTERS_A_CALL = 300_000;

/** SQL for the row `t` as `readPage` takes it. */
export function documentOf(syntax: Syntax, columns: readonly TargetColumn[]): string {
  const stored = (column: TargetColumn) => `t.${syntax.quote(column.name)}`;
  return syntax.jsonArray(columns.map((column) => syntax.textOf(column, stored(column))));
}

/** What no `Value` can hold, such as an infinite date, stays as the database spells it. */
export function valuesOf(
  syntax: Syntax,
  columns: readonly TargetColumn[],
  texts: readonly (string | null)[],
): Value[] {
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

/** For each key, the texts of the row that `join` finds for it, if any. */
export async function lookUp(session: Session, keys: readonly TextColumn[], document: string, join: string) {
  const dialect = dialectOf(session);
  const count = keys[0]?.length ?? 0;
  const found: (PageRow['cells'] | undefined)[] = Array.from({ length: count });
  for (let start = 0; start < count; ) {
    let end = start;
    for (let size = 0; end < Math.min(count, start + KEYS_A_CALL) && size < KEY_CHARACTERS_A_CALL; end++) {
      for (const column of keys) size += column[end]?.length ?? 0;
    }
    const rows = dialect.rows(keys.map((column) => column.slice(start, end)));
    const page = await readPage(
      session,
      dialect,
      sql`SELECT r.n, ${raw(document)} AS doc FROM ${rows} ${raw(`${dialect.lookupJoin} ${join}${dialect.latest}`)}`,
    );
    for (const { n, cells } of page.rows) found[start + n - 1] = cells;
    start = page.more ? start + (page.rows.at(-1)?.n ?? 0) : end;
  }
  return found;
}

/** The table's row for each of `keys`: the values of the columns `wanted`, or undefined. */
export async function readRows(
  session: Session,
  layout: Pick<TableLayout, 'columns' | 'key' | 'childKey'> & { readonly target: TableName },
  keys: readonly Cells[],
  wanted: readonly number[],
): Promise<(Value[] | undefined)[]> {
  const dialect = dialectOf(session);
  const key = layout.childKey ?? layout.key;
  const columns = pick(layout.columns, wanted);
  const join = `${quotedName(dialect, layout.target)} t ON ${keyMatch(dialect, pick(layout.columns, key))}`;
  const found = await lookUp(session, textColumns(keys, key), documentOf(dialect, columns), join);
  return found.map((texts) => texts && valuesOf(dialect, columns, texts));
}

/** As `readRows`, but as cells that can be written again. */
export async function readCells(
  session: Session,
  layout: TableLayout,
  keys: readonly Cells[],
  wanted: readonly number[],
) {
  const encoders = pick(layout.columns, wanted).map(dialectOf(session).encoder);
  return (await readRows(session, layout, keys, wanted)).map((values) => {
    if (!values) return undefined;
    const cells: Cells = [];
    values.forEach((value, place) => {
      cells[wanted[place] as number] = value === null ? null : encoders[place]?.(value);
    });
    return cells;
  });
}

/** The ledger's entries for those of `keys` that have one. */
export async function readEntries(
  session: Session,
  tag: string,
  keys: readonly string[],
): Promise<Map<string, Entry>> {
  const dialect = dialectOf(session);
  const columns = ENTRY_COLUMNS.map(
    (name): TargetColumn => ({ name, type: { kind: 'string' }, sqlType: '' }),
  );
  const join = `${dialect.own('ledger')} t ON t.row_key = r.c0`;
  const found = await lookUp(session, [keys.map((key) => tag + key)], documentOf(dialect, columns), join);
  return new Map(
    found.flatMap((texts, index) => (texts ? [[keys[index] as string, parseEntry(texts)]] : [])),
  );
}
