import { BadRecord } from '../event/errors.js';
import { field, isStruct, type Struct, type Value } from '../event/value.js';
import type { EventFields, Format, Operation, WAEvent } from '../event/wa-event.js';
import { Marker, unknownOperation } from './decoded.js';
import { dmsDefinition } from './definitions.js';
import { digitsOf, isoTime, textOf } from './fields.js';
import { dmsKeyValues } from './keys.js';
import { binlogPosition, hexNumber, later, numbers, postgresLsn } from './log-position.js';
import { type Delivery, type Ordering, orderedEvent, ordering } from './order.js';
import { optionalRowOf, rowOf, unreadableIn, without } from './rows.js';
import { tableOf } from './tables.js';

// DMS does not document how it encodes binary, so the mapping must say.
const DMS: Format = { name: 'dms', absent: 'null', omitsNulls: true, conventions: { jsonText: true } };

const OPERATIONS = new Map<unknown, Operation>([
  ['load', 'snapshot'],
  ['insert', 'insert'],
  ['update', 'update'],
  ['delete', 'delete'],
  ['truncate-table', 'truncate'],
]);
const BEFORE_PREFIX = 'BI_';

export function decodeDms(message: Struct, metadata: Struct, delivery: Delivery): WAEvent | Marker {
  const name = textOf(metadata['table-name']);
  if (name && /^awsdms_/i.test(name)) return new Marker('control');
  const op = OPERATIONS.get(metadata.operation);
  if (metadata['record-type'] === 'control' && op !== 'truncate')
    return new Marker('control', dmsDefinition(DMS, message, metadata));
  if (!op) throw unknownOperation('DMS', 'operation', OPERATIONS.keys());
  const data = op === 'truncate' ? {} : rowOf(message.data, 'data');
  const beforeField = op === 'update' ? beforeImageField(message) : undefined;
  // A task adds old values in one way or the other.
  const { image, before, takenForOld } = beforeField ? { image: data } : splitBefore(data, op);

  return orderedEvent(orderingOf(metadata, op, delivery), {
    table: tableOf(DMS, metadata['schema-name'], name),
    op,
    image,
    beforeImage: op === 'update' ? (beforeField ?? before) : undefined,
    takenForOld,
    unreadable: unreadableIn(data),
    keyValues: dmsKeyValues(metadata, delivery.partitionKey),
    details: () => metadata,
  });
}

function orderingOf(metadata: Struct, op: Operation, delivery: Delivery): Ordering {
  const load = op === 'snapshot';
  const streamPosition = load ? undefined : textOf(metadata['stream-position']);
  const committed = load ? undefined : isoTime(metadata['commit-timestamp']);
  const record = digitsOf(metadata['transaction-record-id']);
  const serial = `${streamPosition ?? ''} ${digitsOf(metadata['transaction-id']) ?? ''} ${record ?? ''}`;
  const logged = streamPosition && logPosition(streamPosition);
  const sent = isoTime(metadata.timestamp);
  if (logged && committed) {
    const order = ordering(
      { position: logged + numbers(record), time: committed, committed: true, sent },
      delivery,
    );
    order.identity = serial;
    return order;
  }

  // A task builds its messages in commit order, so their times order changes and loads alike.
  const time = sent ?? delivery.arrival;
  // A commit time outlasts a resend, so it stands in for a position that cannot be read.
  const position = logged
    ? logged + numbers(record)
    : committed && numbers(0, committed.toEpoch('microseconds'));
  if (!position && !time && metadata.timestamp !== undefined && (op === 'update' || op === 'delete')) {
    throw new BadRecord("the DMS message's timestamp is not a time, so the change has no order", 'mend it');
  }
  const order = ordering({ position, time, load, timeOrders: true, serial: sent && serial }, delivery);
  if (streamPosition || (record && !load)) order.identity = serial;
  order.time = committed ?? order.time;
  return order;
}

function splitBefore(
  data: Struct,
  op: Operation,
): { image: Struct; before?: Struct } & Pick<EventFields, 'takenForOld'> {
  const names = Object.keys(data);
  const oldName = (name: string) => name.slice(BEFORE_PREFIX.length);
  // A task that adds old values adds at least the key's, so without such a pair the prefix is the source's own.
  const isPaired = (name: string) => name.startsWith(BEFORE_PREFIX) && Object.hasOwn(data, oldName(name));
  if (!names.some(isPaired)) return { image: data };
  // A new row has no old values that differ from its own.
  const isNewValue = (name: string) =>
    (op === 'insert' || op === 'snapshot') && ![null, '', 0, field(data, oldName(name))].includes(data[name]);
  const taken = names.filter((name) => name.startsWith(BEFORE_PREFIX) && !isNewValue(name));
  const takenForOld = taken.map((name) => [name, oldName(name), data[name] as Value] as const);
  const before = Object.fromEntries(takenForOld.map(([, old, value]) => [old, value]));
  return { image: without(data, ...taken), before, takenForOld };
}

/** The task's settings name this field, so it is whichever other one holds a row. */
function beforeImageField(message: Struct): Struct | undefined {
  for (const name in message) {
    if (name === 'data' || name === 'metadata' || name === 'control') continue;
    if (isStruct(message[name])) return optionalRowOf(message[name], 'the before image');
  }
  return undefined;
}

const POSTGRES = /^([\da-f]+\/[\da-f]+)\.(\d+)\.([\da-f]+\/[\da-f]+)$/i;
const MYSQL = /^([^:]+\.\d+):(\d+):(-?\d+):/;
const ORACLE =
  /^([\da-f]{8}\.[\da-f]{8})\.([\da-f]{8})\.([\da-f]{4})\.[\da-f]{2}\.[\da-f]{4}:(\d+)\.(\d+)\.(\d+)/i;
const SQL_SERVER = /^[\da-f]{8}:[\da-f]{8}:[\da-f]{4}(?![\da-f])/i;

/** Undefined for an engine whose notation is not known to sort. */
function logPosition(text: string): string | undefined {
  const postgres = POSTGRES.exec(text);
  if (postgres) {
    const [first = 0n, last = 0n] = [postgresLsn(postgres[1]), postgresLsn(postgres[3])];
    // The greater is the change's own LSN or its commit's, and either orders one row's changes.
    return numbers(later(first, last), postgres[2]);
  }
  const oracle = ORACLE.exec(text);
  if (oracle) {
    const [, scn, subScn, row, log, block, offset] = oracle;
    return numbers(hexNumber(scn), hexNumber(subScn), log, block, offset, hexNumber(row));
  }
  const mysql = MYSQL.exec(text);
  if (mysql) return binlogPosition(mysql[1], mysql[2], mysql[3]);
  const sqlServer = SQL_SERVER.exec(text);
  return sqlServer ? numbers(hexNumber(sqlServer[0])) : undefined;
}
