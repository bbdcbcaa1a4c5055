// Compiled, and never run. Each @ts-expect-error fails the test if its line does compile.
import {
  CsvSource,
  connect,
  DATA,
  DataStream,
  type Decimal,
  type Json,
  LiveTable,
  META,
  OrcSource,
  type Row,
  type RowInput,
  type RowOf,
  readEvents,
  type Schema,
  type SchemaInput,
  SqlLogger,
  type Temporal,
  toJson,
  type Value,
} from 'tailrace';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
/** `is<Expected>()(value)` compiles only for just that type. */
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...same: Same<Actual, Expected> extends true ? [] : [never]
) => void;
declare function rowOf<R>(stream: DataStream<R>): R;

const orders = DataStream.fromValues(
  { id: 'long', px: 'DECIMAL(38, 5)', tags: 'list<string>', who: { name: 'string', since: 'date' } },
  [{ id: 1n, px: '1.5', who: { name: 'Fred', since: new Date() } }, [2, null, [], null]],
);
for await (const row of orders) {
  is<bigint | null>()(row.get('id'));
  is<Decimal | undefined>()(row.get('px')?.times(2));
  is<readonly (string | null)[] | null>()(row.get('tags'));
  is<Temporal | null | undefined>()(row.get('who')?.since);
  // @ts-expect-error
  row.get('idd');
}
is<{ a: Decimal | null; b: { c: Json | null; d: number | null } | null } | null>()(
  ({} as RowOf<{ s: 'struct<a:decimal(5,2), b:struct<c:json,d:int>>' }>).s,
);

// Each operator carries the names and types on.
is<{ id: bigint | null }>()(rowOf(orders.filter('id > 1').take(1).select('id')));
is<{ n: bigint | null }>()(rowOf(orders.select('id', 'px').removeField('px').renameField('id', 'n')));
is<string | null>()(rowOf(orders.explode('tags')).tags);
is<boolean | null>()(rowOf(orders.addField('big', 'boolean', (row) => (row.get('id') ?? 0) > 9)).big);
is<number | null>()(rowOf(orders.cast({ px: 'double' })).px);
is<{ n: number | null }>()(rowOf(orders.map(async (row) => ({ n: row.get('tags')?.length }), { n: 'int' })));
is<bigint | null>()(rowOf(orders.map((row) => ({ ...row.toObject(), px: 1 }))).id);
is<Decimal | null>()(rowOf(DataStream.fromValues({ px: 'int' }, []).union(orders.select('px'))).px);

// @ts-expect-error
orders.select('id', 'pxx');
// @ts-expect-error
orders.select('id').filter((row) => row.get('px'));
// @ts-expect-error
orders.removeField('pxx');
// @ts-expect-error
orders.renameField('pxx', 'price');
// @ts-expect-error
orders.addField('n', 'itn', 1);
// @ts-expect-error
orders.addField('n', 'int', () => new Date());
// @ts-expect-error
orders.map((row) => ({ ...row.toObject(), pxx: 1 }));
// @ts-expect-error
orders.map(() => ({ m: 1 }), { n: 'int' });
// @ts-expect-error
orders.map(() => [1], { n: 'itn' });
// @ts-expect-error
DataStream.fromValues({ id: 'lnog' }, []);
// @ts-expect-error
DataStream.fromValues({ who: { tags: 'list<struct<a:strnig>>' } }, []);
// @ts-expect-error
DataStream.fromValues({ id: 'int' }, [{ id: 1 }, { idd: 2 }]);
// @ts-expect-error
DataStream.fromValues({ who: { name: 'string' } }, [{ who: { nmae: 'x' } }]);

// A file's rows take any name until they are given a schema.
CsvSource('in.csv')
  .toDataStream()
  .filter((row) => row.get('npv') > 0)
  .select('npv')
  .filter((row) => row.get('npv') > 0);
is<{ npv: number | null }>()(rowOf(OrcSource('in.orc', { schema: { npv: 'double' } }).toDataStream()));
CsvSource('in.csv', { types: { zip: 'string' }, delimiter: ';' })
  .toDataStream()
  .filter((row) => {
    is<string | null>()(row.get('zip'));
    return row.get('npv') > 0;
  });
// @ts-expect-error
CsvSource('in.csv', { schema: { npv: 'duoble' } });
// @ts-expect-error
CsvSource('in.csv', { types: { npv: 'duoble' } });

const trades = new LiveTable('trades', { id: 'int', px: 'decimal(18,5)' });
trades.modify(trades.add({ id: 1, px: '31.14' }), { px: 2 });
is<Decimal | null | undefined>()(trades.get(0)?.get('px'));
trades.subscribe(([change]) => is<number | null | undefined>()(change?.after?.get('id')));
// @ts-expect-error
trades.add({ id: 1, pxx: 1 });
// @ts-expect-error
trades.modify(0, { id: true });
// @ts-expect-error
new LiveTable('trades', { id: 'itn' });

await using database = await connect('memory:');
await using logger = await SqlLogger.builder(database, 'trade').build();
await using _logging = await logger.logTable(trades);

// Programs that name no row type, or that find their schema as they run.
export function untyped(given: SchemaInput, found: Schema, names: string[], rows: RowInput[], value: Value) {
  const loose = { id: 'long', who: { name: 'string' } };
  const streams: DataStream[] = [
    orders,
    orders.select(...names),
    orders.map((row: Row) => rows[0] ?? row),
    DataStream.fromValues(given, rows),
    DataStream.fromValues(found, [{ anything: 1 }]),
    DataStream.fromValues(loose, [{ id: value, who: ['x'] }]).filter((row) => row.get('id') > 0),
    DataStream.fromEvents({ name: 'string', data: 'json' }, readEvents('a'), (x) => ({
      name: META(x, 'a'),
      data: DATA(x),
    })),
    DataStream.fromEvents({ id: 'int' }, readEvents('a')),
    orders.filter((row) => names.some((name) => toJson(row.get(name)) === toJson(row.toObject()))),
  ];
  const table: LiveTable = trades;
  table.add(rows[0] ?? {});
  trades.add(rows[0] ?? {});
  trades.add(JSON.parse('{}'));
  orders.map((row) => (value ? row : { id: value })).addField('v', 'int', async () => value);
  return streams;
}
