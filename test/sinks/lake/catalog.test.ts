import { Glue } from '@aws-sdk/client-glue';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { glueCatalog } from '../../../lib/sinks/lake/catalog.js';
import { filesTableName } from '../../../lib/sinks/lake/layout.js';
import { type LocalAws, startLocalAws } from '../../../lib/testing/index.js';
import { duckdb } from '../../support/duckdb.js';
import { definitionIn, itemChange, testLake } from '../../support/lake.js';

let aws: LocalAws;

beforeEach(async () => {
  aws = await startLocalAws({ database: false });
  vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
  return () => aws.close();
});

const DatabaseName = 'lake';
const cataloguedLake = (settings = {}) => testLake(settings, { catalog: glueCatalog(DatabaseName) });
const held = (name: string): any => aws.glueTables().find(({ Name }) => Name === name);
const typesOf = (table: string) =>
  Object.fromEntries(held(table).StorageDescriptor.Columns.map(({ Name, Type }) => [Name, Type]));
const definitionOf = (view: string) => definitionIn(held(view));

/** A lake whose raw changes are a Glue table of the same revision, as release 0.1.0 left them. */
async function releasedLake() {
  const lake = testLake();
  await lake.write(itemChange(1, 'a', {}));
  const [table] = await lake.tables();
  const Parameters = { 'tailrace.location': 's3://b/orders/', 'tailrace.revision': String(table.revision) };
  await new Glue().createTable({
    DatabaseName,
    TableInput: { Name: 'orders', TableType: 'EXTERNAL_TABLE', Parameters },
  });
  return table;
}

describe('the Glue catalog', () => {
  it("declares a projected table in Athena's names and types", async () => {
    const types = {
      Px: 'decimal(38,5)',
      at: 'time',
      l: 'list<struct<Sku:uuid,n:int>>',
      odd: 'struct<a b:int>',
    };
    const declared = Object.fromEntries(Object.entries(types).map(([column, type]) => [column, { type }]));
    const lake = cataloguedLake({
      columns: { id: 'id', ...declared },
      parquet: { prefix: 'Sales/${table}' },
    });
    await lake.write(itemChange(1, 'a', {}));
    const files = filesTableName('Sales/orders');
    expect(files).toMatch(/^sales_orders_[\da-f]{8}_files$/);
    expect(aws.glueTables().map(({ Name }) => Name)).toEqual(
      [files, 'sales_orders', 'sales_orders_current', 'sales_orders_history'].sort(),
    );
    expect(typesOf('sales_orders_current')).toEqual({
      id: 'string',
      px: 'decimal(38,5)',
      at: 'string',
      l: 'array<struct<sku:string,n:int>>',
    });
    expect(definitionOf('sales_orders_current').columns.at(-1).type).toBe(
      'array(row("sku" varchar,"n" integer))',
    );
    expect(lake.notices).toEqual([expect.stringContaining('"odd"')]);
    expect(typesOf(files)).toMatchObject({ px: 'decimal(38,5)', _event_time: 'bigint' });
    expect(typesOf('sales_orders')).toMatchObject({ px: 'decimal(38,5)', _event_time: 'timestamp' });
    const { Parameters } = held(files);
    expect(Parameters['projection.tailrace_date.range']).toBe('2024-03-01,NOW+1DAYS');
    const folder = Parameters['storage.location.template'].replace('${tailrace_date}', '2024-03-01');
    expect(await duckdb(`SELECT id FROM '${folder}*.parquet'`)).toEqual([{ id: 'a' }]);
  });

  it('follows new columns, asks nothing when warm, and never goes back', async () => {
    const lake = cataloguedLake();
    await lake.write(itemChange(1, 'a', {}));
    const [old] = await lake.tables();
    await lake.write(itemChange(2, 'a', { more: true }));
    const calls = vi.fn();
    aws.faults = calls;
    await lake.write(itemChange(3, 'a', {}));
    expect(calls).not.toHaveBeenCalled();
    await glueCatalog('lake').publish(old, lake.store.location);
    expect([typesOf('orders').more, typesOf('orders_current').more]).toEqual(['boolean', 'boolean']);
  });

  it('settles a race between cold writers on the newest revision', async () => {
    const lake = testLake();
    await lake.write(itemChange(1, 'a', {}));
    const [table] = await lake.tables();
    await Promise.all(
      [1, 3, 2].map((revision) => glueCatalog('lake').publish({ ...table, revision }, 's3://b')),
    );
    expect(aws.glueTables().map(({ Parameters }) => Parameters?.['tailrace.revision'])).toEqual([
      '3',
      '3',
      '3',
      '3',
    ]);
  });

  it("leaves another owner's table alone", async () => {
    await new Glue().createTable({ DatabaseName, TableInput: { Name: 'orders_history' } });
    const lake = cataloguedLake();
    await lake.write(itemChange(1, 'a', {}));
    expect(held('orders_history')).toEqual({ Name: 'orders_history', DatabaseName, VersionId: '0' });
    expect(lake.notices).toEqual([expect.stringMatching(/is orders_[\da-f]{8}$/)]);
  });

  it('holds the batch when access is denied', async () => {
    aws.faults = () => ({ error: 'AccessDeniedException' });
    const lake = cataloguedLake();
    await expect(lake.write(itemChange(1, 'a', {}))).rejects.toMatchObject({ name: 'SetupError' });
    expect(await lake.files()).toEqual([]);
  });

  it('rewrites what another release made of the same revision, and then nothing', async () => {
    const table = await releasedLake();
    for (const _ of ['cold start', 'another']) await glueCatalog(DatabaseName).publish(table, 's3://b');
    expect(held('orders')).toMatchObject({ TableType: 'VIRTUAL_VIEW', VersionId: '1' });
    expect(held('orders_current').VersionId).toBe('0');
  });

  it('goes on, and says what to do, if Glue will not turn a table into a view', async () => {
    const table = await releasedLake();
    const publish = (revision = table.revision) =>
      glueCatalog(DatabaseName).publish({ ...table, revision }, 's3://b');
    aws.faults = ({ operation }) =>
      operation === 'UpdateTable' ? { error: 'InvalidInputException' } : undefined;
    expect(await publish()).toEqual([expect.stringContaining('delete it from Glue')]);
    expect(held('orders_history').TableType).toBe('VIRTUAL_VIEW');
    await new Glue().deleteTable({ DatabaseName, Name: 'orders' });
    expect([await publish(), held('orders').TableType]).toEqual([[], 'VIRTUAL_VIEW']);
    await expect(publish(table.revision + 1)).rejects.toMatchObject({ name: 'InvalidInputException' });
  });

  it('replaces a view that outgrows Glue with one that says so', async () => {
    const lake = cataloguedLake();
    await lake.write(
      itemChange(
        1,
        'a',
        Object.fromEntries(Array.from({ length: 900 }, (_, n) => [`${'c'.repeat(200)}${n}`, 'x'])),
      ),
    );
    expect(definitionOf('orders_current').originalSql).toContain('too many columns');
  });
});
