import type { Engine, Session } from './database.js';
import type { TextColumn } from './dialect.js';
import { dialectOf } from './dialects.js';
import { keyMatch, quotedName } from './fragments.js';
import { type PageRow, readPage } from './read/page.js';
import { join, raw, type Statement, sql } from './statement.js';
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

/** SQL about what a path leads to in a column's documents. */
type Documents = Record<'has' | 'isList' | 'without', (path: readonly string[]) => Statement>;

const DOCUMENTS: Record<Engine, (name: Statement, column: TargetColumn) => Documents> = {
  postgres(name, { sqlType }) {
    const document = sql`CAST(${name} AS jsonb)`;
    const spelt = (path: readonly string[]) => sql`CAST(ARRAY[${join(path)}] AS text[])`;
    return {
      has: (path) => sql`${document} #> ${spelt(path)} IS NOT NULL`,
      isList: (path) => sql`jsonb_typeof(${document} #> ${spelt(path)}) = 'array'`,
      without: (path) => sql`CAST(${document} #- ${spelt(path)} AS ${raw(sqlType)})`,
    };
  },
  mysql(name) {
    const spelt = (path: readonly string[]) => ['$', ...path.map((step) => JSON.stringify(step))].join('.');
    return {
      has: (path) => sql`JSON_CONTAINS_PATH(${name}, 'one', ${spelt(path)})`,
      isList: (path) => sql`JSON_TYPE(JSON_EXTRACT(${name}, ${spelt(path)})) = 'ARRAY'`,
      without: (path) => sql`JSON_REMOVE(${name}, ${spelt(path)})`,
    };
  },
};

/** Sets a column to null in every row or, given a `path`, takes that member out of its documents. */
export class Clearing {
  readonly #table: Statement;
  readonly #isHeld: Statement;
  readonly #update: Statement;
  readonly #listTests: Statement[];

  constructor(
    readonly session: Session,
    table: Table,
    column: TargetColumn,
    path: readonly string[],
  ) {
    const dialect = dialectOf(session);
    const name = raw(dialect.quote(column.name));
    const documents = DOCUMENTS[session.engine](name, column);
    this.#table = raw(quotedName(dialect, table));
    this.#isHeld = path.length ? documents.has(path) : sql`${name} IS NOT NULL`;
    this.#update = sql`UPDATE ${this.#table} SET ${name} = ${path.length ? documents.without(path) : raw('NULL')} WHERE ${this.#isHeld}`;
    this.#listTests = path.map((_, depth) => documents.isList(path.slice(0, depth)));
  }

  /** Whether some document has a list on the way, whose elements the path does not reach. */
  async meetsList(): Promise<boolean> {
    const found = sql`SELECT 1 FROM ${this.#table} WHERE ${join(this.#listTests, ' OR ')} LIMIT 1`;
    return this.#listTests.length > 0 && (await this.session.query(found)).length > 0;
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
