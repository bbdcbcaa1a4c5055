import { describe, expect, it } from 'vitest';
import { formatType } from '../../lib/event/type-name.js';
import { debezium, eventOf, plain, reasonOf, withSchema } from './messages.js';

const time = (name: string) => ({ type: 'int64', name: `io.debezium.time.${name}` });
const decimal = { type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } };

describe('Debezium', () => {
  it("says that MongoDB's connector is not supported", () => {
    const source = { connector: 'mongodb', db: 'shop', collection: 'orders' };
    expect(reasonOf({ op: 'c', source, after: '{"_id":1}' })).toContain('MongoDB connector');
  });

  it.each([
    [decimal, '+y4=', 'decimal', -12.34],
    [decimal, 'AIA=', 'decimal', 1.28],
    [
      { type: 'struct', name: 'io.debezium.data.VariableScaleDecimal' },
      { scale: 1, value: '/w==' },
      'decimal',
      -0.1,
    ],
    [time('Date'), -1, 'date', '1969-12-31'],
    [time('Time'), 1500, 'time', '00:00:01.5'],
    [time('MicroTime'), -1_000_000, 'time', '-00:00:01'],
    [time('MicroTimestamp'), -86_400_000_001, 'datetime', '1969-12-30T23:59:59.999999'],
    [time('MicroTimestamp'), 9223372036825200000n, 'datetime', 'infinity'],
    [time('NanoTimestamp'), 1734382927000000001n, 'datetime', '2024-12-16T21:02:07.000000001'],
    [time('ZonedTimestamp'), '2024-03-01T01:30:00+02:00', 'timestamp', '2024-02-29T23:30:00Z'],
    [time('IsoDate'), '2024-03-01Z', 'date', '2024-03-01'],
    [{ type: 'string', name: 'io.debezium.data.Json' }, '{"k": 1}', 'json', { k: 1 }],
    [
      { type: 'bytes', name: 'io.debezium.data.Bits', parameters: { length: '10' } },
      'AQI=',
      'string',
      '1000000001',
    ],
    [{ type: 'array', items: time('Date') }, [0, null], 'list<date>', ['1970-01-01', null]],
    [
      { type: 'struct', fields: [{ field: 'on', ...time('Date') }] },
      { on: 1 },
      'struct<on:date>',
      { on: '1970-01-02' },
    ],
    [{ type: 'int32', default: 5 }, null, 'int', null],
  ])('reads %j', (declaration, value, type, expected) => {
    const { schema, payload } = withSchema({ c: [declaration, value] });
    for (const message of [
      { schema, payload },
      { payload, schema },
    ]) {
      const { image, table } = eventOf(message);
      expect(plain(image.c)).toEqual(expected);
      expect(formatType(table.types.get('c'))).toBe(type);
    }
  });

  it('reads {scale, value} without a schema', () => {
    expect(String(eventOf(debezium({}, { after: { n: { scale: 2, value: '+y4=' } } })).image.n)).toBe(
      '-12.34',
    );
  });

  it('takes every spelling of the placeholder for an unchanged column', () => {
    const text = '__debezium_unavailable_value';
    const bytes = Buffer.from(text);
    const large = {
      text,
      bytes: bytes.toString('base64'),
      texts: [text],
      ints: [...bytes],
      hstore: { [text]: text },
    };
    const event = eventOf(debezium({}, { before: { id: 1, text }, after: { id: 1, ...large } }));
    expect([event.image, event.beforeImage]).toEqual([{ id: 1 }, { id: 1 }]);
    expect(event.fields.unchanged).toEqual(Object.keys(large));
  });

  it('takes the key from the partition key, and refuses a delete that has none', () => {
    const keyless = debezium({}, { op: 'd', after: null });
    expect(reasonOf(keyless)).toMatch(/no before image/);
    expect(eventOf(keyless, { partitionKey: '{"schema":{},"payload":{"id":7}}' }).image).toEqual({ id: 7 });
    expect(eventOf(debezium(), { partitionKey: '{"id":1}' }).table.key).toEqual(['id']);
    expect(eventOf(debezium(), { partitionKey: '{"other":1}' }).table.key).toBeUndefined();
  });

  it('reads flattened rows, whatever their columns are called', () => {
    const row = { type: 'x', database: 'y' };
    const event = eventOf({ ...row, __deleted: 'true', __table: 't', __source_lsn: 9 });
    expect([event.op, event.table.name, event.image]).toEqual(['delete', 't', row]);
    expect(event.position > eventOf({ ...row, __op: 'c', __table: 't', __lsn: 8 }).position).toBe(true);
  });

  it("names a flattened row's table from its schema", () => {
    const schema = { type: 'struct', name: 'server.s.t.Value', fields: [{ field: 'on', ...time('Date') }] };
    const { table, image } = eventOf({ schema, payload: { on: 0 } });
    expect([table.schema, table.name, String(image.on)]).toEqual(['s', 't', '1970-01-01']);
  });
});
