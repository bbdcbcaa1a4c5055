import { expect, it, onTestFinished, vi } from 'vitest';
import { tailraceProgram } from '../../lib/cli/program.js';
import { snakeCase } from '../../lib/mapping/names.js';
import { dynamoRecord } from '../../lib/testing/events.js';
import { copyOfLake, deploy } from '../conformance/deployment.js';
import { invoke } from '../support/cli.js';
import { duckdb } from '../support/duckdb.js';

it('spells names in snake case', () => {
  const names = [
    'placedAt',
    'PlacedAt',
    'PLACED_AT',
    'placed-at',
    ' Placed At ',
    'HTTPStatus',
    'userIDs',
    '_id',
    'größeÄ',
    '$',
  ];
  expect(names.map(snakeCase)).toEqual([
    ...Array(5).fill('placed_at'),
    'http_status',
    'user_ids',
    '_id',
    'größe_ä',
    '$',
  ]);
});

let sequence = 0;
const item = (id: string, newImage: object) =>
  dynamoRecord({ table: 'T', op: 'insert', keys: { itemId: id }, newImage, sequence: ++sequence });
const BATCHES = [
  [item('a', { userId: 'camel', 'post-code': 'p', keptAsIs: 'k', Twin: 'upper', twin: 'lower' })],
  [item('b', { user_id: 'snake', item_id: 'other' })],
  [item('c', { UserId: 'pascal', user_id: 'snake', userId: 'camel' })],
];
const MAPPING = {
  name: 't',
  source: 'T',
  naming: 'snake_case',
  columns: { keptAsIs: null },
  otherColumns: 'match',
};
const COLUMNS = [
  'item_id',
  'item_id_2',
  'user_id',
  'user_id_2',
  'user_id_3',
  'post_code',
  'keptAsIs',
  'twin',
  'twin_2',
];
const ROWS = ['a||camel|||p|k|lower|upper', 'b|other||snake|||||', 'c||camel|snake|pascal||||'];
const lines = (rows: object[]) => rows.map((row) => Object.values(row).join('|')).sort();

async function deployed(target, sink: object, ddl = '') {
  const deployment = await deploy(target, ddl, [{ ...MAPPING, ...sink }]);
  for (const batch of BATCHES) {
    expect(await deployment.send(batch)).toBeUndefined();
    await deployment.coldStart();
  }
  return deployment;
}

it.each(['', 'CREATE TABLE t (item_id text PRIMARY KEY, user_id text, post_code text)'])(
  'keeps like-named sources apart in a table, whenever each comes (%#)',
  async (ddl) => {
    const { aws, send } = await deployed('embedded', { sql: { table: 't', create: true } }, ddl);
    const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, AWS_ENDPOINT_URL } = aws.env;
    vi.stubEnv('AWS_ENDPOINT_URL', AWS_ENDPOINT_URL);
    onTestFinished(() => void vi.unstubAllEnvs());
    const db = [TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE].join();
    const select = `SELECT "${COLUMNS.join('","')}" FROM t`;
    expect(lines(await aws.query(select))).toEqual(ROWS);
    expect(lines((await invoke(tailraceProgram, 'query', select, '--db', db, '--json')).json)).toEqual(ROWS);

    // What was noted of a dropped table does not hold for the next.
    await aws.query('DROP TABLE t');
    expect(await send([item('d', { user_id: 'snake', userId: 'camel' })])).toBeUndefined();
    expect(lines(await aws.query('SELECT item_id, user_id, user_id_2 FROM t'))).toEqual(['d|snake|camel']);
  },
);

it('does the same in the lake', async () => {
  const lake = copyOfLake(await deployed('lake', { parquet: { prefix: 't' } }));
  expect(lines(await duckdb(await lake.select('t', 'current', COLUMNS)))).toEqual(ROWS);
  expect(Object.keys((await lake.fileRows())[0])).toEqual(expect.arrayContaining(COLUMNS));
});
