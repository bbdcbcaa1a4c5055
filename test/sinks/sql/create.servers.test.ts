import { describe, expect, it } from 'vitest';
import { Decimal } from '../../../lib/event/decimal.js';
import { dynamoRecord, kinesisRecord } from '../../../lib/testing/events.js';
import { debezium, dynamo, replica } from '../../support/rig.js';
import { ENGINES } from '../../support/servers.js';
import { openSite } from '../../support/site.js';

const creating = (table: string, more: any = {}) =>
  replica(table, { ...more, sql: { create: true, ...more.sql } });
const EVERY_TABLE = { name: 'all', source: '*', sql: { create: true } };

let seconds = 1_700_000_000;
function dms(table: string, operation: string, parts: object, more = {}) {
  const timestamp = new Date(++seconds * 1000).toISOString();
  const type = 'data' in parts ? 'data' : 'control';
  const metadata = {
    timestamp,
    'record-type': type,
    operation,
    'schema-name': 's',
    'table-name': table,
    ...more,
  };
  return { ...parts, metadata };
}
const dmsRow = (table: string, data: object) => kinesisRecord(dms(table, 'insert', { data }));
const dmsTable = (table: string, columns: object, key: string[]) =>
  kinesisRecord(dms(table, 'create-table', { control: { 'table-def': { columns, 'primary-key': key } } }));
const byKey = (table: string, data: object, partitionKey: string) =>
  kinesisRecord(dms(table, 'insert', { data }, { 'partition-key-type': 'primary-key' }), { partitionKey });

const ROW = { a: 1, b: 2, v: 'x' };
const [INT, TEXT] = [{ type: 'INT32' }, { type: 'STRING' }];
const source = (table: string) => ({
  name: 'srv',
  db: 'd',
  schema: 's',
  table,
  lsn: 1,
  ts_ms: 1_700_000_000_000,
});
const change = (table: string, partitionKey?: string) =>
  kinesisRecord({ op: 'c', after: ROW, source: source(table) }, { partitionKey });
const maxwell = (table: string, more = {}) =>
  kinesisRecord({ database: 's', table, type: 'insert', ts: seconds, data: ROW, ...more });

/** Each way to say that the key is (b, a). */
const KEYED: Record<string, (table: string) => object[]> = {
  plain: (table) => [change(table, '{"b":2,"a":1}')],
  with_schema: (table) => [change(table, '{"schema":{"type":"struct"},"payload":{"b":2,"a":1}}')],
  routed: (table) => [change(table, '{"b":2,"a":1,"__dbz__physicalTableIdentifier":"other"}')],
  routed_renamed: (table) => [change(table, `{"b":2,"a":1,"origin":"srv.s.${table}"}`)],
  printed: (table) => [change(table, 'Struct{b=2,a=1}')],
  flattened: (table) => [
    kinesisRecord({ ...ROW, __op: 'c', __table: table }, { partitionKey: '{"b":2,"a":1}' }),
  ],
  schema_change: (table) => [
    kinesisRecord({
      source: source(table),
      tableChanges: [{ id: `"d"."s"."${table}"`, table: { primaryKeyColumnNames: ['b', 'a'] } }],
    }),
    change(table),
  ],
  canal: (table) => [
    kinesisRecord({
      database: 's',
      table,
      type: 'INSERT',
      isDdl: false,
      es: seconds * 1000,
      pkNames: ['b', 'a'],
      data: [ROW],
    }),
  ],
  maxwell: (table) => [maxwell(table, { primary_key_columns: ['b', 'a'] })],
  maxwell_ddl: (table) => [
    maxwell(table, { type: 'table-create', def: { database: 's', table, 'primary-key': ['b', 'a'] } }),
    maxwell(table),
  ],
  goldengate: (table) => [
    kinesisRecord({ table: `s.${table}`, op_type: 'I', pos: '1', primary_keys: ['b', 'a'], after: ROW }),
  ],
  dms: (table) => [dmsTable(table, { a: INT, b: INT, v: TEXT }, ['b', 'a']), dmsRow(table, ROW)],
  dms_values: (table) => [byKey(table, ROW, '2.1')],
  dms_prefixed: (table) => [byKey(table, ROW, `s.${table}.2.1`)],
};

describe.each(ENGINES)('create on %s', (engine) => {
  const here = `table_schema = ${engine === 'mysql' ? 'DATABASE()' : `'public'`}`;
  const keyOf = async (site, table: string) =>
    (
      await site.rows(`SELECT column_name FROM information_schema.key_column_usage
        WHERE ${here} AND table_name = '${table}' ORDER BY ordinal_position`)
    ).join();

  it('takes the key from wherever the feed names it, across batches and cold starts', async () => {
    const site = await openSite(engine, '', EVERY_TABLE);
    const feeds = Object.entries(KEYED).map(([table, records]) => records(table));
    await site.send(feeds.flatMap((records) => records.slice(0, -1)));
    expect(await site.tables()).toEqual([]);
    await site.coldHandler().send(feeds.map((records) => records.at(-1)));
    for (const table of Object.keys(KEYED)) {
      const found = [await keyOf(site, table), await site.rows(`SELECT a, b, v FROM ${table}`)];
      expect(found, table).toEqual(['b,a', [['1', '2', 'x']]]);
    }

    await site.send(change('mixed'), change('mixed', '{"a":1}'));
    await site.send(byKey('unclear', { id: 1, qty: 1 }, '1'));
    expect(await site.reasons('waiting/')).toEqual([expect.stringContaining('keyColumns')]);
    await site.send(byKey('unclear', { id: 2, qty: 1 }, '2'));
    expect([await keyOf(site, 'mixed'), await keyOf(site, 'unclear')]).toEqual(['a', 'id']);
    expect([await site.rows('SELECT count(*) FROM unclear'), await site.kept()]).toEqual([[['2']], []]);

    for (const record of [dmsRow('keyless', ROW), change('keyless', '{"a":1,"left_out":"7"}')])
      await expect(site.send(record)).rejects.toThrow('without its key; set keyColumns');
  });

  it("takes DMS's types, and rounds nothing when the source outgrows them unannounced", async () => {
    const site = await openSite(engine, '', EVERY_TABLE);
    const price = { type: 'NUMERIC', precision: 5, scale: 2 };
    await site.send(dmsTable('t', { id: INT, price, day: { type: 'DATE' }, unused: TEXT }, ['id']));
    await site.coldHandler().send(dmsRow('t', { id: 1, price: '1.50', day: '2025-01-02' }));
    const types = await site.rows(`SELECT data_type FROM information_schema.columns
      WHERE ${here} AND table_name = 't' ORDER BY ordinal_position`);
    expect(types.join()).toMatch(/^bigint,(numeric|decimal),date,(long)?text$/);
    await site.coldHandler().send(dmsRow('t', { id: 2, price: new Decimal('12345.678') }));
    expect(await site.rows('SELECT price FROM t ORDER BY id')).toEqual([['1.500'], ['12345.678']]);
  });

  it('makes no table, and holds nothing, for a mapping that has had no record', async () => {
    const typed = { columns: { n: { type: 'int' } }, otherColumns: 'match' };
    const log = {
      mode: 'log',
      operationColumn: 'op',
      positionColumn: 'pos',
      eventTimeColumn: 'at',
      historyView: 'versions',
    };
    const late = { source: 't', where: 'n > 5', ...typed };
    const site = await openSite(engine, '', [
      creating('templated', { source: 't', keyTemplates: { id: 'B#{b}' }, ...typed }),
      creating('filtered', late),
      creating('logged', { ...late, sql: log }),
      creating('rest', { ...late, restColumn: 'more', sql: { softDelete: { column: 'gone' } } }),
      creating('truncated', { source: 'u', onTruncate: 'apply', ...typed, keyColumns: ['id'] }),
      creating('expired', { source: 'v', onExpire: 'ignore', ...typed }),
    ]);
    const { insert, update, remove } = dynamo();
    await site.send(insert(1, { id: 'A#1', n: 1 }));
    await site.send(update(2, { id: 'A#1', n: 2 }, { n: 1 }));
    await site.send(remove(3, { id: 'A#1', n: 2 }));
    await site.send(debezium('t', 1, null, null, { table: 'u' }));
    const userIdentity = { type: 'Service', principalId: 'dynamodb.amazonaws.com' };
    await site.send({ ...dynamo('v').remove(1, { id: 1 }), userIdentity });
    expect([await site.tables(), await site.kept()]).toEqual([[], []]);
    await site.send(insert(4, { id: 'B#1', n: 6 }));
    for (const table of ['templated', 'filtered', 'versions', 'rest'])
      expect(await site.rows(`SELECT n FROM ${table}`), table).toEqual([['6']]);
  });

  it('keeps the first records that cannot show the table, and writes them once another has', async () => {
    const site = await openSite(engine, '', [
      creating('t', { keyColumns: ['sku'] }),
      creating('parts', {
        explode: 'parts',
        columns: { id: 'id', sku: 'item.sku' },
        keyColumns: ['id', 'sku'],
      }),
      creating('u', { where: 'n / 0 > 1' }),
    ]);
    await site.send(dynamo().insert(1, { id: 1 }), dynamo('parts').update(2, { id: 1, parts: [] }));
    await site.send(
      dynamoRecord({ table: 'u', op: 'insert', keys: { id: 1 }, newImage: { n: 'x' }, sequence: 1 }),
    );
    expect([
      await site.tables(),
      (await site.kept('waiting/')).length,
      (await site.kept('bad/')).length,
    ]).toEqual([[], 2, 1]);
    await site
      .coldHandler()
      .send(
        dynamo().insert(2, { id: 2, sku: 'a' }),
        dynamo('parts').insert(3, { id: 2, parts: [{ sku: 'b' }] }),
        dynamo('parts').insert(1, { id: 1, parts: [{ sku: 'since removed' }] }),
      );
    expect(await site.rows('SELECT sku FROM t UNION ALL SELECT sku FROM parts')).toEqual([['a'], ['b']]);
    expect([await site.kept('waiting/'), (await site.kept('bad/')).length]).toEqual([[], 2]);
  });

  it('adds a column of documents once, with several handlers at once', async () => {
    const site = await openSite(engine, '', EVERY_TABLE);
    await site.send(dynamo().insert(1, { id: 0 }));
    let alters = 0;
    site.aws.faults = ({ input }) => {
      if (String(input.sql).startsWith('ALTER')) alters++;
      return undefined;
    };
    await Promise.all([1, 2, 3].map((id) => site.coldHandler().send(dynamo().insert(1, { id, doc: [id] }))));
    expect([await site.rows('SELECT count(doc) FROM t'), alters]).toEqual([[['3']], 1]);
  });

  it('keeps like-named sources apart in any order, and still matches your own columns loosely', async () => {
    const site = await openSite(engine, 'CREATE TABLE yours (id int PRIMARY KEY, line_1 text)', EVERY_TABLE);
    const names = ['line_1', 'line1', '_line1'];
    for (const [table, order] of Object.entries({ forth: [0, 1, 2], back: [2, 1, 0] })) {
      const { insert } = dynamo(table);
      for (const id of order) await site.coldHandler().send(insert(1, { id, [names[id]]: names[id] }));
      await site.send(insert(1, { id: 3, line__1: null }), insert(1, { id: 4, LINE1: 'upper' }));
      expect(await site.rows(`SELECT ${names} FROM ${table} WHERE id <> '4' ORDER BY id`)).toEqual([
        ['line_1', null, null],
        [null, 'line1', null],
        [null, null, '_line1'],
        [null, null, null],
      ]);
      if (engine === 'postgres')
        expect(await site.rows(`SELECT line1, "LINE1" FROM ${table} WHERE id = 4`)).toEqual([
          [null, 'upper'],
        ]);
    }
    expect(await site.reasons()).toEqual(
      Array(engine === 'mysql' ? 2 : 0).fill(expect.stringContaining('another case')),
    );

    await site.send(dynamo('yours').insert(1, { id: 1, line_1: 'a' }));
    await site.send(dynamo('yours').insert(2, { id: 2, Line1: 'b' }));
    expect(await site.rows('SELECT * FROM yours ORDER BY id')).toEqual([
      ['1', 'a'],
      ['2', 'b'],
    ]);
  });
});
