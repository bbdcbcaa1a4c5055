import { BadRecord } from '../event/errors.js';
import { toJson } from '../event/json.js';
import { SECONDS_PER_DAY } from '../event/temporal.js';
import { isList, isStruct, type Struct, setField, type Value } from '../event/value.js';
import type { Format, Operation, WAEvent } from '../event/wa-event.js';
import type { RowSchema } from './connect.js';
import { type Connector, variableDecimal } from './debezium-types.js';
import { debeziumReader } from './debezium-values.js';
import { Marker, unknownOperation } from './decoded.js';
import { debeziumDefinition } from './definitions.js';
import { digitsOf, epochTime, isTrue, textOf } from './fields.js';
import { debeziumKey, rowOfKey, serialisedKey } from './keys.js';
import { binlogPosition, hexNumber, later, numbers } from './log-position.js';
import { type Delivery, identityOf, type Ordering, orderedEvent, ordering } from './order.js';
import { optionalRowOf, type RowType, readColumn, rowOf, unreadableIn, without } from './rows.js';
import { splitName, tableOf } from './tables.js';

const formatOf = (connector: Connector): Format => ({
  name: 'debezium',
  absent: 'null',
  omitsLargeValues: true,
  isKeyChange,
  omitsCascades: connector === 'mysql',
  conventions: {
    jsonText: true,
    readerFor: (type, conventions) => debeziumReader(connector, type, conventions),
  },
});

const FORMATS = { mysql: formatOf('mysql'), sqlserver: formatOf('sqlserver'), other: formatOf('other') };

/** A flattened row may give a binlog's file and not its connector. */
function connectorOf({ connector, file }: Struct): Connector {
  if (connector === 'mysql' || connector === 'mariadb' || typeof file === 'string') return 'mysql';
  return connector === 'sqlserver' ? connector : 'other';
}

const OPERATIONS = new Map<unknown, Operation>([
  ['c', 'insert'],
  ['u', 'update'],
  ['d', 'delete'],
  ['r', 'snapshot'],
  ['t', 'truncate'],
]);

/** Undefined for a message that is not Debezium's. */
export function decodeDebezium(
  message: Struct,
  delivery: Delivery,
  schema?: RowSchema,
): WAEvent | Marker | undefined {
  const { source } = message;
  if (isStruct(source) && typeof message.op === 'string') {
    if (message.op === 'm') return new Marker('control');
    return decodeChange(message, source, delivery, schema);
  }
  if (schema?.topic || '__op' in message || '__deleted' in message)
    return decodeFlattened(message, delivery, schema);
  if (isStruct(source) && ('ddl' in message || 'tableChanges' in message))
    return new Marker('ddl', debeziumDefinition(FORMATS[connectorOf(source)], message));
  if ((message.status === 'BEGIN' || message.status === 'END') && 'event_count' in message) {
    return new Marker('transaction');
  }
  if ('ts_ms' in message && Object.keys(message).every((name) => /^ts_[mun]s$/.test(name))) {
    return new Marker('heartbeat');
  }
  return undefined;
}

function decodeChange(message: Struct, source: Struct, delivery: Delivery, schema?: RowSchema): WAEvent {
  const op = OPERATIONS.get(message.op);
  if (!op) throw unknownOperation('Debezium', 'op', OPERATIONS.keys());
  if (source.connector === 'mongodb') {
    throw new BadRecord(
      "Debezium's MongoDB connector is not supported",
      'send its changes to another stream',
    );
  }
  const before = optionalRowOf(message.before, 'before');
  const key = serialisedKey(delivery.partitionKey);
  const row =
    op === 'truncate' ? {} : op === 'delete' ? (before ?? rowOfKey(key)) : rowOf(message.after, 'after');
  if (!row) {
    throw new BadRecord(
      'the delete has no before image, so its row is unknown',
      'give the source table a primary key or a replica identity',
    );
  }
  const { names, isVerbatim } = debeziumKey(key, delivery.partitionKey, row, source);
  const connector = connectorOf(source);
  const rowType = schema?.rowType(connector);
  const traits = { key: names, rowType };
  const unchanged = takePlaceholders(row);
  if (op === 'update' && before) takePlaceholders(before);
  const order = orderingOf(message, source, op, delivery);
  return orderedEvent(order, {
    table: tableOf(FORMATS[connector], source.schema ?? source.db, source.table, traits),
    op,
    image: exact(row, rowType),
    unreadable: unreadableIn(row),
    beforeImage: op === 'update' && before ? exact(before, rowType) : undefined,
    unchanged,
    idIgnoresKey: !isVerbatim,
    repeat: order.repeat,
    details: () => ({ ...without(message, 'before', 'after'), ...source }),
  });
}

/** A snapshot stamps each row as it reads it, which for a large database can be days after it began. */
const LONGEST_SNAPSHOT_SECONDS = 7 * SECONDS_PER_DAY;

function orderingOf(message: Struct, source: Struct, op: Operation, delivery: Delivery) {
  // An incremental snapshot reads beside the log, and has no place in it.
  const position = source.snapshot === 'incremental' ? undefined : logPosition(source);
  const load = op === 'snapshot' || isTrue(source.snapshot) || source.snapshot === 'last';
  const logged = epochTime(source.commit_ts_ms, 1000) ?? epochTime(source.ts_ms, 1000);
  const time = logged ?? epochTime(message.ts_ms, 1000);
  const lsn = position && digitsOf(source.lsn);
  // Only a position that goes by commits is below every change that a snapshot lacks.
  const goesByChange = lsn || (digitsOf(source.scn) && !digitsOf(source.commit_scn));
  const readSeconds = goesByChange ? (source.sequence || !lsn ? LONGEST_SNAPSHOT_SECONDS : 0) : undefined;
  const count = digitsOf(
    isStruct(message.transaction) ? message.transaction.total_order : source.transaction_total_order,
  );
  const timing = { position, count, time, committed: logged !== undefined, load, readSeconds };
  const order: Ordering & { repeat?: string } = ordering(timing, delivery);
  // The last commit's LSN, which is part of the position, may differ when a change is sent again.
  if (lsn) order.identity = lsn;
  // A binlog's row number starts again at each statement, so it tells changes apart and does not order them.
  else if (position && source.file)
    order.identity = identityOf({ ...timing, position: position + numbers(source.row) }, delivery);
  // In a table with no key, only the moment of reading tells a snapshot's equal rows apart.
  const readAt =
    load && !serialisedKey(delivery.partitionKey) ? digitsOf(message.ts_ns ?? message.ts_us) : undefined;
  order.repeat = count ?? readAt;
  return order;
}

/** The halves come from one entry of the log, and so have one position. */
function isKeyChange(removed: WAEvent, added: WAEvent): boolean {
  const [first, second] = [removed.metadata, added.metadata];
  const isSame = (name: string) => toJson(first[name] ?? null) === toJson(second[name] ?? null);
  const places = ['lsn', 'change_lsn', 'rs_id', 'pos'].filter(
    (name) => digitsOf(first[name]) ?? textOf(first[name]),
  );
  if (added.op !== 'insert' || !places.length || ![...places, 'scn', 'ssn', 'file', 'row'].every(isSame))
    return false;
  if (!first.file) return true;
  // A binlog may give a whole transaction one position, so there the row must also have stayed much the same.
  const names = added.columns.filter((name) => !added.table.key?.includes(name));
  const kept = names.filter(
    (name) => toJson(removed.image[name] ?? null) === toJson(added.image[name] ?? null),
  );
  return kept.length >= Math.floor(names.length / 2) && (kept.length > 0 || names.length === 0);
}

function exact(row: Struct, rowType: RowType | undefined): Struct {
  if (rowType) return rowType.read(row);
  for (const name in row) if (typeof row[name] === 'object') readColumn(row, name, variableDecimal);
  return row;
}

/** `ExtractNewRecordState` sends the row itself, with the envelope's fields that were asked for as `__name`. */
function decodeFlattened(message: Struct, delivery: Delivery, schema?: RowSchema): WAEvent {
  const row: Record<string, Value> = {};
  const added: Record<string, Value> = {};
  const source: Record<string, Value> = {};
  for (const [name, value] of Object.entries(message)) {
    if (!name.startsWith('__')) setField(row, name, value);
    else if (name === '__op' || name === '__ts_ms') added[name.slice(2)] = value;
    else setField(source, name.replace(/^__(?:source_)?/, ''), value);
  }
  if (!textOf(source.table)) {
    const [schemaName = null, table = null] = splitName(schema?.topic ?? delivery.streamArn?.split('/')[1]);
    Object.assign(source, { schema: schemaName, table });
  }
  const op = isTrue(source.deleted) ? 'd' : (added.op ?? 'u');
  const change = { ...added, op, [op === 'd' ? 'before' : 'after']: row };
  return decodeChange(change, source, delivery, schema);
}

/** Told by the fields and not the connector's name, so that MariaDB, Db2 and flattened rows fit too. */
function logPosition(source: Struct): string | undefined {
  const lsn = digitsOf(source.lsn);
  if (lsn) return postgresPosition(lsn, source);
  const commit = hexNumber(source.commit_lsn);
  if (commit !== undefined) return numbers(commit, hexNumber(source.change_lsn), source.event_serial_no);
  const scn = digitsOf(source.scn);
  // By commit first: a transaction that was open during a snapshot has changes below the snapshot's SCN.
  if (scn) return numbers(digitsOf(source.commit_scn) ?? scn, scn, hexNumber(source.rs_id), source.ssn);
  const xstream = hexNumber(source.lcr_position);
  if (xstream !== undefined) return numbers(xstream);
  return binlogPosition(source.file, source.pos);
}

/**
 * Row locks make the LSN order one row's changes. But a transaction that was open during a snapshot
 * has changes below the snapshot's LSN, so the commit before it, which `sequence` gives, lifts them.
 */
function postgresPosition(lsn: string, source: Struct): string {
  const lastCommit = /^\["?(\d{1,20})"?,/.exec(textOf(source.sequence) ?? '')?.[1];
  return numbers(lastCommit ? later(BigInt(lastCommit), BigInt(lsn)) : lsn, lsn);
}

/** Debezium's placeholder for a value that it did not read. */
const TEXT = '__debezium_unavailable_value';
const BYTES = Buffer.from(TEXT);

/** As text, as binary in each `binary.handling.mode`, and as an hstore in JSON. */
const ENCODINGS = [TEXT, BYTES.toString('base64'), BYTES.toString('hex'), toJson({ [TEXT]: TEXT })];

/** Java's `UUID.nameUUIDFromBytes` of the text, which stands in an array of UUIDs. */
const UUID = 'b68a35a7-17ad-35b3-af2a-ae46edb4545a';

function isPlaceholder(value: Value | undefined): boolean {
  if (typeof value === 'string') return value.length >= TEXT.length && ENCODINGS.includes(value);
  if (typeof value !== 'object') return false;
  if (!isList(value)) return isStruct(value) && value[TEXT] === TEXT;
  if (value.length === 1) return value[0] === UUID || isPlaceholder(value[0]);
  return value.length === BYTES.length && value.every((item, index) => item === BYTES[index]);
}

/** Takes out of a freshly parsed row the columns that hold the stand-in for an unchanged TOAST or LOB value. */
function takePlaceholders(row: Record<string, Value>): string[] | undefined {
  let unchanged: string[] | undefined;
  for (const name in row) {
    if (!isPlaceholder(row[name])) continue;
    unchanged ??= [];
    unchanged.push(name);
    delete row[name];
  }
  return unchanged;
}
