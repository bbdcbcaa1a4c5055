import { tablesOf } from '../bookkeeping/tables.js';
import type { OwnTable } from '../dialect.js';
import { quotedName } from '../fragments.js';
import { type Inspector, READ_AND_WRITE } from '../inspector.js';
import { raw, sql } from '../statement.js';
import type { TableName } from '../table.js';
import { isTable } from './catalogue.js';
import { mysql as dialect } from './dialect.js';

type Privileges = readonly [table: OwnTable | 'ledger_1', privileges: readonly string[]];

/** MySQL counts a rename as a DROP and a CREATE, and a TRUNCATE as a DROP. */
const TO_UPGRADE: readonly Privileges[] = [
  ['targets', ['ALTER', 'CREATE']],
  ['ledger', ['ALTER', 'CREATE', 'DROP']],
  ['ledger_1', [...READ_AND_WRITE, 'CREATE', 'DROP']],
];

const NAME = '(\\*|`(?:[^`]|``)*`)';
const GRANT = RegExp(`^GRANT (.+?) ON ${NAME}\\.${NAME} TO `, 's');
const unquoted = (name: string) => name.slice(1, -1).replaceAll('``', '`');

/** The privileges that one line of SHOW GRANTS gives on a table. Those on some columns count as held. */
function grantedBy(line: string, { schema, name }: Required<TableName>): string[] {
  const [, privileges = '', database = '*', table = '*'] = GRANT.exec(line) ?? [];
  const covers =
    table === '*'
      ? database === '*' || fitsPattern(schema, unquoted(database))
      : unquoted(database) === schema && unquoted(table) === name;
  return covers ? privileges.replace(/ \(.*?\)/g, '').split(', ') : [];
}

/** A grant on a whole database names it as LIKE does. */
function fitsPattern(name: string, pattern: string): boolean {
  const wildcards: Record<string, string> = { '%': '.*', _: '.' };
  const source = pattern.replace(
    /\\?(.)/gs,
    (written, character: string) => wildcards[written] ?? character.replace(/\W/, '\\$&'),
  );
  return RegExp(`^${source}$`, 's').test(name);
}

export const mysqlInspector: Inspector = {
  async login(session) {
    const [[user, database] = []] = await session.query(
      raw('SELECT CONVERT(CURRENT_USER() USING utf8mb4), CONVERT(DATABASE() USING utf8mb4)'),
    );
    return { user: user ?? '<user>@%', database: database ?? '<database>', schema: database ?? '<database>' };
  },

  async needsOf(_, { name, found, privileges, creates }) {
    const more = { table: found ? ['ALTER'] : ['CREATE', 'ALTER'], view: ['CREATE VIEW', 'DROP'] };
    const { schema, name: table } = found ?? name;
    const needed = [...privileges, ...(creates ? more[creates] : [])];
    return [{ kind: 'table', on: { schema, name: table }, privileges: needed }];
  },

  async bookkeepingNeeds(_, format) {
    const tables = Object.keys(tablesOf(dialect)).map(
      (table): Privileges => [table as OwnTable, format ? READ_AND_WRITE : [...READ_AND_WRITE, 'CREATE']],
    );
    return [...tables, ...(format === 1 ? TO_UPGRADE : [])].map(([table, privileges]) => ({
      kind: 'table',
      on: { name: dialect.own(table) },
      privileges,
    }));
  },

  // Unlike information_schema, SHOW GRANTS includes what the user's active roles give.
  async lacking(session, { on, privileges }, login) {
    const table = { schema: on?.schema ?? login.schema, name: on?.name ?? '' };
    const held = (await session.query(raw('SHOW GRANTS'))).flatMap(([line]) => grantedBy(line ?? '', table));
    return held.includes('ALL PRIVILEGES') ? [] : privileges.filter((privilege) => !held.includes(privilege));
  },

  grantStatements({ on, privileges }, { user, schema }) {
    const at = user.lastIndexOf('@');
    const account = [user.slice(0, at), user.slice(at + 1)].map(dialect.quote).join('@');
    const name = quotedName(dialect, { schema: on?.schema ?? schema, name: on?.name ?? '' });
    return [`GRANT ${privileges.join(', ')} ON ${name} TO ${account}`];
  },

  async indexedColumns(session, table) {
    const rows = await session.query(sql`SELECT CONVERT(COLUMN_NAME USING utf8mb4)
      FROM information_schema.STATISTICS WHERE ${isTable(table)} AND SEQ_IN_INDEX = 1`);
    return rows.map(String);
  },

  async hazardOf(session, table) {
    const [[engine] = []] = await session.query(sql`SELECT CONVERT(ENGINE USING utf8mb4)
      FROM information_schema.TABLES WHERE ${isTable(table)} AND ENGINE <> 'InnoDB'`);
    if (!engine) return undefined;
    const remedy = `run ALTER TABLE ${quotedName(dialect, table)} ENGINE = InnoDB`;
    return { problem: `its engine is ${engine}, so a failed batch is not rolled back`, remedy };
  },

  collationFix: ({ collation, type }) =>
    type.kind === 'string' && !type.allowed && collation?.endsWith('_ci')
      ? 'give it the collation utf8mb4_0900_bin (on MariaDB, utf8mb4_nopad_bin)'
      : undefined,
};
