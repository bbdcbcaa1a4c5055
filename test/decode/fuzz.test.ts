import { hash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Marker } from '../../lib/decode/decoded.js';
import { KPL_MAGIC } from '../../lib/decode/kpl.js';
import { arrivalOf, decodeRecord, sequenceNumberOf } from '../../lib/decode/record.js';
import { weaknessesOf } from '../../lib/decode/weaknesses.js';
import { BadRecord } from '../../lib/event/errors.js';
import { dynamoRecord, kinesisRecord, kplAggregate } from '../../lib/testing/events.js';
import {
  canal,
  debezium,
  decode,
  dms,
  dynamoOnKinesis,
  goldenGate,
  maxwell,
  reasonOf,
  striim,
  withSchema,
} from './messages.js';

const SECRET = 'hunter2';
const settings = { seed: 20_240_101, numRuns: Number(process.env.FUZZ_RUNS ?? 4000) };

const messages = [
  debezium({ lsn: 1, sequence: '["1","1"]' }, { before: { n: { scale: 1, value: 'AQ==' } } }),
  debezium({ scn: '1', commit_scn: '2', rs_id: '1.2.3', ssn: 0 }),
  debezium({ file: 'b.1', pos: 1, row: 0 }),
  { id: 1, __op: 'u', __table: 't', __source_ts_ms: 1, __deleted: 'false' },
  withSchema({
    d: [{ type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } }, 'AQ=='],
    b: [{ type: 'bytes', name: 'io.debezium.data.Bits', parameters: { length: '9' } }, 'AQ=='],
    t: [{ type: 'array', items: { type: 'int64', name: 'io.debezium.time.Timestamp' } }, [1]],
    j: [{ type: 'string', name: 'io.debezium.data.Json' }, '{}'],
  }),
  dms({ 'stream-position': '2/7C.3.2/7C', 'transaction-record-id': 1 }, { before: { id: 1 } }),
  maxwell({
    position: 'm.1:4',
    gtid: 'a:1',
    xid: 1,
    xoffset: 0,
    old: { v: 'b' },
    primary_key_columns: ['id'],
  }),
  canal({
    mysqlType: { e: "enum('a')", b: 'bit(2)', x: 'blob' },
    data: [{ e: '1', b: '1', x: 'x' }],
    old: [{ e: '0' }],
  }),
  goldenGate({ primary_keys: ['id'], before: { id: 1 } }),
  [striim({ LSN: '0/1', Sequence: 1 }, { data: [1], before: [2], columns: ['id'], userdata: {} })],
  dynamoOnKinesis({ OldImage: { l: { L: [{ M: { b: { BS: ['QVE9PQ=='] } } }] }, s: { NS: ['1'] } } }),
];

const hostile = fc.oneof(
  fc.constantFrom(
    SECRET,
    { a: SECRET },
    [SECRET],
    undefined,
    null,
    '',
    0,
    -1,
    1.5,
    1e21,
    1e308,
    '9'.repeat(2000),
    [],
    {},
  ),
  fc.constantFrom(
    { toString: 1 },
    [{ toString: 1 }],
    '__proto__',
    'constructor',
    '0001-01-01T00:00:00+05:00',
  ),
  fc.jsonValue({ maxDepth: 2 }),
);
const edits = fc.array(fc.tuple(fc.nat(), hostile), { minLength: 1, maxLength: 3 });

function slotsOf(node: any): [any, string][] {
  if (typeof node !== 'object' || node === null) return [];
  return Object.keys(node).flatMap((name) => [[node, name] as [any, string], ...slotsOf(node[name])]);
}

function damage(original: object, changes: [number, unknown][]): any {
  const copy = structuredClone(original);
  for (const [place, value] of changes) {
    const slots = slotsOf(copy);
    const [parent, name] = slots[place % slots.length];
    parent[name] = structuredClone(value);
  }
  return copy;
}

function check(record: any): void {
  const decoded = decodeRecord(record);
  expect(decoded.length).toBeGreaterThan(0);
  sequenceNumberOf(record);
  arrivalOf(record);
  for (const each of decoded) {
    if (each instanceof BadRecord) expect(each.message).not.toContain(SECRET);
    else if (!(each instanceof Marker)) {
      expect(`${each.position} ${each.id}`).toMatch(/^[0-9a-z]+ [\w-]{22}$/);
      weaknessesOf(each);
    }
  }
}

const sealed = (body: Uint8Array) => Buffer.concat([KPL_MAGIC, body, hash('md5', body, 'buffer')]);

describe('any input gives events, markers or bad records, and no reason holds a value', () => {
  it('for damaged messages', () => {
    const property = fc.property(fc.constantFrom<object>(...messages), edits, (message, changes) =>
      check(kinesisRecord(JSON.stringify(damage(message, changes)))),
    );
    fc.assert(property, settings);
  });

  it('for damaged records', () => {
    const image = { n: 1, m: { l: [new Set(['a'])] }, b: Buffer.from('b') };
    const records = [
      dynamoRecord({
        table: 't',
        op: 'update',
        keys: { id: 1 },
        newImage: image,
        oldImage: image,
        sequence: 1,
        time: 1,
      }),
      kinesisRecord(maxwell(), { arrival: 1 }),
    ];
    fc.assert(
      fc.property(fc.constantFrom(...records), edits, (record, changes) => check(damage(record, changes))),
      settings,
    );
    for (const record of [null, 1, 'text', [], {}]) check(record);
  });

  it('for any bytes, bare or in an aggregate with a true checksum', () => {
    const body = kplAggregate([maxwell(), dms()]).subarray(4, -16);
    const property = fc.property(fc.uint8Array(), fc.nat(body.length), (bytes, at) => {
      check(kinesisRecord(bytes));
      check(
        kinesisRecord(sealed(Buffer.concat([body.subarray(0, at), bytes, body.subarray(at + bytes.length)]))),
      );
    });
    fc.assert(property, { ...settings, numRuns: 1000 });
  });
});

describe('limits', () => {
  it('refuses an aggregate with a false length or checksum', () => {
    expect(reasonOf(sealed(Buffer.from([0x1a, 0xff, 0xff, 0xff, 0xff, 0x0f])))).toMatch(/KPL/);
    expect(reasonOf(sealed(Buffer.alloc(100, 0xff)))).toMatch(/KPL/);
    expect(reasonOf(kplAggregate([maxwell()]).subarray(0, -1))).toMatch(/KPL/);
  });

  it('sets aside only the bad message of an aggregate', () => {
    const decoded = decode(kplAggregate([maxwell(), '{', maxwell()]));
    expect(decoded.map((each) => each instanceof BadRecord)).toEqual([false, true, false]);
  });

  it.each([65, 100_000])('refuses %i levels of nesting, and takes 64', (depth) => {
    const nested = (message: object, levels: number, open: string, close: string) =>
      JSON.stringify(message).replace('"@"', open.repeat(levels) + close.repeat(levels));
    for (const [message, open, close] of [
      [maxwell({ data: { v: '@' } }), '[', ']'],
      [dynamoOnKinesis({ ApproximateCreationDateTime: 1, NewImage: { v: '@' } }), '{"L":[', ']}'],
    ] as const) {
      expect(reasonOf(nested(message, depth, open, close))).toMatch(/deeper than 64/);
      expect(decode(nested(message, 64, open, close))[0]).not.toBeInstanceOf(BadRecord);
    }
  });
});
