import { randomBytes } from 'node:crypto';
import type { Backend, Connection } from '../backends/backend.js';
import { AwsError } from '../service.js';

export interface SessionOptions {
  /** Run on each connection before the Data API uses it, as in `SET NAMES utf8mb3`. */
  readonly connectionSql?: string;
  /** How long a call may run. @default 45 seconds */
  readonly statementTimeoutMs?: number;
  /** How long a transaction may go without a call. @default 3 minutes */
  readonly transactionIdleMs?: number;
  /** How long a transaction may last in all. @default 24 hours */
  readonly transactionLifeMs?: number;
}

interface OpenTransaction {
  readonly connection: Connection;
  readonly began: number;
  /** Unset while a call is running. */
  expiry?: NodeJS.Timeout;
}

/** `cancelled` is raised when the call has timed out and should start no further statement. */
type Work<T> = (connection: Connection, cancelled: AbortSignal) => Promise<T>;

/** Lends connections to calls: a clean one each time, or the one that a transaction holds. */
export class Sessions {
  readonly #transactions = new Map<string, OpenTransaction>();
  readonly #running = new Set<Connection>();
  #closed = false;

  constructor(
    readonly backend: Backend,
    private readonly options: SessionOptions,
  ) {}

  async begin(): Promise<string> {
    const connection = await this.#connect('BEGIN');
    const id = randomBytes(48).toString('base64');
    this.#transactions.set(id, { connection, began: Date.now() });
    this.#rest(id);
    return id;
  }

  async end(id: string, statement: 'COMMIT' | 'ROLLBACK'): Promise<void> {
    const connection = this.#claim(id);
    await connection.run(statement).finally(() => this.#forget(id));
  }

  /** Runs one call, within the time-out. */
  async run<T>(call: { transactionId?: string; continueAfterTimeout?: boolean }, work: Work<T>): Promise<T> {
    const cancellation = new AbortController();
    let connection: Connection | undefined;
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        const fields = { dbConnectionId: connection?.id };
        reject(new AwsError('StatementTimeoutException', 'Request timed out', fields));
        if (call.continueAfterTimeout) return;
        cancellation.abort();
        connection?.cancel().catch(() => {});
      }, this.options.statementTimeoutMs ?? 45_000);
    });
    const done = this.#lend(call.transactionId, (lent) => {
      connection = lent;
      cancellation.signal.throwIfAborted();
      return work(lent, cancellation.signal);
    });
    return Promise.race([done, timeout]).finally(() => clearTimeout(timer));
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const [id, { expiry }] of this.#transactions) if (expiry) this.#forget(id);
    await Promise.allSettled([...this.#running].map((connection) => connection.cancel()));
    await this.backend.close();
  }

  async #connect(first?: string): Promise<Connection> {
    const connection = await this.backend.connect();
    try {
      for (const sql of [this.options.connectionSql, first]) if (sql) await connection.run(sql);
      return connection;
    } catch (error) {
      await connection.release();
      throw error;
    }
  }

  async #lend<T>(id: string | undefined, work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = id === undefined ? await this.#connect() : this.#claim(id);
    this.#running.add(connection);
    try {
      return await work(connection);
    } catch (error) {
      if (id !== undefined && losesTransaction(error as Error)) this.#forget(id);
      throw error;
    } finally {
      this.#running.delete(connection);
      // The reply does not wait for the connection to be cleaned.
      if (id === undefined) void connection.release();
      else this.#rest(id);
    }
  }

  #claim(id: string): Connection {
    const transaction = this.#transactions.get(id);
    if (!transaction) throw new AwsError('TransactionNotFoundException', `Transaction ${id} is not found`);
    if (!transaction.expiry)
      throw new AwsError('DatabaseErrorException', 'Transaction is still running a query');
    clearTimeout(transaction.expiry);
    transaction.expiry = undefined;
    return transaction.connection;
  }

  #rest(id: string): void {
    const transaction = this.#transactions.get(id);
    if (!transaction) return;
    const { transactionIdleMs = 180_000, transactionLifeMs = 86_400_000 } = this.options;
    const left = Math.min(transactionIdleMs, transaction.began + transactionLifeMs - Date.now());
    if (this.#closed || left <= 0) this.#forget(id);
    else transaction.expiry = setTimeout(() => this.#forget(id), left);
  }

  #forget(id: string): void {
    const transaction = this.#transactions.get(id);
    this.#transactions.delete(id);
    clearTimeout(transaction?.expiry);
    void transaction?.connection.release();
  }
}

function losesTransaction({ name, message }: Error): boolean {
  return (
    name === 'DatabaseUnavailableException' ||
    (name === 'UnsupportedResultException' && message.includes('size limit')) ||
    message.startsWith('FATAL')
  );
}
