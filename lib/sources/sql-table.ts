import { SQL_TABLE } from '../decode/loaded.js';
import { Decimal } from '../event/decimal.js';
import { digest } from '../event/digest.js';
import { toJson } from '../event/json.js';
import { readFrom } from '../event/native-types.js';
import { snapshotOffset } from '../event/position.js';
import type { Type } from '../event/schema.js';
import { Temporal } from '../event/temporal.js';
import { formatType, parseType } from '../event/type-name.js';
import { field, Json, type Struct, type Value } from '../event/value.js';
import { qualifiedName, type SourceTable, WAEvent } from '../event/wa-event.js';
import type { Database } from '../sinks/sql/database.js';
import { existingTable } from '../sinks/sql/describe.js';
import { dialectOf } from '../sinks/sql/dialects.js';
import { retrying } from '../sinks/sql/failure.js';
import { readRows } from '../sinks/sql/read/rows.js';
import { scanTable, type TableCursor } from '../sinks/sql/read/table.js';
import type { Table, TableName, TargetColumn } from '../sinks/sql/table.js';
import type { TableSource } from './source.js';

interface Fed {
  readonly type: Type;
  convert?(text: string): Value;
}

/** A SQL table, under the name that its CDC feed gives it: `schema.table`, or on MySQL `database.table`. */
export async function tableSource(database: Database, name: TableName | string): Promise<TableSource> {
  const stored = await existingTable(database, name);
  const { columns, schema, key } = stored;
  const fed = columns.map((column) => ({ name: column.name, ...asFed(database, column) }));
  const types = new Map(fed.map((column) => [column.name, column.type]));
  const table: SourceTable = { format: SQL_TABLE, schema, name: stored.name, key, types };

  /** `readAt` is from before the read, so that no row is older than its time. */
  function snapshotsAt(readAt: number): (values: readonly Value[]) => WAEvent {
    const time = Temporal.fromEpoch('timestamp', readAt, 'milliseconds');
    const offset = snapshotOffset(time.toEpoch('microseconds'));
    return (values) => {
      const image = Object.fromEntries(
        fed.map(({ name, convert }, index) => {
          const value = values[index] ?? null;
          return [name, convert && typeof value === 'string' ? convert(value) : value];
        }),
      );
      return new WAEvent({ table, op: 'snapshot', image, offset, identity: 'snapshot', time });
    };
  }

  async function* read(given?: unknown) {
    const from = given as (TableCursor & { twins?: Twins }) | undefined;
    const twins = { row: '', count: 0, ...from?.twins };
    for await (const { rows, cursor, readAt } of scanTable(database, stored, columns, from)) {
      const toEvent = snapshotsAt(readAt);
      const events = rows.map((row) => (key ? toEvent(row) : numbered(toEvent(row), twins)));
      yield { events, cursor: { ...cursor, twins: { ...twins } } };
    }
  }

  async function lookUp(keys: readonly Struct[]): Promise<WAEvent[]> {
    const toEvent = snapshotsAt(Date.now());
    const rows = await retrying(() => rowsUnder(database, stored, keys));
    return rows.filter((row) => row !== undefined).map(toEvent);
  }

  const [[estimate] = []] = await retrying(() => database.query(dialectOf(database).estimatedRows(stored)));
  return {
    table,
    tables: [table],
    parts: [{ id: `${qualifiedName(table)} ${stored.fingerprint}`, read }],
    width: 1,
    rowCount: Math.max(Number(estimate ?? 0), 0),
    lookUp: key && lookUp,
  };
}

/** The digest of the last row that was read, and how many like it have been. */
interface Twins {
  row: string;
  count: number;
}

/** A table with no key may hold a row several times. The copies are read in a run, and each needs its own id. */
function numbered(event: WAEvent, twins: Twins): WAEvent {
  const row = digest(toJson(event.image));
  twins.count = row === twins.row ? twins.count + 1 : 1;
  twins.row = row;
  return twins.count > 1 ? event.with({ identity: `snapshot ${twins.count}` }) : event;
}

/** A row of nulls, which shows a table's columns where it has no row to show them. */
export function blankRow(table: SourceTable): WAEvent {
  const image = Object.fromEntries(Array.from(table.types?.keys() ?? [], (name) => [name, null]));
  return new WAEvent({ table, op: 'snapshot', image, offset: snapshotOffset(0n) });
}

/** A column in the form that a change feed gives it, so that both can fill one target. */
function asFed({ engine }: Database, { type, padded }: TargetColumn): Fed {
  const name = nativeName(engine, type);
  const fed = (name && readFrom(name)) || portable(type);
  if (type.kind !== 'string') return { type: fed };
  const { native, maxLength = 0 } = type;
  if (native === 'money') return { type: { kind: 'decimal' }, convert: (text) => Decimal.from(text) };
  if (native === 'hstore') return { type: fed, convert: (text) => new Json(text) };
  // MySQL's log drops the padding, and PostgreSQL's keeps it.
  if (!padded || engine !== 'postgres') return { type: fed };
  return { type: fed, convert: (text) => text + ' '.repeat(Math.max(maxLength - [...text].length, 0)) };
}

/** The name that `nativeType` would know a column's type by. */
function nativeName(engine: Database['engine'], type: Type): string | undefined {
  switch (type.kind) {
    case 'list':
      return nativeName(engine, type.of)?.concat('[]');
    case 'bits':
      return type.length === 1 ? 'bit(1)' : undefined;
    case 'time':
      return engine === 'mysql' ? 'mysql time' : undefined;
    case 'binary':
      return type.spatial && (type.spatial.isPoint ? 'mysql point' : 'mysql geometry');
    case 'string':
      return type.native;
    default:
      return undefined;
  }
}

/** The type as a mapping could declare it, without the limits of its own table. */
function portable(type: Type): Type {
  if (type.kind === 'list') return { kind: 'list', of: portable(type.of) };
  if (type.kind === 'long' && (type.max ?? 0n) >= 2n ** 63n) return parseType('decimal(20,0)');
  if (type.kind === 'bits') return type;
  if (type.kind !== 'decimal') return parseType(formatType(type));
  const { precision = 0, scale = 0 } = type;
  return scale >= 0 && scale <= precision ? parseType(formatType(type)) : { kind: 'decimal' };
}

function rowsUnder(database: Database, table: Table, keys: readonly Struct[]) {
  const { columns } = table;
  const key = (table.key ?? []).map((name) => columns.findIndex((column) => column.name === name));
  const encoders = columns.map(dialectOf(database).encoder);
  const cells = keys.map((key) =>
    columns.map(({ name }, index) => {
      const value = field(key, name) ?? null;
      return value === null ? null : encoders[index]?.(value);
    }),
  );
  return readRows(database, { target: table, columns, key }, cells, [...columns.keys()]);
}
