import { expect, it } from 'vitest';
import { type Backend, debezium, dynamo, openRig, replica } from '../support/rig.js';

const { insert, update, remove } = dynamo();
const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, a text, b text)';
const many = (count, row) => Array.from({ length: count }, (_, id) => insert(id + 1, { id, ...row }));

export function sinkOptions(backend: Backend) {
  const isMysql = backend === 'mysql';
  const instant = isMysql ? 'datetime(6)' : 'timestamp';

  it('writes a warm batch in one call, or five on MySQL', async () => {
    const rig = await openRig(backend, TABLE, replica());
    await rig.send(insert(1, { id: 1, a: 'x', b: 'x' }), insert(1, { id: 9000, a: 'x' }));
    const calls = await rig.send(many(2000, { a: 'y' }), remove(9000, { id: 9000 }));
    expect(calls).toBe(isMysql ? 5 : 1);
    expect(await rig.rows('SELECT count(*) AS a, count(b) AS b FROM t')).toEqual([[2000, 0]]);
  });

  it('takes a large batch of inserts whose rows and keys are not all new', async () => {
    const ddl =
      "CREATE TABLE t (id int PRIMARY KEY, a varchar(9) UNIQUE, own varchar(9) NOT NULL DEFAULT '-')";
    const rig = await openRig(backend, ddl, replica());
    await rig.query("INSERT INTO t VALUES (700, 'there', 'mine')");
    await rig.send(
      insert(1, { id: 800, a: 'gone' }),
      remove(2, { id: 800 }),
      insert(3, { id: -1, a: 'v900' }),
    );
    const inserts = Array.from({ length: 1200 }, (_, id) => insert(10 + id, { id, a: `v${id}` }));
    const calls = await rig.send(update(4, { id: -1, a: 'freed' }), inserts);
    if (!isMysql) expect(calls).toBe(1);
    expect(await rig.rows("SELECT count(*) FROM t WHERE a = CONCAT('v', id)")).toEqual([[1200]]);
    expect(await rig.rows("SELECT id FROM t WHERE own = 'mine' OR a = 'freed' ORDER BY id")).toEqual([
      [-1],
      [700],
    ]);

    await rig.send(remove(5000, { id: 5 }), update(5001, { id: 6, a: 'later' }));
    await rig.send(inserts);
    expect(await rig.rows('SELECT id, a FROM t WHERE id IN (5, 6)')).toEqual([[6, 'later']]);
    expect(rig.kept()).toEqual([]);
  });

  it("hears of another handler's truncate, though its own first write finds no row", async () => {
    const rig = await openRig(backend, TABLE, replica('t', { onTruncate: 'apply' }));
    const row = (id) => ({ id, a: 'x', b: 'x' });
    await rig.send(debezium('c', 1, null, row(1)));
    await rig.coldHandler().send(debezium('t', 50, null, null));
    await rig.send(
      debezium('d', 2, { id: 7 }, null),
      debezium('c', 3, null, row(2)),
      debezium('c', 60, null, row(3)),
    );
    expect(await rig.rows('SELECT id FROM t')).toEqual([[3]]);
  });

  it('splits a large batch, and still commits all of it or none', async () => {
    const rig = await openRig(backend, TABLE, replica());
    const records = many(60, { a: '"é'.repeat(15_000) });
    await rig.send(insert(1, { id: -1 }));
    rig.aws.faults = ({ operation }) =>
      operation === 'CommitTransaction' ? { error: 'AccessDeniedException' } : undefined;
    await rig.hold(records);
    expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[1]]);
  });

  it('writes a batch of several requests', async () => {
    const rig = await openRig(backend, TABLE, replica());
    await rig.send(many(60, { a: '"é'.repeat(15_000) }));
    expect(await rig.rows('SELECT count(*), min(char_length(a)) FROM t')).toEqual([[60, 30_000]]);
  });

  it('commits each row by itself under rowByRow', async () => {
    const rig = await openRig(backend, TABLE, replica('t', { sql: { transaction: 'rowByRow' } }));
    await rig.send(insert(1, { id: -1, a: 'x' }));
    const refusesThird = ({ input }) =>
      JSON.stringify(input).includes('third') ? { error: 'AccessDeniedException' } : undefined;
    rig.aws.faults = refusesThird;
    await rig.hold(
      insert(2, { id: 1, a: 'first' }),
      insert(3, { id: 2, a: 'second' }),
      insert(4, { id: 3, a: 'third' }),
    );
    expect(await rig.rows('SELECT id FROM t WHERE id > 0 ORDER BY id')).toEqual([[1], [2]]);
  });

  it('caps the rows of a statement at batchSize', async () => {
    const rig = await openRig(backend, TABLE, replica('t', { sql: { batchSize: 4 } }));
    const sizes: number[] = [];
    rig.aws.faults = ({ input }) => {
      for (const { value } of (input.parameters ?? []) as any)
        sizes.push(value.stringValue.split('marked').length - 1);
      return undefined;
    };
    await rig.send(many(10, { a: 'marked' }));
    expect(sizes.filter(Boolean)).toEqual([4, 4, 2]);
    expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[10]]);
  });

  it('renames columns, matches the rest by name, and reads times in the zone', async () => {
    const ddl = `CREATE TABLE t (id int PRIMARY KEY, px decimal(10,2), trade_date ${instant})`;
    const rig = await openRig(
      backend,
      ddl,
      replica('t', { columns: { px: 'Price' }, otherColumns: 'match', timeZone: 'America/New_York' }),
    );
    await rig.send(insert(1, { id: 1, Price: 31.145, tradeDate: '2018-10-01T04:00:00.000001Z', stray: 1 }));
    await rig.send(insert(2, { id: 2, stray: 1 }));
    expect(await rig.rows('SELECT * FROM t WHERE id = 1')).toEqual([
      [1, '31.15', '2018-10-01 00:00:00.000001'],
    ]);
    expect(rig.log.filter((line) => line.includes('stray'))).toHaveLength(1);
  });

  it("leaves the target's own columns alone, and nulls one that the source has dropped", async () => {
    const ddl = `CREATE TABLE t (id int PRIMARY KEY, a text, note text, rank_ int DEFAULT 7, twice int GENERATED ALWAYS AS (id * 2) STORED)`;
    const rig = await openRig(backend, ddl, replica());
    await rig.send(insert(1, { id: 1 }));
    await rig.coldHandler().send(update(2, { id: 1, a: 'x' }));
    await rig.query(`UPDATE t SET note = 'mine'`);
    await rig.send(update(3, { id: 1, twice: 99 }));
    expect(await rig.rows('SELECT * FROM t')).toEqual([[1, null, 'mine', 7, 2]]);
  });

  it('gives a required column its default when a row lacks it', async () => {
    const rig = await openRig(
      backend,
      `CREATE TABLE t (id int PRIMARY KEY, a varchar(9) NOT NULL DEFAULT 'new')`,
      replica(),
    );
    await rig.send(insert(1, { id: 1, a: 'paid' }), insert(2, { id: 2 }), insert(3, { id: 3, a: 'paid' }));
    await rig.send(update(4, { id: 3 }));
    expect(await rig.rows('SELECT a FROM t ORDER BY id')).toEqual([['paid'], ['new'], ['new']]);
  });

  it('replicates by keyColumns into a table that has no index, following a changed key', async () => {
    const rig = await openRig(
      backend,
      'CREATE TABLE t (id int, a varchar(9))',
      replica('t', { keyColumns: ['a'] }),
    );
    await rig.send(insert(1, { id: 1, a: 'x' }), insert(2, { id: 2, a: 'y' }));
    await rig.send(update(3, { id: 1, a: 'z' }, { a: 'x' }), remove(4, { id: 2, a: 'y' } as any));
    expect(await rig.rows('SELECT * FROM t')).toEqual([[1, 'z']]);
    // These rows came with old images, so the ledger has not noted their keys.
    await rig.send(update(5, { id: 1, a: 'w' }));
    expect(await rig.rows('SELECT * FROM t')).toEqual([[1, 'z']]);
    expect(rig.reasons()).toEqual([expect.stringContaining('before images')]);
  });

  it('allots each source row an index, which may be the key', async () => {
    const mapping = replica('t', { keyColumns: ['n'], sql: { rowIndexColumn: 'n' } });
    const rig = await openRig(backend, 'CREATE TABLE t (n bigint PRIMARY KEY, a text)', mapping);
    await rig.send(insert(1, { id: 'x', a: 'x1' }), insert(2, { id: 'y', a: 'y1' }));
    const [[x], [y]] = await rig.rows('SELECT n FROM t ORDER BY a');
    await rig.send(
      update(3, { id: 'x', a: 'x2' }, { a: 'x1' }),
      remove(4, { id: 'y' }),
      insert(5, { id: 'z', a: 'z1' }),
    );
    const rows = await rig.rows('SELECT n, a FROM t ORDER BY a');
    expect(rows).toEqual([
      [x, 'x2'],
      [expect.any(Number), 'z1'],
    ]);
    expect([x, y]).not.toContain(rows[1][0]);
  });

  it.each([true, false])('logs each change once, with logPreviousValues %s', async (logPreviousValues) => {
    const ddl = `CREATE TABLE t (entry serial PRIMARY KEY, id int, a text, row_index bigint, op text)`;
    const sql = { mode: 'log', operationColumn: 'op', rowIndexColumn: 'rowIndex', logPreviousValues };
    const rig = await openRig(backend, ddl, replica('t', { sql }));
    const records = [
      insert(1, { id: 5, a: 'x' }),
      update(2, { id: 5, a: 'y' }, { a: 'x' }),
      remove(3, { id: 5, a: 'y' } as any),
    ];
    await rig.send(records[0], records[0]);
    await rig.send(records);
    const previous = logPreviousValues ? [[5, 'x', 'ModifiedOld']] : [];
    expect(await rig.rows('SELECT id, a, op FROM t ORDER BY entry')).toEqual([
      [5, 'x', 'Added'],
      ...previous,
      [5, 'y', 'ModifiedNew'],
      [5, 'y', 'Removed'],
    ]);
    expect(await rig.rows('SELECT count(DISTINCT row_index) FROM t')).toEqual([[1]]);
  });

  it('marks a deleted row in any order, and revives it', async () => {
    const ddl = `CREATE TABLE t (id int PRIMARY KEY, a text NOT NULL, gone boolean, gone_at ${instant})`;
    const rig = await openRig(
      backend,
      ddl,
      replica('t', { sql: { softDelete: { column: 'gone', timeColumn: 'gone_at' } } }),
    );
    await rig.send(debezium('c', 1, null, { id: 1, a: 'x' }), debezium('d', 4, { id: 2 }, null));
    await rig.send(debezium('d', 2, { id: 1 }, null), debezium('c', 3, null, { id: 2, a: 'y' }));
    const state = () =>
      rig.rows('SELECT id, a, CASE WHEN gone THEN 1 ELSE 0 END, gone_at FROM t ORDER BY id');
    const at = expect.stringMatching(/^2023-11-14 22:13:20/);
    expect(await state()).toEqual([
      [1, 'x', 1, at],
      [2, 'y', 1, at],
    ]);
    await rig.send(debezium('c', 5, null, { id: 1, a: 'z' }));
    expect(await state()).toEqual([
      [1, 'z', 0, null],
      [2, 'y', 1, at],
    ]);
  });

  it('does not let a soft delete bring in a row that where keeps out', async () => {
    const ddl = 'CREATE TABLE t (id int PRIMARY KEY, a text NOT NULL, gone boolean)';
    const mapping = replica('t', { where: "a <> 'draft'", sql: { softDelete: { column: 'gone' } } });
    const rig = await openRig(backend, ddl, mapping);
    const draft = (id) => ({ id, a: 'draft' });
    await rig.send(insert(1, draft(1)), insert(1, { id: 2, a: 'x' }));
    await rig.send([1, 2, 3].map((id) => remove(3, draft(id))));
    await rig.send(insert(1, { id: 3, a: 'y' }), update(2, draft(3), { a: 'y' }));
    expect(await rig.rows('SELECT id, a, CASE WHEN gone THEN 1 ELSE 0 END FROM t ORDER BY id')).toEqual([
      [2, 'x', 1],
      [3, 'y', 1],
    ]);
    expect(rig.kept()).toEqual([]);
  });

  it('makes a history view that is right for late, same-instant and delete-then-insert changes', async () => {
    const sql = {
      mode: 'log',
      create: true,
      operationColumn: 'op',
      positionColumn: 'pos',
      eventTimeColumn: 'at',
      historyView: 'versions',
    };
    const rig = await openRig(backend, '', replica('t', { keyColumns: ['id'], sql }));
    const at = (second) => ({ seconds: 1_700_000_040 + second });
    await rig.send(
      debezium('c', 5, null, { id: 1, a: 'again' }, at(3)),
      debezium('c', 1, null, { id: 1, a: 'one' }, at(0)),
    );
    await rig.send(
      debezium('d', 4, { id: 1 }, null, at(2)),
      debezium('u', 3, { id: 1, a: 'two' }, { id: 1, a: 'three', b: 'new' }, at(1)),
    );
    await rig.send(debezium('u', 2, null, { id: 1, a: 'two' }, at(1)));
    const second = (column) => `CAST(EXTRACT(SECOND FROM ${column}) AS ${isMysql ? 'SIGNED' : 'int'})`;
    const rows = await rig.rows(
      `SELECT a, b, ${second('valid_from')} AS f, ${second('valid_to')} AS t, CASE WHEN is_current THEN 1 ELSE 0 END AS c FROM versions ORDER BY pos`,
    );
    expect(rows).toEqual([
      ['one', null, 0, 1, 0],
      ['two', null, 1, 1, 0],
      ['three', 'new', 1, 2, 0],
      ['again', null, 3, null, 1],
    ]);
  });

  it("keeps a child table in step with its parent's list", async () => {
    const ddl = `CREATE TABLE t (id int PRIMARY KEY);
      CREATE TABLE line (id int, n int, sku varchar(9), PRIMARY KEY (id, n), FOREIGN KEY (id) REFERENCES t (id))`;
    const lines = {
      name: 'lines',
      source: 't',
      explode: 'lines',
      columns: { id: 'id', n: 'item_index', sku: 'item.sku' },
      sql: { table: 'line' },
    };
    const rig = await openRig(backend, ddl, [lines, replica('t', { exclude: ['lines'] })]);
    const order = (id, ...skus) => ({ id, lines: skus.map((sku) => ({ sku })) });
    await rig.send(insert(1, order(1, 'a', 'b', 'c')), insert(2, order(2, 'd')), insert(3, order(3, 'e')));
    await rig.send(update(5, order(1, 'c')), remove(6, { id: 2 }), update(7, order(3)));
    await rig.send(update(4, order(1, 'w', 'x', 'y', 'z')));
    expect(await rig.rows('SELECT * FROM line')).toEqual([[1, 0, 'c']]);
    expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([[1], [3]]);
    expect(rig.kept()).toEqual([]);
  });

  it('forgets old tombstones and event ids, and nothing else', async () => {
    const log = { name: 'log', source: 't', sql: { table: 'log', mode: 'log', create: true } };
    const rig = await openRig(backend, TABLE, [replica(), log]);
    const own = (table) => (isMysql ? `tailrace_${table}` : `tailrace.${table}`);
    await rig.send(insert(1, { id: 1 }), remove(2, { id: 2 }));
    await rig.query(`UPDATE ${own('ledger')} SET times = times - ${BigInt(31 * 86_400) << 32n}`);
    await rig.query(`UPDATE ${own('logged')} SET written_at = written_at - 31 * 86400`);
    await rig.send(remove(3, { id: 3 }));
    await rig.invoke({ tailrace: 'prune' });
    expect(
      await rig.rows(
        `SELECT (SELECT count(*) FROM ${own('ledger')}) AS a, (SELECT count(*) FROM ${own('logged')}) AS b`,
      ),
    ).toEqual([[2, 1]]);
  });
}
