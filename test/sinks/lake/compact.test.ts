import { describe, expect, it } from 'vitest';
import { compact } from '../../../lib/sinks/lake/compact.js';
import { duckdb } from '../../support/duckdb.js';
import { itemChange, testLake } from '../../support/lake.js';
import { history } from './histories.js';

/** Four files of one day, with a repeat and a column that the first lacks. */
async function smallFiles() {
  const lake = testLake({ otherColumns: 'match', columns: { id: { type: 'long' } } });
  await lake.write(itemChange(3, 10, { a: 'x' }), itemChange(4, 9, { a: 'y' }));
  await lake.write(itemChange(4, 9, { a: 'y' }), itemChange(5, 10));
  await lake.write(itemChange(1, 9, { b: true }));
  await lake.write(itemChange(2, 2, { a: 'z' }));
  return lake;
}

/** A store whose process dies at its `fatal`th step: the step takes effect or not, and no later one does. */
function crashing(store, fatal: number, takesEffect: boolean) {
  let steps = 0;
  const guard =
    (action) =>
    async (...args) => {
      const step = ++steps;
      if (step < fatal || (step === fatal && takesEffect)) await action(...args);
      if (step >= fatal) throw new Error('crashed');
    };
  return { ...store, put: guard(store.put), delete: guard(store.delete) };
}

describe('compaction', () => {
  it('leaves one file, sorted by key and position, and then has nothing to do', async () => {
    const lake = await smallFiles();
    const result = await compact(lake.store, await lake.tables());
    expect(result).toMatchObject({ filesMerged: 4, filesWritten: 1, rowsWritten: 5, repeatsDropped: 1 });
    const files = await lake.files();
    const rows = await duckdb(`SELECT id, a, b, _op FROM '${lake.store.location}/${files[0]}'`);
    expect(rows.map(Object.values)).toEqual([
      ['2', 'z', null, 'update'],
      ['9', null, true, 'update'],
      ['9', 'y', null, 'update'],
      ['10', 'x', null, 'update'],
      ['10', null, null, 'delete'],
    ]);
    expect((await compact(lake.store, await lake.tables())).filesMerged).toBe(0);
    expect(await lake.files()).toEqual(files);
  });

  it('sorts more runs than it can merge at once', async () => {
    const lake = testLake();
    const changes = Array.from({ length: 80 }, (_, n) => itemChange(n + 1, `k${(n * 37) % 80}`, {}));
    await lake.write(...changes.slice(0, 50));
    await lake.write(...changes.slice(40));
    await compact(lake.store, await lake.tables(), { runBytes: 1 });
    const ids = (await lake.query('SELECT id FROM orders')).map(({ id }) => id);
    expect(ids).toEqual(changes.map((_, n) => `k${n}`).sort());
  });

  it('keeps merging towards the target size, and no further', async () => {
    const lake = testLake();
    for (let n = 1; n <= 12; n++) await lake.write(itemChange(n, `k${n}`, {}));
    const options = { targetBytes: 4000 };
    expect((await compact(lake.store, await lake.tables(), options)).filesWritten).toBeGreaterThan(3);
    expect((await compact(lake.store, await lake.tables(), options)).filesMerged).toBe(0);
    expect(await lake.query('FROM orders')).toHaveLength(12);
  });

  it('leaves the views right after a crash at each step, and finishes on the next run', async () => {
    const { batches, rows } = history(7, true);
    const records = batches.flat();
    const expected = rows.map(({ id, a, b }) => ({ id, a, b })).sort((x, y) => x.id.localeCompare(y.id));
    let crashes = 0;
    for (let crashed = true; crashed; crashes++) {
      const lake = testLake({ onTruncate: 'apply' });
      await lake.write(...records.slice(0, -20));
      await lake.write(...records.slice(-40));
      const current = () => lake.query('SELECT id, a, b FROM orders_current ORDER BY id');
      const store = crashing(lake.store, 1 + (crashes >> 1), crashes % 2 === 1);
      crashed = (await compact(store, await lake.tables())).failures.length > 0;
      expect(await current()).toEqual(expected);
      await compact(lake.store, await lake.tables());
      expect(await current()).toEqual(expected);
      expect(await lake.query('SELECT _event_id FROM orders GROUP BY 1 HAVING count(*) > 1')).toEqual([]);
    }
    expect(crashes).toBeGreaterThan(12);
  }, 60_000);

  it.each(['get', 'put', 'stream', 'delete'])(
    'loses nothing to a writer and a compactor that run before its %s',
    async (method) => {
      const lake = await smallFiles();
      const tables = await lake.tables();
      let rivals: Promise<unknown> | undefined;
      const interrupt = () =>
        (rivals ??= lake.write(itemChange(6, 7, { c: 'new' })).then(() => compact(lake.store, tables)));
      const delayed =
        method === 'stream'
          ? async function* (key) {
              await interrupt();
              yield* lake.store.stream(key);
            }
          : (...args) => interrupt().then(() => lake.store[method](...args));
      expect((await compact({ ...lake.store, [method]: delayed }, tables)).failures).toEqual([]);
      expect(await lake.query('SELECT id FROM orders_current ORDER BY id')).toEqual([
        { id: '2' },
        { id: '7' },
        { id: '9' },
      ]);
      expect([(await lake.files()).length, (await lake.query('FROM orders')).length]).toEqual([1, 6]);
    },
  );

  it('ends in one file when two compactors start together', async () => {
    const lake = await smallFiles();
    const tables = await lake.tables();
    const results = await Promise.all([compact(lake.store, tables), compact(lake.store, tables)]);
    expect(results.flatMap(({ failures }) => failures)).toEqual([]);
    expect([(await lake.files()).length, (await lake.query('FROM orders')).length]).toEqual([1, 5]);
  });

  it('keeps its inputs when the output does not read back', async () => {
    const lake = await smallFiles();
    const inputs = await lake.files();
    const lossy = { ...lake.store, put: (key) => lake.store.put(key, 'PAR1') };
    expect((await compact(lossy, await lake.tables())).failures).toEqual([
      expect.stringContaining('inputs were kept'),
    ]);
    expect(await lake.files()).toEqual(expect.arrayContaining(inputs));
  });

  it("leaves others' files alone, and changes nothing after its deadline", async () => {
    const lake = await smallFiles();
    const foreign = 'orders/tailrace_date=2024-03-01/mine.parquet';
    await lake.store.put(foreign, 'mine');
    expect(await compact(lake.store, await lake.tables(), { deadline: 0 })).toMatchObject({
      finished: false,
      filesMerged: 0,
    });
    await compact(lake.store, await lake.tables());
    expect(await lake.files()).toEqual([expect.stringContaining('/merged-'), foreign]);
  });
});
