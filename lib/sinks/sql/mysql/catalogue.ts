import { isUtf8 } from 'node:buffer';
import { groupBy } from '../../../event/collections.js';
import { digest } from '../../../event/digest.js';
import type { Session, TextRows } from '../database.js';
import type { Catalogue } from '../dialect.js';
import { raw, type Statement, sql } from '../statement.js';
import type { ForeignKey, RowRules, Table, TableName, TargetColumn } from '../table.js';
import { syntax } from './syntax.js';
import { typeOf } from './types.js';

// The catalogue's columns differ in type and collation between engines and versions.
export const texts = (...columns: string[]) =>
  raw(columns.map((column) => `CONVERT(${column} USING utf8mb4)`).join(', '));

export const isTable = ({ schema, name }: Required<TableName>) =>
  sql`TABLE_SCHEMA = ${schema} AND TABLE_NAME = ${name}`;

function fingerprint(table: Required<TableName>): Statement {
  return sql`(SELECT CONCAT(BIT_XOR(CRC32(CONCAT_WS(' ', ${texts('COLUMN_NAME', 'COLUMN_TYPE', 'IS_NULLABLE', 'COLLATION_NAME', 'COLUMN_KEY', 'COLUMN_DEFAULT', 'EXTRA')}))))
    FROM information_schema.COLUMNS WHERE ${isTable(table)})`;
}

async function describeTable(session: Session, table: Required<TableName>): Promise<Table> {
  const { schema, name } = table;
  // The fingerprint is read first, so that a change made meanwhile shows as outdated.
  const [[print, version, triggers] = []] = await session.query(sql`SELECT ${fingerprint(table)}, VERSION(),
    (SELECT MAX(ACTION_TIMING = 'BEFORE') FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ${schema} AND EVENT_OBJECT_TABLE = ${name})`);
  const isMariaDb = Boolean(version?.includes('MariaDB'));
  const sqlOf = isMariaDb ? String : unescapeSql;
  const columns =
    await session.query(sql`SELECT ${texts('COLUMN_NAME', 'DATA_TYPE', 'COLUMN_TYPE', 'CHARACTER_MAXIMUM_LENGTH', 'CHARACTER_OCTET_LENGTH', 'CHARACTER_SET_NAME', 'COLLATION_NAME', 'IS_NULLABLE', 'COLUMN_DEFAULT', 'EXTRA', 'GENERATION_EXPRESSION', isMariaDb ? 'NULL' : 'SRS_ID')}
      FROM information_schema.COLUMNS WHERE ${isTable(table)} ORDER BY ORDINAL_POSITION`);
  const indexes =
    await session.query(sql`SELECT ${texts('INDEX_NAME', 'COLUMN_NAME', 'SUB_PART', isMariaDb ? 'NULL' : 'EXPRESSION')}
      FROM information_schema.STATISTICS WHERE ${isTable(table)} AND NON_UNIQUE = 0 ORDER BY SEQ_IN_INDEX`);
  const references = await foreignKeysOf(session, table);
  const clauses =
    await session.query(sql`SELECT ${texts('CHECK_CLAUSE')} FROM information_schema.CHECK_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = ${schema}
      AND ${isMariaDb ? sql`TABLE_NAME = ${name}` : sql`CONSTRAINT_NAME IN (SELECT CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS WHERE ${isTable(table)} AND ENFORCED = 'YES')`}`);
  const checks = cells(clauses, 0).map(sqlOf);
  const uniques = groupBy(indexes, ([index]) => index);
  const namesOf = (parts: TextRows) => cells(parts, 1).filter(Boolean);
  const partSql = ([, column, length, expression]: TextRows[number]) =>
    column
      ? length
        ? `LEFT(${syntax.quote(column)}, ${length})`
        : syntax.quote(column)
      : sqlOf(expression ?? '');
  const isThis = (other: TableName) => other.schema === schema && other.name === name;
  const referrers = references.filter(({ parent }) => isThis(parent));
  const key = uniques.has('PRIMARY') ? namesOf(uniques.get('PRIMARY') ?? []) : undefined;
  const rules: RowRules = {
    checks,
    generated: columns.flatMap((row) => (row[10] ? [[row[0] ?? '', sqlOf(row[10])] as const] : [])),
    uniques: [...uniques.values()].map((parts) => parts.map(partSql)),
    referrers: referrers.filter(({ cascades }) => !cascades),
  };
  return {
    ...table,
    columns: columns.map((row) => {
      const column = toColumn(row, checks);
      return { ...column, defaultSql: defaultSqlOf(column, row, isMariaDb) };
    }),
    key,
    uniques: [...uniques.values()].map(namesOf),
    foreignKeys: references.filter(({ child }) => isThis(child)),
    rules: triggers === '1' ? undefined : rules,
    referenced: referrers.length > 0,
    cascadesKey: referrers.some(({ followsKey }) => followsKey),
    deleteDepth: Math.max(0, ...referrers.map(({ cascades, depth }) => (cascades ? depth : 0))),
    hasTriggers: triggers !== null,
    fingerprint: print ?? '',
    identity: digest(JSON.stringify(key ?? [])),
  };
}

/** The table's own, and those of its schema that point at it. */
async function foreignKeysOf(session: Session, { schema, name }: Required<TableName>) {
  const rows =
    await session.query(sql`SELECT ${texts('k.CONSTRAINT_NAME', 'COLUMN_NAME', 'REFERENCED_TABLE_SCHEMA', 'k.REFERENCED_TABLE_NAME', 'REFERENCED_COLUMN_NAME', 'DELETE_RULE', 'UPDATE_RULE', 'k.TABLE_NAME')},
        k.TABLE_NAME IN (SELECT REFERENCED_TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS
          WHERE CONSTRAINT_SCHEMA = ${schema} AND DELETE_RULE IN ('CASCADE', 'SET NULL'))
      FROM information_schema.KEY_COLUMN_USAGE k JOIN information_schema.REFERENTIAL_CONSTRAINTS c
        ON c.CONSTRAINT_NAME = k.CONSTRAINT_NAME AND c.TABLE_NAME = k.TABLE_NAME
      WHERE k.TABLE_SCHEMA = ${schema} AND c.CONSTRAINT_SCHEMA = ${schema} AND REFERENCED_COLUMN_NAME IS NOT NULL
        AND (c.TABLE_NAME = ${name} OR c.REFERENCED_TABLE_NAME = ${name}) ORDER BY ORDINAL_POSITION`);
  return Array.from(groupBy(rows, (row) => `${row[7]}\0${row[0]}`).values(), (own) => ({
    ...toForeignKey(own),
    child: { schema, name: own[0]?.[7] ?? '' },
    depth: own[0]?.[8] === '1' ? 2 : 1,
  }));
}

/**
 * The catalogue rounds a float, shows a timestamp in the session's zone, and shows `?` for what it cannot
 * spell. Those defaults, and one that reads another column, are left for the database to fill in.
 */
function defaultSqlOf({ type, hasDefault }: TargetColumn, row: TextRows[number], isMariaDb: boolean) {
  const [shown, extra] = [row[8] ?? 'NULL', row[9] ?? ''];
  const quoted = () => `'${shown.replaceAll("'", "''")}'`;
  const text = isMariaDb ? shown : extra.includes('DEFAULT_GENERATED') ? unescapeSql(shown) : quoted();
  const isInexact =
    ['float', 'binary', 'bits'].includes(type.kind) || (type.kind === 'timestamp' && text[0] === "'");
  return hasDefault && shown !== 'NULL' && !isInexact && !/[`?\\]|^'0000/.test(text) ? text : undefined;
}

const cells = (rows: TextRows, place: number) => rows.map((row) => row[place] ?? '');

/** MySQL shows SQL escaped as if for a string literal, and some versions read its UTF-8 as Latin-1. */
function unescapeSql(clause: string): string {
  const escapes: Record<string, string> = { 0: '\0', n: '\n', r: '\r', Z: '\x1a' };
  const text = clause.replace(/\\(.)/gs, (_, character: string) => escapes[character] ?? character);
  const bytes = Buffer.from(text, 'latin1');
  return bytes.toString('latin1') === text && isUtf8(bytes) ? bytes.toString() : text;
}

function toColumn(row: TextRows[number], checks: readonly string[]): TargetColumn {
  const given = row.map((cell) => cell ?? undefined);
  const [name = '', typeName = '', full = '', characters, bytes, charset = null] = given;
  const [collation, nullable, fallback, extra = ''] = given.slice(6);
  const checkedAsJson = checks.some(
    (check) => check.replace(/[()`]/g, '') === `json_valid${name.replace(/[()`]/g, '')}`,
  );
  const notNull = nullable === 'NO';
  const srid = row.at(-1) ? Number(row.at(-1)) : undefined;
  const size = { characters: Number(characters), bytes: Number(bytes) };
  return {
    name,
    ...typeOf({ name: typeName, full, ...size, charset, checkedAsJson, notNull, srid }),
    collation,
    notNull,
    // MariaDB spells "no default" as the text NULL.
    hasDefault: (fallback !== undefined && fallback !== 'NULL') || extra.includes('auto_increment'),
    generated: /(?:VIRTUAL|STORED) GENERATED/.test(extra),
  };
}

function toForeignKey(rows: TextRows): ForeignKey {
  const [constraint, , schema, name, , onDelete, onUpdate] = rows[0] ?? [];
  const acts = (rule: unknown) => rule === 'CASCADE' || rule === 'SET NULL';
  return {
    name: constraint ?? '',
    columns: cells(rows, 1),
    parent: { schema: schema ?? '', name: name ?? '' },
    parentColumns: cells(rows, 4),
    cascades: acts(onDelete),
    followsKey: acts(onUpdate),
  };
}

export const catalogue: Catalogue = {
  identityIsUnique: false,
  home: 'CONVERT(DATABASE() USING utf8mb4)',
  now: raw(`SELECT CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS CHAR)`),
  defaultSchemas: raw('DATABASE()'),
  estimatedRows: (table) =>
    sql`SELECT CAST(TABLE_ROWS AS CHAR) FROM information_schema.TABLES WHERE ${isTable(table)}`,
  async candidates(session, { schema, name }) {
    const found =
      await session.query(sql`SELECT ${texts('TABLE_SCHEMA', 'TABLE_NAME')} FROM information_schema.TABLES
      WHERE TABLE_SCHEMA = ${schema ?? raw('DATABASE()')} AND LOWER(TABLE_NAME) = LOWER(${name})`);
    const tables: Table[] = [];
    // A transaction takes one call at a time.
    for (const [schema, name] of found)
      tables.push(await describeTable(session, { schema: schema ?? '', name: name ?? '' }));
    return tables;
  },
  fingerprint,
};
