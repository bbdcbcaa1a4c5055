import { expect, it, onTestFinished, vi } from 'vitest';
import { Decimal } from '../../../lib/event/decimal.js';
import { connect, SqlSource } from '../../../lib/index.js';
import { describe } from '../../../lib/sinks/sql/describe.js';
import { kinesisRecord, startLocalAws } from '../../../lib/testing/index.js';
import { textRows } from '../../support/files.js';
import { hostHandler } from '../../support/handler-process.js';
import { dynamo, goldenGate, openRig, replica } from '../../support/rig.js';
import { startMysql } from '../../support/servers.js';

const { insert, update, remove } = dynamo();

it('never changes another row through a second unique key', async () => {
  const rig = await openRig(
    'mysql',
    'CREATE TABLE t (id int PRIMARY KEY, u varchar(9) UNIQUE, a text)',
    replica(),
  );
  await rig.send(insert(1, { id: 1, u: 'x', a: 'first' }));
  await rig.send(insert(2, { id: 2, u: 'x', a: 'second' }), insert(3, { id: 3, u: 'y' }));
  expect(await rig.rows('SELECT id, a FROM t ORDER BY id')).toEqual([
    [1, 'first'],
    [3, null],
  ]);
  expect(rig.kept('waiting/')).toHaveLength(1);
});

it.each(['varchar(9)', 'char(9)'])(
  'never merges %s keys that differ in case or trailing space',
  async (type) => {
    const rig = await openRig(
      'mysql',
      `CREATE TABLE t (id ${type} PRIMARY KEY, a text) COLLATE utf8mb4_general_ci`,
      replica(),
    );
    await rig.send(insert(1, { id: 'a', a: 'mine' }));
    await rig.send(insert(2, { id: 'A', a: 'upper' }), insert(3, { id: 'a ', a: 'spaced' }));
    expect(rig.kept()).toHaveLength(2);
    await rig.send(remove(4, { id: 'A' }));
    expect(await rig.rows('SELECT * FROM t')).toEqual([['a', 'mine']]);
  },
);

it("writes MySQL's own types exactly", async () => {
  const rig = await openRig(
    'mysql',
    `CREATE TABLE t (id bigint unsigned PRIMARY KEY, b bit(10), e enum('1','it''s'), s set('a','b','c'), j json, d date, y year, span time(3), k binary(3), n decimal(65,30))`,
    replica(),
  );
  const n = `${'9'.repeat(35)}.${'1'.repeat(30)}`;
  const data = {
    id: 2n ** 64n - 1n,
    b: 513,
    e: "it's",
    s: ['c', 'a'],
    j: { k: ['😀'] },
    d: '0000-00-00',
    y: 2155,
    span: '-838:59:58.5',
    k: 'AAE=',
    n: new Decimal(n),
  };
  const maxwell = (ts, type, data) => kinesisRecord({ database: 'd', table: 't', type, ts, data });
  await rig.send(maxwell(1, 'insert', { id: data.id - 1n }), maxwell(1, 'insert', { id: data.id }));
  await rig.send(maxwell(2, 'update', data), maxwell(2, 'delete', { id: data.id - 1n }));
  await rig.send(
    [{ b: 1024 }, { e: 'x' }, { s: 'a,z' }, { y: 1900 }, { id: -1 }, { k: 'AAAAAA==' }].map((misfit, id) =>
      maxwell(3, 'insert', { id, ...misfit }),
    ),
  );
  expect(
    await rig.rows(
      `SELECT id, BIN(b), e, s, JSON_UNQUOTE(JSON_EXTRACT(j, '$.k[0]')), d, y, span, HEX(k), n FROM t`,
    ),
  ).toEqual([[data.id, '1000000001', "it's", 'a,c', '😀', null, 2155, '-838:59:58.500', '000100', n]]);
  expect(rig.kept('bad/')).toHaveLength(6);
});

it('adds a column without committing half a batch', async () => {
  const rig = await openRig('mysql', '', replica('t', { sql: { create: true } }));
  await rig.send(insert(1, { id: 'a' }));
  rig.aws.faults = ({ input }) =>
    String(input.sql).includes('*/ DELETE') ? { error: 'AccessDeniedException' } : undefined;
  await rig.hold(insert(2, { id: 'b' }), insert(3, { id: 'c', more: 'x' }), remove(4, { id: 'a' }));
  expect(await rig.rows('SELECT * FROM t')).toEqual([['a', null]]);
});

it('reads checks as they were written, and knows a JSON column by its check', async () => {
  const rig = await openRig(
    'mysql',
    `CREATE TABLE t (id int PRIMARY KEY, a text CHECK (a IN ('it''s', 'é\\\\日')), größe text CHECK (JSON_VALID(größe)))`,
    replica(),
  );
  const database = await connect(rig.url);
  const { rules, columns } = await describe(database, 't').finally(database.close);
  expect(columns.at(-1).type.kind).toBe('json');
  const values = `SELECT 'it''s' AS a UNION ALL SELECT 'é\\\\日' UNION ALL SELECT 'other'`;
  expect(
    await rig.rows(
      `SELECT a FROM (${values}) t WHERE ${rules.checks.find((check) => check.includes('`a`'))}`,
    ),
  ).toEqual([["it's"], ['é\\日']]);
});

const NARROW = { connectionSql: 'SET NAMES utf8mb3' };
const WIDE = 'CREATE TABLE t (id varchar(9) PRIMARY KEY, a longtext, b int) COLLATE utf8mb4_bin';

it('writes four-byte characters over a utf8mb3 connection, and carries them through a key change', async () => {
  const rig = await openRig('mysql', WIDE, replica('t', { source: 'S.T' }), NARROW);
  const a = 'é😀'.repeat(9000);
  await rig.send(
    goldenGate('I', 1, undefined, { id: '😀', a, b: 1 }),
    goldenGate('I', 2, undefined, { id: '😁', a: '😁', b: 1 }),
  );
  await rig.send(goldenGate('U', 3, { id: '😀' }, { id: '😎', b: 2 }));
  expect(await rig.rows('SELECT * FROM t ORDER BY b')).toEqual([
    ['😁', '😁', 1],
    ['😎', a, 2],
  ]);
});

it('pages by a key of four-byte characters over a utf8mb3 connection', async () => {
  const rig = await openRig('mysql', WIDE, replica(), NARROW);
  const ids = Array.from({ length: 600 }, (_, index) => String.fromCodePoint(0x1f300 + index));
  await rig.query(`INSERT INTO t (id) VALUES ${ids.map((id) => `('${id}')`)}`);
  vi.stubEnv('AWS_ENDPOINT_URL', rig.aws.endpoint);
  const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE } = rig.aws.env;
  const cluster = [TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, 'mysql'].join();
  const rows = await textRows(SqlSource(cluster, 't').toDataStream());
  expect(rows.map(([id]) => id)).toEqual(ids);
});

it('keeps a batch of emoji, which travel as escapes, within the size of a request', async () => {
  const rig = await openRig('mysql', WIDE, replica());
  await rig.send([1, 2, 3, 4].map((at) => insert(at, { id: `k${at}`, a: '😀'.repeat(90_000) })));
  expect(await rig.rows('SELECT CHAR_LENGTH(a) FROM t')).toEqual(Array(4).fill([90_000]));
});

it("depends on neither the server's mode, zone nor character set, and logs with INSERT alone", async () => {
  const server = await startMysql();
  const url = await server.createDatabase();
  const admin = await startLocalAws({ database: url });
  const name = new URL(url).pathname.slice(1);
  await admin.query(`SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES', GLOBAL time_zone = '+05:30'; ALTER DATABASE ${name} CHARACTER SET latin1;
    CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, at timestamp(6) NULL, wide text CHARACTER SET utf8mb4, narrow varchar(3), tiny tinyint);
    CREATE TABLE log (id int); CREATE USER writer@'%'; GRANT SELECT, INSERT, UPDATE, DELETE ON t TO writer@'%'; GRANT INSERT ON log TO writer@'%'`);
  for (const table of ['meta', 'targets', 'filled', 'ledger', 'logged', 'row_indexes', 'waiting']) {
    await admin.query(`GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON tailrace_${table} TO writer@'%'`);
  }
  const aws = await startLocalAws({ database: url.replace('root@', 'writer@') });
  aws.putMapping([replica(), { name: 'log', source: 't', sql: { table: 'log', mode: 'log' } }]);
  const handler = hostHandler('sql-sink', aws.env);
  onTestFinished(() => handler.close().then(aws.close).then(admin.close).then(server.stop));

  const misfits = [{ narrow: 'abcd' }, { narrow: '日' }, { tiny: 128 }, { at: '1960-01-01T00:00:00Z' }];
  const { response, log } = await handler.invoke({
    Records: [
      insert(1, { id: 0 }),
      update(2, { id: 0, at: '2024-03-01T01:30:00.000001Z', wide: '😀\\"', narrow: 'é' }),
      ...misfits.map((misfit, index) => insert(3, { id: index + 1, ...misfit })),
    ],
  });
  expect(response, log.join()).toEqual({ batchItemFailures: [] });
  expect(await admin.query('SELECT id, UNIX_TIMESTAMP(at) AS at, wide, narrow FROM t')).toEqual([
    { id: 0, at: '1709256600.000001', wide: '😀\\"', narrow: 'é' },
  ]);
  expect(await admin.query('SELECT count(*) AS n FROM log')).toEqual([{ n: 6 }]);
});
