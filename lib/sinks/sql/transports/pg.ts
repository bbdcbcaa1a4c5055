import pg from 'pg';
import type { Connection } from '../database.js';
import { databaseOver, postgresCodes, postgresParser, postgresText } from './driver.js';

export function pgDatabase(url: string): Connection {
  const pool = new pg.Pool({ connectionString: url, connectionTimeoutMillis: 30_000, allowExitOnIdle: true });
  // A connection that breaks while idle fails its next query, which is where we hear of it.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));

  async function runOrDiscard(client: pg.PoolClient, text: string): Promise<void> {
    await client.query(text).catch((error) => {
      client.release(true);
      throw error;
    });
  }

  return databaseOver<pg.PoolClient>({
    engine: 'postgres',
    isDirect: true,
    async query(statement, client) {
      const query = {
        text: postgresText(statement),
        values: [...statement.values],
        rowMode: 'array' as const,
      };
      return (await (client ?? pool).query(query)).rows;
    },
    async ask(text, client) {
      const types = { getTypeParser: postgresParser } as pg.CustomTypesConfig;
      // The extended protocol takes one statement, so none can follow a COMMIT.
      const query = { text, types, rowMode: 'array' as const, queryMode: 'extended' };
      const { fields, rows } = await client.query(query);
      return { columns: fields.map(({ name }) => name), rows };
    },
    async begin() {
      const client = await pool.connect();
      await runOrDiscard(client, 'BEGIN');
      return client;
    },
    async end(client, how) {
      await runOrDiscard(client, how);
      client.release();
    },
    close: () => pool.end(),
    codesOf: postgresCodes,
  });
}
