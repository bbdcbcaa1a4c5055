import { describe, expect, it } from 'vitest';
import { compare } from '../../lib/event/order.js';
import { positionOf, snapshotOffset } from '../../lib/event/position.js';
import type { WAEvent } from '../../lib/event/wa-event.js';
import { kplAggregate } from '../../lib/testing/events.js';
import {
  canal,
  debezium,
  decode,
  dms,
  dynamoOnKinesis,
  eventOf,
  goldenGate,
  maxwell,
  striim,
} from './messages.js';

const at = (position: string, rest = {}) => dms({ 'stream-position': position, ...rest });
const read = { op: 'r' };

const histories: Record<string, object[]> = {
  'Debezium on PostgreSQL': [
    debezium({ lsn: null, snapshot: 'incremental', ts_ms: 1_600_000_000_000 }, read),
    debezium({ lsn: 99 }),
    debezium({ lsn: 200 }, read),
    debezium({ lsn: 150, sequence: '["210","150"]' }),
    debezium({ lsn: 160, sequence: '["210","160"]' }),
    debezium({ lsn: 1000, ts_ms: 1_800_000_000_001 }, read),
    debezium({ lsn: 1000, sequence: '[null,"1000"]' }),
    debezium({ lsn: 2n ** 60n }),
    debezium({ lsn: 2n ** 60n + 1n }),
  ],
  'Debezium on MySQL': [
    debezium({ file: 'bin.999999', pos: 90, row: 0, snapshot: 'true' }, { op: 'c' }),
    debezium({ file: 'bin.999999', pos: 90, row: 10 }, { transaction: { total_order: 9 } }),
    debezium({ file: 'bin.999999', pos: 90, row: 0 }, { transaction: { total_order: 10 } }),
    debezium({ file: 'bin.999999', pos: 100, row: 0 }),
    debezium({ file: 'bin.1000000', pos: 4, row: 0 }),
  ],
  'Debezium on SQL Server': [
    debezium({ commit_lsn: '00000027:00000758:0005', change_lsn: null }, read),
    debezium({
      commit_lsn: '00000027:00000ac0:0007',
      change_lsn: '00000027:00000700:0002',
      event_serial_no: 1,
    }),
    debezium({
      commit_lsn: '00000027:00000ac0:0007',
      change_lsn: '00000027:00000700:0002',
      event_serial_no: '2',
    }),
    debezium({
      commit_lsn: '00000028:00000001:0001',
      change_lsn: '00000027:00000001:0001',
      event_serial_no: 1,
    }),
  ],
  'Debezium on Oracle': [
    debezium({ scn: '100', commit_scn: null }, read),
    debezium({ scn: '90', commit_scn: '110', rs_id: '0x000001.0000000f.0010', ssn: 0 }),
    debezium({ scn: '90', commit_scn: '110', rs_id: '0x000001.0000000f.0010', ssn: 1 }),
    debezium({ scn: '90', commit_scn: '110', rs_id: '0x000001.00000010.0010', ssn: 0 }),
  ],
  'DMS on PostgreSQL': [
    dms({ operation: 'load', timestamp: '2023-01-01T00:00:00Z' }),
    at('00000002/7C007178.3.00000002/7C007178'),
    at('00000002/7C007178.10.00000002/7C007178'),
    at('00000003/00000010.2.00000003/00000010'),
  ],
  'DMS on MySQL': [
    at('bin.000009:900:0:950:77:bin.000009:800'),
    at('bin.000009:900:1:950:77:bin.000009:800'),
    at('bin.000009:1000:0:1100:5:bin.000009:990'),
    at('bin.000010:4:-1:90:6:bin.000010:4'),
  ],
  'DMS on Oracle': [
    at('00000000.01ab5068.00000001.0000.02.0000:88.67945.16'),
    at('00000000.01ab506a.00000001.0000.02.0000:89.2.16'),
  ],
  'DMS on SQL Server': [at('0000002b:000003a8:0003'), at('0000002b:000003b0:0001')],
  'DMS on another engine': [
    dms({ operation: 'load', timestamp: '2023-01-01T00:00:00Z' }),
    at('b', { 'commit-timestamp': '2024-01-01T00:00:01Z', timestamp: '2026-01-01T00:00:00Z' }),
    at('a', { 'commit-timestamp': '2024-01-01T00:00:02Z' }),
  ],
  'DMS with no position': [
    dms({ operation: 'load', timestamp: '2024-01-01T00:00:00.000000Z' }),
    dms(),
    dms({ timestamp: '2024-01-01T00:00:00.000003Z' }),
  ],
  Maxwell: [
    maxwell({ type: 'bootstrap-insert', ts: 1_600_000_000 }),
    maxwell({ position: 'm.000006:90', xid: 9, xoffset: 2 }),
    maxwell({ position: 'm.000006:90', xid: 9, commit: true }),
    maxwell({ position: 'm.000006:100', xid: 8, xoffset: 0 }),
  ],
  GoldenGate: [
    goldenGate({ pos: '-0000000000000000001' }),
    goldenGate(),
    goldenGate({ pos: '00000000010000000001' }),
  ],
  Striim: [
    striim({ OperationName: 'SELECT', TimeStamp: '2020-01-01T00:00:00.000-07:00' }),
    striim({ LSN: '0/F0', Sequence: 1 }),
    striim({ LSN: '0/100', Sequence: 1 }),
    striim({ LSN: '1/0', Sequence: 1 }),
  ],
  'DynamoDB on Kinesis': [
    dynamoOnKinesis({ ApproximateCreationDateTime: 1_700_000_000_123_456 }),
    dynamoOnKinesis({ ApproximateCreationDateTime: 1_700_000_000_124 }),
  ],
};

/** Feeds that only their arrival puts in order. */
const inOrder: Record<string, object[]> = {
  'Maxwell with no position': [
    maxwell({ type: 'bootstrap-insert', ts: 1_700_000_060 }),
    maxwell({ ts: 1_700_000_005 }),
    maxwell({ ts: 1_700_000_001 }),
    maxwell({ type: 'bootstrap-insert', ts: 1_700_000_061 }),
    maxwell({ ts: 1_700_000_002 }),
  ],
  Canal: [canal({ id: 900, es: 1_700_000_009_000 }), canal({ id: 1, es: 1_700_000_001_000 })],
  'one binlog position': [
    debezium({ file: 'bin.1', pos: 90, row: 1 }),
    debezium({ file: 'bin.1', pos: 90, row: 0, ts_ms: 5000 }),
  ],
  'a transaction that was open during a snapshot': [
    debezium({ lsn: 1000, sequence: '[null,"1000"]', ts_ms: 1_700_000_600_000 }, read),
    debezium({ lsn: 900, sequence: '[null,"900"]' }),
    debezium({ lsn: null, snapshot: 'incremental', ts_ms: 1_700_000_700_000 }, read),
    debezium({ lsn: 1100, sequence: '["1050","1100"]' }),
  ],
  'DMS with a reload': [
    dms(),
    dms({ operation: 'load', timestamp: '2024-01-01T00:00:00.000002Z' }),
    dms({ timestamp: '2024-01-01T00:00:00.000003Z' }),
  ],
};

function expectInOrder(events: WAEvent[]) {
  const positions = [positionOf(0, snapshotOffset(10n ** 17n)), ...events.map(({ position }) => position)];
  const verdicts = positions.map((a) => positions.map((b) => Math.sign(compare(a, b))));
  expect(verdicts).toEqual(positions.map((_, a) => positions.map((_, b) => Math.sign(a - b))));
  expect(positions.join('')).toMatch(/^[0-9a-z]+$/);
}

describe('order', () => {
  it.each(Object.entries(histories))('follows the source when %s arrives backwards', (_, history) => {
    expectInOrder(history.map((message, index) => eventOf(message, { sequence: 100 - index })));
  });

  it.each(Object.entries(inOrder))('follows arrival for %s', (_, history) => {
    expectInOrder(history.map((message, index) => eventOf(message, { sequence: 95 + index })));
  });

  it('breaks ties by sequence number and place in the aggregate, never by xid', () => {
    const packed = kplAggregate(
      Array.from({ length: 12 }, (_, index) => maxwell({ xid: 50 - index, commit: true })),
    );
    const events = [35n, 36n, 10n ** 55n].flatMap((sequence) => decode(packed, { sequence })) as WAEvent[];
    const positions = events.map(({ position }) => position);
    expect([...new Set(positions)].sort()).toEqual(positions);
    expect(positions).toHaveLength(36);
  });

  it('trusts only a time that a resend keeps to show a restart', () => {
    const committed = [
      debezium(),
      debezium({ lsn: 1 }, read),
      dms(),
      at('0000002b:000003a8:0003', { 'commit-timestamp': '2024-01-01T00:00:00Z' }),
    ];
    const others = [debezium({ lsn: 1, ts_ms: 0 }, { ts_ms: 5 }), at('0000002b:000003a8:0003')];
    expect(committed.map((each) => eventOf(each).fields.timeIsCommit)).toEqual([true, true, true, true]);
    expect(others.filter((each) => eventOf(each).fields.timeIsCommit)).toEqual([]);
  });
});

describe('identity', () => {
  const later = { timestamp: '2024-02-02T00:00:00Z' };
  it.each([
    [
      'Debezium',
      debezium({ lsn: 5, sequence: '["9","5"]' }, { ts_ms: 1 }),
      debezium({ lsn: 5 }, { ts_ms: 2 }),
    ],
    ['DMS', at('0000002b:000003a8:0003'), at('0000002b:000003a8:0003', later)],
    ['DMS on another engine', at('opaque'), at('opaque', later)],
    ['DMS with no position', dms(), dms()],
    ['Maxwell', maxwell({ xid: 1, xoffset: 0 }), maxwell({ xid: 1, xoffset: 0 })],
    ['GoldenGate', goldenGate({ current_ts: 'a' }), goldenGate({ current_ts: 'b' })],
    ['Striim', striim({ SCN: '5' }), striim({ SCN: '5' })],
    ['DynamoDB on Kinesis', dynamoOnKinesis(), dynamoOnKinesis()],
  ])('survives a resend by %s', (_, first, again) => {
    expect(eventOf(again).id).toBe(eventOf(first).id);
  });

  it.each([
    ['Maxwell', maxwell({ xid: 1 })],
    ['Canal', canal()],
    ['Striim', striim()],
  ])('keeps apart like changes that %s cannot tell apart, and survives our own redelivery', (_, message) => {
    const [first, second, redelivered] = [1, 2, 1].map((sequence) => eventOf(message, { sequence }).id);
    expect(second).not.toBe(first);
    expect(redelivered).toBe(first);
  });

  it('keeps apart different changes of one key at one position', () => {
    const [a, b] = ['a', 'b'].map(
      (v) => eventOf(goldenGate({ primary_keys: ['id'], after: { id: 1, v } })).id,
    );
    expect(a).not.toBe(b);
  });
});
