import { isUtf8 } from 'node:buffer';
import { groupBy } from '../../../event/collections.js';
import type { Session, TextRows } from '../database.js';
import type { Catalogue } from '../dialect.js';
import { raw, type Statement, sql } from '../statement.js';
import type { ForeignKey, Table, TableName, TargetColumn } from '../table.js';
import { typeOf } from './types.js';

// The catalogue's columns differ in type and collation between engines and versions.
const texts = (...columns: string[]) =>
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
  const [[print, version, referenced, triggers] = []] =
    await session.query(sql`SELECT ${fingerprint(table)}, VERSION(),
    (SELECT MAX(CASE WHEN UPDATE_RULE IN ('CASCADE', 'SET NULL') THEN 1 ELSE 0 END) FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = ${schema} AND REFERENCED_TABLE_NAME = ${name}),
    (SELECT COUNT(*) FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ${schema} AND EVENT_OBJECT_TABLE = ${name})`);
  const columns =
    await session.query(sql`SELECT ${texts('COLUMN_NAME', 'DATA_TYPE', 'COLUMN_TYPE', 'CHARACTER_MAXIMUM_LENGTH', 'CHARACTER_OCTET_LENGTH', 'CHARACTER_SET_NAME', 'COLLATION_NAME', 'IS_NULLABLE', 'COLUMN_DEFAULT', 'EXTRA')}
      , ${texts(version?.includes('MariaDB') ? 'NULL' : 'SRS_ID')}
      FROM information_schema.COLUMNS WHERE ${isTable(table)} ORDER BY ORDINAL_POSITION`);
  const indexes =
    await session.query(sql`SELECT ${texts('INDEX_NAME', 'COLUMN_NAME')} FROM information_schema.STATISTICS
      WHERE ${isTable(table)} AND NON_UNIQUE = 0 AND COLUMN_NAME IS NOT NULL ORDER BY SEQ_IN_INDEX`);
  const references =
    await session.query(sql`SELECT ${texts('k.CONSTRAINT_NAME', 'COLUMN_NAME', 'REFERENCED_TABLE_SCHEMA', 'k.REFERENCED_TABLE_NAME', 'REFERENCED_COLUMN_NAME', 'DELETE_RULE', 'UPDATE_RULE')}
      FROM information_schema.KEY_COLUMN_USAGE k JOIN information_schema.REFERENTIAL_CONSTRAINTS c ON c.CONSTRAINT_NAME = k.CONSTRAINT_NAME
      WHERE k.TABLE_SCHEMA = ${schema} AND k.TABLE_NAME = ${name} AND c.CONSTRAINT_SCHEMA = ${schema} AND c.TABLE_NAME = ${name}
        AND REFERENCED_COLUMN_NAME IS NOT NULL ORDER BY ORDINAL_POSITION`);
  const clauses =
    await session.query(sql`SELECT ${texts('CHECK_CLAUSE')} FROM information_schema.CHECK_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = ${schema}
      AND CONSTRAINT_NAME IN (SELECT CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS WHERE ${isTable(table)})`);
  const checks = version?.includes('MariaDB') ? cells(clauses, 0) : cells(clauses, 0).map(unescapeCheck);
  const uniques = new Map(
    [...groupBy(indexes, ([index]) => index)].map(([index, rows]) => [index, cells(rows, 1)]),
  );
  return {
    ...table,
    columns: columns.map((column) => toColumn(column, checks)),
    key: uniques.get('PRIMARY'),
    uniques: [...uniques.values()],
    foreignKeys: [...groupBy(references, ([constraint]) => constraint).values()].map(toForeignKey),
    checks,
    referenced: Boolean(referenced),
    cascadesKey: referenced === '1',
    hasTriggers: triggers !== '0',
    fingerprint: print ?? '',
  };
}

const cells = (rows: TextRows, place: number) => rows.map((row) => row[place] ?? '');

/** MySQL shows a check escaped as if for a string literal, and some versions read its UTF-8 as Latin-1. */
function unescapeCheck(clause: string): string {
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
  const [, , schema, name, , onDelete, onUpdate] = rows[0] ?? [];
  const acts = (rule: unknown) => rule === 'CASCADE' || rule === 'SET NULL';
  return {
    columns: cells(rows, 1),
    parent: { schema: schema ?? '', name: name ?? '' },
    parentColumns: cells(rows, 4),
    cascades: acts(onDelete),
    followsKey: acts(onUpdate),
  };
}

export const catalogue: Catalogue = {
  now: raw(`SELECT CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS CHAR)`),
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
