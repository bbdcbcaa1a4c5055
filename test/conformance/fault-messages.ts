// Short ways to write one record of each format, for the table `t`. `at` is seconds from NOON.
import { toItem } from '../../lib/decode/attribute-value.js';
import { kinesisRecord } from '../../lib/testing/index.js';

type Row = Record<string, any> | null;

const NOON = Date.UTC(2025, 4, 6, 12);
const ms = (at: number) => NOON + at * 1000;
export const instant = (at: number) => new Date(ms(at)).toISOString();

const kindOf = (before: Row, after: Row, ...[insert, update, remove]: string[]) =>
  before ? (after ? update : remove) : insert;
const changed = (before: Row, after: Row) =>
  before && after
    ? Object.fromEntries(Object.entries(before).filter(([name, old]) => after[name] !== old))
    : undefined;

export function debezium(op: string, at: number, source: object, before: Row, after: Row, more = {}) {
  const snapshot = op === 'r' ? 'true' : 'false';
  const message = {
    op,
    before,
    after,
    source: { db: 'shop', table: 't', ts_ms: ms(at), snapshot, ...source },
    ...more,
  };
  const id = (after ?? before)?.id;
  return kinesisRecord(message, id === undefined ? {} : { partitionKey: JSON.stringify({ id }) });
}

export const wal = (lsn: number | null, more = {}) => ({
  connector: 'postgresql',
  schema: 'public',
  lsn,
  ...more,
});
export const binlog = (file: number, pos: number, row = 0) => ({
  connector: 'mysql',
  file: `binlog.00000${file}`,
  pos,
  row,
});

export const maxwell = (at: number, before: Row, after: Row, more = {}) =>
  kinesisRecord({
    database: 'shop',
    table: 't',
    type: kindOf(before, after, 'insert', 'update', 'delete'),
    ts: ms(at) / 1000,
    primary_key_columns: ['id'],
    data: after ?? before,
    old: changed(before, after),
    ...more,
  });

export const canal = (at: number, before: Row, after: Row, more = {}) =>
  kinesisRecord({
    database: 'shop',
    table: 't',
    type: kindOf(before, after, 'INSERT', 'UPDATE', 'DELETE'),
    isDdl: false,
    es: ms(at),
    pkNames: ['id'],
    mysqlType: { id: 'int', v: 'varchar(20)' },
    data: [after ?? before],
    old: before && after && [changed(before, after)],
    ...more,
  });

export const dms = (operation: string, at: number, data: Row, metadata = {}, before?: Row) =>
  kinesisRecord({
    data,
    'before-image': before,
    metadata: {
      timestamp: instant(at),
      'record-type': 'data',
      operation,
      'schema-name': 'shop',
      'table-name': 't',
      ...metadata,
    },
  });

/** What `IncludeTransactionDetails` adds. */
export const details = (at: number, offset: number) => ({
  'commit-timestamp': instant(at),
  'stream-position': `binlog.000002:${offset}:0:${offset + 30}:${offset}:binlog.000002:${offset - 30}`,
  'transaction-id': offset,
  'transaction-record-id': 1,
});

export const goldenGate = (at: number, pos: number, before: Row, after: Row, table = 't') =>
  kinesisRecord({
    table: `SHOP.${table}`,
    op_type: kindOf(before, after, 'I', 'U', 'D'),
    op_ts: instant(at).replace('T', ' ').replace('Z', '000'),
    pos: `${pos}`.padStart(20, '0'),
    primary_keys: ['id'],
    before: before ?? undefined,
    after: after ?? undefined,
  });

export const striim = (at: number, before: Row, after: Row, metadata = {}) =>
  kinesisRecord({
    metadata: {
      TableName: 'SHOP.t',
      OperationName: kindOf(before, after, 'INSERT', 'UPDATE', 'DELETE'),
      TimeStamp: ms(at),
      ...metadata,
    },
    data: after ?? before,
    before: after && before,
  });

export const dynamoOnKinesis = (at: number, keys: object, before: Row, after: Row) =>
  kinesisRecord({
    eventID: crypto.randomUUID(),
    eventName: kindOf(before, after, 'INSERT', 'MODIFY', 'REMOVE'),
    eventSource: 'aws:dynamodb',
    tableName: 't',
    dynamodb: {
      ApproximateCreationDateTime: ms(at),
      Keys: toItem({ ...keys }),
      OldImage: before ? toItem({ ...keys, ...before }) : undefined,
      NewImage: after ? toItem({ ...keys, ...after }) : undefined,
    },
  });
