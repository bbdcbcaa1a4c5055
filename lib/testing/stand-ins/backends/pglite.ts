import { openPglite } from '../../../sinks/sql/transports/pglite.js';
import type { Backend } from './backend.js';
import { postgresRunner, type TextResult } from './postgres-protocol.js';

const unchanged = new Proxy({}, { get: () => (value: string) => value });
const options = { rowMode: 'array', parsers: unchanged, serializers: unchanged } as const;

/** The embedded PostgreSQL has one connection, so callers take turns and a transaction holds up the rest. */
export async function pgliteBackend(folder?: string): Promise<Backend> {
  const { pglite: database, takeTurn } = await openPglite(folder);

  const run = postgresRunner(async (text, values, paramTypes) => {
    const results = values
      ? [await database.query(text, values, { ...options, paramTypes })]
      : await database.exec(text, options);
    return (results.at(-1) ?? { fields: [], rows: [] }) as TextResult;
  });

  async function reset() {
    if (database.isInTransaction()) await database.exec('ROLLBACK');
    await database.exec('DISCARD ALL');
  }

  return {
    engine: 'postgres',
    database: 'postgres',
    async connect() {
      const passOn = await takeTurn();
      return { id: 1, run, cancel: async () => {}, release: () => reset().then(passOn, passOn) };
    },
    close: () => takeTurn().then((passOn) => database.close().finally(passOn)),
  };
}
