import type { Database, Engine } from '../database.js';
import type { Statement } from '../statement.js';
import { databaseOver } from './driver.js';

/** Runs nothing and finds nothing. `onCall` hears each call; one that begins or ends a transaction has no statement. */
export function emptyDatabase(engine: Engine, onCall?: (statement?: Statement) => void): Database {
  return databaseOver<void>({
    engine,
    async query(statement) {
      onCall?.(statement);
      return [];
    },
    begin: async () => onCall?.(),
    end: async () => onCall?.(),
    close: async () => {},
    codesOf: () => ({}),
  });
}
