import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { planCommand } from '../../../lib/cli/plan.js';
import { runCommand } from '../../../lib/cli/run.js';
import { invoke } from '../../support/cli.js';
import { scratchFolder } from '../../support/duckdb.js';
import { scratchFile } from '../../support/files.js';

const example = (name: string, events = 'events.json') => [
  '--mappings',
  `examples/${name}/mappings.yaml`,
  `examples/${name}/${events}`,
];

describe('tailrace plan', () => {
  it('needs no database, and shows values only when asked', async () => {
    const { json } = await invoke(planCommand, ...example('orders'), '--json');
    expect(json.sql.tables).toMatchObject([
      { table: 'orders', insert: 2, update: 0, delete: 0, stale: 2 },
      { table: 'orders_log', insert: 8, stale: 1 },
    ]);
    expect(json.sql).toMatchObject({ batches: 1, calls: 1, billedRequests: 1 });
    expect(json.sql.dollarsPerMillionChanges).toBeCloseTo(0.35 / 8);
    expect(json.parquet).toMatchObject([{ prefix: 'orders', changes: 6, stale: 1 }]);
    expect(json.bad).toMatchObject(
      ['sql', 'sql', 'parquet'].map((sink) => ({
        sink,
        records: 1,
        reason: expect.stringContaining('"quantity"'),
      })),
    );
    expect((await invoke(planCommand, ...example('orders'))).text).not.toContain('A-1001');
    expect((await invoke(planCommand, ...example('orders'), '--reveal')).text).toMatch(
      /insert +A-1001 +SHIPPED/,
    );
  });

  it('shows masks, and reveals only masked values, without reading the hash key', async () => {
    const { text, code } = await invoke(planCommand, ...example('masking'), '--reveal');
    expect(code).toBe(0);
    expect(text).toMatch(/card +card \(masked, card\.number: partial\)/);
    expect(text).toContain('***-***-0143');
    expect(text).not.toMatch(/@example|not-a-real/);
  });

  it("counts changes when only the user's table could name the key", async () => {
    const { json, code } = await invoke(planCommand, ...example('dms-wildcard', 'events.jsonl'), '--json');
    expect(code).toBe(0);
    expect(json.sql.tables[0]).toMatchObject({ table: 'replica.products', insert: 2, delete: 1 });
    expect(json.sql.tables[2].columns).toContainEqual({ source: 'api_token', targets: [], fate: 'left out' });
    expect(json.notes[0]).toContain('each change is counted as a row');
  });

  it('points at a misspelt source, and at a line that cannot be read', async () => {
    const events = scratchFile(
      'e.jsonl',
      '{"database":"d","table":"orders","type":"insert","ts":1,"data":{"id":1}}\nnot JSON\n',
    );
    const mappings = scratchFile('m.yaml', '# Saved with lone CRs.\rname: m\rsource: ordres\rsql: {}\r');
    const { json } = await invoke(planCommand, '--mappings', mappings, events, '--json');
    expect(json.notes).toContainEqual(expect.stringContaining('"ordres" means "orders"'));
    expect(json.bad).toMatchObject([{ reason: expect.stringContaining('e.jsonl:2') }]);
  });

  it.each([
    ['name: m\nsql:\n\ttable: t', 'not tabs'],
    ['name:\u00a0m\nsource: t', 'no-break spaces'],
    ['```yaml\nname: m\n```', '``` lines'],
  ])('names what is wrong with the mapping file %j', async (text, cause) => {
    await expect(invoke(planCommand, '--mappings', scratchFile('m.yaml', text), 'e.json')).rejects.toThrow(
      cause,
    );
  });

  it('leaves every file of an embedded database and a lake as it was', async () => {
    const folder = scratchFolder();
    const places = ['--db', join(folder, 'db'), '--lake', join(folder, 'lake'), ...example('orders')];
    const files = () =>
      readdirSync(folder, { recursive: true }).map((name) => [
        name,
        statSync(join(folder, `${name}`)).mtimeMs,
      ]);
    await expect(invoke(planCommand, ...places)).rejects.toThrow('there is no embedded database');
    expect(files()).toEqual([]);
    await invoke(runCommand, ...places, '--quarantine', scratchFolder());
    const before = files();
    const { json } = await invoke(planCommand, ...places, '--json');
    expect(json.sql.tables).toMatchObject(Array(2).fill({ insert: 0, update: 0, delete: 0 }));
    expect(files()).toEqual(before);
  });
});
