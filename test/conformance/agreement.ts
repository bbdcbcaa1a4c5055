// Rules that the SQL sink, the lake, verify, redrive and the library must all read the same way.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { tailraceProgram } from '../../lib/cli/program.js';
import { LiveTable, SqlLogger } from '../../lib/index.js';
import { eventsFile, invoke, mappingsFile } from '../support/cli.js';
import { writeExport } from '../support/dynamodb-export.js';
import { backfillRig, inScratchFolder, liveTable } from '../support/live-table.js';
import { type Backend, dynamo, openRig, replica } from '../support/rig.js';
import { feeds, recordOf, type Step } from './feeds.js';
import { lakeViews } from './lake-reader.js';

const tailrace = (...words: string[]) => invoke(tailraceProgram, ...words);

/** Shares slow work among tests: it runs in the first that asks for its result. */
function once<T>(work: () => Promise<T>) {
  let result: Promise<T> | undefined;
  return () => {
    result ??= work();
    return result;
  };
}

/** A rig that the commands and the library reach too, with a lake and a quarantine in a scratch folder. */
async function bothSinks(backend: Backend, ddl: string, ...mappings: object[]) {
  const rig = await openRig(backend, ddl, mappings);
  const { env } = rig.aws;
  vi.stubEnv('AWS_ENDPOINT_URL', env.AWS_ENDPOINT_URL);
  onTestFinished(() => void vi.unstubAllEnvs());
  const folder = inScratchFolder();
  const lake = join(folder, 'lake');
  const db = [
    env.TAILRACE_CLUSTER_ARN,
    env.TAILRACE_SECRET_ARN,
    env.TAILRACE_DATABASE,
    env.TAILRACE_ENGINE,
  ].join();
  const places = [
    '--mappings',
    mappingsFile(...mappings),
    '--db',
    db,
    '--lake',
    lake,
    '--quarantine',
    folder,
  ];
  return {
    ...rig,
    db,
    folder,
    lake,
    command: (name: string, ...words: string[]) => tailrace(name, ...places, '--json', ...words),
  };
}

const INT_AND_TEXT = { id: { type: 'int' }, a: { type: 'string' } };

function truncateAndBackfill(backend: Backend) {
  const NEXT_YEAR = Math.floor(Date.now() / 1000) - 1_700_000_000 + 365 * 86_400;
  const insert = (at: number, id: number): Step => ({ at, after: { id, a: 'streamed' } });
  const truncate = (at: number): Step => ({ at, op: 'truncate' });
  const loaded = (id: number) => [id, 'loaded'];

  /** The source table holds rows 1 and 2 when it is read, which is now. */
  const STORIES = {
    'a backfill after a truncate': {
      before: [insert(1, 1), insert(2, 3), truncate(3)],
      after: [insert(2, 3)],
      rows: [loaded(1), loaded(2)],
    },
    'a backfill between a truncate and a change': {
      before: [truncate(3)],
      after: [insert(4, 2)],
      rows: [loaded(1), [2, 'streamed']],
    },
    'a backfill that an earlier truncate reaches late': {
      before: [insert(1, 3)],
      after: [truncate(3)],
      rows: [loaded(1), loaded(2)],
    },
    'a backfill before a truncate': {
      before: [truncate(3)],
      after: [truncate(NEXT_YEAR), insert(NEXT_YEAR + 1, 4)],
      rows: [[4, 'streamed']],
    },
  };
  const stories = Object.values(STORIES).map((story, index) => ({ ...story, name: `t${index}` }));

  const outcome = once(async () => {
    const ddl = stories.map(
      ({ name }) => `CREATE TABLE ${name} (id int PRIMARY KEY, a text);
        CREATE TABLE ${name}_source (id int PRIMARY KEY, a text);
        INSERT INTO ${name}_source VALUES (1, 'loaded'), (2, 'loaded')`,
    );
    const settings = { columns: INT_AND_TEXT, keyColumns: ['id'], onTruncate: 'apply' };
    const mappings = stories.map(({ name }) =>
      replica(name, { source: `${name}_source`, ...settings, parquet: { prefix: name } }),
    );
    const rig = await bothSinks(backend, ddl.join(';'), ...mappings);
    const schema = backend === 'mysql' ? rig.aws.env.TAILRACE_DATABASE : 'public';
    const feed = { ...feeds.debezium, adapt: ({ source }) => Object.assign(source, { schema }) };
    const stream = (when: 'before' | 'after') => {
      const records = stories.flatMap((story) =>
        story[when].map((step) => recordOf(feed, `${story.name}_source`, step)),
      );
      return rig.command('run', eventsFile(records));
    };
    await stream('before');
    for (const { name } of stories) await rig.command('backfill', `table:${name}_source`);
    await stream('after');

    const query = await lakeViews(rig.lake);
    const rows: Record<string, unknown>[] = [];
    for (const { name } of stories) {
      const [sql, parquet] = [
        rig.rows(`SELECT * FROM ${name} ORDER BY id`),
        query(`SELECT id, a FROM ${name}_current ORDER BY id`),
      ];
      rows.push({ sql: await sql, parquet: await parquet });
    }
    return rows;
  });

  for (const [index, [title, story]] of Object.entries(STORIES).entries()) {
    for (const sink of ['sql', 'parquet']) {
      it(`${title} leaves the source's rows in the ${sink} sink`, async () => {
        expect((await outcome())[index][sink]).toEqual(story.rows);
      });
    }
  }
}

/** The lake alone, so the same for every engine. */
export function backfillsIntoTheLake() {
  const items = (count: number) =>
    Array.from({ length: count }, (_, n) => ({ id: `k${n + 10}`, a: `a${n}`, b: `b${n}` }));

  /** Each gives the source that holds these items. */
  const SOURCES = {
    async scan() {
      const table = await liveTable();
      vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', table.endpoint);
      onTestFinished(() => void vi.unstubAllEnvs());
      return async (count: number) => {
        for (const item of items(count)) await table.put(item);
        return ['dynamodb://Orders', '--read-capacity', '100000'];
      };
    },
    export: async () => async (count: number) => {
      const lines = items(count).map(({ id, a, b }) => ({
        Item: { id: { S: id }, a: { S: a }, b: { S: b } },
      }));
      const exportTime = `2024-01-${String(count).padStart(2, '0')}T00:00:00.000Z`;
      return [writeExport(process.cwd(), String(count), [lines], { exportTime }), '--key', 'id'];
    },
  };

  /** Backfills 8 items by one mapping and `count` by another. Gives a view's rows before and after compaction. */
  async function backfillTwice(
    source: keyof typeof SOURCES,
    count: number,
    columns: object[],
    query: string,
  ) {
    const lake = join(inScratchFolder(), 'lake');
    const holding = await SOURCES[source]();
    for (const [index, size] of [8, count].entries()) {
      const mappings = mappingsFile({
        name: 'orders',
        source: 'Orders',
        columns: columns[index],
        parquet: { prefix: 'orders' },
      });
      await tailrace('backfill', '--mappings', mappings, '--lake', lake, ...(await holding(size)));
    }
    const before = await (await lakeViews(lake))(query);
    expect((await tailrace('compact', '--lake', lake)).code).toBe(0);
    return [before, await (await lakeViews(lake))(query)];
  }

  const [narrow, wide] = [
    { id: 'id', a: 'a' },
    { id: 'id', a: 'a', b: 'b' },
  ];
  const CURRENT = 'SELECT id, a, b FROM orders_current ORDER BY id';

  for (const [title, source, count] of [
    ['a scan of 8 more items', 'scan', 16],
    ['a later export of 8 more items', 'export', 16],
    ['the same export', 'export', 8],
  ] as const) {
    it(`${title} fills a column that was added since, before and after compaction`, async () => {
      const rows = items(count).map(Object.values);
      expect(await backfillTwice(source, count, [narrow, wide], CURRENT)).toEqual([rows, rows]);
    });
  }

  it('a later export gives a column the values of its new expression', async () => {
    const rows = items(16).map(({ id, a, b }) => [id, a, b.toUpperCase()]);
    const columns = [wide, { ...wide, b: { expr: 'UPPER(b)' } }];
    expect(await backfillTwice('export', 16, columns, CURRENT)).toEqual([rows, rows]);
  });

  it('a later export adds no version of a row whose values are the same', async () => {
    const rows = items(16).map(({ id }) => [id]);
    const query = 'SELECT id FROM orders_history ORDER BY id';
    expect(await backfillTwice('export', 16, [wide, wide], query)).toEqual([rows, rows]);
  });
}

function whatAnExpressionReads(backend: Backend) {
  /** Over an item whose `a` went from `old` to `new`. A scan cannot give these, so a repair must not touch them. */
  const OF_THE_CHANGE: [expr: string, value: string][] = [
    ['before[1]', 'old'],
    ["CASE WHEN IS_PRESENT(x, before, 'a') THEN 'changed' ELSE 'fresh' END", 'changed'],
    ["CASE WHEN BEFORE(x) IS NULL THEN 'fresh' ELSE 'changed' END", 'changed'],
    ["META(x, 'OperationName')", 'UPDATE'],
  ];
  /** These read only the row, however they are spelt, so a repair must mend them. */
  const OF_THE_ROW: typeof OF_THE_CHANGE = [
    ['meta', 'm'],
    ['`before`', 'b'],
    ["a || ' before (tax)'", 'new before (tax)'],
    ["META(x, 'TableName')", 'Orders'],
  ];
  const all = [...OF_THE_CHANGE, ...OF_THE_ROW];

  const afterRepair = once(async () => {
    const ddl = all.map((_, index) => `CREATE TABLE t${index} (id varchar(20) PRIMARY KEY, v text)`);
    const mappings = all.map(([expr], index) => ({
      sourceColumns: ['id', 'a', 'meta', 'before'],
      columns: { id: 'id', v: { expr } },
      sql: { table: `t${index}` },
    }));
    const rig = await backfillRig(backend, ddl.join(';'), ...mappings);
    const item = { id: 'k', meta: 'm', before: 'b' };
    await rig.send(await rig.putAll({ ...item, a: 'old' }, { ...item, a: 'new' }));
    const read = async () =>
      (await rig.rows(all.map((_, index) => `SELECT v FROM t${index}`).join(' UNION ALL '))).flat();
    expect(await read()).toEqual(all.map(([, value]) => value));
    for (const each of OF_THE_ROW) await rig.query(`UPDATE t${all.indexOf(each)} SET v = 'damaged'`);
    await rig.verify('--repair');
    return read();
  });

  for (const [index, each] of all.entries()) {
    const [expr, value] = each;
    const verb = OF_THE_ROW.includes(each) ? 'mends' : 'leaves alone';
    it(`verify --repair ${verb} a column of ${expr}`, async () => {
      expect((await afterRepair())[index]).toBe(value);
    });
  }

  it('verify finds an extra row, though the text of its key mentions META', async () => {
    const ddl = "CREATE TABLE t (id varchar(20) PRIMARY KEY); INSERT INTO t VALUES ('meta(gone)')";
    const columns = { id: { expr: "'meta(' || id || ')'" } };
    const rig = await backfillRig(backend, ddl, { columns, sql: { table: 't' } });
    await rig.send(await rig.put({ id: 'k' }));
    expect(await rig.verify()).toMatchObject({ extra: 1, missing: 0 });
  });

  /** The last four cannot show that a deleted row was never wanted, so the ledger must. */
  const FILTERS = [
    "a = 'wanted'",
    "meta = 'wanted'",
    "`before` = 'wanted'",
    "a = 'before'",
    "before[1] = 'wanted'",
    'BEFORE(x) IS NOT NULL',
    "IS_PRESENT(x, before, 'a')",
    "META(x, 'OperationName') = 'UPDATE'",
  ];

  const markedRows = once(async () => {
    const ddl = FILTERS.map(
      (_, index) => `CREATE TABLE t${index} (id int PRIMARY KEY, a text, gone boolean)`,
    );
    const sourceColumns = ['id', 'a', 'meta', 'before'];
    const mappings = FILTERS.map((where, index) =>
      replica(`t${index}`, { source: 't', sourceColumns, where, sql: { softDelete: { column: 'gone' } } }),
    );
    const rig = await openRig(backend, ddl.join(';'), mappings);
    await rig.send(dynamo().remove(1, { id: 1, a: 'other', meta: 'other', before: 'other' } as any));
    expect(rig.reasons()).toEqual([]);
    const counts = FILTERS.map((_, index) => `(SELECT count(*) FROM t${index} WHERE gone) AS n${index}`);
    return (await rig.rows(`SELECT ${counts}`))[0];
  });

  for (const [index, where] of FILTERS.entries()) {
    it(`a soft delete adds no row under where: ${where}`, async () => {
      expect((await markedRows())[index]).toBe(0);
    });
  }
}

function failedBatches(backend: Backend) {
  const FUNCTIONS: [name: string, sinks: string[]][] = [
    // As the construct names them.
    ['Orders-Tailrace-1A2B3C4D-SqlSink', ['sql']],
    ['Orders-Tailrace-1A2B3C4D-ParquetSink', ['parquet']],
    ['OrdersMySqlSink-Tailrace-1A2B3C4D-ParquetSink', ['parquet']],
    ['OrdersMySqlSink-Tailrace-1A2B3C4D-ParquetSink:$LATEST', ['parquet']],
    ['Orders-MySqlSink-1A2B3C4D-ParquetSink', ['parquet']],
    ['ParquetSinkDemo-Tailrace-1A2B3C4D-SqlSink', ['sql']],
    // As CloudFormation would.
    ['OrdersMySqlSink-TailraceParquetSink1A2B3C4D-Xy12ab34CD56', ['parquet']],
    ['Orders-MySqlSinkParquetSink1A2B3C4D-Xy12ab34CD56', ['parquet']],
    ['ParquetSinkDemo-TailraceSqlSink1A2B3C4D-Xy12ab34CD56', ['sql']],
    ['Orders-ParquetSinkSqlSink1A2B3C4D-Xy12ab34CD56', ['sql']],
    // Writing twice does no harm, so a name that does not say goes to both.
    ['orders-writer', ['sql', 'parquet']],
  ];

  const redriven = once(async () => {
    const mapping = replica('t', { columns: INT_AND_TEXT, parquet: {} });
    const rig = await bothSinks(backend, 'CREATE TABLE t (id int PRIMARY KEY, a text)', mapping);
    const failures = join(rig.folder, 'aws/lambda');
    mkdirSync(failures, { recursive: true });
    for (const [id, [name]] of FUNCTIONS.entries()) {
      const functionArn = `arn:aws:lambda:us-east-1:111122223333:function:${name}`;
      const payload = JSON.stringify({ Records: [dynamo().insert(id, { id, a: 'x' })] });
      const requestContext = { functionArn, condition: 'RecordAgeExceeded' };
      writeFileSync(join(failures, String(id)), JSON.stringify({ requestContext, payload }));
    }
    expect(await rig.command('redrive')).toMatchObject({ code: 0, json: { redriven: FUNCTIONS.length } });
    const query = await lakeViews(rig.lake);
    return {
      sql: (await rig.rows('SELECT id FROM t')).flat(),
      parquet: (await query('SELECT id FROM t_current')).flat(),
    };
  });

  for (const [id, [name, sinks]] of FUNCTIONS.entries()) {
    it(`a batch that ${name} gave up on goes to ${sinks.join(' and ')}`, async () => {
      const ids = await redriven();
      expect(Object.keys(ids).filter((sink) => ids[sink].includes(id))).toEqual(sinks);
    });
  }
}

function backfillCounts(backend: Backend) {
  for (const [title, lost, counts] of [
    ['an emptied table', 'TRUE', { applied: 2, stale: 0 }],
    ['a table that has lost one row', "id = 'a'", { applied: 1, stale: 1 }],
    ['a table that has every row', 'FALSE', { applied: 0, stale: 2 }],
  ] as const) {
    it(`into ${title}, it counts as applied the rows that it inserts`, async () => {
      const rig = await backfillRig(backend, 'CREATE TABLE t (id varchar(20) PRIMARY KEY)', {
        sql: { table: 't' },
      });
      await rig.send(await rig.putAll({ id: 'a' }, { id: 'b' }));
      await rig.query(`DELETE FROM t WHERE ${lost}`);
      const { sql } = await rig.backfill();
      expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([['a'], ['b']]);
      expect(sql).toMatchObject(counts);
    });
  }
}

function loggerCalls(backend: Backend) {
  for (const mode of ['replicate', 'log']) {
    it(`an update of two rows takes no more calls than a warm handler's batch: ${mode}`, async () => {
      const columns = `(id int ${mode === 'log' ? '' : 'PRIMARY KEY'}, a text)`;
      const ddl = `CREATE TABLE t ${columns}; CREATE TABLE logged ${columns}`;
      const rig = await bothSinks(backend, ddl, replica('t', { sql: { mode } }));
      const table = new LiveTable('live', { id: 'int', a: 'string' });
      const logger = await SqlLogger.builder(rig.db, 'logged')
        .logMode(mode === 'log')
        .build();
      onTestFinished(() => logger.close());
      const logging = await logger.logTable(table, { updates: true });

      const calls = { handler: 0, logger: 0 };
      for (const first of [1, 3, 5]) {
        const rows = [first, first + 1].map((id) => ({ id, a: 'x' }));
        calls.handler = await rig.send(rows.map((row) => dynamo().insert(row.id, row)));
        const before = rig.aws.calls;
        table.update(() => rows.map((row) => table.add(row)));
        await logging.flush();
        calls.logger = rig.aws.calls - before;
      }
      expect((await rig.rows('SELECT id FROM logged ORDER BY id')).flat()).toEqual([1, 2, 3, 4, 5, 6]);
      expect(calls.logger).toBeLessThanOrEqual(calls.handler);
    });
  }
}

export function agreement(backend: Backend) {
  describe('truncates and backfills', () => truncateAndBackfill(backend));
  describe('what an expression reads', () => whatAnExpressionReads(backend));
  describe('redrive', () => failedBatches(backend));
  describe('backfill', () => backfillCounts(backend));
  describe('SqlLogger', () => loggerCalls(backend));
}
