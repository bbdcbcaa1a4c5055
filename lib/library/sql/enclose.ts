import { turnTaker } from '../../event/promises.js';
import { type Database, inTransaction, type Session } from '../../sinks/sql/database.js';
import { raw } from '../../sinks/sql/statement.js';

/**
 * Gives `work` a database whose transactions are savepoints within one real transaction. The SQL
 * sink commits a batch less its bad rows, and this lets a caller take all of it back.
 */
export function enclose<T>(database: Database, work: (enclosed: Database) => Promise<T>): Promise<T> {
  return inTransaction(database, async (session) => {
    const savepoints = new Savepoints(database, session);
    try {
      const result = await work(savepoints);
      savepoints.check();
      return result;
    } catch (error) {
      throw savepoints.lostTo ?? error;
    }
  });
}

class Savepoints implements Database {
  /** The failure that took the real transaction with it, as a MySQL deadlock does. */
  lostTo: unknown;
  #lastFailure: unknown;
  readonly #takeTurn = turnTaker();

  constructor(
    readonly database: Database,
    readonly session: Session,
  ) {}

  get engine() {
    return this.database.engine;
  }

  get calls() {
    return this.database.calls;
  }

  query: Session['query'] = (statement) => inTransaction(this, (session) => session.query(statement));

  /** Savepoints cannot overlap, so each waits for the one before to end. */
  async begin() {
    const end = await this.#takeTurn();
    await this.#control('SAVEPOINT').catch((error) => {
      end();
      throw error;
    });
    return {
      engine: this.engine,
      query: this.#send,
      commit: () => this.#control('RELEASE SAVEPOINT').finally(end),
      rollback: () => this.#control('ROLLBACK TO SAVEPOINT').finally(end),
    };
  }

  async close() {}

  /** Stops the sink's own retries, whose statements would now commit one by one. */
  check(): void {
    if (this.lostTo) throw new Error('the transaction was lost');
  }

  #send: Session['query'] = async (statement) => {
    this.check();
    return this.session.query(statement).catch((error) => {
      this.#lastFailure = error;
      throw error;
    });
  };

  async #control(command: string): Promise<void> {
    const cause = command.startsWith('ROLLBACK') ? this.#lastFailure : undefined;
    await this.#send(raw(`${command} tailrace_step`)).catch((error) => {
      this.lostTo ??= cause ?? error;
      throw error;
    });
  }
}
