import { BadRecord, locate } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import { isStruct, type Struct, setField, type Value } from '../event/value.js';
import { type Format, type Operation, WAEvent } from '../event/wa-event.js';
import { withoutPlaceholders } from './debezium-placeholder.js';
import { debeziumPosition } from './debezium-position.js';
import type { RowSchema } from './debezium-schema.js';
import { variableDecimal } from './debezium-types.js';
import {
  digitsOf,
  epochTime,
  isTrue,
  optionalRowOf,
  rowOf,
  textOf,
  unknownOperation,
  without,
} from './fields.js';
import { type Delivery, LOAD_STALENESS, place } from './order.js';
import { Marker } from './stream-record.js';
import { type Shape, splitName, tableOf } from './tables.js';

const DEBEZIUM: Format = {
  name: 'debezium',
  absent: 'null',
  conventions: { binaryText: 'base64', jsonText: true, datesAreDays: true },
};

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
    return message.op === 'm'
      ? new Marker('control')
      : decodeChange(message, source, delivery, schema?.shape);
  }
  if (schema?.topic || '__op' in message || '__deleted' in message)
    return decodeFlattened(message, delivery, schema);
  if (isStruct(source) && ('ddl' in message || 'tableChanges' in message)) return new Marker('ddl');
  if ((message.status === 'BEGIN' || message.status === 'END') && 'event_count' in message) {
    return new Marker('transaction');
  }
  if ('ts_ms' in message && Object.keys(message).every((name) => /^ts_[mun]s$/.test(name))) {
    return new Marker('heartbeat');
  }
  return undefined;
}

function decodeChange(message: Struct, source: Struct, delivery: Delivery, shape?: Shape): WAEvent {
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
  const row = op === 'truncate' ? {} : op === 'delete' ? (before ?? key) : rowOf(message.after, 'after');
  if (!row) {
    throw new BadRecord(
      'the delete has no before image, so its row is unknown',
      'give the source table a primary key or a replica identity',
    );
  }
  const keyNames = key && Object.keys(key);
  const isKey = keyNames?.every((name) => Object.hasOwn(row, name));
  const { row: image, unchanged } = withoutPlaceholders(row);
  return new WAEvent({
    table: tableOf(DEBEZIUM, source.schema ?? source.db, source.table, {
      key: isKey ? keyNames : undefined,
      shape,
    }),
    op,
    image: exact(image, shape),
    beforeImage: op === 'update' && before ? exact(withoutPlaceholders(before).row, shape) : undefined,
    unchanged,
    ...placing(message, source, op, delivery),
    details: () => ({ ...without(message, 'before', 'after'), ...source }),
  });
}

function placing(message: Struct, source: Struct, op: Operation, delivery: Delivery) {
  // An incremental snapshot reads beside the log, and has no place in it.
  const incremental = source.snapshot === 'incremental';
  const position = incremental ? undefined : debeziumPosition(source);
  const load = op === 'snapshot' || isTrue(source.snapshot) || source.snapshot === 'last';
  const logged = epochTime(source.commit_ts_ms, 1000) ?? epochTime(source.ts_ms, 1000);
  const placed = place(
    {
      position,
      time: logged ?? epochTime(message.ts_ms, 1000),
      committed: logged !== undefined,
      load,
      staleness: load && !position ? LOAD_STALENESS : 0,
    },
    delivery,
  );
  // The last commit's LSN, which is part of the position, may differ when a change is sent again.
  const lsn = position && digitsOf(source.lsn);
  if (lsn) placed.identity = lsn;
  return placed;
}

function exact(row: Struct, shape: Shape | undefined): Struct {
  if (shape) return shape.read(row);
  for (const name in row) {
    const value = row[name] as Value;
    if (typeof value !== 'object' || value === null) continue;
    const decimal = locate(`column ${JSON.stringify(name)}`, () => variableDecimal(value));
    if (decimal) setField(row, name, decimal);
  }
  return row;
}

/** Debezium Server sends the row's key, as JSON, in the Kinesis partition key. */
function serialisedKey(partitionKey: string | undefined): Struct | undefined {
  if (!partitionKey?.startsWith('{"') || !partitionKey.endsWith('}')) return undefined;
  try {
    const parsed = parseJson(partitionKey) as Struct;
    return optionalRowOf('schema' in parsed && 'payload' in parsed ? parsed.payload : parsed, 'key');
  } catch {
    return undefined;
  }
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
  return decodeChange(
    { ...added, op, [op === 'd' ? 'before' : 'after']: row },
    source,
    delivery,
    schema?.shape,
  );
}
