import { Decimal } from '../../../event/decimal.js';
import { SetupError } from '../../../event/errors.js';
import { Json, type Value } from '../../../event/value.js';
import {
  type Answer,
  type Connection,
  DatabaseFailure,
  type Engine,
  type FailureCodes,
  type TextRows,
} from '../database.js';
import { raw, type Statement } from '../statement.js';

type Rows = readonly (readonly unknown[])[];

/** What a client library must supply. `T` is its handle on an open transaction. */
export interface Driver<T> {
  readonly engine: Engine;
  readonly isDirect?: boolean;
  query(statement: Statement, transaction?: T): Promise<Rows>;
  ask(query: string, transaction: T): Promise<Answer>;
  begin(): Promise<T>;
  end(transaction: T, how: 'COMMIT' | 'ROLLBACK'): Promise<unknown>;
  close(): Promise<void>;
  codesOf(error: Error & Record<string, unknown>): FailureCodes;
}

const READ_ONLY = { postgres: 'SET TRANSACTION READ ONLY', mysql: 'START TRANSACTION READ ONLY' };

/** Counts a driver's calls, turns its cells into text, and keeps its error text from escaping. */
export function databaseOver<T>(driver: Driver<T>): Connection {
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
    isDirect: driver.isDirect,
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
    async ask(text) {
      const transaction = await call(() => driver.begin());
      try {
        await query(raw(READ_ONLY[driver.engine]), transaction);
        return await driver.ask(text, transaction).catch((error) => {
          throw new SetupError(`the query failed: ${error.message}`);
        });
      } finally {
        await driver.end(transaction, 'ROLLBACK').catch(() => {});
      }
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

/** NaN and the infinities stay text. */
export const exactNumber = (text: string): Value => (/\d$/.test(text) ? Decimal.from(text) : text);

const BOOLEAN_TYPE = 16;
const NUMBER_TYPES = [20, 21, 23, 700, 701, 1700];
const JSON_TYPES = [114, 3802];

/** Reads the text of a cell of an {@link Answer}, by the id of its type. */
export function postgresParser(type: number): (text: string) => Value {
  if (type === BOOLEAN_TYPE) return (text) => text === 't';
  if (JSON_TYPES.includes(type)) return (text) => new Json(text);
  return NUMBER_TYPES.includes(type) ? exactNumber : String;
}

export const postgresText = (statement: Statement) => statement.text((index) => `$${index + 1}::text`);

/** Runs nothing and finds nothing. `onCall` hears each call; one that begins or ends a transaction has no statement. */
export function emptyDatabase(engine: Engine, onCall?: (statement?: Statement) => void): Connection {
  return databaseOver<void>({
    engine,
    async query(statement) {
      onCall?.(statement);
      return [];
    },
    ask: async () => ({ columns: [], rows: [] }),
    begin: async () => onCall?.(),
    end: async () => onCall?.(),
    close: async () => {},
    codesOf: () => ({}),
  });
}
