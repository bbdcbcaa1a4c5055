import { SetupError } from '../../event/errors.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Mapping } from '../../mapping/settings.js';
import { ensureBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { existingTable } from '../../sinks/sql/describe.js';
import { retrying } from '../../sinks/sql/failure.js';
import { sqlSink } from '../../sinks/sql/sink.js';
import type { Table } from '../../sinks/sql/table.js';
import { clockOf, writeOrThrow } from '../sql/events.js';
import { type Lease, lease, type SqlTarget } from '../sql/lease.js';
import type { DynamoTable } from './dynamo-table.js';
import { type LogHandle, WriteQueue } from './handle.js';
import { LiveEvents, ROW_INDEX } from './live-events.js';
import { type LiveListener, LiveTable } from './live-table.js';
import { LoggerBuilder, type LoggerSettings, type LogOptions, loggerMapping } from './settings.js';

export type SqlLoggerBuilder = LoggerBuilder<SqlLogger>;

/** Logs a table's snapshot and updates to a SQL table, as a replica or as a row for each change. */
export class SqlLogger {
  readonly #lease: Lease;
  readonly #table: Table;
  readonly #settings: LoggerSettings;
  readonly #queues = new Set<WriteQueue>();
  #closed: Promise<void> | undefined;

  private constructor(connection: Lease, table: Table, settings: LoggerSettings) {
    this.#lease = connection;
    this.#table = table;
    this.#settings = settings;
  }

  static builder(target: SqlTarget, table: string): SqlLoggerBuilder {
    return new LoggerBuilder(async (settings) => {
      const connection = await lease(target, settings);
      try {
        const found = await existingTable(connection.database, table);
        loggerMapping(found, settings, {});
        await retrying(() => ensureBookkeeping(connection.database));
        return new SqlLogger(connection, found, settings);
      } catch (error) {
        await connection.release();
        throw error;
      }
    });
  }

  /** Resolves once the snapshot is in the database. */
  async logTable(source: LiveTable | DynamoTable, options: LogOptions = {}): Promise<LogHandle> {
    if (this.#closed) throw new SetupError('the logger is closed', 'build another');
    const isLive = source instanceof LiveTable;
    const mapping = loggerMapping(this.#table, this.#settings, options, isLive ? source.schema : undefined);
    const queue = new WriteQueue();
    this.#queues.add(queue);
    const job = { database: this.#lease.database, mapping, queue, updates: options.updates ?? false };
    if (isLive) logLiveTable(source, job);
    else logDynamoTable(source, job);
    await (job.updates ? queue.flush() : queue.stop()).catch((error) => {
      this.#queues.delete(queue);
      throw error;
    });
    if (!job.updates) this.#queues.delete(queue);
    return queue;
  }

  /** Stops every table that is still being logged, and disconnects. */
  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    const stopping = [...this.#queues].map((queue) => (queue.signal.aborted ? queue.idle() : queue.stop()));
    await Promise.allSettled(stopping);
    await this.#lease.release();
    await Promise.all(stopping);
  }
}

interface Job {
  readonly database: Database;
  readonly mapping: Mapping;
  readonly queue: WriteQueue;
  readonly updates: boolean;
}

/** Takes the snapshot and subscribes in one step, so that no update falls between them. */
function logLiveTable(table: LiveTable, job: Job): void {
  const { database, mapping, queue } = job;
  const write = writerFor(job, ({ image }) => `row ${image[ROW_INDEX]} of "${table.name}"`);
  let events: LiveEvents | undefined;
  const log: LiveListener = (changes) =>
    queue.push(async () => {
      events ??= new LiveEvents(table, mapping, await clockOf(database));
      await write(events.of(changes));
    });
  log(table.snapshot());
  if (job.updates) queue.signal.addEventListener('abort', table.subscribe(log));
}

function logDynamoTable(table: DynamoTable, job: Job): void {
  const { queue, updates } = job;
  const write = writerFor(job, () => `an item of "${table.name}"`);
  const snapshot = queue.push(async () => {
    if (updates) await table.checkStream();
    for await (const events of table.snapshot()) await write(events);
  });
  async function follow() {
    for await (const events of table.changes(queue.signal)) await queue.push(() => write(events));
  }
  if (!updates) return;
  snapshot
    .then(() => (queue.signal.aborted ? undefined : follow()))
    .catch((error) => queue.push(() => Promise.reject(error)));
}

function writerFor({ database, mapping }: Job, placeOf: (event: WAEvent) => string) {
  const sink = sqlSink(database, { allOrNothing: true });
  return async (events: readonly WAEvent[]): Promise<void> => {
    if (mapping.sql?.transaction === 'rowByRow') {
      for (const event of events) await writeOrThrow(sink, mapping, [event], placeOf);
    } else await writeOrThrow(sink, mapping, events, placeOf);
  };
}
