import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { mergeCommand } from '../../../../lib/cli/merge.js';
import { runCommand } from '../../../../lib/cli/run.js';
import { messageOf } from '../../../../lib/event/errors.js';
import { folderStore } from '../../../../lib/files/folder-store.js';
import { keysOf } from '../../../../lib/files/store.js';
import { compact } from '../../../../lib/sinks/lake/compact.js';
import { unlessBusy } from '../../../../lib/sinks/lake/iceberg/lease.js';
import { merge } from '../../../../lib/sinks/lake/iceberg/merger.js';
import { segmentOf, tableNames } from '../../../../lib/sinks/lake/layout.js';
import { lakeSink } from '../../../../lib/sinks/lake/sink.js';
import { listTables } from '../../../../lib/sinks/lake/table.js';
import { startHandler, startLocalAws } from '../../../../lib/testing/index.js';
import { lakeFolder, lakeViews } from '../../../conformance/lake-reader.js';
import { filesIn, item, mapping, openPlaces, row, storedIn } from '../../../operations/erase/support.js';
import { eventsFile, invoke, mappingsFile } from '../../../support/cli.js';
import { duckdb, scratchFolder } from '../../../support/duckdb.js';
import { formats, randomHistory } from '../../../support/histories.js';
import { dyingStore, filesOf, metadataOf, queryIceberg, tableFolder } from '../../../support/iceberg.js';
import { itemChange, mappingsOf, NOON, testLake, trailChange, write } from '../../../support/lake.js';
import { seeded } from '../../../support/random.js';

const HOUR = 3_600_000;
const ICEBERG = { parquet: { iceberg: true } };
const INT = { type: 'int' };

function icebergLake(settings = {}) {
  const lake = testLake({ ...ICEBERG, ...settings });
  const { store, mappings, notices } = lake;
  return {
    ...lake,
    async merge(options = {}) {
      const report = await merge(store, {
        mappings,
        onNotice: (each) => notices.push(messageOf(each)),
        ...options,
      });
      expect(report.failures).toEqual([]);
      return report.tables[0];
    },
    rows: async (columns: string) =>
      (await queryIceberg(store.location, 'orders', columns)).map((each) => Object.values(each).join()),
    keys: (kind: string) => keysOf(store, `_tailrace/iceberg/${kind}/`),
  };
}

function later(milliseconds: number) {
  const now = Date.now() + milliseconds;
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  vi.setSystemTime(now);
}

afterEach(() => void vi.useRealTimers());

it.each(['dynamodb', 'debezium', 'goldengate'])(
  'equals its source through repeats, kills and racing mergers, from %s',
  async (format) => {
    const random = seeded(7);
    const { changes, rows } = randomHistory(random, 400, 40, { keyChanges: format !== 'dynamodb' });
    const records = changes.map((change) => formats[format](change, { table: 'orders' }));
    const lake = icebergLake({
      keyColumns: ['id'],
      columns: { id: INT, a: 'a', b: INT, c: { type: 'string' } },
    });
    let kills = 0;
    for (const batch of random.batches(
      random.shuffle([...records, ...records.filter(() => random.chance(0.3))]),
      90,
    )) {
      expect((await lake.write(...batch)).rejected).toEqual([]);
      const dying = dyingStore(lake.store, 1 + random.below(9), random.oneOf(['before', 'after'] as const));
      kills += (await merge(dying).catch(() => ({ failures: [''] }))).failures.length;
      if (random.chance(0.5)) await Promise.all([lake.merge(), lake.merge()]);
    }
    await lake.merge();
    expect(kills).toBeGreaterThan(2);
    expect(await queryIceberg(lake.store.location, 'orders', 'id, a, b, c')).toEqual(rows);
    expect(await lake.keys('inbox')).toEqual([]);
  },
);

describe('a partial image', () => {
  const settings = { columns: { id: INT }, otherColumns: 'match' };

  it('takes along a column that the prefix meets only after the key has changed', async () => {
    const lake = icebergLake(settings);
    await lake.write(trailChange(2, 'U', { before: { id: 1 }, after: { id: 2, a: 'new' } }));
    await lake.merge();
    await lake.write(trailChange(1, 'I', { after: { id: 1, a: 'old', b: 'kept' } }));
    await lake.merge();
    expect(await lake.rows('id, a, b')).toEqual(['2,new,kept']);
  });

  it("keeps a list and its parent's columns apart, even while the list is empty", async () => {
    const columns = { id: INT, n: { from: 'item_index', ...INT }, item: 'item', a: 'a' };
    const lake = icebergLake({ explode: 'items', columns, keyColumns: ['id', 'n'] });
    const update = (at: number, after: object, id = 1) =>
      trailChange(at, 'U', { before: { id }, after: { id, ...after } });
    const steps = [
      [trailChange(1, 'I', { after: { id: 1, a: 'first', items: ['x'] } }), ['1,0,x,first']],
      [update(2, { items: [] }), []],
      [update(4, { items: ['y', 'z'] }), ['1,0,y,first', '1,1,z,first']],
      [update(3, { a: 'late' }), ['1,0,y,late', '1,1,z,late']],
      [update(5, { id: 2 }), ['2,0,y,late', '2,1,z,late']],
    ] as const;
    for (const [record, expected] of steps) {
      await lake.write(record);
      await lake.merge();
      expect(await lake.rows('id, n, item, a')).toEqual(expected);
    }
  });

  it('is reported when its values are gone, and a rebuild mends its row', async () => {
    const lake = icebergLake(settings);
    await lake.write(
      trailChange(1, 'I', { after: { id: 1, a: 'first' } }),
      trailChange(3, 'I', { after: { id: 1, a: 'second' } }),
    );
    await lake.merge();
    await lake.write(trailChange(2, 'U', { before: { id: 1 }, after: { id: 2 } }));
    expect(await lake.merge()).toMatchObject({ refused: 1 });
    expect(lake.notices).toEqual([expect.stringMatching(/1 refused: the key changed.*merge --rebuild/)]);
    const [{ eventId }] = JSON.parse(String(await lake.store.get((await lake.keys('refused'))[0])));
    expect(await lake.query(`SELECT id FROM orders WHERE _event_id = '${eventId}'`)).toEqual([{ id: 2 }]);
    await lake.merge({ rebuild: true });
    expect(await lake.rows('id, a')).toEqual(['1,second', '2,first']);
    expect(await lake.keys('refused')).toEqual([]);
  });
});

it('keeps a change waiting while another source row has its key, and merges the others', async () => {
  const lake = icebergLake({ columns: { id: INT, note: 'note' }, keyColumns: ['id'] });
  await lake.write(
    itemChange(1, '7', { note: 'plain' }),
    itemChange(2, '007', { note: 'padded' }),
    itemChange(3, '8', { note: 'other' }),
  );
  expect(await lake.merge()).toMatchObject({ applied: 2, waiting: 1 });
  expect(await lake.rows('id, note')).toEqual(['7,plain', '8,other']);
  expect(await lake.keys('inbox')).toEqual([]);
  await lake.write(itemChange(4, '7'));
  expect(await lake.merge()).toMatchObject({ waiting: 0 });
  expect(await lake.rows('id, note')).toEqual(['7,padded', '8,other']);
  expect(await lake.keys('waiting')).toEqual([]);
});

it("follows a row whose composite key changes while the source's stays", async () => {
  const lake = icebergLake({
    source: 'people',
    parquet: { prefix: 'orders', iceberg: true },
    keyColumns: ['day', 'id'],
  });
  const records = [
    row('c', { id: 1, day: 'mon' }),
    row('c', { id: 2, day: 'mon' }),
    row('u', { id: 1, day: 'tue' }),
    row('d', null, { before: { id: 2 } }),
  ];
  for (const record of [...records, ...records.slice(0, 2)]) {
    expect((await lake.write(record)).rejected).toEqual([]);
    await lake.merge();
  }
  expect(await lake.rows('id, day')).toEqual(['1,tue']);
});

it('finds text keys that JavaScript and Iceberg order differently, in many row groups', async () => {
  const lake = icebergLake();
  const odd = ['\u{1f600}', '\uffff', '\ufeffmark', 'é'.repeat(200)];
  const ids = [...odd, ...Array.from({ length: 9000 }, (_, n) => `k${n}`)];
  await lake.write(...ids.map((id, n) => itemChange(n + 1, id, { note: 'old' })));
  await lake.merge();
  for (const [n, id] of [...odd, 'k0', 'k8999'].entries()) {
    await lake.write(itemChange(10_000 + n, id, { note: 'new' }));
    await lake.merge();
  }
  expect(await lake.rows("count(*), count(DISTINCT id), count(*) FILTER (note = 'new')")).toEqual([
    '9004,9004,6',
  ]);
});

describe('a table', () => {
  it('is built from the files that the prefix already has, and from those of a time when it was off', async () => {
    const lake = icebergLake();
    const without = (...records) => write(lake.sink, mappingsOf({}), records);
    await without(itemChange(1, 'a', { n: 1 }), itemChange(2, 'b', { n: 2 }));
    await without(itemChange(3, 'b'));
    await compact(lake.store, await lake.tables());
    await without(itemChange(4, 'c', { n: 4 }, { time: 1_800_000 }));
    expect(await lake.keys('inbox')).toEqual([]);
    await lake.merge();
    expect(await lake.rows('id, n')).toEqual(['a,1', 'c,4']);
    // This writer has not yet heard of the inbox.
    await without(itemChange(5, 'd', { n: 5 }));
    later(HOUR / 2);
    await lake.merge();
    expect(await lake.rows('id')).toEqual(['a', 'c', 'd']);
    await without(itemChange(6, 'a'));
    await lake.merge();
    expect(await lake.rows('id')).toEqual(['c', 'd']);
  });

  it('is built over several runs when time is short, and copies each file once', async () => {
    const lake = icebergLake();
    for (let n = 1; n <= 20; n++)
      await write(lake.sink, mappingsOf({}), [
        itemChange(n, `k${n}`, {}, { time: NOON + (n > 18 ? 86_400 : 0) }),
      ]);
    let copies = 0;
    const put = async (key: string, body) => {
      if (key.includes('/inbox/') && ++copies) later(2000);
      await lake.store.put(key, body);
    };
    const finished: boolean[] = [];
    while (!finished.at(-1) && finished.length < 9) {
      const options = { mappings: lake.mappings, deadline: Date.now() + 25_000 };
      finished.push((await merge({ ...lake.store, put }, options)).finished);
    }
    expect([finished[0], finished.at(-1), copies]).toEqual([false, true, 20]);
    expect(await lake.rows('count(*)')).toEqual(['20']);
  });

  it('begins again when it has been rolled back, or the lake has moved', async () => {
    const lake = icebergLake();
    for (const records of [[itemChange(1, 'a', {}), itemChange(2, 'b', {})], [itemChange(3, 'a')]]) {
      await lake.write(...records);
      await lake.merge();
    }
    const metadata = metadataOf(lake.store.location, 'orders');
    const rolledBack = { ...metadata, 'current-snapshot-id': metadata.snapshots[0]['snapshot-id'] };
    writeFileSync(
      join(tableFolder(lake.store.location, 'orders'), 'metadata/v90.metadata.json'),
      JSON.stringify(rolledBack),
    );
    expect(await lake.rows('id')).toEqual(['a', 'b']);
    await lake.merge();
    expect(await lake.rows('id')).toEqual(['b']);
    const moved = scratchFolder();
    cpSync(lake.store.location, moved, { recursive: true });
    await merge(folderStore(moved));
    expect(metadataOf(moved, 'orders').location).toBe(`file://${tableFolder(moved, 'orders')}`);
    expect(await queryIceberg(moved, 'orders', 'id')).toEqual([{ id: 'b' }]);
  });

  it('keeps few files, and in time only those that it needs', async () => {
    const lake = icebergLake();
    const folder = tableFolder(lake.store.location, 'orders');
    for (let n = 1; n <= 12; n++) {
      await lake.write(
        itemChange(3 * n, `k${n}`, {}),
        itemChange(3 * n + 1, 'same', { n }),
        itemChange(3 * n + 2, `gone${n}`),
      );
      await lake.merge();
    }
    expect((await filesOf(lake.store.location, 'orders')).length).toBeLessThan(7);
    await lake.store.put('_tailrace/iceberg/tables/orders/data/an-engine-is-writing.parquet', '');
    for (let hours = 0; hours < 3; hours++) {
      later(2 * HOUR);
      await lake.merge();
    }
    expect(metadataOf(lake.store.location, 'orders').snapshots).toHaveLength(1);
    const live = (await filesOf(lake.store.location, 'orders')).map(({ path }) => path);
    expect(filesIn(join(folder, 'data')).sort()).toEqual(
      [...live, join(folder, 'data/an-engine-is-writing.parquet')].sort(),
    );
    expect(readdirSync(join(folder, 'metadata')).length).toBeLessThan(17);
    expect(await storedIn(join(lake.store.location, '_tailrace/iceberg/ledger'))).toContain('gone12');
    for (const hours of [38 * 24, 2, 2, 2]) {
      later(hours * HOUR);
      await lake.merge();
    }
    expect(await lake.keys('ledger')).toEqual([]);
    expect(filesIn(join(folder, 'data')).sort()).toEqual(live.sort());
    expect(await lake.rows('count(*), max(n)')).toEqual(['13,12']);
    const settled = metadataOf(lake.store.location, 'orders');
    later(24 * HOUR);
    await lake.merge();
    expect(metadataOf(lake.store.location, 'orders')).toEqual(settled);
  });

  it('equals the views when it is built from the files of release 0.1.0', async () => {
    const folder = scratchFolder();
    cpSync('test/release/fixtures/lake/files', folder, { recursive: true });
    const store = folderStore(folder);
    const tables = (await listTables(store)).filter(({ key }) => key);
    const mappings = mappingsOf(
      ...tables.map(({ prefix }, n) => ({ name: `m${n}`, parquet: { prefix, iceberg: true } })),
    );
    expect((await merge(store, { mappings })).tables).toHaveLength(tables.length);
    await lakeViews(folder);
    for (const { prefix, columns } of tables) {
      const names = columns.map(({ field }) => `CAST("${field}" AS text) AS "${field}"`).join();
      const current = await duckdb(`SELECT ${names} FROM "${tableNames(prefix)[0]}_current" ORDER BY ALL`);
      expect(await queryIceberg(folder, segmentOf(prefix), names), prefix).toEqual(current);
    }
  });

  it("puts changes in their new order once the source's restart is known", async () => {
    const lake = icebergLake();
    const afterRestart = { op_ts: new Date((NOON + 7200) * 1000).toISOString() };
    await lake.write(trailChange(900, 'I', { after: { id: 1, a: 'old log' } }));
    await lake.merge();
    const restarted = mappingsOf({ ...ICEBERG, restartedAt: new Date((NOON + 3600) * 1000).toISOString() });
    await write(lake.sink, restarted, [
      trailChange(1, 'U', { after: { id: 1, a: 'new log' } }, afterRestart),
    ]);
    await lake.merge();
    await write(lake.sink, restarted, [trailChange(901, 'D', { before: { id: 1 } })]);
    await lake.merge();
    expect(await lake.rows('id, a')).toEqual(['1,new log']);
  });

  it('needs a key', async () => {
    const lake = icebergLake();
    await lake.write(trailChange(1, 'I', { after: { id: 1 } }, { primary_keys: undefined }));
    expect(await lake.merge()).toBeUndefined();
    expect(lake.notices.at(-1)).toMatch(/has no Iceberg table; set keyColumns/);
  });
});

describe('erase', () => {
  const settings = { parquet: { prefix: 'people', iceberg: true }, sql: undefined, otherColumns: 'match' };

  it('leaves nothing in old snapshots, tombstones or the inbox', async () => {
    const site = openPlaces([mapping('people', settings)]);
    await site.run(...['alice', 'bob', 'carol'].map((id) => item('insert', { id }, { name: `${id} first` })));
    await site.run(item('update', { id: 'alice' }, { name: 'alice last' }), item('delete', { id: 'carol' }));
    const sink = lakeSink(folderStore(site.lake));
    await write(
      sink,
      mappingsOf({ name: 'people', source: 'App', ...settings }),
      ['alice', 'dave'].map((id) => item('update', { id }, { name: `${id} unmerged` })),
    );
    const { code } = await site.erase('App', { id: 'alice' }, { id: 'carol' }, '--yes');
    expect(code).toBe(0);
    expect(await storedIn(site.lake)).not.toMatch(/alice|carol/);
    expect(metadataOf(site.lake, 'people').snapshots).toHaveLength(1);
    await merge(folderStore(site.lake));
    expect(await queryIceberg(site.lake, 'people', 'name')).toEqual([
      { name: 'bob first' },
      { name: 'dave unmerged' },
    ]);
  });

  it('leaves nothing of a list, of a key that a row has moved to, or in an inbox file that held only that', async () => {
    const columns = { id: { type: 'string' }, n: { from: 'item_index', ...INT }, item: 'item' };
    const lists = {
      name: 'orders',
      source: 'orders',
      explode: 'items',
      columns,
      keyColumns: ['id', 'n'],
      ...ICEBERG,
    };
    const site = openPlaces([lists]);
    await site.run(
      ...['first', 'other'].map((id, n) => trailChange(n + 1, 'I', { after: { id, items: ['x', 'y'] } })),
    );
    await site.run(trailChange(3, 'U', { before: { id: 'first' }, after: { id: 'alice' } }));
    const store = folderStore(site.lake);
    await write(lakeSink(store), mappingsOf(lists), [
      trailChange(4, 'U', { after: { id: 'alice', items: ['alice too'] } }),
    ]);
    expect((await site.erase('shop.orders', { id: 'alice' }, '--yes')).code).toBe(0);
    expect(await storedIn(site.lake)).not.toContain('alice');
    expect((await merge(store)).failures).toEqual([]);
    expect(await keysOf(store, '_tailrace/iceberg/inbox/')).toEqual([]);
    expect(await queryIceberg(site.lake, 'orders', 'id, item')).toEqual(
      ['x', 'y'].map((item) => ({ id: 'other', item })),
    );
  });

  it('clears a column, and keeps its rows', async () => {
    const site = openPlaces([mapping('people', settings)]);
    await site.run(item('insert', { id: 'a' }, { name: 'kept', email: 'private@example.com' }));
    site.mappings = mappingsFile(mapping('people', { ...settings, exclude: ['email'] }));
    expect((await site.erase('App', '--column', 'email', '--yes')).code).toBe(0);
    expect(await storedIn(site.lake)).not.toContain('private');
    expect(await queryIceberg(site.lake, 'people', 'name, email')).toEqual([{ name: 'kept', email: null }]);
  });
});

it('is merged when a run ends, holds only masked values, and is named by tailrace merge', async () => {
  const lake = scratchFolder();
  const mappings = mappingsFile({ name: 'orders', source: 'orders', mask: { card: 'redact' }, ...ICEBERG });
  const places = ['--mappings', mappings, '--lake', lake];
  const { text } = await invoke(
    runCommand,
    ...places,
    '--quarantine',
    scratchFolder(),
    eventsFile(itemChange(1, 'a', { card: 'secret' })),
  );
  const metadata = `file://${tableFolder(lake, 'orders')}/metadata/v1.metadata.json`;
  expect(text).toContain(metadata);
  expect(readFileSync(join(tableFolder(lake, 'orders'), 'metadata/version-hint.text'), 'utf8')).toBe('1');
  expect(await queryIceberg(lake, 'orders', 'id')).toEqual([{ id: 'a' }]);
  expect(await storedIn(lake)).not.toContain('secret');
  expect((await invoke(mergeCommand, ...places, '--json')).json).toEqual({
    tables: [{ prefix: 'orders', applied: 0, waiting: 0, refused: 0, metadata }],
    finished: true,
    failures: [],
  });
});

it('runs as a function that commits to Glue, survives a lost reply, and makes one request when idle', async ({
  onTestFinished,
}) => {
  const aws = await startLocalAws({ database: false });
  aws.putMapping({ name: 'orders', source: 'orders', ...ICEBERG });
  const [writer, merger] = [startHandler('parquet-sink', aws.env), startHandler('merge', aws.env)];
  onTestFinished(async () => void (await Promise.all([writer.close(), merger.close()]).then(aws.close)));
  await writer.invoke({ Records: [itemChange(1, 'a', { n: 1 })] });
  const first = await merger.invoke({});
  expect(first.response, first.error).toMatchObject({
    tables: [{ name: 'lake.orders_iceberg', applied: 1 }],
  });
  expect(first.log.join()).toContain('"Freshness"');

  await writer.invoke({ Records: [itemChange(2, 'b', { n: 2 })] });
  const faults = [{ when: 'after' as const, error: 'drop' }];
  aws.faults = ({ operation }) => (operation === 'UpdateTable' ? faults.pop() : undefined);
  const { response, error }: any = await merger.invoke({});
  expect(response, error).toMatchObject({ tables: [{ applied: 1 }] });
  expect(faults).toEqual([]);
  expect(aws.glueTables().find(({ Name }) => Name === 'orders_iceberg')).toMatchObject({
    VersionId: '1',
    Parameters: { table_type: 'ICEBERG', metadata_location: response.tables[0].metadata },
  });
  expect(await queryIceberg(lakeFolder(aws), 'orders', 'id')).toEqual([{ id: 'a' }, { id: 'b' }]);

  const calls: string[] = [];
  aws.faults = ({ operation }) => void calls.push(operation);
  await merger.invoke({});
  expect(calls).toEqual(['ListObjectsV2']);
});

it('lets one scheduled merger work at a time, unless that has died', async () => {
  const store = folderStore(scratchFolder());
  const second = () => unlessBusy(store, async () => 'ran');
  await unlessBusy(store, async () => {
    expect(await second()).toBeUndefined();
    later(HOUR / 30);
    expect(await second()).toBe('ran');
  });
  expect(await second()).toBe('ran');
});
