import type { Session } from './database.js';
import type { TextColumn } from './dialect.js';
import { dialectOf } from './dialects.js';
import { keyMatch, quotedName } from './fragments.js';
import { type PageRow, readPage } from './read/page.js';
import { raw, type Statement, sql } from './statement.js';
import type { Table, TargetColumn } from './table.js';

/** The rows of a table in which `columns` have one of some sets of values. */
export interface Search {
  readonly table: Table;
  readonly columns: readonly TargetColumn[];
  /** One for each of `columns`. */
  readonly cells: readonly TextColumn[];
}

function joined(session: Session, { table, columns, cells }: Search): Statement {
  const dialect = dialectOf(session);
  return sql`${dialect.rows(cells)} ${raw(`${dialect.lookupJoin} ${quotedName(dialect, table)} t ON ${keyMatch(dialect, columns)}`)}`;
}

export async function countFound(session: Session, search: Search): Promise<number> {
  const select = raw(dialectOf(session).pinned('SELECT'));
  const [[count] = []] = await session.query(sql`${select} CONCAT(COUNT(*)) FROM ${joined(session, search)}`);
  return Number(count);
}

/** Each row's `wanted` columns as text, and the place of the values that found it. */
export async function readFound(session: Session, search: Search, wanted: readonly TargetColumn[]) {
  const dialect = dialectOf(session);
  const stored = wanted.map(({ name }) => `t.${dialect.quote(name)}`);
  const texts = wanted.map((column, at) => dialect.textOf(column, stored[at] as string));
  const numbered = sql`SELECT ROW_NUMBER() OVER (ORDER BY ${raw(['r.n', ...stored].join(', '))}) AS n,
    ${raw(dialect.jsonArray([`CONCAT('', r.n)`, ...texts]))} AS doc FROM ${joined(session, search)}`;
  const rows: PageRow[] = [];
  for (let more = true; more; ) {
    const page = await readPage(
      session,
      dialect,
      sql`SELECT n, doc FROM (${numbered}) hits WHERE n > ${raw(String(rows.length))}`,
    );
    rows.push(...page.rows);
    more = page.more;
  }
  return rows.map(({ cells: [n, ...own] }) => ({ place: Number(n) - 1, texts: own }));
}

export async function deleteFound(session: Session, search: Search): Promise<void> {
  const dialect = dialectOf(session);
  const { table, columns, cells } = search;
  await session.query(
    session.engine === 'mysql'
      ? sql`${raw(dialect.pinned('DELETE'))} t FROM ${joined(session, search)}`
      : sql`DELETE FROM ${raw(quotedName(dialect, table))} t USING ${dialect.rows(cells)} WHERE ${raw(keyMatch(dialect, columns))}`,
  );
}

const ROWS_A_STATEMENT = 20_000;

/** Sets a column to null in every row or, given `member`, takes that out of its documents. */
export class Clearing {
  readonly #table: Statement;
  readonly #isHeld: Statement;
  readonly #update: Statement;

  constructor(
    readonly session: Session,
    table: Table,
    column: TargetColumn,
    member?: string,
  ) {
    const dialect = dialectOf(session);
    const name = raw(dialect.quote(column.name));
    let [isHeld, left] = [sql`${name} IS NOT NULL`, raw('NULL')];
    if (member !== undefined && session.engine === 'mysql') {
      const path = `$.${JSON.stringify(member)}`;
      [isHeld, left] = [sql`JSON_CONTAINS_PATH(${name}, 'one', ${path})`, sql`JSON_REMOVE(${name}, ${path})`];
    } else if (member !== undefined) {
      const [document, key] = [sql`CAST(${name} AS jsonb)`, sql`CAST(${member} AS text)`];
      [isHeld, left] = [
        sql`jsonb_exists(${document}, ${key})`,
        sql`CAST(${document} - ${key} AS ${raw(column.sqlType)})`,
      ];
    }
    this.#table = raw(quotedName(dialect, table));
    this.#isHeld = isHeld;
    this.#update = sql`UPDATE ${this.#table} SET ${name} = ${left} WHERE ${isHeld}`;
  }

  async count(): Promise<number> {
    const [[count] = []] = await this.session.query(
      sql`SELECT CONCAT(COUNT(*)) FROM ${this.#table} WHERE ${this.#isHeld}`,
    );
    return Number(count);
  }

  /** In statements that each hold few locks, and end within the Data API's time. */
  async run(): Promise<void> {
    const { session } = this;
    const limit = raw(String(ROWS_A_STATEMENT));
    const held = sql`FROM ${this.#table} WHERE ${this.#isHeld}`;
    const some =
      session.engine === 'mysql'
        ? sql`LIMIT ${limit}`
        : sql`AND ctid = ANY(ARRAY(SELECT ctid ${held} LIMIT ${limit}))`;
    while ((await session.query(sql`SELECT 1 ${held} LIMIT 1 OFFSET ${limit}`)).length)
      await session.query(sql`${this.#update} ${some}`);
    await session.query(this.#update);
  }
}
