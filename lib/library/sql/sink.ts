import { SetupError, throwAny } from '../../event/errors.js';
import { sortable } from '../../event/position.js';
import type { Schema, Type } from '../../event/schema.js';
import { WAEvent } from '../../event/wa-event.js';
import { columnIndex } from '../../files/infer.js';
import { OPEN_DECIMAL, withOpenScales } from '../../files/inferred-scale.js';
import type { RowSet, RowValues } from '../../files/row-set.js';
import { spooled } from '../../files/spool.js';
import { ensureBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { describe, existingTable } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { retrying } from '../../sinks/sql/failure.js';
import { advanceSequences } from '../../sinks/sql/postgres/sequences.js';
import { sqlSink } from '../../sinks/sql/sink.js';
import { displayName, parseTableName, type Table } from '../../sinks/sql/table.js';
import { unfilledColumns, writableColumn } from '../../sinks/sql/target/columns.js';
import { grow } from '../../sinks/sql/target/growth.js';
import type { Login } from '../../sinks/sql/transports/connect.js';
import type { DataSink } from '../data-stream.js';
import { Row } from '../row.js';
import { Audit, type Filled, WIDEST_MYSQL_DECIMAL } from './audit.js';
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
  /** Hears of rows that shared a key, and of numbers that the table rounded. */
  readonly onNotice?: (message: string) => void;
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
  // A transaction must not wait for its source, which may be slow or in the same database.
  await spooled(rows.batches, async (batches) => {
    const { target, mapping, key, filled } =
      planned ?? plan(await create(database, name, schema, options), schema, options);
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
    const notices = await retrying(() =>
      enclose(database, async (enclosed) => {
        const sink = sqlSink(enclosed);
        const audit = new Audit(filled);
        let written = 0;
        for await (const batch of batches()) {
          for (const cells of batch) audit.see(cells);
          const events = batch.map((cells, index) => eventOf(cells, written + index));
          await writeOrThrow(sink, mapping, events, (event) => `row ${written + events.indexOf(event) + 1}`);
          written += events.length;
        }
        return [...audit.notices, ...(await freeDefaults(enclosed, target, filled))];
      }),
    );
    for (const notice of notices) options.onNotice?.(notice);
  });
}

/** Sees that the application's next insert gets an id that is free. MySQL does this by itself. */
async function freeDefaults(database: Database, table: Table, filled: readonly Filled[]): Promise<string[]> {
  const columns = filled.filter(({ hasDefault }) => hasDefault).map(({ name }) => name);
  if (database.engine !== 'postgres' || columns.length === 0) return [];
  const refused = await advanceSequences(database, table, columns);
  return refused.map(
    (name) =>
      `this login may not move the sequence of "${name}" past the new rows; have its owner run setval`,
  );
}

function plan(table: Table, schema: Schema, options: SqlSinkOptions) {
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
  const filled = table.columns.flatMap((column): Filled[] => {
    const source = columns.get(column.name);
    const isKey = keyColumns?.includes(column.name) ?? false;
    return source === undefined ? [] : [{ ...column, index: columnIndex(schema.columns, source), isKey }];
  });
  return { target: table, mapping, filled, key: keyColumns?.map((name) => columns.get(name) ?? name) };
}

async function create(database: Database, name: string, schema: Schema, options: SqlSinkOptions) {
  const dialect = dialectOf(database);
  const key = options.keyColumns ?? schema.key ?? [];
  for (const column of key) columnIndex(schema.columns, column);
  for (const column of schema.columns) {
    const problem = dialect.nameProblem(column.name);
    if (problem) throw new SetupError(`cannot create the column "${column.name}": ${problem}`, 'rename it');
  }
  const widest = (type: Type) => {
    const fits = type.kind === 'decimal' && (type.scale ?? 0) <= WIDEST_MYSQL_DECIMAL.scale;
    return database.engine === 'mysql' && fits ? WIDEST_MYSQL_DECIMAL : OPEN_DECIMAL;
  };
  const growth = { added: withOpenScales(schema.columns, widest), widened: [], key, refused: new Map() };
  await retrying(() => grow(database, parseTableName(name), (table) => (table ? undefined : growth)));
  return existingTable(database, name);
}
