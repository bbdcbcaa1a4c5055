import { DatabaseFailure, inTransaction } from '../database.js';
import type { Definitions } from '../dialect.js';
import { quotedName } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { cutoff } from '../transports/cutoff.js';
import { syntax } from './syntax.js';
import { definitionOf } from './types.js';

const MAX_KEY_BYTES = 3072;
const LOCK_WAIT_TIMEOUT = 1205;

export const definitions: Definitions = {
  // DDL commits by itself, so this transaction holds no rows: it only keeps the lock's connection.
  exclusively: (database, work) =>
    inTransaction(database, async (session) => {
      const [[locked] = []] = await session.query(raw(`SELECT GET_LOCK('tailrace', 20)`));
      if (locked !== '1') throw new DatabaseFailure({ errorNumber: LOCK_WAIT_TIMEOUT });
      // The lock outlasts the transaction, so it is released even after the cutoff.
      const release = () => session.query(raw(`SELECT RELEASE_LOCK('tailrace')`)).catch(() => {});
      return work(session).finally(() => cutoff.exit(release));
    }),
  findBookkeeping: raw(
    `SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'tailrace_meta'`,
  ),
  ownTypes: {
    token: (length) => `VARBINARY(${length})`,
    text: 'LONGTEXT',
    json: 'LONGTEXT',
    serial: 'BIGINT AUTO_INCREMENT UNIQUE',
    bytes: 'VARBINARY(4000)',
    packedKey: 'BINARY(16)',
  },
  prepareBookkeeping: async () => {},
  ownTableOptions: 'ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin',
  async columnTypes(session, key) {
    // Each engine has its own name for the collation that tells case and trailing spaces apart.
    const [[collation] = []] = await session.query(
      raw(`SELECT CONVERT(COLLATION_NAME USING utf8mb4) FROM information_schema.COLLATIONS
        WHERE COLLATION_NAME IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin')`),
    );
    const share = Math.floor(MAX_KEY_BYTES / key.length);
    return ({ name, type }) =>
      definitionOf(
        type,
        syntax.quote(name),
        collation ?? 'utf8mb4_bin',
        key.includes(name) ? share : undefined,
      );
  },
  drafted: (column) => ({ ...column, sqlType: 'TEXT' }),
  // MODIFY drops whatever it does not say again.
  widen: (column, type) =>
    column.hasDefault
      ? undefined
      : `MODIFY ${syntax.quote(column.name)} ${type}${column.notNull ? ' NOT NULL' : ''}`,
  findAlter: (table) => sql`SELECT 1 FROM information_schema.PROCESSLIST
    WHERE LOCATE(CAST(${`ALTER TABLE ${quotedName(syntax, table)} `} AS BINARY), CAST(INFO AS BINARY)) = 1`,
};
