import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { DataStream, LiveTable, SqlLogger, SqlSink, SqlSource } from '../../lib/index.js';
import { raw } from '../../lib/sinks/sql/statement.js';
import { textRows, typeNames } from '../support/files.js';

/** What the library promises of a database, however it is reached. */
export function sqlSuite(open) {
  let database;
  let tables = 0;
  beforeAll(async () => {
    database = await open();
  });
  afterAll(() => database.close());

  async function create(columns) {
    const name = `t${++tables}`;
    await database.query(raw(`CREATE TABLE ${name} (${columns})`));
    return name;
  }
  const read = (name) => SqlSource(database, name).toDataStream();
  const rowsOf = async (name) => (await textRows(read(name))).map((row) => row.join(' ')).sort();
  const values = (rows) => DataStream.fromValues({ id: 'int', v: 'string' }, rows);
  const numbered = (count, text = 'x') => Array.from({ length: count }, (_, id) => [id, text]);

  describe('SqlSink and SqlSource', () => {
    it('creates a table, and gives back exact values', async () => {
      const types = { id: 'long', 'a.b': 'string', px: 'decimal(38,5)', seen: 'datetime', raw: 'binary' };
      const row = [
        6705362103919221351n,
        "0916'; --",
        `-${'9'.repeat(33)}.12345`,
        '1969-12-31T23:59:59.999999',
      ];
      const stream = DataStream.fromValues(types, [[...row, Uint8Array.of(0, 255)]]);
      await stream.to(SqlSink(database, 'made', { create: true }));
      expect(await typeNames(read('made'))).toEqual(types);
      expect(await textRows(read('made'))).toEqual(await textRows(stream));
    });

    it('replaces rows by key, and leaves other columns alone', async () => {
      const name = await create("id int PRIMARY KEY, v text, note varchar(9) DEFAULT 'mine'");
      await values([
        [1, 'a'],
        [2, 'b'],
        [2, 'c'],
      ]).to(SqlSink(database, name));
      await values([[1, null]]).to(SqlSink(database, name));
      expect(await rowsOf(name)).toEqual(['1  mine', '2 c mine']);
    });

    it('appends equal rows to a table without a key, even from that table', async () => {
      const name = await create('id int, v text');
      await values([
        [1, 'a'],
        [1, 'a'],
      ]).to(SqlSink(database, name));
      await read(name).to(SqlSink(database, name));
      expect(await rowsOf(name)).toEqual(Array(4).fill('1 a'));
    });

    it('carries several megabytes there and back', async () => {
      const name = await create('id int PRIMARY KEY, v text');
      const rows = numbered(1200, 'é'.repeat(1500));
      await values(rows).to(SqlSink(database, name));
      expect((await read(name).collect()).map((row) => row.values)).toEqual(rows);
    });

    it.each([
      ['a constraint', [-1, 'x'], /row 1001: a check constraint/],
      ['a type', [5000, 'x'.repeat(2001)], /row 1001: .*longer than 2000/],
    ])('writes nothing when %s refuses the last row', async (_, last, message) => {
      const name = await create('id int PRIMARY KEY CHECK (id >= 0), v varchar(2000)');
      const rows = numbered(1000, 'x'.repeat(1500));
      await expect(values([...rows, last]).to(SqlSink(database, name))).rejects.toThrow(message);
      expect(await read(name).count()).toBe(0);
      await values(rows).to(SqlSink(database, name));
      expect(await read(name).count()).toBe(1000);
    });

    it('refuses a missing table, a column with no home, and a required column with no source', async () => {
      await expect(values([]).to(SqlSink(database, 'nowhere'))).rejects.toThrow(/no table "nowhere"/);
      await expect(values([]).to(SqlSink(database, await create('id int')))).rejects.toThrow(/no column "v"/);
      const strict = await create('id int, v text, w int NOT NULL');
      await expect(values([]).to(SqlSink(database, strict))).rejects.toThrow(
        /nothing fills the required column "w"/,
      );
    });
  });

  describe('SqlLogger', () => {
    async function logging(name, options = {}, configure = (builder) => builder) {
      const live = new LiveTable('live', { id: 'int', v: 'string' });
      const first = live.add([1, 'a']);
      const logger = await configure(SqlLogger.builder(database, name)).build();
      onTestFinished(() => logger.close());
      return { live, first, handle: await logger.logTable(live, { updates: true, ...options }) };
    }

    it('replicates until it is stopped', async () => {
      const name = await create('id int PRIMARY KEY, v text');
      const { live, first, handle } = await logging(name);
      expect(await rowsOf(name)).toEqual(['1 a']);
      live.modify(live.add([2, 'b']), { v: 'c' });
      live.remove(first);
      await handle.stop();
      live.add([3, 'too late']);
      await handle.flush();
      expect(await rowsOf(name)).toEqual(['2 c']);
    });

    it('lets two rows trade keys, or unique values, in one update', async () => {
      const name = await create('id int PRIMARY KEY, v varchar(9) UNIQUE');
      const { live, first, handle } = await logging(name);
      const second = live.add([2, 'b']);
      live.update(() => [live.modify(first, { id: 2 }), live.modify(second, { id: 1 })]);
      await handle.flush();
      expect(await rowsOf(name)).toEqual(['1 b', '2 a']);
      live.update(() => [live.modify(first, { v: 'b' }), live.modify(second, { v: 'a' })]);
      await handle.flush();
      expect(await rowsOf(name)).toEqual(['1 a', '2 b']);
    });

    it('keys rows by their index', async () => {
      const name = await create('n bigint PRIMARY KEY, id int, v text');
      const { live, first, handle } = await logging(name, {}, (builder) =>
        builder.rowIndexColumn('n').keyColumns('n'),
      );
      live.modify(live.add([1, 'a']), { v: 'b' });
      live.add([1, 'b']);
      live.remove(first);
      await handle.flush();
      expect(await textRows(read(name).removeField('n'))).toEqual([
        ['1', 'b'],
        ['1', 'b'],
      ]);
    });

    it.each([
      ['atomic', ['1 a']],
      ['rowByRow', ['1 a', '2 b']],
    ])('ends at a rejected row in %s mode', async (transaction, expected) => {
      const name = await create('id int PRIMARY KEY CHECK (id > 0), v text');
      const { live, handle } = await logging(name, { transaction });
      const heard = once(handle, 'error');
      live.update(() => [live.add([2, 'b']), live.add([-1, 'secret']), live.add([3, 'c'])]);
      live.add([4, 'd']);
      const [error] = await heard;
      expect(error.message).toMatch(/^row 2 of "live": a check constraint/);
      await expect(handle.stop()).rejects.toBe(error);
      expect(await rowsOf(name)).toEqual(expected);
    });

    it('refuses a second row with the same key', async () => {
      const { live, handle } = await logging(await create('id int PRIMARY KEY, v text'));
      live.add([1, 'b']);
      await expect(handle.flush()).rejects.toThrow(/rows 0 and 1 of "live" have the same id/);
    });

    it('outranks its earlier run, though the clock of the new one is behind', async () => {
      const name = await create('id int PRIMARY KEY, v text');
      const earlier = await logging(name);
      earlier.live.remove(earlier.first);
      await earlier.handle.stop();
      const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
      onTestFinished(() => clock.mockRestore());
      await logging(name);
      expect(await rowsOf(name)).toEqual(['1 a']);
    });

    it.each([
      ['id int, v text', (builder) => builder, /no primary key; give keyColumns/],
      ['id int, v text', (builder) => builder.keyColumns('idd'), /no column "idd".*did you mean "id"/],
      ['id int PRIMARY KEY, op text', (builder) => builder.operationColumn('op'), /is for log mode/],
      [
        'id int PRIMARY KEY, v text',
        (builder) => builder.dataColumn('v'),
        /nothing fills the key column "id"/,
      ],
      ['id int PRIMARY KEY', (builder) => builder.dataColumn('id', 'Id'), /no column "Id"/],
      ['id int PRIMARY KEY, w int NOT NULL', (builder) => builder, /nothing fills the required column "w"/],
      ['id int PRIMARY KEY', (builder) => builder.calendar('NY'), /IANA time zone/],
      ['id int PRIMARY KEY', (builder) => builder.batchSize(0), /batchSize: must be at least 1/],
    ])('refuses set-up %# before it writes', async (columns, configure, message) => {
      const name = await create(columns);
      await expect(logging(name, {}, configure)).rejects.toThrow(message);
      expect(await rowsOf(name)).toEqual([]);
    });
  });
}
