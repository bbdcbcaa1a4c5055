import pg from 'pg';
import { startPostgres } from '../../support/servers.js';
import { type Change, type Source, type Transaction, tablesDdl } from './history.js';

const offsetOf = (lsn: string) =>
  lsn.split('/').reduce((high, half) => high * 2 ** 32 + Number.parseInt(half, 16), 0);

const rowOf = (columns?: any[]) =>
  columns && Object.fromEntries(columns.map(({ name, value }) => [name, value]));

/** From wal2json's second format, which has a line for each begin, change and commit. */
function transactionsOf(lines: any[], endBefore?: number) {
  const transactions: Transaction[] = [];
  let changes: Change[] = [];
  for (const { action, xid, timestamp, lsn, nextlsn, table, columns, identity } of lines) {
    const time = Date.parse(timestamp);
    if (action === 'B') changes = [];
    else if (action !== 'C') {
      const position = offsetOf(lsn);
      const row = changes.filter((other) => other.position === position).length;
      changes.push({ table, before: rowOf(identity), after: rowOf(columns), position, row, time });
    } else if (changes.length > 0) {
      const lastCommit = transactions.at(-1)?.end ?? endBefore;
      transactions.push({
        id: xid,
        start: changes[0].position,
        end: offsetOf(nextlsn),
        lastCommit,
        time,
        changes,
      });
    }
  }
  return transactions;
}

/** A PostgreSQL server of its own, read by logical decoding. */
export async function postgresSource(): Promise<Source> {
  const server = await startPostgres();

  async function connect() {
    // JSON stays text, as it is in the log.
    const getTypeParser = (oid) => (oid === pg.types.builtins.INT4 ? Number : String);
    const client = new pg.Client({ connectionString: server.url, types: { getTypeParser } });
    await client.connect();
    return { query: async (sql: string) => (await client.query(sql)).rows, end: () => client.end() };
  }

  async function query(sql: string) {
    const session = await connect();
    return session.query(sql).finally(session.end);
  }

  await query('ALTER SYSTEM SET wal_level = logical');
  // Recent releases load only the plugins that this setting lists.
  if ((await query("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'")).length > 0) {
    await query("ALTER SYSTEM SET output_plugin_libraries = 'wal2json'");
  }
  await server.restart();
  await query(`${tablesDdl('items json,', 'ON UPDATE CASCADE')};
    ALTER TABLE customers REPLICA IDENTITY FULL; ALTER TABLE orders REPLICA IDENTITY FULL`);
  await query("SELECT pg_create_logical_replication_slot('log', 'wal2json')").catch(async (cause) => {
    await server.stop();
    throw new Error('The log cannot be decoded: install the package postgresql-15-wal2json', { cause });
  });

  let lastCommit: number | undefined;
  return {
    logsCascades: true,
    connect,
    bulkLoad: (table, path) => `COPY ${table} FROM '${path}'`,
    async readLog() {
      const lines = await query(`SELECT data FROM pg_logical_slot_get_changes('log', NULL, NULL,
        'format-version', '2', 'include-lsn', 'true', 'include-timestamp', 'true', 'include-xids', 'true')`);
      const transactions = transactionsOf(
        lines.map(({ data }) => JSON.parse(data)),
        lastCommit,
      );
      lastCommit = transactions.at(-1)?.end;
      return transactions;
    },
    endOfLog: async () => ({
      position: offsetOf((await query('SELECT pg_current_wal_lsn() AS lsn'))[0].lsn),
    }),
    isSomeoneWaiting: async () => (await query('SELECT 1 FROM pg_locks WHERE NOT granted')).length > 0,
    isRefusal: ({ code }) => code?.startsWith('23'),
    stop: server.stop,
  };
}
