import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { initCommand } from '../../../lib/cli/init.js';
import { planCommand } from '../../../lib/cli/plan.js';
import { queryCommand } from '../../../lib/cli/query.js';
import { runCommand } from '../../../lib/cli/run.js';
import { parseMappings } from '../../../lib/mapping/load.js';
import { dynamoRecord, kinesisRecord } from '../../../lib/testing/events.js';
import { eventsFile, invoke } from '../../support/cli.js';
import { duckdb, scratchFolder } from '../../support/duckdb.js';
import { icebergRows } from '../../support/iceberg.js';

async function init(input: string) {
  const out = scratchFolder();
  const { json } = await invoke(initCommand, input, '--out', out, '--json');
  const [text, schema] = [json.files.mappings, json.files.schema].map((file) => readFileSync(file, 'utf8'));
  const { json: plan } = await invoke(planCommand, '--mappings', json.files.mappings, '--json', input);
  expect([plan.problems, plan.bad]).toEqual([[], []]);
  const inserts = Object.fromEntries(plan.sql.tables.map(({ table, insert }) => [table, insert]));
  return { json, plan, text, schema, mappings: parseMappings(text, 'init'), inserts };
}

const items = (...rows) =>
  eventsFile(
    rows.map(([PK, SK, newImage], sequence) =>
      dynamoRecord({ table: 'App', op: 'insert', keys: { PK, SK }, newImage, sequence }),
    ),
  );

const dms = (table: string, data: object) =>
  kinesisRecord({
    data,
    metadata: { 'record-type': 'data', operation: 'insert', 'schema-name': 's', 'table-name': table },
  });

describe('tailrace init', () => {
  it('turns Iceberg on for the lake, where there is a key', async () => {
    const order = { lines: [{ sku: 'a' }, { sku: 'b' }] };
    const item = dynamoRecord({
      table: 'orders',
      op: 'insert',
      keys: { id: 'x' },
      newImage: order,
      sequence: 1,
    });
    const [input, out] = [eventsFile(item, dms('visits', { page: '/' })), scratchFolder()];
    const { json } = await invoke(initCommand, input, '--parquet', '--out', out, '--json');
    const lake = join(out, 'lake');
    const places = ['--db', 'memory:', '--lake', lake, '--quarantine', join(out, 'quarantine')];
    expect((await invoke(runCommand, '--mappings', json.files.mappings, ...places, input)).code).toBe(0);
    expect(await duckdb(`SELECT id FROM ${await icebergRows(lake, 'orders')}`)).toEqual([{ id: 'x' }]);
    expect(await duckdb(`SELECT sku FROM ${await icebergRows(lake, 'orders_lines')} ORDER BY 1`)).toEqual(
      order.lines,
    );
    expect(existsSync(join(lake, 'visits'))).toBe(true);
  });

  it('says why some records could not be read', async () => {
    const input = eventsFile([dms('orders', { id: 1 }), kinesisRecord({ unknown: 'format' })]);
    const { json } = await invoke(initCommand, input, '--out', scratchFolder(), '--json');
    expect(json.warnings[0]).toMatch(
      /^1 of the records could not be read: first at .*: the format is unknown/,
    );
  });

  it('suggests a mapping for each entity, with no value but the prefixes', async () => {
    const { mappings, inserts, text, schema } = await init(
      items(
        ['USER#secret1', '#METADATA#secret1', { plan: 'secret2' }],
        ['USER#secret1', 'ORDER#2025-01-02#SECRET', { total: 31337, userId: 'secret1' }],
        ['USER#secret1', 'secret3', { seen: true }],
        ['team#secret4', 'profile', { size: 1 }],
        ['team#secret5', 'profile', { size: 2 }],
        ['CONFIG', 'GLOBAL', { flag: false }],
      ),
    );
    expect(mappings.map(({ keyTemplates }) => keyTemplates)).toEqual([
      { PK: 'USER#{user_id}', SK: '#METADATA#{metadata_id}' },
      { PK: 'USER#{user_key}', SK: 'ORDER#{order_date}#{order_id}' },
      { PK: 'USER#{user_id}', SK: '{sk_id}' },
      { PK: 'team#{team_id}', SK: 'profile' },
      { PK: 'CONFIG', SK: 'GLOBAL' },
    ]);
    expect(inserts).toEqual({ user_metadata: 1, user_order: 1, user: 1, team_profile: 2, config_global: 1 });
    expect(text + schema).not.toMatch(/secret|31337|2025-01/i);
  });

  it('keeps one mapping where the keys hold values and the items are alike', async () => {
    const { mappings, text } = await init(items(['NL#1', 'a', { n: 1 }], ['JP#2', 'b', { n: 2 }]));
    expect(mappings).toMatchObject([{ name: 'app', source: 'App' }]);
    expect(text).not.toContain('NL');
  });

  it('guesses only a key that is named as one and holds, and otherwise logs', async () => {
    const { json, inserts } = await init(
      eventsFile(
        dms('orders', { order_id: 1 }),
        dms('lines', { id: 1, n: 1 }),
        dms('lines', { id: 1, n: 2 }),
      ),
    );
    expect(json.mappings).toMatchObject([
      { name: 'orders', mode: 'replicate', key: ['order_id'], keyIsGuessed: true },
      { name: 'lines', mode: 'log' },
    ]);
    expect(inserts).toEqual({ orders: 1, lines: 2 });
  });

  it('writes column lines that work once they are uncommented', async () => {
    const { text } = await init('examples/orders/events.json');
    expect(text).toMatch(/^# yaml-language-server: \$schema=.*dist\/mapping\.schema\.json\n/);
    expect(text).toContain(
      'placed_at: { from: placedAt, type: string } # every sampled value fits timestamp',
    );
    const [mapping] = parseMappings(text.replace(/^ {2}# (?=columns:| {2}|parquet:)/gm, '  '), 'edited');
    expect(mapping).toMatchObject({ columns: { total: { type: 'decimal' } }, parquet: { prefix: 'orders' } });
  });

  it('keeps a name that is not in ASCII for the table', async () => {
    const { json, inserts } = await init(
      eventsFile(dms('Zubehör', { id: 1 }), dms('注文'.repeat(20), { id: 1 })),
    );
    expect(json.mappings.map(({ name }) => name)).toEqual(['zubehor', 'unnamed']);
    expect(Object.keys(inserts)).toEqual(['zubehör', '注文'.repeat(9)]);
  });

  it('proposes times, amounts and child tables, leaves out index keys, and runs', async () => {
    const order = (id: number, more: object) => [
      'USER#1',
      `ORDER#${id}`,
      { GSI1PK: 'EMAIL#secret', phone: 1_700_000_000, ...more },
    ];
    const input = items(
      ['USER#1', 'PROFILE', { fullName: 'Ann', 'post-code': '0123', gsi2_sk: 'secret' }],
      order(1, {
        placedAt: 1_700_000_000_123,
        ttl: 1_800_000_000,
        total: 12.5,
        code: 7,
        lineItems: [
          { SKU: 'a', unitPrice: '1.10' },
          { SKU: 'b', unitPrice: 2 },
        ],
      }),
      order(2, { placedAt: 1_700_000_001_000, total: '19.99', code: '007', lineItems: [], tags: ['x'] }),
    );
    const { json, plan, schema } = await init(input);
    expect(plan.sql.tables[0].columns).toContainEqual({
      source: 'post-code',
      targets: ['post_code'],
      fate: 'written',
    });
    expect(schema).not.toMatch(/gsi/i);
    const db = ['--db', join(scratchFolder(), 'db')];
    const places = ['--mappings', json.files.mappings, '--quarantine', scratchFolder(), ...db];
    expect((await invoke(runCommand, input, ...places, '--json')).json.sql).toMatchObject({ quarantined: 0 });
    const {
      json: [found],
    } = await invoke(
      queryCommand,
      ...db,
      '--json',
      `SELECT
      (SELECT to_json(p) FROM user_profile p) AS profile,
      (SELECT json_agg(json_build_array(extract(epoch FROM placed_at), extract(epoch FROM ttl), total, code, phone) ORDER BY order_id) FROM user_order) AS orders,
      (SELECT json_agg(l ORDER BY item_index) FROM user_order_line_items l) AS lines`,
    );
    expect(found).toEqual({
      profile: { user_id: '1', full_name: 'Ann', post_code: '0123' },
      orders: [
        [1_700_000_000.123, 1_800_000_000, 12.5, '7', 1_700_000_000],
        [1_700_000_001, null, 19.99, '007', 1_700_000_000],
      ],
      lines: [
        { user_id: '1', order_id: '1', item_index: 0, sku: 'a', unit_price: 1.1 },
        { user_id: '1', order_id: '1', item_index: 1, sku: 'b', unit_price: 2 },
      ],
    });
  });

  it('writes neither file when one exists', async () => {
    const out = scratchFolder();
    writeFileSync(join(out, 'schema.sql'), 'mine');
    await expect(invoke(initCommand, 'examples/orders/events.json', '--out', out)).rejects.toThrow(
      'already exists',
    );
    expect(readFileSync(join(out, 'schema.sql'), 'utf8')).toBe('mine');
    expect(existsSync(join(out, 'mappings.yaml'))).toBe(false);
  });

  it('says so when the sample holds no rows', async () => {
    await expect(invoke(initCommand, eventsFile(), '--out', scratchFolder())).rejects.toThrow(
      'holds no rows',
    );
  });
});
