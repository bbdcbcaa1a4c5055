import { dynamoRecord, kinesisRecord } from '../../lib/testing/events.js';
import type { Random } from './random.js';

export interface SourceRow {
  id: number;
  a: string;
  b: number | null;
  c: string | null;
}

/** `at` counts changes from 1. */
export interface Change {
  at: number;
  before?: SourceRow;
  after?: SourceRow;
}

/** Random changes to a table, and the rows that they leave.  */
export function randomHistory(
  random: Random,
  count: number,
  keyCount: number,
  { keyChanges = false, keyReuse = false } = {},
) {
  const slots = Array.from({ length: keyCount }, (_, id) => ({
    id,
    row: undefined as SourceRow | undefined,
  }));
  let nextId = keyCount;
  const changes = Array.from({ length: count }, (_, index): Change => {
    const at = index + 1;
    const slot = random.oneOf(slots);
    const before = slot.row;
    const fresh = {
      a: `a${at}`,
      b: random.chance(0.2) ? null : at,
      c: random.chance(0.2) ? null : `c "${at}", \\`,
    };
    if (before && random.chance(0.2)) slot.row = undefined;
    else {
      if (before && keyChanges && random.chance(0.15)) {
        const free = keyReuse ? random.below(keyCount + 2) : nextId++;
        if (slots.every(({ id }) => id !== free)) slot.id = free;
      }
      const changed = Object.entries(fresh).filter(() => !before || random.chance(0.5));
      slot.row = { ...before, ...Object.fromEntries(changed), id: slot.id } as SourceRow;
    }
    return { at, before, after: slot.row };
  });
  const rows = slots.flatMap(({ row }) => row ?? []).sort((a, b) => a.id - b.id);
  return { changes, rows };
}

interface Source {
  table?: string;
  key?: string[];
  /** For the formats that can leave unchanged columns out. */
  wholeImages?: boolean;
}

const secondsOf = ({ at }: Change) => 1_700_000_000 + at;
const isoOf = (change: Change) => new Date(secondsOf(change) * 1000).toISOString();
const kindOf = <T>({ before, after }: Change, insert: T, update: T, remove: T) =>
  !before ? insert : after ? update : remove;
const only = (row, test) =>
  row && Object.fromEntries(Object.entries(row).filter(([name, value]) => test(value, name)));
const withoutNulls = (row) => only(row, (value) => value !== null);
const differing = (row, other) => only(row, (value, name) => other?.[name] !== value);
const asText = (row) =>
  row &&
  Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, value === null ? null : String(value)]),
  );

function dynamoOf(change: Change, { table = 't', key = ['id'] }: Source = {}) {
  return dynamoRecord({
    table,
    op: kindOf(change, 'insert', 'update', 'delete'),
    keys: only(change.after ?? change.before, (_, name) => key.includes(name)),
    newImage: withoutNulls(change.after),
    oldImage: withoutNulls(change.before),
    sequence: 10n ** 21n - 50n + BigInt(change.at),
    time: secondsOf(change),
  });
}

const images = ({ before, after }: Change) => ({ before, after });
const MYSQL_TYPES = { b: 'int', qty: 'int', price: 'decimal(38,5)' };
const mysqlTypes = (row) =>
  Object.fromEntries(
    Object.keys(row).map((name) => [
      name,
      MYSQL_TYPES[name] ?? (typeof row[name] === 'number' ? 'int' : 'text'),
    ]),
  );

function partialImages({ before, after }: Change) {
  return before && after
    ? { before: { id: before.id }, after: { id: after.id, ...differing(after, before) } }
    : { before, after };
}

/** Each format's record for a change. Every call is a new send, with a new Kinesis sequence number. */
export const formats: Record<string, (change: Change, source?: Source) => any> = {
  dynamodb: dynamoOf,
  'dynamodb on kinesis'(change, { table = 't' } = {}) {
    const { eventName, dynamodb: { SequenceNumber, ...images } = {} } = dynamoOf(change);
    const dynamodb = { ...images, ApproximateCreationDateTime: secondsOf(change) * 1000 };
    return kinesisRecord({
      eventName,
      eventSource: 'aws:dynamodb',
      tableName: table,
      recordFormat: 'application/json',
      dynamodb,
    });
  },
  debezium(change, { table = 't' } = {}) {
    const { at, before = null, after = null } = change;
    const toasted = before && after?.c && after.c === before.c ? { c: '__debezium_unavailable_value' } : {};
    const source = {
      connector: 'postgresql',
      db: 'd',
      schema: 's',
      table,
      lsn: 90 + at,
      ts_ms: secondsOf(change) * 1000,
    };
    return kinesisRecord({
      op: kindOf(change, 'c', 'u', 'd'),
      before: before && { id: before.id },
      after: after && { ...after, ...toasted },
      source,
    });
  },
  dms: (change, { table = 't' } = {}) =>
    kinesisRecord({
      data: withoutNulls(change.after ?? change.before),
      'before-image': change.after && change.before && { id: change.before.id },
      metadata: {
        timestamp: isoOf(change),
        'commit-timestamp': isoOf(change),
        'record-type': 'data',
        operation: kindOf(change, 'insert', 'update', 'delete'),
        'schema-name': 's',
        'table-name': table,
        'transaction-id': change.at,
        'transaction-record-id': 1,
        'stream-position':
          `00000002/${change.at.toString(16).padStart(8, '0')}.1.00000002/${change.at.toString(16).padStart(8, '0')}`.toUpperCase(),
      },
    }),
  maxwell: (change, { table = 't' } = {}) =>
    kinesisRecord({
      database: 's',
      table,
      type: kindOf(change, 'insert', 'update', 'delete'),
      ts: secondsOf(change),
      position: `binlog.00000${change.at > 40 ? 2 : 1}:${change.at > 40 ? change.at - 40 : change.at}`,
      data: change.after ?? change.before,
      old: change.after && differing(change.before, change.after),
    }),
  canal: (change, { table = 't' } = {}) =>
    kinesisRecord({
      database: 's',
      table,
      type: kindOf(change, 'INSERT', 'UPDATE', 'DELETE'),
      isDdl: false,
      es: secondsOf(change) * 1000,
      id: change.at,
      pkNames: ['id'],
      mysqlType: mysqlTypes(change.after ?? change.before),
      data: [asText(change.after ?? change.before)],
      old: change.after && change.before ? [asText(differing(change.before, change.after))] : null,
    }),
  goldengate: (change, { table = 't', wholeImages } = {}) =>
    kinesisRecord({
      table: `s.${table}`,
      op_type: kindOf(change, 'I', 'U', 'D'),
      op_ts: isoOf(change).replace('T', ' ').replace('Z', '000'),
      pos: String(change.at).padStart(20, '0'),
      ...(wholeImages ? images(change) : partialImages(change)),
    }),
  striim(change, { table = 't', wholeImages } = {}) {
    const { before, after } = wholeImages ? images(change) : partialImages(change);
    const metadata = {
      TableName: `s.${table}`,
      OperationName: kindOf(change, 'INSERT', 'UPDATE', 'DELETE'),
      SCN: String(change.at),
      TimeStamp: isoOf(change),
    };
    return kinesisRecord({ metadata, data: after ?? before, before: after ? (before ?? null) : null });
  },
};

export const HISTORY_TABLES = `
  CREATE TABLE t (id int PRIMARY KEY, a varchar(20) NOT NULL, b int, c text);
  CREATE TABLE t_log (id int, a text, b int, c text, operation varchar(20), event_id varchar(30), pos varchar(200))`;

export const HISTORY_MAPPINGS = [
  { name: 'replica', source: 't', sql: { table: 't' } },
  {
    name: 'log',
    source: 't',
    sql: {
      table: 't_log',
      mode: 'log',
      logPreviousValues: false,
      operationColumn: 'operation',
      eventIdColumn: 'event_id',
      positionColumn: 'pos',
    },
  },
];
