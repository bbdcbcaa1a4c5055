import { setImmediate } from 'node:timers/promises';
import type { Value } from '../../event/value.js';
import type { Statement } from './statement.js';

export type Engine = 'postgres' | 'mysql';

/** Result rows. Every cell is text, so statements cast whatever is not text or an integer. */
export type TextRows = (string | null)[][];

/** The result of a person's own query. Numbers, booleans and JSON keep their kind, and the rest is text. */
export interface Answer {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly Value[])[];
}

export interface Session {
  readonly engine: Engine;
  /** It does not go through the Data API, so a result may be large. */
  readonly isDirect?: boolean;
  /** Runs one statement, once: a transport never retries. Fails with a `DatabaseFailure`. */
  query(statement: Statement): Promise<TextRows>;
}

export interface Transaction extends Session {
  commit(): Promise<void>;
  rollback(): Promise<void>;
}

/** A way to reach a database. Outside a transaction each statement commits by itself. */
export interface Database extends Session {
  /** Calls made so far, those that begin and end transactions included. */
  readonly calls: number;
  begin(): Promise<Transaction>;
  close(): Promise<void>;
}

/** A database as a transport reaches it. */
export interface Connection extends Database {
  /** Runs a person's own query, in a transaction that cannot write. Its failure has the database's own words. */
  ask(query: string): Promise<Answer>;
}

export interface FailureCodes {
  readonly sqlState?: string;
  /** MySQL's error number. */
  readonly errorNumber?: number;
  /** The name of a Data API exception, or a socket's error code such as `ECONNRESET`. */
  readonly exception?: string;
}

/**
 * A call that failed. It carries codes alone, with neither the database's text nor a `cause`,
 * because that text can quote row values.
 */
export class DatabaseFailure extends Error {
  override readonly name = 'DatabaseFailure';

  constructor(readonly codes: FailureCodes) {
    const { exception, sqlState, errorNumber } = codes;
    const parts = [exception, sqlState && `SQLSTATE ${sqlState}`, errorNumber && `error ${errorNumber}`];
    super(parts.filter(Boolean).join(', ') || 'the database call failed');
  }
}

export async function inTransaction<T>(
  database: Database,
  work: (session: Session) => Promise<T>,
  shouldCommit: (result: T) => boolean = () => true,
): Promise<T> {
  const transaction = await database.begin();
  let result: T;
  try {
    result = await work(transaction);
  } catch (error) {
    // A failed rollback must not hide the error that called for it.
    await transaction.rollback().catch(() => {});
    throw error;
  }
  await (shouldCommit(result) ? transaction.commit() : transaction.rollback());
  return result;
}

/** Begins a transaction now, so that the call is under way while `work` computes what to write in it. */
export async function withEarlyBegin<T>(
  database: Database,
  work: (begun: Database) => Promise<T>,
): Promise<T> {
  let early: Promise<Transaction> | undefined = database.begin();
  // Its failure is for whoever takes it.
  early.catch(() => {});
  // One turn of the event loop puts the request on the wire.
  await setImmediate();
  function begin(): Promise<Transaction> {
    const transaction = early ?? database.begin();
    early = undefined;
    return transaction;
  }
  try {
    return await work({ ...database, begin });
  } finally {
    await early?.then((transaction) => transaction.rollback()).catch(() => {});
  }
}
