import { describe, expect, it, vi } from 'vitest';
import { Decimal } from '../../../lib/event/decimal.js';
import { lakeSink } from '../../../lib/sinks/lake/sink.js';
import { duckdb } from '../../support/duckdb.js';
import { itemChange, mappingsOf, NOON, testLake, trailChange, write } from '../../support/lake.js';
import { CASES, movedRow } from './view-cases.js';

const reasons = ({ rejected }) => rejected.map(({ reason }) => reason);

async function lakeAfter({ settings, batches }) {
  const lake = testLake(settings);
  for (const batch of batches) await lake.write(...batch);
  return lake;
}

describe('the lake sink', () => {
  it('writes exact, typed columns under the day of each change', async () => {
    const px = '123456789012345678901234567890123.45678';
    const lake = testLake({
      otherColumns: 'match',
      columns: {
        px: { type: 'decimal(38,5)' },
        seen: { type: 'timestamp', epoch: 'microseconds' },
        lines: { type: 'list<struct<sku:string,at:time>>' },
      },
    });
    const item = { px: new Decimal(px), seen: -86400000001, lines: [{ sku: 'a', at: '01:02:03' }], n: 1.5 };
    await lake.write(itemChange(1, 'a', item), itemChange(86_400, 'a', undefined, { oldImage: { px: 2 } }));
    const files = `'${lake.store.location}/orders/**/*.parquet'`;
    const columns = 'id, px, seen::VARCHAR AS seen, lines, n, _op, tailrace_date';
    expect(await duckdb(`SELECT ${columns} FROM ${files} ORDER BY _position`)).toEqual([
      {
        id: 'a',
        px,
        seen: '1969-12-30 23:59:59.999999+00',
        lines: item.lines,
        n: '1.5',
        _op: 'update',
        tailrace_date: '2024-03-01',
      },
      {
        id: 'a',
        px: '2.00000',
        seen: null,
        lines: null,
        n: null,
        _op: 'delete',
        tailrace_date: '2024-03-02',
      },
    ]);
  });

  it('gives the same object for the same batch, and reads no table or note when it is warm', async () => {
    const lake = testLake();
    const batch = [itemChange(1, 'a', { n: 1 }), itemChange(2, 'b', { n: 2 })];
    expect(await lake.write(...batch, batch[0])).toMatchObject({ applied: 2, stale: 1 });
    const [key = ''] = await lake.files();
    const bytes = await lake.store.get(key);
    const reads = vi.spyOn(lake.store, 'getVersioned');
    await lake.write(...batch);
    expect(reads).not.toHaveBeenCalled();
    await write(lakeSink(lake.store), lake.mappings, batch);
    expect([await lake.files(), await lake.store.get(key)]).toEqual([[key], bytes]);
  });

  it('agrees on one type for each column among concurrent writers', async () => {
    const lake = testLake();
    const results = await Promise.all(
      [1, 2, 3, 4].map((n) =>
        write(lakeSink(lake.store), lake.mappings, [
          itemChange(n, `k${n}`, { [`c${n}`]: 'x' }),
          itemChange(10 + n, `m${n}`, { mixed: n % 2 ? true : new Uint8Array([1]) }),
        ]),
      ),
    );
    expect(results.flatMap(reasons)).toHaveLength(2);
    expect(
      await lake.query(
        'SELECT count(c1 || id) + count(c2) + count(c3) + count(c4) c, count(mixed) m FROM orders_current',
      ),
    ).toEqual([{ c: '4', m: '2' }]);
  });

  it('rejects the values of a column whose declared type has changed', async () => {
    const lake = testLake({ columns: { id: 'id', px: { type: 'decimal(9,1)' } } });
    await lake.write(itemChange(1, 'a', { px: 1.5 }));
    const finer = mappingsOf({ columns: { id: 'id', px: { type: 'decimal(9,2)' } } });
    const result = await write(lake.sink, finer, [itemChange(2, 'b', { px: 1.25 }), itemChange(3, 'c', {})]);
    expect(reasons(result)).toEqual([expect.stringContaining('holds it as decimal(9,1), not decimal(9,2)')]);
    expect(await lake.query('SELECT id FROM orders_current ORDER BY id')).toEqual([{ id: 'a' }, { id: 'c' }]);
  });

  it('keeps apart the names that query engines would confuse', async () => {
    const lake = await lakeAfter(CASES.confusingNames);
    expect(await lake.query('FROM orders_current')).toEqual([
      { id: 'a', Name: 'N', name_2: 'n', _op_2: 'o', _tailrace_date: 'd', 'it\'s "x"': 'q' },
    ]);
    expect(lake.notices).toHaveLength(3);
  });

  it.each([
    ['a/b*', 'a!2fb!2a'],
    ['_tailrace', '!5ftailrace'],
    ['commandé', 'commandé'],
    ['..', '!2e.'],
  ])('keeps the table name %s inside one folder', async (table, folder) => {
    const lake = testLake({ source: '*' });
    const events = [{ ...itemChange(1, 'a', {}), eventSourceARN: table }];
    await lake.write(...events);
    expect((await lake.files()).map((key) => key.split('/tailrace_date')[0])).toEqual([folder]);
  });

  it.each([
    [[{ parquet: { prefix: '../out' } }], 'not a folder inside the lake'],
    [[{}, { name: 'again' }], 'give each its own parquet.prefix'],
    [[{ columns: { id: 'id' }, keyColumns: ['di'] }], 'nothing fills the key column "di"'],
  ])('holds the batch for the set-up %j', async (settings, message) => {
    const lake = testLake();
    await expect(write(lake.sink, mappingsOf(...settings), [itemChange(1, 'a', {})])).rejects.toThrow(
      message,
    );
    expect(await lake.files()).toEqual([]);
  });

  it('refuses a table from a newer format', async () => {
    const lake = testLake();
    await lake.store.put('_tailrace/tables/orders/table.json', '{"format":2}');
    await expect(lake.write(itemChange(1, 'a', {}))).rejects.toThrow('upgrade Tailrace');
  });

  it('rejects only the item that would pass the limit on columns', async () => {
    const lake = testLake();
    const wide = Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`c${n}`, 'x']));
    const result = await lake.write(itemChange(1, 'a', wide), itemChange(2, 'b', { note: 'x' }));
    expect([result.applied, reasons(result)]).toEqual([1, [expect.stringContaining('1000 columns')]]);
  });

  it('needs the old rows that a feed promises, for a key that is not the source key', async () => {
    const lake = testLake({ keyColumns: ['email'] });
    const result = await lake.write(
      itemChange(1, 'a', { email: 'x' }, { op: 'insert' }),
      itemChange(2, 'a', { email: 'y' }, { oldImage: { email: 'x' } }),
      itemChange(4, 'a'),
    );
    expect(reasons(result)).toEqual([expect.stringContaining('has no value')]);
    const withoutOldRow = await lake.write(itemChange(3, 'a', { email: 'z' }));
    expect(reasons(withoutOldRow)).toEqual([expect.stringContaining('before images')]);
    expect(await lake.query('SELECT email, _op FROM orders_history ORDER BY _position, email')).toEqual([
      { email: 'x', _op: 'insert' },
      { email: 'x', _op: 'delete' },
      { email: 'y', _op: 'update' },
    ]);
  });

  it('finds a row by its source key, where the feed has no old rows', async () => {
    const lake = testLake({ keyColumns: ['email'] });
    await lake.write(trailChange(1, 'I', { after: { id: 'a', email: 'x' } }));
    expect(reasons(await lake.write(trailChange(2, 'U', { after: { id: 'a', email: 'z' } })))).toEqual([]);
    expect(await lake.query('FROM orders_current')).toEqual([{ id: 'a', email: 'z' }]);
  });
});

describe('the views', () => {
  it('take 2.20 and 2.2 for one key, and a row that leaves the filter for a delete', async () => {
    const lake = await lakeAfter(CASES.filteredNumbers);
    expect(await lake.query('FROM orders_current')).toEqual([{ id: '2.2', n: '2' }]);
  });

  it('rank a restarted log above the old one', async () => {
    const lake = await lakeAfter(CASES.restarted);
    expect(await lake.query('FROM orders_current')).toEqual([{ id: 'k', a: 'new log' }]);
  });

  it('give each change once, merged, with the time until the next', async () => {
    const lake = await lakeAfter(CASES.mergedAndTruncated);
    const seconds = (column) => `(epoch(${column}) - ${NOON})::INT AS ${column}`;
    const columns = `a, b, _op, ${seconds('_valid_from')}, ${seconds('_valid_to')}`;
    expect(await lake.query(`SELECT ${columns} FROM orders_history ORDER BY _position`)).toEqual([
      { a: 'a', b: 'b', _op: 'insert', _valid_from: 1, _valid_to: 2 },
      { a: 'a', b: null, _op: 'update', _valid_from: 2, _valid_to: 5 },
      { a: null, b: null, _op: 'truncate', _valid_from: 5, _valid_to: 5 },
    ]);
    expect(await lake.query('FROM orders_current')).toEqual([]);
  });

  it("end an element's validity when its list is replaced", async () => {
    const lake = await lakeAfter(CASES.replacedList);
    const until = `(epoch(_valid_to) - ${NOON})::INT AS until`;
    expect(await lake.query(`SELECT tag, ${until} FROM orders_history ORDER BY tag`)).toEqual([
      { tag: 'x', until: 2 },
      { tag: 'y', until: 2 },
      { tag: 'z', until: null },
    ]);
  });

  it('keep apart the rows and truncates of tables that share a prefix', async () => {
    const lake = await lakeAfter(CASES.sharedPrefix);
    expect(await lake.query('FROM orders_current ORDER BY ALL')).toEqual([
      { id: 'k', _source_table: 'eu.orders' },
      { id: 'k', _source_table: 'us.orders' },
    ]);
  });

  it('carry a value through many key changes', async () => {
    const lake = await lakeAfter({ settings: {}, batches: [movedRow(1100)] });
    expect(await lake.query('FROM orders_current')).toEqual([{ id: 'k1100', a: 'kept' }]);
  });

  it('have no _current until a key is known', async () => {
    const lake = testLake();
    const insert = (n) => trailChange(n, 'I', { after: { id: 'k', n } }, { primary_keys: undefined });
    await lake.write(insert(1));
    expect(lake.notices).toEqual([expect.stringContaining('set keyColumns')]);
    expect(await lake.views()).not.toContain('orders_current');
    expect(await lake.query('SELECT n FROM orders_history')).toEqual([{ n: '1' }]);
    await write(lake.sink, mappingsOf({ keyColumns: ['id'] }), [insert(2)]);
    expect(await lake.query('FROM orders_current')).toEqual([{ id: 'k', n: '2' }]);
  });

  it('fail, rather than mislead, when printed before a new kind of change', async () => {
    const lake = testLake({ onTruncate: 'apply' });
    await lake.write(trailChange(1, 'I', { after: { id: 'k' } }));
    const printed = await lake.views();
    await lake.write(trailChange(2, 'T', {}));
    await expect(duckdb(`${printed} FROM orders_current WHERE id = 'k'`)).rejects.toThrow(
      'run tailrace views again',
    );
  });
});
