import { existsSync } from 'node:fs';
import { SetupError } from '../../event/errors.js';
import { snapshotOffset } from '../../event/position.js';
import type { Column, Schema } from '../../event/schema.js';
import { WAEvent } from '../../event/wa-event.js';
import { describe, missingTable } from '../../sinks/sql/describe.js';
import { retrying } from '../../sinks/sql/failure.js';
import { readTable } from '../../sinks/sql/read/table.js';
import type { Table } from '../../sinks/sql/table.js';
import { isEmbedded, type Login } from '../../sinks/sql/transports/connect.js';
import { type DataSource, DataStream } from '../data-stream.js';
import { Row } from '../row.js';
import { sourceTable } from './events.js';
import { lease, type SqlTarget, withDatabase } from './lease.js';

export interface SqlTableSource extends DataSource {
  exists(): Promise<boolean>;
  /** Each row as a snapshot event, for `DataStream.fromEvents`. */
  events(): AsyncIterable<WAEvent>;
}

/** Reads a table a page at a time, in key order. Rows that change meanwhile are read as they then are. */
export function SqlSource(target: SqlTarget, name: string, login: Login = {}): SqlTableSource {
  // Connecting to a folder would make a database in it.
  const isUnborn = () => typeof target === 'string' && isEmbedded(target) && !existsSync(target);
  const find = () => withDatabase(target, login, (database) => retrying(() => describe(database, name)));

  async function* batches(table: Table) {
    const { database, release } = await lease(target, login);
    try {
      const rows = await readTable(database, table);
      if ((rows.schema as Table).fingerprint !== table.fingerprint) {
        throw new Error(`the columns of "${name}" have just changed; try again`);
      }
      yield* rows.batches;
    } finally {
      await release();
    }
  }

  async function open() {
    if (isUnborn()) throw new SetupError(`there is no database in ${target}`, 'check the path');
    const table = await find();
    if (!table) throw missingTable(name);
    const schema: Schema = { columns: table.columns.map(withoutLimits), key: table.key };
    return { table, schema, batches: batches(table) };
  }

  async function* events() {
    const { table: stored, schema, batches } = await open();
    const table = { ...sourceTable(stored.name, schema), schema: stored.schema };
    const offset = snapshotOffset(BigInt(Date.now()) * 1000n);
    for await (const batch of batches) {
      for (const cells of batch) {
        yield new WAEvent({ table, op: 'snapshot', image: new Row(schema, cells).toObject(), offset });
      }
    }
  }

  return {
    toDataStream: () => new DataStream(open),
    exists: async () => !isUnborn() && (await find()) !== undefined,
    events: () => ({ [Symbol.asyncIterator]: events }),
  };
}

/** A stream may put longer text in a column than its table could hold. */
function withoutLimits({ name, type }: Column): Column {
  return { name, type: type.kind === 'string' || type.kind === 'binary' ? { kind: type.kind } : type };
}
