import { describe, expect, it, onTestFinished } from 'vitest';
import { Decimal } from '../../../lib/event/decimal.js';
import { startTailrace } from '../../../lib/testing/index.js';
import { compactLake, viewsOnTrino } from '../../conformance/lake-on-trino.js';
import { lakeFolder, lakeViews } from '../../conformance/lake-reader.js';
import { definitionIn, itemChange, trailChange } from '../../support/lake.js';
import { withTrino } from '../../support/trino.js';
import { history, SHAPES } from './histories.js';
import { CASES, movedRow } from './view-cases.js';

/** The built handler's lake and catalog, after these batches. */
async function published(settings: object, ...batches: any[][]) {
  const tailrace = await startTailrace({
    mappings: [{ name: 'orders', source: 'orders', parquet: {}, ...settings }],
  });
  onTestFinished(() => tailrace.close());
  for (const batch of batches) await tailrace.send(batch);
  expect(tailrace.quarantine().map(({ body }) => String(body))).toEqual([]);
  const rows = (sql: string) => withTrino(tailrace.aws, async (query) => (await query(sql)).rows);
  return { ...tailrace, rows };
}

const VIEWS = ['orders', 'orders_current', 'orders_history'];

describe('Trino gives the rows that DuckDB does, before and after compaction', () => {
  it.each(Object.keys(CASES))('%s', async (name) => {
    const { settings, batches } = CASES[name];
    // The first change comes again on its own, so that there are files to merge.
    const { aws } = await published(settings, ...batches, batches[0].slice(0, 1));
    const views = await viewsOnTrino(aws);
    expect((await compactLake(aws)).filesWritten).toBe(1);
    expect(await viewsOnTrino(aws)).toEqual(views);
  });

  it.each(Object.keys(SHAPES).flatMap((shape) => [false, true].map((partial) => ({ shape, partial }))))(
    'a shuffled history: $shape, partial $partial',
    async ({ shape, partial }) => {
      const { settings, columns, expected } = SHAPES[shape];
      const { batches, rows } = history(1, partial);
      const { aws } = await published({ ...settings, onTruncate: 'apply' }, ...batches);
      const views = await viewsOnTrino(aws);
      const texts = (all) =>
        all
          .map((row) =>
            columns
              .split(', ')
              .map((name) => String(row[name]))
              .join(),
          )
          .sort();
      expect(texts(views.orders_current)).toEqual(texts(expected(rows)));
      expect((await compactLake(aws)).repeatsDropped).toBeGreaterThan(0);
      expect(await viewsOnTrino(aws)).toEqual(views);
    },
  );
});

describe('every column type', () => {
  const at = '2024-02-29T01:02:03.456';
  const shown = '2024-02-29 01:02:03.456';
  const uuid = '00112233-4455-6677-8899-aabbccddeeff';
  const digits = '123456789012345678901234567890123.45678';
  /** The mapping's type, a value, Trino's type, and that value in Trino's JSON. */
  const TYPES: [string, unknown, string, unknown][] = [
    ['string', 'é😀', 'varchar', 'é😀'],
    ['uuid', uuid, 'varchar', uuid],
    ['time', '01:02:03', 'varchar', '01:02:03'],
    ['json', { a: [1] }, 'varchar', '{"a":[1]}'],
    ['boolean', true, 'boolean', true],
    ['int', -(2 ** 31), 'integer', -(2 ** 31)],
    ['long', 2 ** 53 - 1, 'bigint', 2 ** 53 - 1],
    ['float', 1.5, 'real', 1.5],
    ['double', 0.1, 'double', 0.1],
    ['binary', 'AP8=', 'varbinary', 'AP8='],
    ['date', '0001-01-01', 'date', '0001-01-01'],
    ['decimal(5,2)', -1.25, 'decimal(5,2)', '-1.25'],
    ['decimal(19,0)', -7, 'decimal(19,0)', '-7'],
    ['decimal(38,5)', new Decimal(digits), 'decimal(38,5)', digits],
    ['decimal(40,5)', new Decimal(digits), 'varchar', digits],
    ['decimal', 2.5, 'varchar', '2.5'],
    ['timestamp', `${at}Z`, 'timestamp(3)', shown],
    ['datetime', at, 'timestamp(3)', shown],
    ['list<int>', [1, null], 'array(integer)', [1, null]],
    ['list<list<datetime>>', [[at, null], [], null], 'array(array(timestamp(3)))', [[shown, null], [], null]],
    ['struct<Sku:uuid,a.b:float>', { Sku: uuid, 'a.b': 2 }, 'row(sku varchar, "a.b" real)', [uuid, 2]],
    [
      'list<struct<n:long,in:struct<at:datetime>>>',
      [{ n: 1, in: { at } }, { n: 2 }, { in: {} }, null],
      'array(row(n bigint, "in" row(at timestamp(3))))',
      [[1, [shown]], [2, null], [null, [null]], null],
    ],
  ];
  const byColumn = (pick) => Object.fromEntries(TYPES.map((each, n) => [`c${n}`, pick(each)]));
  const columns = { id: 'id', ...byColumn(([type]) => ({ type })) };
  const insert = () => trailChange(1, 'I', { after: { id: 'k', ...byColumn(([, value]) => value) } });
  const move = () => trailChange(2, 'U', { before: { id: 'k' }, after: { id: 'm' } });

  it.each([
    ['whole', [[insert()], [trailChange(2, 'D', { before: { id: 'other' } })]], 'k'],
    ['carried through a key change', [[insert()], [move()]], 'm'],
  ])('is declared as the query gives it, and keeps its value: %s', async (_, batches, id) => {
    const { aws, rows } = await published({ columns }, ...batches);
    const values = TYPES.map((each) => each[3]);
    await withTrino(aws, async (query) => {
      for (const view of aws.glueTables().filter(({ Name }) => VIEWS.includes(Name))) {
        // Trino would quietly cast to a declared type, so the view's query is run on its own.
        const given = await query(`SELECT * FROM (${definitionIn(view).originalSql}) LIMIT 0`);
        const declared = await query(`SELECT * FROM ${view.Name}`);
        const typesOf = (result) =>
          result.columns.map(({ name, type }) => [name, type.replace(/(?<=\d), /, ',')]);
        expect(typesOf(declared), view.Name).toEqual(typesOf(given));
        expect(typesOf(declared).slice(1, TYPES.length + 1)).toEqual(
          Object.entries(byColumn((each) => each[2])),
        );
        expect(declared.rows.map((row) => row.slice(1, TYPES.length + 1))).toContainEqual(values);
      }
    });
    expect((await compactLake(aws)).filesWritten).toBe(1);
    expect(await rows('SELECT * FROM orders_current')).toEqual([[id, ...values]]);
  });
});

describe('a timestamp', () => {
  const TIMES = [
    '0001-01-01 00:00:00.000999',
    '1969-12-31 23:59:59.999999',
    '2024-03-01 12:00:00.9995',
    '9999-12-31 23:59:59.999999',
  ];
  const CUT = TIMES.map((time) => time.slice(0, 23));

  it('is cut to the millisecond in every view, and whole in the files', async () => {
    const types = { at: 'timestamp', wall: 'datetime', nested: 'list<struct<at:datetime>>' };
    const columns = Object.fromEntries(Object.entries(types).map(([name, type]) => [name, { type }]));
    const yearEnd = { op_ts: '2023-12-31T23:59:59.999999Z' };
    const { aws, rows } = await published(
      { columns: { id: 'id', ...columns } },
      TIMES.map((at, n) =>
        trailChange(
          n + 1,
          'I',
          { after: { id: `k${n}`, at: `${at}Z`, wall: at, nested: [{ at }] } },
          yearEnd,
        ),
      ),
    );
    for (const view of VIEWS) {
      expect(await rows(`SELECT "at", wall, nested[1]."at" FROM ${view} ORDER BY id`), view).toEqual(
        CUT.map((at) => [at, at, at]),
      );
    }
    const last = '2023-12-31 23:59:59.999';
    expect(await rows('SELECT DISTINCT _event_time, tailrace_date FROM orders')).toEqual([
      [last, '2023-12-31'],
    ]);
    expect(await rows('SELECT DISTINCT _event_time, _valid_from FROM orders_history')).toEqual([
      [last, last],
    ]);
    const onDuckdb = await lakeViews(lakeFolder(aws));
    expect((await onDuckdb('SELECT wall::text FROM orders ORDER BY id')).flat()).toEqual(TIMES);
  });

  it('keeps keys apart that differ by a microsecond', async () => {
    const { rows } = await published(
      { columns: { id: { type: 'datetime' }, n: { type: 'int' } } },
      [1, 2].map((n) => itemChange(n, `2024-03-01 12:00:00.00000${n}`, { n })),
    );
    expect(await rows('SELECT n FROM orders_current ORDER BY n')).toEqual([[1], [2]]);
  });
});

it('carries a value through many key changes', async () => {
  const { rows } = await published({}, movedRow(2100));
  expect(await rows('SELECT * FROM orders_current')).toEqual([['k2100', 'kept']]);
  expect(await rows("SELECT count(*) FROM orders_history WHERE a = 'kept'")).toEqual([[2101]]);
});

it("reads today's partition, a later one, and files that lack a newer column", async () => {
  const inDays = (days: number) => ({ time: Date.now() / 1000 + days * 86_400 });
  const { rows } = await published(
    {},
    [itemChange(1, 'a', {}, inDays(0))],
    [itemChange(2, 'b', { more: true }, inDays(3))],
  );
  expect(await rows('SELECT id, more FROM orders ORDER BY id')).toEqual([
    ['a', null],
    ['b', true],
  ]);
});

it.each(['Sales/2024 Q1', 'a!2fb/commandé', '_private/a+b%20', '1st'])(
  'reads the prefix %s',
  async (prefix) => {
    const { aws } = await published({ parquet: { prefix } }, [itemChange(1, 'a', {})]);
    expect(Object.values(await viewsOnTrino(aws, /_current$/))).toEqual([[{ id: 'a' }]]);
  },
);

it('reads columns of any name, those that the views use among them', async () => {
  const names = [
    'a,b',
    'a b',
    'a.b',
    'a:b',
    'É',
    'İ',
    '名',
    'select',
    '1',
    'life',
    'parent',
    'origin',
    'previous',
    'c',
    'o',
  ];
  const item = Object.fromEntries(names.map((name) => [name, name]));
  const { aws } = await published({ onTruncate: 'apply' }, [
    trailChange(1, 'T', {}),
    trailChange(2, 'I', { after: { id: 'k', ...item } }),
    trailChange(3, 'U', { before: { id: 'k' }, after: { id: 'm' } }),
  ]);
  const { orders_current } = await viewsOnTrino(aws);
  expect(orders_current.map((row) => Object.values(row).sort())).toEqual([['m', ...names].sort()]);
});

it('has only _history where no key is known', async () => {
  const { aws } = await published({}, [
    trailChange(1, 'I', { after: { id: 'k' } }, { primary_keys: undefined }),
  ]);
  expect(await viewsOnTrino(aws)).toEqual({ orders_history: [expect.objectContaining({ id: 'k' })] });
});

it('says when a view has outgrown Glue', async () => {
  const wide = Object.fromEntries(Array.from({ length: 900 }, (_, n) => [`${'c'.repeat(200)}${n}`, 'x']));
  const { rows } = await published({}, [itemChange(1, 'a', wide)]);
  await expect(rows('SELECT * FROM orders_current')).rejects.toThrow('too many columns');
});
