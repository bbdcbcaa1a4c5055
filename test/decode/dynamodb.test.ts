import { describe, expect, it } from 'vitest';
import { arrivalOf, decodeRecord, sequenceNumberOf } from '../../lib/decode/record.js';
import { Decimal } from '../../lib/event/decimal.js';
import { SetupError } from '../../lib/event/errors.js';
import { dynamoRecord, kinesisRecord } from '../../lib/testing/events.js';
import { dynamoOnKinesis, eventOf } from './messages.js';

const record = (rest = {}): any =>
  dynamoRecord({ table: 'Orders', op: 'insert', keys: { id: 'a' }, sequence: 1, ...rest });
const decodeOne = (each: any): any => decodeRecord(each)[0];
const bytes = Buffer.from([0, 255, 16]);

describe('DynamoDB', () => {
  it('keeps every attribute type exact', () => {
    const big = new Decimal('12345678901234567890.123456789012345678');
    const values = {
      big,
      bytes,
      yes: true,
      none: null,
      empty: '',
      list: [{ big }],
      ...JSON.parse('{"__proto__":"p"}'),
    };
    const { image } = decodeOne(
      record({ newImage: { ...values, ns: new Set([big]), ss: new Set(['x']), bs: new Set([bytes]) } }),
    );
    expect(image).toEqual({ id: 'a', ...values, ns: [big], ss: ['x'], bs: [bytes] });
    expect(Object.keys(image)).toContain('__proto__');
  });

  it('orders by stream, then by sequence number as a number', () => {
    const records = [
      { sequence: 9n * 10n ** 20n },
      { sequence: 10n ** 21n },
      { streamLabel: '2024-01-01T00:00:00.001' },
    ];
    const positions = records.map((each) => decodeOne(record(each)).position);
    expect([...new Set(positions)].sort()).toEqual(positions);
  });

  it('gives a delete its old image or its key, and marks an expiry', () => {
    expect(decodeOne(record({ op: 'delete' })).image).toEqual({ id: 'a' });
    const expired = decodeOne(record({ op: 'delete', oldImage: { v: 'x' }, expired: true }));
    expect([expired.image, expired.fields.expired]).toEqual([{ id: 'a', v: 'x' }, true]);
  });

  it('stops at a stream with no new images, unless it was forwarded to Kinesis', () => {
    const keysOnly = record();
    keysOnly.dynamodb.StreamViewType = 'KEYS_ONLY';
    expect(() => decodeRecord(keysOnly)).toThrow(SetupError);
    expect(decodeOne(kinesisRecord(keysOnly)).message).toMatch(/NEW_AND_OLD_IMAGES/);
  });

  it('decodes binary twice on Kinesis, and reads microseconds', () => {
    const NewImage = { b: { B: btoa(bytes.toString('base64')) } };
    const event = eventOf(dynamoOnKinesis({ NewImage, ApproximateCreationDateTime: 1_700_000_000_123_456 }));
    expect(event.image.b).toEqual(bytes);
    expect(String(event.time)).toBe('2023-11-14T22:13:20.123456Z');
  });

  it('tells the sequence number and arrival of both kinds of record', () => {
    const records = [record({ sequence: 5, time: 7 }), kinesisRecord('', { sequence: 5, arrival: 7 })];
    for (const each of records)
      expect([sequenceNumberOf(each), arrivalOf(each)]).toEqual(['5', new Date(7000)]);
  });
});
