import { toItem } from '../../../lib/decode/attribute-value.js';
import { dynamoRecord, kinesisRecord } from '../../../lib/testing/events.js';
import { itemChange, NOON } from '../../support/lake.js';

const ms = (at: number) => (NOON + at) * 1000;
const row = (v: string, id = 1) => ({ id, v });

/** `at` is in seconds from noon. */
export function debezium(op: string, at: number, source: object, after?: any, before?: any, more = {}) {
  const message = { op, before, after, source: { db: 'shop', table: 'orders', ts_ms: ms(at), ...source } };
  const { id } = after ?? before ?? {};
  return kinesisRecord({ ...message, ...more }, id ? { partitionKey: JSON.stringify({ id }) } : {});
}

export const binlog = (pos: number, rowNumber = 0) => ({ file: 'binlog.000001', pos, row: rowNumber });
const INCREMENTAL = { snapshot: 'incremental' };
export const readAt = (lsn: number) => ({ snapshot: 'true', lsn, sequence: `[null,"${lsn}"]` });

export const maxwell = (type: string, at: number, data: object, more = {}) =>
  kinesisRecord({
    database: 'shop',
    table: 'orders',
    type,
    ts: NOON + at,
    primary_key_columns: ['id'],
    data,
    ...more,
  });

const striim = (OperationName: string, at: number, data?: object, before?: object) =>
  kinesisRecord({ metadata: { TableName: 'shop.orders', OperationName, TimeStamp: ms(at) }, data, before });

const dms = (operation: string, micros: number, data: object) =>
  kinesisRecord({
    data,
    metadata: {
      timestamp: `2024-03-01T12:00:00.000${micros}Z`,
      'record-type': 'data',
      operation,
      'schema-name': 'shop',
      'table-name': 'orders',
    },
  });

const inShard = (shard: number, record) => ({
  ...record,
  eventID: `shardId-00000000000${shard}:${record.kinesis.sequenceNumber}`,
});

/** Every one is of the same instant. */
const item = (id: number, before: string | undefined, after?: string) =>
  kinesisRecord({
    eventName: before ? (after ? 'MODIFY' : 'REMOVE') : 'INSERT',
    eventSource: 'aws:dynamodb',
    tableName: 'orders',
    dynamodb: {
      ApproximateCreationDateTime: ms(0),
      Keys: toItem({ id }),
      OldImage: before && toItem(row(before, id)),
      NewImage: after && toItem(row(after, id)),
    },
  });

export const TICKETS = { keyTemplates: { PK: '{v}#{id}' }, keyColumns: ['id'] };
export const ticket = (sequence: number, op: 'insert' | 'delete', PK: string) =>
  dynamoRecord({ table: 'orders', op, keys: { PK }, sequence, time: NOON });

/** `current` lists `id v`. Each record is a batch, so that a repeat is in another file. */
const story = (records: object[], current: string[], settings = {}) => ({
  settings,
  batches: records.map((record) => [record]),
  current,
});

const BY_ID = { keyColumns: ['id'] };
const TRUNCATES = { onTruncate: 'apply' };
const thereAndBack = (id: number, ...steps: string[]) =>
  steps.map(([from, to]) => debezium('u', 0, binlog(400), row(to, id), row(from, id)));

/** Lakes in which the text of positions, or the lake's key, would give the wrong rows. */
export const RANK_CASES = {
  reloads: story(
    [
      debezium('c', 0, { lsn: 1 }, row('old')),
      debezium('d', 0, { lsn: 2 }, undefined, row('gone', 2)),
      debezium('u', 9, { lsn: 3 }, row('later than its load', 3)),
      ...[1, 2, 3, 4].map((id) => debezium('r', 5, INCREMENTAL, row('loaded', id))),
      debezium('u', 4, { lsn: 4 }, row('waited', 4)),
      debezium('c', 0, { lsn: 1 }, row('old')),
    ],
    ['1 loaded', '2 loaded', '3 later than its load', '4 waited'],
  ),
  snapshotsAtAPosition: story(
    [
      debezium('c', 0, { lsn: 100 }, row('old')),
      debezium('u', 9, { lsn: 1100 }, row('newer', 3)),
      ...[1, 2, 3, 4].map((id) => debezium('r', 5, readAt(1000), row('loaded', id))),
      debezium('u', 4, { lsn: 900 }, row('was open', 2)),
      debezium('u', 6, { lsn: 1000 }, row('at its place', 4)),
    ],
    ['1 loaded', '2 was open', '3 newer', '4 at its place'],
  ),
  loadsAndTruncates: story(
    [
      debezium('r', 0, INCREMENTAL, row('cut')),
      debezium('r', 7, INCREMENTAL, row('cut by a truncate that waited', 4)),
      debezium('t', 5, { lsn: 50 }),
      debezium('r', 9, INCREMENTAL, row('reloaded', 2)),
      debezium('r', 9, readAt(60), row('read again', 5)),
      debezium('r', 1, readAt(10), row('late', 6)),
      debezium('c', 1, { lsn: 20 }, row('late', 3)),
      debezium('t', 5, { lsn: 50 }),
    ],
    ['2 reloaded', '5 read again'],
    TRUNCATES,
  ),
  timedLoads: story(
    [
      dms('update', 300, row('later')),
      dms('load', 200, row('loaded')),
      dms('load', 200, row('loaded', 2)),
      dms('update', 100, row('earlier', 2)),
    ],
    ['1 later', '2 loaded'],
    BY_ID,
  ),
  arrivalsAndShards: story(
    [
      maxwell('insert', 5, row('a')),
      maxwell('update', 4, row('waited')),
      inShard(1, maxwell('update', 8, row('in the next shard', 2))),
      maxwell('insert', 7, row('a', 2)),
      maxwell('insert', 7, row('a', 3)),
      maxwell('bootstrap-insert', 7, row('loaded', 3)),
    ],
    ['1 waited', '2 in the next shard', '3 loaded'],
  ),
  arrivalsThatMoveAndTruncate: story(
    [
      striim('INSERT', 9, row('cut', 9)),
      striim('TRUNCATE', 8),
      striim('INSERT', 7, row('a')),
      striim('UPDATE', 20, row('b'), { id: 1 }),
      striim('UPDATE', 10, { id: 2 }, { id: 1 }),
      ...[30, 31, 32, 33].map((at) => striim('UPDATE', at, { id: 2 }, { id: 1 })),
    ],
    ['2 b'],
    { ...BY_ID, ...TRUNCATES },
  ),
  resentMoveOfAList: story(
    [0, 1].flatMap(() => [
      striim('INSERT', 0, { id: 1, list: ['a'] }),
      striim('UPDATE', 1, { id: 2 }, { id: 1 }),
    ]),
    ['2 a'],
    { explode: 'list', columns: { id: 'id', n: 'item_index', v: 'item' }, keyColumns: ['id', 'n'] },
  ),
  oneInstant: story(
    [
      ...[item(1, 'b', 'c'), item(1, undefined, 'a'), item(1, 'a', 'b')],
      ...[item(2, 'b'), item(2, 'a', 'b')],
      ...[item(3, undefined, 'a'), item(3, 'a', 'b'), item(3, 'b', 'a'), item(3, 'a', 'b')],
    ],
    ['1 c', '3 b'],
  ),
  equalChanges: story(
    [...thereAndBack(1, 'ab', 'ba', 'ab'), ...thereAndBack(2, 'ab', 'bc', 'ab', 'bc')],
    ['1 b', '2 c'],
  ),
  movedItems: story(
    [
      ticket(1, 'insert', 'open#1'),
      ticket(2, 'insert', 'paid#1'),
      ticket(3, 'delete', 'open#1'),
      ticket(4, 'insert', 'open#2'),
      ticket(5, 'insert', 'paid#2'),
    ],
    ['1 paid', '2 open', '2 paid'],
    TICKETS,
  ),
  collidingKeys: story(
    [
      itemChange(1, '007', { v: 'a' }),
      itemChange(2, '7', { v: 'b' }),
      itemChange(3, '07'),
      itemChange(4, '7', { v: 'c' }),
    ],
    ['7 a', '7 c'],
    { columns: { id: { type: 'int' }, v: 'v' } },
  ),
  keyWithoutOldImages: story(
    [
      ...[1, 2, 3, 4].map((id) => debezium('c', 0, { lsn: id }, row('a', id))),
      debezium('u', 1, { lsn: 5 }, row('b')),
      debezium('d', 1, { lsn: 6 }, undefined, { id: 2 }),
      debezium('u', 1, { lsn: 7 }, row('b', 3), row('a', 3)),
      debezium('u', 1, { lsn: 8 }, row('a', 5), row('a', 4)),
    ],
    ['1 b', '3 b', '5 a'],
    { keyColumns: ['id', 'v'] },
  ),
};
