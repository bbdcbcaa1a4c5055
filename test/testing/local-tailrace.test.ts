import { afterAll, expect, it } from 'vitest';
import { dynamoRecord, startTailrace } from '../../lib/testing/index.js';

const tailrace = await startTailrace({
  mappings: [
    { name: 'orders', source: 'Orders', sql: { table: 'orders' }, parquet: { prefix: 'orders' } },
    { name: 'absent', source: 'Absent', sql: { table: 'never_made' } },
  ],
});
afterAll(() => tailrace.close());

const insert = (table: string, id: string, quantity: number) =>
  dynamoRecord({ table, op: 'insert', keys: { id }, newImage: { quantity }, sequence: 1 });

it('sends records through both built handlers', async () => {
  await tailrace.query('CREATE TABLE orders (id text PRIMARY KEY, quantity int)');
  await tailrace.send([insert('Orders', 'a', 2), insert('Orders', 'b', 1.5)]);
  expect(await tailrace.query('SELECT * FROM orders')).toEqual([{ id: 'a', quantity: 2 }]);
  expect(tailrace.quarantine()).toHaveLength(1);
  expect(tailrace.lakeFiles('orders')).toHaveLength(1);
  expect(tailrace.aws.glueTables().map(({ Name }) => Name)).toContain('orders_current');
});

it('says why a batch is held', async () => {
  await expect(tailrace.send([insert('Absent', 'a', 1)])).rejects.toThrow(
    /sql sink held the batch.*never_made/s,
  );
});

it('refuses a wrong mapping before it starts', async () => {
  await expect(startTailrace({ mappings: [{ name: 'a', source: 'A' }] })).rejects.toThrow(
    'add sql or parquet',
  );
});
