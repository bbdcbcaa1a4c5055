import { slices } from '../../../event/collections.js';
import type { Value } from '../../../event/value.js';
import type { Session } from '../database.js';
import type { Syntax } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { retrying } from '../failure.js';
import { quotedName } from '../fragments.js';
import { join, raw, Statement, sql } from '../statement.js';
import type { Table, TargetColumn } from '../table.js';
import { limitsOf, readPage } from './page.js';
import { documentOf, valuesOf } from './rows.js';

const MAX_PAGE_ROWS = 5000;
const ROWS_A_CALL = 20_000;
/** What one call takes of a table that has to be sorted again for each, where a result may be so large. */
const SORTED = { rows: 200_000, bytes: 24_000_000 };

/** Where a scan stands: rows read, and the last one's key. It is plain JSON. */
export interface TableCursor {
  readonly rows: number;
  readonly key?: readonly string[];
}

/** Reads in key order, or without a key so that equal rows come together. `readAt` is from before a page's call. */
export async function* scanTable(
  session: Session,
  table: Table,
  columns: readonly TargetColumn[] = table.columns,
  from: TableCursor = { rows: 0 },
): AsyncIterable<{ rows: Value[][]; cursor: TableCursor; readAt: number }> {
  const dialect = dialectOf(session);
  const key = (table.key ?? []).map(
    (name) => table.columns.find((column) => column.name === name) as TargetColumn,
  );
  // MySQL sorts an enum by its number but compares it as text, so a key that has one cannot mark a place.
  const seeks =
    key.length > 0 && !key.some(({ type }) => type.kind === 'string' && (type.allowed ?? type.members));
  const read = [...columns, ...key.filter((column) => !columns.includes(column))];
  const document = documentOf(dialect, read);
  const order = key.length
    ? key.map((column) => `t.${dialect.quote(column.name)}`).join(', ')
    : `MD5(${document})`;
  const isBulk = !seeks && session.isDirect;
  const limits = isBulk ? { ...limitsOf(session), bytes: SORTED.bytes } : undefined;
  let cursor = from;
  for (let limit = 500, growth = isBulk ? 20 : 4; ; ) {
    const where = seeks && cursor.key ? sql`WHERE ${after(dialect, key, cursor.key)}` : raw('');
    const window = `ORDER BY ${order} LIMIT ${limit} OFFSET ${seeks ? 0 : cursor.rows}`;
    const query = sql`SELECT ROW_NUMBER() OVER (ORDER BY ${raw(order)}) AS n, ${raw(document)} AS doc
      FROM (SELECT * FROM ${raw(quotedName(dialect, table))} t ${where} ${raw(window)}) t`;
    const readAt = Date.now();
    const { rows: found, more } = await retrying(() => readPage(session, dialect, query, limits));
    for (const page of slices(found, MAX_PAGE_ROWS)) {
      const rows = page.map(({ cells }) => valuesOf(dialect, read, cells));
      const last = rows.at(-1) as Value[];
      cursor = {
        rows: cursor.rows + rows.length,
        key: key.map((column) => dialect.encoder(column)(last[read.indexOf(column)] ?? '')),
      };
      yield {
        rows: read.length > columns.length ? rows.map((row) => row.slice(0, columns.length)) : rows,
        cursor,
        readAt,
      };
    }
    if (!more && found.length < limit) return;
    // The database works out every row that it is asked for, so a limit that fills a result is nearly kept.
    if (more) [limit, growth] = [found.length, 1.1];
    else limit = Math.min(Math.ceil(limit * growth), isBulk ? SORTED.rows : ROWS_A_CALL);
  }
}

/** Spelt out, because MySQL does not use an index for `(a, b) > (x, y)`. */
function after(syntax: Syntax, key: readonly TargetColumn[], values: readonly string[]): Statement {
  const compare = (place: number, operator: string) => {
    const column = key[place] as TargetColumn;
    const value = new Statement(syntax.cast(column, '\0').split('\0'), [values[place] as string]);
    return sql`t.${raw(`${syntax.quote(column.name)} ${operator}`)} ${value}`;
  };
  const cases = key.map((_, last) =>
    join(
      key.slice(0, last + 1).map((_, place) => compare(place, place === last ? '>' : '=')),
      ' AND ',
    ),
  );
  return sql`${compare(0, '>=')} AND (${join(cases, ' OR ')})`;
}
