import { expect, it, onTestFinished, vi } from 'vitest';
import { s3Store } from '../../../../lib/files/s3-store.js';
import { glueCatalog } from '../../../../lib/sinks/lake/catalog.js';
import { merge } from '../../../../lib/sinks/lake/iceberg/merger.js';
import { lakeSink } from '../../../../lib/sinks/lake/sink.js';
import { type LocalAws, startLocalAws } from '../../../../lib/testing/index.js';
import { formats, randomHistory } from '../../../support/histories.js';
import { dyingStore } from '../../../support/iceberg.js';
import { itemChange, mappingsOf, write } from '../../../support/lake.js';
import { seeded } from '../../../support/random.js';
import { openRig } from '../../../support/rig.js';
import { withTrino } from '../../../support/trino.js';

const TABLE = 'iceberg.lake.orders_iceberg';

function icebergIn(aws: LocalAws, settings: object) {
  vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
  onTestFinished(() => void vi.unstubAllEnvs());
  const store = s3Store(aws.env.TAILRACE_LAKE_BUCKET);
  const sink = lakeSink(store, { catalog: glueCatalog(aws.env.TAILRACE_GLUE_DATABASE) });
  const mappings = mappingsOf({ parquet: { iceberg: true }, ...settings });
  return {
    store,
    write: async (...records) => expect((await write(sink, mappings, records)).rejected).toEqual([]),
    merge: async () => expect((await merge(store)).failures).toEqual([]),
  };
}

it.each(['debezium', 'goldengate'])(
  "equals the replica through kills, races and Trino's own upkeep, from %s",
  async (format) => {
    const random = seeded(11);
    const { changes, rows } = randomHistory(random, 900, 120, { keyChanges: true });
    const records = changes.map((change) => formats[format](change, { table: 'orders' }));
    const columns = { id: { type: 'int' }, a: 'a', b: { type: 'int' }, c: { type: 'string' } };
    const ddl = 'CREATE TABLE orders (id int PRIMARY KEY, a text, b int, c text)';
    const rig = await openRig('embedded', ddl, [{ name: 'orders', source: 'orders', columns, sql: {} }]);
    const aws = await startLocalAws({ database: false });
    onTestFinished(aws.close);
    const lake = icebergIn(aws, { keyColumns: ['id'], columns });
    const batches = random.batches(
      random.shuffle([...records, ...records.filter(() => random.chance(0.3))]),
      150,
    );
    await withTrino(aws, async (query) => {
      for (const [turn, batch] of batches.entries()) {
        await rig.send(batch);
        await lake.write(...batch);
        await merge(
          dyingStore(lake.store, 1 + random.below(9), random.oneOf(['before', 'after'] as const)),
        ).catch(() => {});
        await Promise.all([lake.merge(), lake.merge()]);
        if (turn % 6 !== 3) continue;
        await query(`ALTER TABLE ${TABLE} EXECUTE optimize`);
        for (const procedure of turn === 3 ? ['expire_snapshots', 'remove_orphan_files'] : [])
          await query(`ALTER TABLE ${TABLE} EXECUTE ${procedure}(retention_threshold => '0s')`);
      }
      const found = await query(`SELECT id, a, b, c FROM ${TABLE} ORDER BY id`);
      expect(found.rows).toEqual(
        (await rig.query('SELECT id, a, b, c FROM orders ORDER BY id')).map(Object.values),
      );
      expect(found.rows).toEqual(rows.map(({ id, a, b, c }) => [id, a, b, c]));
      expect((await query(`SELECT a FROM ${TABLE} WHERE id = ${rows[5].id}`)).rows).toEqual([[rows[5].a]]);
    });
  },
  300_000,
);

const TYPES = {
  flag: ['boolean', true, 'boolean', true],
  small: ['int', -7, 'integer', -7],
  large: ['long', '9007199254740993', 'bigint', '9007199254740993'],
  ratio: ['float', 0.5, 'real', 0.5],
  measure: ['double', 0.1, 'double', 0.1],
  price: ['decimal(7,2)', '-12.5', 'decimal(7, 2)', '-12.50'],
  total: [
    'decimal(38,5)',
    '123456789012345678901234567890123.00001',
    'decimal(38, 5)',
    '123456789012345678901234567890123.00001',
  ],
  day: ['date', '1969-12-31', 'date', '1969-12-31'],
  wall: ['datetime', '1969-12-31T23:59:59.999999', 'timestamp(6)', '1969-12-31 23:59:59.999999'],
  instant: [
    'timestamp',
    '2024-03-01T12:00:00.123456Z',
    'timestamp(6) with time zone',
    '2024-03-01 12:00:00.123456 UTC',
  ],
  bytes: ['binary', Uint8Array.of(0, 255), 'varbinary', 'AP8='],
  document: ['json', { a: [1] }, 'varchar', '{"a":[1]}'],
  'Odd name': ['list<string>', ['x', null], 'array(varchar)', ['x', null]],
  parts: [
    'list<struct<at: timestamp, sizes: list<int>>>',
    [{ at: '2024-03-01T12:00:00.000001Z', sizes: [1] }],
    'array(row(at timestamp(6) with time zone, sizes array(integer)))',
    [['2024-03-01 12:00:00.000001 UTC', [1]]],
  ],
} as const;

it('has the real types, grows, and keeps every value when it takes over what OPTIMIZE has written', async () => {
  const aws = await startLocalAws({ database: false });
  onTestFinished(aws.close);
  const entries = Object.entries(TYPES);
  const columns = Object.fromEntries(entries.map(([name, [type]]) => [name, { type }]));
  const values = Object.fromEntries(entries.map(([name, [, value]]) => [name, value]));
  const lake = icebergIn(aws, { columns, otherColumns: 'match' });
  await lake.write(itemChange(1, 'a', values), ...['b', 'c', 'd', 'e'].map((id) => itemChange(2, id, {})));
  await lake.merge();
  await lake.write(itemChange(3, 'b', { added: 'later' }));
  await lake.merge();
  await withTrino(aws, async (query) => {
    const names = entries.map(([name]) => `"${name}"`);
    const shown = names.map((name) => (name === '"large"' ? 'CAST(large AS varchar)' : name));
    const select = async () =>
      (await query(`SELECT ${shown}, added FROM ${TABLE} WHERE id IN ('a', 'b') ORDER BY id`)).rows;
    const expected = [
      [...entries.map(([, type]) => type[3]), null],
      [...entries.map(() => null), 'later'],
    ];
    const described = await query(`SELECT ${names} FROM ${TABLE} LIMIT 0`);
    expect(described.columns.map(({ type }) => type)).toEqual(entries.map(([, type]) => type[2]));
    expect(await select()).toEqual(expected);
    await query(`ALTER TABLE ${TABLE} EXECUTE optimize`);
    await lake.write(itemChange(4, 'c'), itemChange(1, 'b', { added: 'stale' }));
    await lake.merge();
    expect(await select()).toEqual(expected);
    expect((await query(`SELECT id, "$path" LIKE '%/tailrace-%' FROM ${TABLE} ORDER BY id`)).rows).toEqual(
      ['a', 'b', 'd', 'e'].map((id) => [id, true]),
    );
  });
}, 300_000);
