import { existsSync } from 'node:fs';
import { Outage } from '../../event/errors.js';
import type { Column } from '../../event/schema.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Database } from '../../sinks/sql/database.js';
import { describe, existingTable } from '../../sinks/sql/describe.js';
import { retrying } from '../../sinks/sql/failure.js';
import { scanTable } from '../../sinks/sql/read/table.js';
import { existingDatabase, isEmbedded, type Login } from '../../sinks/sql/transports/connect.js';
import { tableSource } from '../../sources/sql-table.js';
import { type DataSource, DataStream } from '../data-stream.js';
import { lease, type SqlTarget, withDatabase } from './lease.js';

export interface SqlTableSource extends DataSource {
  exists(): Promise<boolean>;
  /** Each row as a snapshot event, for `DataStream.fromEvents`. */
  events(): AsyncIterable<WAEvent>;
}

/** Reads a table a page at a time, in key order. Rows that change meanwhile are read as they then are. */
export function SqlSource(target: SqlTarget, name: string, login: Login = {}): SqlTableSource {
  const isUnborn = () => typeof target === 'string' && isEmbedded(target) && !existsSync(target);

  /** Holds the connection only while its items are being read. */
  async function* leased<T>(read: (database: Database) => AsyncIterable<T>): AsyncIterable<T> {
    const { database, release } = await lease(existingDatabase(target), login);
    try {
      yield* read(database);
    } finally {
      await release();
    }
  }

  async function open() {
    const table = await withDatabase(existingDatabase(target), login, (database) =>
      existingTable(database, name),
    );
    const batches = leased(async function* (database) {
      if ((await existingTable(database, name)).fingerprint !== table.fingerprint) {
        throw new Outage(`the columns of "${name}" have just changed`, 'try again');
      }
      for await (const { rows } of scanTable(database, table)) yield rows;
    });
    return { schema: { columns: table.columns.map(withoutLimits), key: table.key }, batches };
  }

  async function* events(database: Database) {
    for await (const page of (await tableSource(database, name)).parts[0]?.read() ?? []) yield* page.events;
  }

  return {
    toDataStream: () => new DataStream(open),
    exists: async () =>
      !isUnborn() &&
      Boolean(await withDatabase(target, login, (database) => retrying(() => describe(database, name)))),
    events: () => ({ [Symbol.asyncIterator]: () => leased(events)[Symbol.asyncIterator]() }),
  };
}

/** A stream may put longer text in a column than its table could hold. */
function withoutLimits({ name, type }: Column): Column {
  if (type.kind === 'decimal' && type.precision) {
    // PostgreSQL allows a scale below zero or above the precision, and no file does.
    const { precision, scale = 0 } = type;
    return {
      name,
      type: { ...type, precision: Math.max(precision, precision - scale, scale), scale: Math.max(scale, 0) },
    };
  }
  return { name, type: type.kind === 'string' || type.kind === 'binary' ? { kind: type.kind } : type };
}
