import { CreateTableCommand, GetTableCommand, GlueClient, UpdateTableCommand } from '@aws-sdk/client-glue';
import { mockClient } from 'aws-sdk-client-mock';
import { beforeEach, describe, expect, it } from 'vitest';
import * as z from 'zod';
import { glueCatalog } from '../../../lib/sinks/lake/catalog.js';
import { duckdb } from '../../support/duckdb.js';
import { itemChange, testLake } from '../../support/lake.js';
import { history } from './histories.js';

// The shapes and limits of Glue's API reference, with Athena's lower-case names.
const name = z.string().regex(/^[^\p{Cc}A-Z]{1,255}$/u);
const columns = z.array(z.strictObject({ Name: name, Type: z.string().max(131_072) }));
const request = z.strictObject({
  DatabaseName: z.literal('lake'),
  VersionId: z.string().optional(),
  SkipArchive: z.boolean().optional(),
  TableInput: z.strictObject({
    Name: name.regex(/^\w+$/),
    TableType: z.enum(['EXTERNAL_TABLE', 'VIRTUAL_VIEW']),
    PartitionKeys: columns,
    Parameters: z.record(z.string().min(1).max(255), z.string().max(512_000)),
    ViewOriginalText: z.string().max(409_600).optional(),
    ViewExpandedText: z.string().max(409_600).optional(),
    StorageDescriptor: z.strictObject({
      Columns: columns,
      Location: z.string().max(2056).optional(),
      InputFormat: z.string().max(128).optional(),
      OutputFormat: z.string().max(128).optional(),
      SerdeInfo: z.strictObject({ SerializationLibrary: z.string().max(255).optional() }),
    }),
  }),
});

const glue = mockClient(GlueClient);
const held = new Map();
const fault = (name: string) => Promise.reject(Object.assign(new Error(name), { name }));

beforeEach(() => {
  held.clear();
  glue.reset();
  const keep = (input, version: number) => {
    held.set(input.TableInput.Name, { ...request.parse(input).TableInput, VersionId: String(version) });
    return {};
  };
  glue
    .on(GetTableCommand)
    .callsFake(({ Name }) => (held.has(Name) ? { Table: held.get(Name) } : fault('EntityNotFoundException')));
  glue
    .on(CreateTableCommand)
    .callsFake((input) =>
      held.has(input.TableInput.Name) ? fault('AlreadyExistsException') : keep(input, 0),
    );
  glue
    .on(UpdateTableCommand)
    .callsFake((input) =>
      held.get(input.TableInput.Name).VersionId === input.VersionId
        ? keep(input, Number(input.VersionId) + 1)
        : fault('ConcurrentModificationException'),
    );
});

const cataloguedLake = (settings = {}) => testLake(settings, { catalog: glueCatalog('lake') });
const typesOf = (table: string) =>
  Object.fromEntries(held.get(table).StorageDescriptor.Columns.map(({ Name, Type }) => [Name, Type]));
const definitionOf = (view: string) =>
  JSON.parse(Buffer.from(held.get(view).ViewOriginalText.split(' ')[3], 'base64').toString());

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
    expect([...held.keys()]).toEqual(['sales_orders', 'sales_orders_current', 'sales_orders_history']);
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
    const { Parameters } = held.get('sales_orders');
    expect(Parameters['projection.tailrace_date.range']).toBe('2024-03-01,NOW+1DAYS');
    const folder = Parameters['storage.location.template'].replace('${tailrace_date}', '2024-03-01');
    expect(await duckdb(`SELECT id FROM '${folder}*.parquet'`)).toEqual([{ id: 'a' }]);
  });

  it('follows new columns, asks nothing when warm, and never goes back', async () => {
    const lake = cataloguedLake();
    await lake.write(itemChange(1, 'a', {}));
    const [old] = await lake.tables();
    await lake.write(itemChange(2, 'a', { more: true }));
    glue.resetHistory();
    await lake.write(itemChange(3, 'a', {}));
    expect(glue.calls()).toHaveLength(0);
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
    expect([...held.values()].map(({ Parameters }) => Parameters['tailrace.revision'])).toEqual([
      '3',
      '3',
      '3',
    ]);
  });

  it("leaves another owner's table alone", async () => {
    held.set('orders_history', { Name: 'orders_history' });
    const lake = cataloguedLake();
    await lake.write(itemChange(1, 'a', {}));
    expect(held.get('orders_history')).toEqual({ Name: 'orders_history' });
    expect(lake.notices).toEqual([expect.stringMatching(/is orders_[\da-f]{8}$/)]);
  });

  it('holds the batch when access is denied', async () => {
    glue.on(GetTableCommand).callsFake(() => fault('AccessDeniedException'));
    const lake = cataloguedLake();
    await expect(lake.write(itemChange(1, 'a', {}))).rejects.toMatchObject({ name: 'SetupError' });
    expect(await lake.files()).toEqual([]);
  });

  it('stores views that give the columns they declare, and the rows that DuckDB does', async () => {
    const lake = cataloguedLake({ onTruncate: 'apply' });
    await lake.write(...history(1, true).inOrder);
    for (const view of ['orders_current', 'orders_history']) {
      const { originalSql, columns } = definitionOf(view);
      const sql = originalSql.replaceAll('"lake".', '');
      const rows = await lake.query(`FROM (${sql}) ORDER BY ALL`);
      expect(rows).toEqual(await lake.query(`FROM ${view} ORDER BY ALL`));
      expect(Object.keys(rows[0])).toEqual(columns.map((column) => column.name));
    }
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
