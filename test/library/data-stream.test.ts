import { expect, it } from 'vitest';
import { DataStream } from '../../lib/library/data-stream.js';
import { textRows, typeNames } from '../support/files.js';

const orders = DataStream.fromValues({ id: 'int', px: 'decimal(38,5)', tags: 'list<string>' }, [
  [1, '10.5', ['a', 'b']],
  { id: 2, px: -3, tags: [] },
  { id: 3 },
]);
const ids = async (stream) => (await stream.collect()).map((row) => row.get('id'));

it('filters by function, async function or expression', async () => {
  expect(await ids(orders.filter((row) => Number(row.get('px')) > 0))).toEqual([1]);
  expect(await ids(orders.filter(async (row) => row.get('id') !== 1))).toEqual([2, 3]);
  expect(await ids(orders.filter('px < 0 OR px IS NULL'))).toEqual([2, 3]);
});

it('takes and drops across batches', async () => {
  const numbers = DataStream.fromValues(
    { id: 'int' },
    Array.from({ length: 5000 }, (_, id) => [id]),
  );
  expect(await ids(numbers.drop(2046).take(3))).toEqual([2046, 2047, 2048]);
  expect(await numbers.take(0).count()).toBe(0);
  expect(await numbers.drop(1).count()).toBe(4999);
  expect(() => numbers.take(-1)).toThrow(RangeError);
});

it('maps into the same schema or a new one', async () => {
  expect(await ids(orders.map((row) => ({ ...row.toObject(), id: Number(row.get('id')) * 2 })))).toEqual([
    2, 4, 6,
  ]);
  expect(await ids(orders.map((row) => [row.get('id')], { id: 'long' }))).toEqual([1n, 2n, 3n]);
});

it('adds, renames, removes, selects and explodes columns', async () => {
  const stream = orders
    .explode('tags')
    .renameField('tags', 'tag')
    .addField('loud', 'string', (row) => String(row.get('tag')).toUpperCase())
    .addField('day', 'date', '2024-01-01')
    .removeField('px');
  expect(await typeNames(stream)).toEqual({ id: 'int', tag: 'string', loud: 'string', day: 'date' });
  expect(await textRows(stream.select('loud', 'id'))).toEqual([
    ['A', '1'],
    ['B', '1'],
  ]);
});

it('unites streams by column name', async () => {
  expect(await ids(orders.union(orders.select('tags', 'px', 'id').take(1)))).toEqual([1, 2, 3, 1]);
});

it.each([
  ['int', 1, 'long', 2n ** 60n, 'long'],
  ['int', 1, 'float', 0.5, 'double'],
  ['long', 2n ** 60n, 'decimal(5,2)', '0.25', 'decimal(21,2)'],
  ['long', 2n ** 60n, 'double', 0.5, 'decimal'],
  ['list<int>', [1], 'list<decimal(2,1)>', [0.5], 'list<decimal(11,1)>'],
  ['uuid', '11111111-2222-4333-8444-555555555555', 'string', 'x', 'string'],
])('widens %s and keeps %s, in a union with %s', async (type, value, otherType, other, wide) => {
  const [one, two] = [
    DataStream.fromValues({ v: type }, [[value]]),
    DataStream.fromValues({ v: otherType }, [[other]]),
  ];
  expect(await typeNames(one.union(two))).toEqual({ v: wide });
  expect(await typeNames(two.union(one))).toEqual({ v: wide });
  expect(await textRows(one.union(two))).toEqual([...(await textRows(one)), ...(await textRows(two))]);
});

it('compares decimals and times by their values', async () => {
  const bills = DataStream.fromValues({ paid: 'decimal', due: 'decimal', at: 'timestamp' }, [
    ['9.50', '10.00', new Date(1)],
  ]);
  expect(
    await bills.filter((row) => row.get('paid') < row.get('due') && row.get('at') > new Date(0)).count(),
  ).toBe(1);
});

it('gives JSON.stringify every digit', async () => {
  const schema = { id: 'long', px: 'decimal', n: 'double', raw: 'binary', doc: 'json', days: 'list<date>' };
  const rows = DataStream.fromValues(schema, [
    [2n ** 62n, '0.10', Number.NaN, Uint8Array.of(255), { k: 1 }, ['2024-01-01', null]],
  ]);
  expect(JSON.stringify(await rows.collect())).toBe(
    '[{"id":"4611686018427387904","px":"0.10","n":"NaN","raw":"/w==","doc":{"k":1},"days":["2024-01-01",null]}]',
  );
});

it('asks its source only for the columns that are used', async () => {
  let asked;
  const columns = ['a', 'b', 'c', 'd'].map((name) => ({ name, type: { kind: 'int' } }));
  const source = new DataStream(async (used) => {
    asked = columns
      .map(({ name }) => name)
      .filter(used)
      .join('');
    return { schema: { columns }, batches: [] };
  });
  const askedBy = (stream) => stream.collect().then(() => asked);
  expect(await askedBy(source.filter('B > 0').renameField('a', 'x').take(1).select('x'))).toBe('ab');
  expect(await askedBy(source.removeField('d').addField('e', 'int', 1))).toBe('abc');
  expect(await askedBy(source.filter(() => true).select('a'))).toBe('abcd');
  expect(await source.count().then(() => asked)).toBe('');
});

it('reads only as far as it is asked, and closes its source', async () => {
  const source = { made: 0, closed: false };
  function* endless() {
    try {
      for (;;) yield [source.made++];
    } finally {
      source.closed = true;
    }
  }
  const stream = DataStream.fromValues({ id: 'int' }, endless()).filter('id >= 0');
  expect(source.made).toBe(0);
  for await (const row of stream) if (row.get('id') === 10_000) break;
  expect(source.made).toBeLessThan(12_000);
  expect(source.closed).toBe(true);
  await expect(stream.count()).rejects.toThrow(/gives its rows once/);
});

it('takes Dates, and structs by name or by place', async () => {
  const at = new Date('2024-01-01T00:00:00.123Z');
  const stream = DataStream.fromValues({ who: { name: 'string', seen: 'list<timestamp>' } }, [
    [['a', [at]]],
    { who: { name: 'b' } },
  ]);
  expect((await textRows(stream)).flat()).toEqual([
    '{"name":"a","seen":["2024-01-01T00:00:00.123Z"]}',
    '{"name":"b","seen":null}',
  ]);
});

it.each([
  [() => orders.select('nope'), /no column "nope"; the columns are "id", "px", "tags"/],
  [() => orders.filter((row) => row.get('nope')), /no column "nope"/],
  [() => orders.filter('nope > 1'), /no column "nope"/],
  [() => orders.renameField('id', 'px'), /two columns would be named "px"/],
  [() => orders.explode('px'), /only a list/],
  [() => orders.union(orders.removeField('px')), /no column "px"/],
  [() => orders.select('px').union(DataStream.fromValues({ px: 'date' }, [])), /decimal\(38,5\) in one/],
  [() => orders.map(() => ({ other: 1 })), /row 1: the schema has no column "other"/],
  [() => orders.map(() => [1]), /1 values for 3 columns/],
  [() => orders.map(() => ({ id: 1.5 })), /row 1, column "id": the number has a fraction/],
  [() => orders.map(() => ({ px: 2 ** 60 })), /lost digits/],
  [() => orders.map(() => ({ tags: new Set(['a']) })), /a Set cannot be stored/],
])('refuses mistake %#', async (make, message) => {
  await expect(make().count()).rejects.toThrow(message);
});
