import { describe, expect, it } from 'vitest';
import { toItem } from '../../../lib/decode/attribute-value.js';
import { Decimal } from '../../../lib/event/decimal.js';
import { dynamoRecord } from '../../../lib/testing/events.js';
import { mappingsFile } from '../../support/cli.js';
import { writeExport } from '../../support/dynamodb-export.js';
import { backfillRig } from '../../support/live-table.js';
import { type Backend, debezium } from '../../support/rig.js';
import { fullExport, REPLICA, TABLE } from '../backfill/backfill-suite.js';

const CLEAN = { code: 0, missing: 0, extra: 0, different: 0, changing: 0 };
const ITEMS = ['a', 'b', 'c', 'd'].map((id, n) => ({ id, n }));
const DAMAGE =
  "DELETE FROM t WHERE id = 'a'; UPDATE t SET n = 9 WHERE id = 'b'; INSERT INTO t (id, n) VALUES ('x', 1)";
const ONE_OF_EACH = { missing: 1, extra: 1, different: 1 };

async function expectMended(rig, found: object, ...words: string[]) {
  expect(await rig.verify(...words)).toMatchObject({ code: 1, repaired: 0, ...found });
  expect(await rig.verify(...words, '--repair')).toMatchObject({ code: 0, ...found });
  expect(await rig.verify(...words)).toMatchObject(CLEAN);
}

/** Runs `act` once, just before the first statement that holds `text`. */
function before(rig, text: string, act: () => Promise<unknown>) {
  rig.aws.faults = async ({ input }) => {
    if (!JSON.stringify(input).includes(text)) return;
    rig.aws.faults = undefined;
    await act();
  };
}

export function verifySuite(backend: Backend) {
  const isMysql = backend === 'mysql';
  const ledger = isMysql ? 'tailrace_ledger' : 'tailrace.ledger';

  describe(`verify on ${backend}`, () => {
    it('finds and mends damage of each kind, and shows keys only when asked', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      const records = await rig.putAll(ITEMS);
      await rig.send(records);
      await rig.query(DAMAGE);
      expect((await rig.verify()).keys).toBeUndefined();
      expect((await rig.verify('--reveal')).keys).toEqual(
        expect.arrayContaining([
          { kind: 'missing', key: { id: 'a' }, columns: [] },
          { kind: 'different', key: { id: 'b' }, columns: ['n'] },
          { kind: 'extra', key: { id: 'x' }, columns: [] },
        ]),
      );
      await expectMended(rig, { rows: 4, ...ONE_OF_EACH, columns: { n: 1 } });
      await rig.send(records, await rig.putAll({ id: 'b', n: 7 }, { id: 'x', n: 8 }));
      expect(await rig.verify()).toMatchObject({ ...CLEAN, rows: 5 });
    });

    it('writes nothing without --repair', async () => {
      const rig = await backfillRig(
        backend,
        `${TABLE}; INSERT INTO t VALUES ('a', 0), ('b', 5), ('x', 0)`,
        REPLICA,
      );
      await rig.putAll(ITEMS);
      expect(await rig.verify()).toMatchObject({ code: 1, missing: 2, different: 1, extra: 1 });
      await expect(rig.query(`SELECT * FROM ${ledger}`)).rejects.toThrow();
    });

    it('is the way back after a gap, and leaves replays stale and restarts detected', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      const records = [...(await rig.putAll(ITEMS)), await rig.remove('a')];
      await rig.send(records);
      await rig.putAll({ id: 'a', n: 5 }, { id: 'b', n: 6 });
      await rig.remove('c');
      await expectMended(rig, ONE_OF_EACH);
      await rig.send(records);
      expect(await rig.verify()).toMatchObject(CLEAN);
      const later = { table: 'Orders', keys: { id: 'b' }, sequence: 1, time: Date.now() / 1000 + 3600 };
      await rig.send(dynamoRecord({ ...later, op: 'insert' }));
      expect(rig.reasons()).toEqual([expect.stringContaining('restarted')]);
    });

    it('does not blame rows whose changes are on their way', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      await rig.send(await rig.putAll(ITEMS));
      const late = [...(await rig.putAll({ id: 'a', n: 5 }, { id: 'e', n: 5 })), await rig.remove('b')];
      before(rig, ledger, () => rig.send(late));
      expect(await rig.verify()).toMatchObject({ ...CLEAN, rows: 4 });
    });

    it.each([
      ['different', "UPDATE t SET n = 9 WHERE id = 'a'", (rig) => rig.put({ id: 'a', n: 5 })],
      ['missing', "DELETE FROM t WHERE id = 'a'", (rig) => rig.remove('a')],
      ['extra', "INSERT INTO t VALUES ('x', 1)", (rig) => rig.put({ id: 'x', n: 5 })],
    ])('lets a change beat the repair of a row that was %s', async (kind, damage, change) => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      await rig.send(await rig.putAll(ITEMS));
      await rig.query(damage);
      before(rig, isMysql ? 'INTO tailrace_ledger' : 'tailrace.run(', async () =>
        rig.send(await change(rig)),
      );
      expect(await rig.verify('--repair')).toMatchObject({ [kind]: 1 });
      expect(rig.aws.faults).toBeUndefined();
      expect(await rig.verify()).toMatchObject(CLEAN);
    });

    it('compares by value, and only what the mapping feeds', async () => {
      const types = isMysql
        ? 'at datetime(3), doc json, bin binary(4), f float, span time, tags json'
        : 'at timestamptz(3), doc jsonb, bin bytea, f real, span interval, tags numeric(5,2)[]';
      const ddl = `CREATE TABLE t (id char(5) PRIMARY KEY, px decimal(38,5), ok boolean, pad char(6), ${types}, spelt text, op text, own int DEFAULT 3)`;
      const columns = { op: { expr: 'META(x, "OperationName")' } };
      const rig = await backfillRig(backend, ddl, { ...REPLICA, columns, otherColumns: 'match' });
      const item = {
        id: 'a',
        px: new Decimal('123456789012345678901234567890123.5'),
        ok: true,
        pad: 'x',
        at: '2024-01-01T10:00:00.12345+02:00',
        doc: { long: 1.5, b: [null, 'é'] },
        bin: Buffer.from([1, 2]),
        f: 0.1,
        span: '1:30',
        tags: [1, 2.5],
      };
      await rig.send(await rig.put({ ...item, spelt: { a: 1, b: 2 } }));
      await rig.put({ ...item, spelt: { b: 2, a: 1 } });
      await rig.query('UPDATE t SET own = 4');
      expect(await rig.verify()).toMatchObject({ ...CLEAN, rows: 1 });
      await rig.query(`UPDATE t SET px = px + 0.00001, doc = '{}', span = '1:31', pad = NULL`);
      await expectMended(rig, { different: 1, columns: { px: 1, doc: 1, span: 1, pad: 1 } });
      expect(await rig.rows('SELECT own FROM t')).toEqual([[4]]);
    });

    it('follows filters, key templates and masks, for mappings that share a table', async () => {
      const shared = { ...REPLICA, mask: { s: 'redact' }, otherColumns: 'match' };
      const rig = await backfillRig(
        backend,
        'CREATE TABLE t (id varchar(20) PRIMARY KEY, n int, s text)',
        { ...shared, keyTemplates: { id: 'A#{k}' }, columns: { id: 'k' }, where: 'n < 5' },
        { ...shared, keyTemplates: { id: 'B#{k}' }, columns: { id: 'k' } },
      );
      await rig.putAll(
        [
          ['A#a', 1],
          ['A#b', 1],
          ['A#x', 7],
          ['B#c', 7],
          ['C#d', 1],
        ].map(([id, n]) => ({ id, n, s: 'secret' })),
      );
      await rig.backfill();
      expect((await rig.verify()).all).toMatchObject([
        { rows: 2, extra: 0, different: 0 },
        { rows: 1, extra: 0 },
      ]);
      await rig.query(DAMAGE);
      await expectMended(rig, ONE_OF_EACH);
      expect(JSON.stringify(await rig.rows('SELECT * FROM t'))).not.toContain('secret');
    });

    it("keeps to a wildcard's masks in backfill and repair, and still finds extra rows", async () => {
      const ddl = 'CREATE TABLE t (id varchar(20) PRIMARY KEY, n int, s text)';
      const wildcard = { source: '*', mask: { s: 'redact' }, sql: { table: 'others' } };
      const rig = await backfillRig(backend, ddl, REPLICA, wildcard);
      await rig.putAll(ITEMS.map((item) => ({ ...item, s: 'secret' })));
      await rig.backfill();
      await rig.query(DAMAGE);
      await expectMended(rig, ONE_OF_EACH);
      expect(await rig.rows('SELECT s FROM t')).toEqual(ITEMS.map(() => ['****']));
    });

    it('checks the rows of a child table', async () => {
      const ddl = 'CREATE TABLE t (id varchar(20), i int, n int, PRIMARY KEY (id, i))';
      const rig = await backfillRig(backend, ddl, {
        ...REPLICA,
        explode: 'list',
        columns: { id: 'id', i: 'item_index', n: 'item' },
      });
      await rig.send(
        await rig.putAll(
          { id: 'a', list: [1, 2] },
          { id: 'b', list: [3] },
          { id: 'c', list: [] },
          { id: 'd', list: [4] },
        ),
      );
      expect(await rig.verify()).toMatchObject(CLEAN);
      await rig.query(`DELETE FROM t WHERE id = 'a' AND i = 1; UPDATE t SET n = 9 WHERE id = 'b';
        INSERT INTO t VALUES ('c', 0, 1), ('d', 1, 1), ('x', 0, 1), ('x', 1, 1)`);
      await expectMended(rig, { missing: 1, different: 1, extra: 4 });
      expect(await rig.rows('SELECT n FROM t ORDER BY n')).toEqual([[1], [2], [3], [4]]);
    });

    it('takes a marked row for a deleted one, and marks an extra one', async () => {
      const ddl = 'CREATE TABLE t (id varchar(20) PRIMARY KEY, n int, gone boolean NOT NULL DEFAULT false)';
      const rig = await backfillRig(backend, ddl, { sql: { table: 't', softDelete: { column: 'gone' } } });
      await rig.send(await rig.putAll(ITEMS), await rig.remove('d'));
      expect(await rig.verify()).toMatchObject(CLEAN);
      await rig.query("UPDATE t SET gone = true WHERE id = 'a'");
      await rig.remove('c');
      await expectMended(rig, { missing: 1, extra: 1 });
      expect(await rig.rows('SELECT id FROM t WHERE gone ORDER BY id')).toEqual([['c'], ['d']]);
    });

    it('mends a table that is keyed by its row index', async () => {
      const ddl = 'CREATE TABLE t (ri bigint PRIMARY KEY, id varchar(20), n int)';
      const rig = await backfillRig(backend, ddl, { sql: { table: 't', rowIndexColumn: 'ri' } });
      const records = await rig.putAll(ITEMS);
      expect(await rig.verify()).toMatchObject({ missing: 4 });
      await rig.send(records);
      const kept = await rig.rows("SELECT * FROM t WHERE id <> 'c' ORDER BY id");
      await rig.query(
        "DELETE FROM t WHERE id = 'a'; UPDATE t SET n = 9 WHERE id = 'b'; INSERT INTO t VALUES (99, 'x', 1)",
      );
      await rig.remove('c');
      await expectMended(rig, { ...ONE_OF_EACH, extra: 2 });
      await rig.send(records);
      expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual(kept);
    });

    it('leaves alone the rows of other sources', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA, { ...REPLICA, source: 't' });
      await rig.send(await rig.putAll(ITEMS), debezium('c', 1, null, { id: 'x', n: 1 }));
      expect(await rig.verify('--repair')).toMatchObject({
        ...CLEAN,
        extraUnknown: expect.stringContaining('"m1"'),
      });
      const alone = mappingsFile({ name: 'm', source: 'Orders', ...REPLICA });
      expect(await rig.verify('--repair', '--mappings', alone)).toMatchObject({
        ...CLEAN,
        extraUnknown: expect.any(String),
      });
      expect(await rig.rows('SELECT id FROM t')).toHaveLength(5);
    });

    it('reports a row that does not fit, without its values, and keeps its old version', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      await rig.send(await rig.putAll(ITEMS));
      await rig.put({ id: 'a', n: 'secret' });
      const result = await rig.verify('--repair');
      expect(result).toMatchObject({ code: 1, unfit: 1, extra: 0 });
      expect(JSON.stringify(result)).toMatch(/^(?!.*secret).*column \\"n\\"/);
    });

    it('takes a unique value back from an extra row', async () => {
      const rig = await backfillRig(
        backend,
        'CREATE TABLE t (id varchar(20) PRIMARY KEY, n int UNIQUE)',
        REPLICA,
      );
      await rig.send(await rig.putAll(ITEMS));
      await rig.query("UPDATE t SET id = 'x' WHERE id = 'a'");
      await expectMended(rig, { missing: 1, extra: 1 });
    });

    it('brings rows up to a changed mapping', async () => {
      const sql = { table: 't', create: true };
      const rig = await backfillRig(backend, '', { sql, exclude: ['n'] });
      await rig.send(await rig.putAll(ITEMS));
      const changed = ['--mappings', mappingsFile({ name: 'm', source: 'Orders', sql, where: 'n > 0' })];
      expect(await rig.verify(...changed)).toMatchObject({ code: 1, absentColumns: ['n'], extra: 1 });
      expect(await rig.verify(...changed, '--repair')).toMatchObject({ code: 0, different: 3, extra: 1 });
      expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
        ['b', '1'],
        ['c', '2'],
        ['d', '3'],
      ]);
    });

    it('repairs pages that were compared before a later one added a column', async () => {
      const sql = { table: 't', create: true, positionColumn: 'place', eventTimeColumn: 'seen' };
      const rig = await backfillRig(backend, '', { sql, keyColumns: ['id'] });
      const pages = [
        { id: 'a', n: 1 },
        { id: 'b', n: 2, later: 'x' },
        { id: 'c', n: 3, last: 'y' },
      ];
      const files = pages.map((item) => [{ Item: toItem(item) }]);
      const folder = writeExport(rig.folder, 'paged', files.reverse());
      expect(await rig.verify(folder, '--key', 'id', '--repair')).toMatchObject({ code: 0, repaired: 3 });
      expect(await rig.rows('SELECT id, later, last FROM t WHERE place IS NOT NULL ORDER BY id')).toEqual([
        ['a', null, null],
        ['b', 'x', null],
        ['c', null, 'y'],
      ]);
      expect(await rig.verify(folder, '--key', 'id')).toMatchObject(CLEAN);
    });

    it('repairs from an export, but for rows that have changed since', async () => {
      const rig = await backfillRig(backend, TABLE, REPLICA);
      await rig.putAll(ITEMS);
      const folder = fullExport(rig.folder, '2024-01-01', ITEMS);
      await rig.backfill(folder);
      await rig.query(DAMAGE);
      await expectMended(rig, ONE_OF_EACH, folder);
      await rig.send(await rig.putAll({ id: 'b', n: 7 }, { id: 'e', n: 8 }), await rig.remove('c'));
      await rig.put({ id: 'd', n: 9 });
      await rig.verify('--repair');
      expect(await rig.verify(folder, '--repair')).toMatchObject({ ...CLEAN, changing: 4 });
      expect(await rig.verify()).toMatchObject(CLEAN);
    });

    it('loads and verifies a SQL table under the name that its feed has', async () => {
      const ddl = `${TABLE}; CREATE TABLE src (id varchar(20) PRIMARY KEY, n int);
        INSERT INTO src VALUES ('a', 1), ('b', 2), ('c', 3); CREATE TABLE t_log (id text, n int, name text)`;
      const log = {
        sql: { table: 't_log', mode: 'log' },
        columns: { id: 'id', name: { expr: 'META(x, "TableName")' } },
      };
      const rig = await backfillRig(backend, ddl, { ...REPLICA, source: 'src' }, { ...log, source: 'src' });
      const source = rig.url ? `${rig.url}#src` : 'table:src';
      await rig.backfill(source);
      await rig.backfill(source);
      const name = `${isMysql ? rig.env.TAILRACE_DATABASE : 'public'}.src`;
      expect(await rig.rows('SELECT name FROM t_log')).toEqual([[name], [name], [name]]);
      await rig.query(DAMAGE);
      await expectMended(rig, { rows: 3, ...ONE_OF_EACH }, source);
      await rig.send(debezium('u', 1, null, { id: 'b', n: 5 }, { table: 'src' }));
      await rig.backfill(source);
      expect(await rig.rows('SELECT n FROM t ORDER BY id')).toEqual([[1], [5], [3]]);
    });
  });
}
