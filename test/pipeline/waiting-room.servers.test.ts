import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { redriveCommand } from '../../lib/cli/quarantine.js';
import { folderStore } from '../../lib/files/folder-store.js';
import { keysOf } from '../../lib/files/store.js';
import { invoke, mappingsFile } from '../support/cli.js';
import { scratchFolder } from '../support/duckdb.js';
import { dynamo, goldenGate, replica } from '../support/rig.js';
import { ENGINES } from '../support/servers.js';
import { openSite } from '../support/site.js';

const below = (table: string, parent: string) =>
  `CREATE TABLE ${table} (id int PRIMARY KEY, up int, n int, FOREIGN KEY (up) REFERENCES ${parent} (id))`;
const FAMILY = [
  'CREATE TABLE parent (id int PRIMARY KEY, n int)',
  below('child', 'parent'),
  below('niece', 'parent'),
  below('grandchild', 'child'),
  'CREATE TABLE other (id int PRIMARY KEY, up int, n int)',
].join(';');
const TABLES = ['parent', 'child', 'niece', 'grandchild', 'other'];
const MAPPINGS = TABLES.map((table) => replica(table));
const [parent, child, niece, grandchild, other] = TABLES.map((table) => dynamo(table));
const range = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

function passHours(hours: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + hours * 3600_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

describe.each(ENGINES)('the waiting room on %s', (engine) => {
  const family = (options = {}) => openSite(engine, FAMILY, MAPPINGS, options);
  const own = engine === 'mysql' ? 'tailrace_waiting' : 'tailrace.waiting';
  // On MySQL, the checks that otherwise ride on a write take a call as well.
  const added = engine === 'mysql' ? 2 : 1;

  it('adds little to a batch that frees nothing, and lands whole chains after one that does', async () => {
    const site = await family();
    let at = 1000;
    const healthy = async () => [
      await site.send(other.insert(++at, { id: at })),
      await site.send(parent.insert(++at, { id: at })),
      await site.send(parent.update(++at, { id: 0, n: at })),
      await site.send(child.insert(++at, { id: at, up: 0 })),
      await site.send(child.update(++at, { id: 0, up: 0, n: at })),
    ];
    await healthy();
    const usual = await healthy();
    await site.send(range(20).map((n) => child.update(n, { id: 1, up: 1, n })));
    await site.send(range(100).map((id) => niece.insert(id, { id, up: id })));
    await site.send(grandchild.insert(1, { id: 1, up: 1 }));
    expect(await healthy()).toEqual(usual.map((calls) => calls + added));

    await site.coldHandler().send(range(100).map((id) => parent.insert(id, { id })));
    expect(await site.rows('SELECT c.n FROM grandchild g JOIN child c ON c.id = g.up')).toEqual([['20']]);
    expect(await site.rows('SELECT count(*) FROM niece')).toEqual([['100']]);
    expect([await site.kept(), await site.rows(`SELECT * FROM ${own}`)]).toEqual([[], []]);
    await site.send(other.insert(++at, { id: at }));
    expect(await healthy()).toEqual(usual);
  });

  it("lands a partial image when its own row comes, and tries it for no other's", async () => {
    const ddl = 'CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, b int)';
    const site = await openSite(engine, ddl, replica('t', { source: 'S.T' }));
    const insert = (pos, id) => goldenGate('I', pos, undefined, { id, a: 1, b: 1 });
    await site.send(insert(1, 1));
    const usual = await site.send(insert(2, 2));
    await site.send(goldenGate('U', 9, { id: 9 }, { id: 9, b: 2 }));
    await site.send(insert(3, 3));
    expect(await site.send(insert(4, 4))).toBe(usual + added);
    await site.send(insert(8, 9));
    expect([await site.rows('SELECT a, b FROM t WHERE id = 9'), await site.kept()]).toEqual([
      [['1', '2']],
      [],
    ]);
  });

  it('keeps a copy of each record, whichever handlers try it at once', async () => {
    const site = await family();
    const handlers = range(4).map(() => site.coldHandler());
    for (const id of range(4)) {
      const orphan = child.insert(id, { id, up: id });
      await Promise.all(handlers.map((handler) => handler.send(orphan)));
      await Promise.all(handlers.map((handler) => handler.retry()));
    }
    await site.retry();
    expect(await site.kept()).toHaveLength(4);
    await site.send(range(4).map((id) => parent.insert(id, { id })));
    expect([await site.rows('SELECT count(*) FROM child'), await site.kept()]).toEqual([[['4']], []]);
  });

  it('keeps a record from commands whose mappings would not write it', async () => {
    const site = await family();
    await site.send(child.insert(1, { id: 1, up: 1 }));
    const strangers = [
      [],
      [{ name: 'log', source: 'child', sql: { table: 'other', mode: 'log' } }],
      [replica('child', { sql: { table: 'other' } })],
      [replica('child', { where: 'id > 5' })],
      [replica('child', { source: 'chi*', excludeSources: ['child'] })],
    ].map((some) => [replica('parent'), ...some]);
    for (const [at, mappings] of strangers.entries()) {
      const command = site.coldHandler(mappings);
      await command.send(parent.update(at + 1, { id: 1 }));
      await command.retry();
      const places = ['--mappings', mappingsFile(...mappings), '--db', site.url, '--quarantine', site.folder];
      expect((await invoke(redriveCommand, ...places, '--json')).json).toMatchObject({ withoutSink: 1 });
    }
    expect(await site.rows('SELECT * FROM other')).toEqual([]);
    await site.coldHandler([replica('child', { where: 'id > 0', exclude: ['x'] })]).retry();
    expect([await site.rows('SELECT id FROM child'), await site.kept()]).toEqual([[['1']], []]);
  });

  it('keeps a record from another database on its bucket, and from another bucket on its database', async () => {
    const site = await family();
    await site.send(child.insert(1, { id: 1, up: 1 }));
    const neighbour = await family({ folder: site.folder });
    await neighbour.retry();
    await neighbour.send(parent.insert(1, { id: 1 }));
    await neighbour.retry();
    const places = [
      '--mappings',
      mappingsFile(...MAPPINGS),
      '--db',
      neighbour.url,
      '--quarantine',
      site.folder,
    ];
    expect((await invoke(redriveCommand, ...places, '--json')).json).toMatchObject({ withoutSink: 1 });
    expect(await neighbour.rows('SELECT * FROM child')).toEqual([]);

    passHours(1);
    const elsewhere = site.coldHandler(MAPPINGS, folderStore(scratchFolder()));
    await elsewhere.send(parent.insert(1, { id: 1 }));
    await elsewhere.retry();
    await site.retry();
    expect([await site.rows('SELECT id FROM child'), await site.kept()]).toEqual([[['1']], []]);
  });

  it('lets neither a dropped table nor a damaged object block the others, and still gives up in a day', async () => {
    const site = await family();
    await site.send(child.insert(9, { id: 9, up: 1 }));
    await site.store.put((await keysOf(site.store, ''))[0], 'damaged');
    await site.send(niece.insert(1, { id: 1, up: 1 }), child.insert(1, { id: 1, up: 1 }));
    await site.query('DROP TABLE niece');
    await site.coldHandler().send(parent.insert(1, { id: 1 }));
    expect(await site.rows('SELECT id FROM child')).toEqual([['1']]);
    expect(site.notices.join()).toMatch(/is not JSON.*no table "niece"/);
    passHours(25);
    expect(await site.retry()).toMatchObject({ quarantined: 1 });
    expect(await site.reasons('bad/')).toEqual([expect.stringContaining('waited a day')]);
  });

  it('clears up after a crash, and after a database that has gone', async () => {
    const site = await family();
    const failing = { ...site.store, put: () => Promise.reject(new Error('down')) };
    await expect(site.coldHandler(MAPPINGS, failing).send(child.insert(1, { id: 1, up: 1 }))).rejects.toThrow(
      'quarantine',
    );
    await site.send(other.insert(1, { id: 1 }));
    expect(await site.rows(`SELECT count(*) FROM ${own}`)).toEqual([['1']]);
    passHours(1);
    await site.send(other.insert(2, { id: 2 }));
    expect(await site.rows(`SELECT count(*) FROM ${own}`)).toEqual([['0']]);

    await site.send(child.insert(1, { id: 1, up: 1 }));
    await site.query(`DELETE FROM ${own}`);
    passHours(49);
    await site.retry();
    expect([await site.kept('waiting/'), await site.reasons('bad/')]).toEqual([
      [],
      [expect.stringContaining('waited a day')],
    ]);
  });
});
