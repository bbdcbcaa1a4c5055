import {
  type Database,
  DatabaseFailure,
  type Engine,
  type FailureCodes,
  type TextRows,
} from '../database.js';
import type { Statement } from '../statement.js';

type Rows = readonly (readonly unknown[])[];

/** What a client library must supply. `T` is its handle on an open transaction. */
export interface Driver<T> {
  readonly engine: Engine;
  query(statement: Statement, transaction?: T): Promise<Rows>;
  begin(): Promise<T>;
  end(transaction: T, how: 'COMMIT' | 'ROLLBACK'): Promise<unknown>;
  close(): Promise<void>;
  codesOf(error: Error & Record<string, unknown>): FailureCodes;
}

/** Counts a driver's calls, turns its cells into text, and keeps its error text from escaping. */
export function databaseOver<T>(driver: Driver<T>): Database {
  let calls = 0;
  async function call<R>(work: () => Promise<R>): Promise<R> {
    calls++;
    try {
      return await work();
    } catch (error) {
      throw new DatabaseFailure(driver.codesOf(error as Error & Record<string, unknown>));
    }
  }
  const query = async (statement: Statement, transaction?: T): Promise<TextRows> => {
    const rows = await call(() => driver.query(statement, transaction));
    return rows.map((row) => row.map((cell) => (cell === null ? null : String(cell))));
  };
  return {
    engine: driver.engine,
    get calls() {
      return calls;
    },
    query: (statement) => query(statement),
    async begin() {
      const transaction = await call(() => driver.begin());
      return {
        engine: driver.engine,
        query: (statement) => query(statement, transaction),
        commit: async () => void (await call(() => driver.end(transaction, 'COMMIT'))),
        rollback: async () => void (await call(() => driver.end(transaction, 'ROLLBACK'))),
      };
    },
    close: () => driver.close(),
  };
}

/** A server's error has a severity and a SQLSTATE; a broken connection has neither. */
export function postgresCodes(error: Record<string, unknown>): FailureCodes {
  return error.severity
    ? { sqlState: String(error.code) }
    : { exception: String(error.code ?? 'ECONNRESET') };
}

export const postgresText = (statement: Statement) => statement.text((index) => `$${index + 1}::text`);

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
