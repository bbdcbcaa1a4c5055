import { mkdir } from 'node:fs/promises';
import { PGlite } from '@electric-sql/pglite';
import type { Database } from '../database.js';
import { databaseOver, postgresCodes, postgresText } from './driver.js';

/** The embedded PostgreSQL: kept in a folder, in memory if none is given, or an open instance. */
export async function pgliteDatabase(where?: string | PGlite): Promise<Database> {
  if (typeof where === 'string') await mkdir(where, { recursive: true });
  const pglite = typeof where === 'object' ? where : await PGlite.create(where);

  // There is one connection, so a transaction keeps it until it ends.
  let queue = Promise.resolve();
  function takeTurn(): Promise<() => void> {
    return new Promise((start) => {
      queue = queue.then(() => new Promise<void>((release) => start(release)));
    });
  }

  return databaseOver<() => void>({
    engine: 'postgres',
    async query(statement, transaction) {
      const release = transaction ? undefined : await takeTurn();
      const result = pglite.query<unknown[]>(postgresText(statement), [...statement.values], {
        rowMode: 'array',
      });
      return (await result.finally(release)).rows;
    },
    async begin() {
      const release = await takeTurn();
      await pglite.exec('BEGIN');
      return release;
    },
    end: (release, how) => pglite.exec(how).finally(release),
    close: () => pglite.close(),
    codesOf: postgresCodes,
  });
}
