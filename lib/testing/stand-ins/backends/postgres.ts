import pg from 'pg';
import type { Backend } from './backend.js';
import { postgresRunner, rethrow, type TextQuery, type TypeCache } from './postgres-protocol.js';

const asText = { getTypeParser: () => String };
const ignore = () => {};

export function postgresBackend(url: string): Backend {
  const settings = { connectionString: url, options: '-c TimeZone=UTC -c DateStyle=ISO' };
  // A server that restarts drops its connections, and an error with no listener would end the process.
  const pool = new pg.Pool({ ...settings, max: 50 }).on('error', ignore);
  pool.on('connect', (client) => client.on('error', ignore));
  const types: TypeCache = new Map();

  return {
    engine: 'postgres',
    database: new pg.Client(settings).database ?? 'postgres',
    async connect() {
      const client = await pool.connect().catch(rethrow);
      const { processID: id } = client as unknown as { processID: number };
      return {
        id,
        run: postgresRunner(textQuery(client), types),
        async cancel() {
          await pool.query('SELECT pg_cancel_backend($1)', [id]);
        },
        // This fails in an open transaction, and the connection is then closed, which rolls it back.
        release: () => client.query('DISCARD ALL').then(() => client.release(), client.release),
      };
    },
    close: () => pool.end(),
  };
}

function textQuery(client: pg.PoolClient): TextQuery {
  return async (text, values, ids = []) => {
    // The driver reads both the parameters' types and the results' parsers from this one setting.
    const types = Object.assign(ids, asText);
    const query = { text, values, types, queryMode: values && 'extended', rowMode: 'array' as const };
    const result = await client.query(query);
    return Array.isArray(result) ? result.at(-1) : result;
  };
}
