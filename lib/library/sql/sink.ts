import { join } from 'node:path';
import { SetupError, throwAny } from '../../event/errors.js';
import { sortable } from '../../event/position.js';
import type { Schema } from '../../event/schema.js';
import { WAEvent } from '../../event/wa-event.js';
import { readAvro } from '../../files/avro/read.js';
import { writeAvro } from '../../files/avro/write.js';
import { readBytes, writeBytes } from '../../files/file.js';
import { inTemporaryFolder } from '../../files/folder-store.js';
import { columnIndex } from '../../files/infer.js';
import type { RowSet, RowValues } from '../../files/row-set.js';
import type { Mapping } from '../../mapping/settings.js';
import { ensureBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { describe, existingTable } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { retrying } from '../../sinks/sql/failure.js';
import { sqlSink } from '../../sinks/sql/sink.js';
import { displayName, parseTableName, type Table } from '../../sinks/sql/table.js';
import { unfilledColumns, writableColumn } from '../../sinks/sql/target/columns.js';
import { grow } from '../../sinks/sql/target/growth.js';
import type { Login } from '../../sinks/sql/transports/connect.js';
import type { DataSink } from '../data-stream.js';
import { Row } from '../row.js';
import { enclose } from './enclose.js';
import { clockOf, libraryMapping, sourceTable, writeOrThrow } from './events.js';
import { type SqlTarget, withDatabase } from './lease.js';

export interface SqlSinkOptions extends Login {
  /** Creates the table from the stream's schema if there is none. An existing table is never altered. */
  readonly create?: boolean;
  /** By default the table's primary key, or for a new table the source table's. */
  readonly keyColumns?: readonly string[];
  /** For values and columns that carry no zone. UTC by default. */
  readonly timeZone?: string;
}

/**
 * Writes every row, or none. Columns match by name. A row replaces the one that has its key; where
 * the stream does not hold the key, rows are appended.
 */
export function SqlSink(target: SqlTarget, name: string, options: SqlSinkOptions = {}): DataSink {
  return {
    write: (rows) => withDatabase(target, options, (database) => write(database, name, rows, options)),
  };
}

async function write(database: Database, name: string, rows: RowSet, options: SqlSinkOptions): Promise<void> {
  const { schema } = rows;
  const existing = await (options.create
    ? retrying(() => describe(database, name))
    : existingTable(database, name));
  const planned = existing && plan(existing, schema, options);
  await spooled(rows, async (batches) => {
    const { mapping, key } = planned ?? plan(await create(database, name, schema, options), schema, options);
    const table = sourceTable(parseTableName(name).name, { ...schema, key });
    await retrying(() => ensureBookkeeping(database));
    const { offset, time } = (await clockOf(database))();
    // A row's position comes from its number, so another try after a lost reply adds nothing twice.
    const eventOf = (cells: RowValues, number: number) =>
      new WAEvent({
        table,
        op: 'snapshot',
        image: new Row(schema, cells).toObject(),
        offset: offset + sortable(number),
        time,
      });
    await retrying(() =>
      enclose(database, async (enclosed) => {
        const sink = sqlSink(enclosed);
        let written = 0;
        for await (const batch of batches()) {
          const events = batch.map((cells, index) => eventOf(cells, written + index));
          await writeOrThrow(sink, mapping, events, (event) => `row ${written + events.indexOf(event) + 1}`);
          written += events.length;
        }
      }),
    );
  });
}

function plan(table: Table, schema: Schema, options: SqlSinkOptions): { mapping: Mapping; key?: string[] } {
  const computed = new Set(table.columns.filter((column) => column.generated).map((column) => column.name));
  const columns = new Map<string, string>();
  for (const { name } of schema.columns.filter((column) => !computed.has(column.name))) {
    const column = writableColumn(table, name);
    if (columns.has(column)) {
      throw new SetupError(
        `"${columns.get(column)}" and "${name}" would both fill "${column}"`,
        'rename one',
      );
    }
    columns.set(column, name);
  }
  throwAny(unfilledColumns(table, [], (name) => columns.has(name), 'add it to the stream'));
  const given = options.keyColumns?.map((name) => writableColumn(table, name));
  const keyColumns =
    given ?? (table.key?.length && table.key.every((name) => columns.has(name)) ? table.key : undefined);
  const sql = { table: displayName(table), mode: keyColumns ? 'replicate' : 'log' };
  const mapping = libraryMapping('SqlSink', columns, { keyColumns, timeZone: options.timeZone, sql });
  return { mapping, key: keyColumns?.map((name) => columns.get(name) ?? name) };
}

async function create(database: Database, name: string, schema: Schema, options: SqlSinkOptions) {
  const dialect = dialectOf(database);
  const key = options.keyColumns ?? schema.key ?? [];
  for (const column of key) columnIndex(schema.columns, column);
  for (const column of schema.columns) {
    const problem = dialect.nameProblem(column.name);
    if (problem) throw new SetupError(`cannot create the column "${column.name}": ${problem}`, 'rename it');
  }
  const growth = { added: schema.columns, widened: [], key, refused: new Map() };
  await retrying(() => grow(database, parseTableName(name), (table) => (table ? undefined : growth)));
  return existingTable(database, name);
}

/**
 * Reads every row into a private temporary file, and lets `work` read that as often as it needs. A
 * transaction then never waits for its source, which may be slow or in the same database.
 */
function spooled(rows: RowSet, work: (again: () => RowSet['batches']) => Promise<void>): Promise<void> {
  return inTemporaryFolder(async (folder) => {
    const path = join(folder, 'rows.avro');
    await writeBytes(path, writeAvro(rows));
    await work(async function* () {
      yield* (await readAvro(() => readBytes(path))).batches;
    });
  });
}
