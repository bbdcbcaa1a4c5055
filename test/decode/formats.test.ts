import { describe, expect, it } from 'vitest';
import { Marker } from '../../lib/decode/decoded.js';
import { weaknessesOf } from '../../lib/decode/weaknesses.js';
import { coerce } from '../../lib/event/coerce.js';
import { BadRecord, messageOf } from '../../lib/event/errors.js';
import type { WAEvent } from '../../lib/event/wa-event.js';
import {
  canal,
  debezium,
  decode,
  dms,
  dynamoOnKinesis,
  eventOf,
  goldenGate,
  maxwell,
  plain,
  reasonOf,
  striim,
} from './messages.js';

describe('any message', () => {
  it.each([
    ['tombstone', ''],
    ['tombstone', 'null'],
    ['tombstone', { schema: null, payload: null }],
    ['heartbeat', { ts_ms: 1 }],
    ['transaction', { status: 'END', id: '1', event_count: 2 }],
    ['ddl', { source: {}, ddl: 'DROP TABLE t' }],
    ['control', debezium({}, { op: 'm' })],
    ['control', dms({ 'record-type': 'control', operation: 'create-table' })],
    ['control', dms({ 'table-name': 'awsdms_status' })],
    ['control', maxwell({ type: 'bootstrap-start' })],
    ['ddl', maxwell({ type: 'table-alter' })],
    ['ddl', canal({ type: 'ALTER', isDdl: true, data: null })],
    [
      'heartbeat',
      canal({ type: 'TIDB_WATERMARK', database: '', table: '', data: null, _tidb: { watermarkTs: 1 } }),
    ],
    ['transaction', canal({ type: 'XACOMMIT', data: null })],
    ['transaction', striim({ OperationName: 'COMMIT' })],
    ['ddl', striim({ OperationName: 'AlterColumns', OperationType: 'DDL' })],
  ])('that changes no row is a marker: %s %#', (kind, message) => {
    expect(decode(message)).toStrictEqual([new Marker(kind as any)]);
  });

  it.each([
    debezium({ lsn: 1 }, { op: 't', after: null }),
    dms({ 'record-type': 'control', operation: 'truncate-table' }, { data: undefined }),
    canal({ type: 'TRUNCATE', isDdl: true, data: null }),
    goldenGate({ op_type: 'T', after: undefined }),
    striim({ OperationName: 'Truncate' }, { data: null }),
  ])('that empties a table is a truncate: %#', (message) => {
    expect(eventOf(message).op).toBe('truncate');
  });

  it('keeps every digit of its numbers', () => {
    const text = JSON.stringify(maxwell({ data: { n: 0 } })).replace('"n":0', '"n":6705362103919221351.50');
    expect(String(eventOf(text).image.n)).toBe('6705362103919221351.50');
  });

  it('of no known format is refused, by its field names alone', () => {
    expect(reasonOf({ order: 'secret', 'a@example.com': 1 })).toMatch(
      /found an object with the fields order;/,
    );
    expect(reasonOf('secret')).toBe('the text is not valid JSON');
    expect(reasonOf(Buffer.from([0x1f, 0x8b]))).toMatch(/not UTF-8/);
  });

  it('shares its table with the others of that table', () => {
    expect(eventOf(canal()).table).toBe(eventOf(canal()).table);
    expect(eventOf(maxwell({ database: 'a', table: 'bc' })).table).not.toBe(
      eventOf(maxwell({ database: 'ab', table: 'c' })).table,
    );
  });
});

describe('DMS', () => {
  it('takes the before image from a field of any name, or from BI_ columns', () => {
    expect(eventOf(dms({}, { previous: { id: 2 } })).beforeImage).toEqual({ id: 2 });
    expect(eventOf(dms({}, { 'before-image': {} })).beforeImage).toBeUndefined();
    const { image, beforeImage } = eventOf(dms({}, { data: { id: 1, BI_id: 2, BI_note: 'x' } }));
    expect([image, beforeImage]).toEqual([{ id: 1 }, { id: 2, note: 'x' }]);
  });
});

describe('Maxwell', () => {
  it('rebuilds the whole before image', () => {
    const event = eventOf(maxwell({ old: { v: null }, primary_key_columns: ['id'], xid: 7 }));
    expect(event.beforeImage).toEqual({ id: 1, v: null });
    expect(event.table.key).toEqual(['id']);
    expect(event.metadata).toMatchObject({ TableName: 'd.t', OperationName: 'UPDATE', xid: 7 });
  });
});

describe('Canal', () => {
  it('reads text by its MySQL type', () => {
    const mysqlType = {
      n: 'int(4) zerofill',
      e: "enum('a','it''s')",
      s: "set('a','b','c')",
      b: 'bit(4)',
      x: 'blob',
      d: 'date',
      j: 'json',
    };
    const data = [{ n: '0012', e: '2', s: '5', b: '10', x: '\0ÿ', d: '0000-00-00', j: '{"a":1}' }];
    expect(plain(eventOf(canal({ mysqlType, data })).image)).toEqual({
      n: 12,
      e: "it's",
      s: 'a,c',
      b: '1010',
      x: 'AP8=',
      d: '0000-00-00',
      j: { a: 1 },
    });
  });

  it('pairs each row with its old values, and sets aside only a bad row', () => {
    const data = [{ id: '1', v: 'a' }, { id: 'x' }, { id: '3', v: 'c' }];
    const [first, second, third] = decode(canal({ data, old: [{ v: null }, {}, { id: '4' }] })) as WAEvent[];
    expect(plain(first.beforeImage)).toEqual({ id: 1, v: null });
    expect(second).toBeInstanceOf(BadRecord);
    expect(plain(third.beforeImage)).toEqual({ id: 4, v: 'c' });
  });
});

describe('GoldenGate', () => {
  it('writes times that fit a time column', () => {
    const { image } = eventOf(goldenGate({ after: { at: '2021-03-04:05:06:07.123456000' } }));
    expect(String(coerce(image.at, { kind: 'timestamp' }))).toBe('2021-03-04T05:06:07.123456Z');
  });

  it('names the row formatter when a message has no images', () => {
    expect(reasonOf({ table: 'S.T', op_type: 'I', ID: 1 })).toContain('not json_row');
  });

  it('leaves absent columns unchanged, and finds a key that only the before image has', () => {
    const event = eventOf(
      goldenGate({ table: 'PDB.S.T', primary_keys: ['id'], before: { id: 1 }, after: { v: 'b' } }),
    );
    expect(event.image).toEqual({ id: 1, v: 'b' });
    expect(event.table).toMatchObject({ schema: 'S', name: 'T', format: { absent: 'unchanged' } });
  });
});

describe('Striim', () => {
  const positional = { data: ['COMPANY 5A', null, '0916'], before: ['COMPANY 1', null, null] };

  it('numbers positional values, and leaves nulls out of the before image', () => {
    const event = eventOf(striim({}, positional));
    expect(event.table.positional).toBe(true);
    expect(event.data).toEqual(positional.data);
    expect(event.beforeImage).toEqual({ 0: 'COMPANY 1' });
  });

  it('names them from columns', () => {
    const event = eventOf(striim({}, { ...positional, columns: ['NAME', 'CITY', 'EXP'] }));
    expect(event.image).toEqual({ NAME: 'COMPANY 5A', CITY: null, EXP: '0916' });
    expect(event.table.positional).toBeUndefined();
    expect(reasonOf(striim({}, { ...positional, columns: ['NAME'] }))).toMatch(/more values than/);
  });

  it('reads an array of events, with the deleted row in data', () => {
    const events = decode([
      striim({ OperationName: 'SELECT' }),
      striim({ OperationName: 'DELETE' }),
    ]) as WAEvent[];
    expect(events.map(({ op, image }) => [op, image.id])).toEqual([
      ['snapshot', 1],
      ['delete', 1],
    ]);
  });

  it('refuses a key change that hides the old key', () => {
    expect(reasonOf(striim({ PK_UPDATE: 'true' }))).toMatch(/old one/);
  });
});

describe('weaknessesOf', () => {
  it.each([
    [dms(), /IncludeTransactionDetails/],
    [dms(), /EnableBeforeImage/],
    [maxwell(), /output_binlog_position/],
    [debezium(), /format.value.schemas.enable=true and .*key.schemas.enable=false/],
    [{ id: 1, __op: 'c', __table: 't' }, /rewrite/],
    [dynamoOnKinesis(), /MICROSECOND/],
    [striim({}, { data: [1] }), /sourceColumns/],
  ])('names the fix: %#', (message, fix) => {
    expect(weaknessesOf(eventOf(message)).map(messageOf).join('\n')).toMatch(fix);
  });

  it('finds none in a well-set producer', () => {
    expect(weaknessesOf(eventOf(maxwell({ position: 'm.1:4', primary_key_columns: ['id'] })))).toEqual([]);
  });
});
