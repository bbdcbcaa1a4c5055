import { expect, it, onTestFinished, vi } from 'vitest';
import { quarantineCommand, redriveCommand } from '../../../lib/cli/quarantine.js';
import { s3Store } from '../../../lib/files/s3-store.js';
import { invoke } from '../../support/cli.js';
import { debezium, dynamo, openRig, replica } from '../../support/rig.js';

const { insert, update } = dynamo();
const TABLES =
  'CREATE TABLE t (id int PRIMARY KEY, a varchar(3)); CREATE TABLE u (id int PRIMARY KEY, a varchar(3))';
const WIDEN = 'ALTER TABLE t ALTER a TYPE text';

/** The handler's own quarantine, database and mappings, as the CLI reaches them. */
async function deployed(mappings: object = [replica(), replica('u')], ddl = TABLES) {
  const rig = await openRig('embedded', ddl, mappings);
  const { env } = rig.aws;
  vi.stubEnv('AWS_ENDPOINT_URL', env.AWS_ENDPOINT_URL);
  onTestFinished(() => void vi.unstubAllEnvs());
  const quarantine = ['--quarantine', `s3://${env.TAILRACE_QUARANTINE_BUCKET}`];
  const db = [env.TAILRACE_CLUSTER_ARN, env.TAILRACE_SECRET_ARN, env.TAILRACE_DATABASE].join();
  return {
    ...rig,
    quarantine: (...words) => invoke(quarantineCommand, ...words, ...quarantine),
    redrive: (...words) =>
      invoke(
        redriveCommand,
        '--mappings',
        `ssm:${env.TAILRACE_MAPPINGS_PATH}`,
        '--db',
        db,
        ...quarantine,
        '--json',
        ...words,
      ),
  };
}

it('groups by table and reason, counts a record once, and shows it only with --reveal', async () => {
  const rig = await deployed();
  const records = [
    insert(1, { id: 1, a: 'secret' }),
    insert(2, { id: 2, a: 'secret' }),
    dynamo('u').insert(3, { id: 'x' }),
  ];
  await rig.send(records);
  await rig.send(records[0]);
  expect((await rig.quarantine('list', '--json')).json).toMatchObject([
    { table: 't', records: 2, reason: expect.stringContaining('longer than 3') },
    { table: 'u', records: 1 },
  ]);
  expect((await rig.quarantine('list', '--json', '--table', 'u')).json).toHaveLength(1);
  expect((await rig.quarantine('list', '--json', '--until', '2020-01-01')).json).toEqual([]);
  expect((await rig.quarantine('show', '--json')).text).not.toContain('secret');
  expect((await rig.quarantine('show', '--reveal')).text).toContain('secret');
});

it("keeps to the wildcard's masks when a table's own mapping is no longer paused", async () => {
  const wildcard = { name: 'all', source: '*', mask: { a: 'redact' }, sql: {} };
  const rig = await deployed([wildcard, replica('t', { paused: true })], `${TABLES}; ${WIDEN}`);
  await rig.send(insert(1, { id: 1, a: 'secret' }));
  expect(rig.reasons()).toEqual([expect.stringContaining('paused')]);
  rig.aws.putMapping(replica('t'));
  await rig.redrive();
  expect(await rig.rows('SELECT a FROM t')).toEqual([['****']]);
});

it('removes only what it has written, never overwrites a newer row, and can be run twice', async () => {
  const rig = await deployed();
  await rig.send(
    insert(1, { id: 1, a: 'too long' }),
    insert(2, { id: 2, a: 'too long' }),
    dynamo('u').insert(3, { id: 1, a: 'too long' }),
  );
  await rig.send(update(4, { id: 2, a: 'new' }));
  await rig.query(WIDEN);

  expect((await rig.redrive('--dry-run', '--table', 't')).json.redriven).toBe(2);
  expect(rig.kept()).toHaveLength(3);
  expect(await rig.redrive()).toMatchObject({ code: 1, json: { redriven: 2, stillFailing: 1 } });
  expect(await rig.redrive()).toMatchObject({ code: 1, json: { redriven: 0, stillFailing: 1 } });
  expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
    [1, 'too long'],
    [2, 'new'],
  ]);
  expect(rig.kept().map(({ problems }) => problems[0].table)).toEqual(['u']);
});

it("reads Lambda's failure destination", async () => {
  const rig = await deployed();
  const payload = JSON.stringify({
    Records: [insert(1, { id: 1, a: 'ok' }), insert(2, { id: 2, a: 'too long' })],
  });
  const requestContext = {
    functionArn: 'arn:aws:lambda:us-east-1:111122223333:function:App-SqlSink-1',
    condition: 'RecordAgeExceeded',
  };
  await s3Store('failures').put(
    'aws/lambda/uuid/shard/2025/01/01/x',
    JSON.stringify({ requestContext, timestamp: '2025-01-01T00:00:00Z', payload }),
  );
  expect((await rig.quarantine('list', '--failures', 's3://failures')).text).toContain('RecordAgeExceeded');
  await rig.redrive('--failures', 's3://failures');
  expect(await rig.rows('SELECT id FROM t')).toEqual([[1]]);
  expect(rig.aws.objects('failures')).toEqual([]);
  expect(rig.reasons()).toEqual([expect.stringContaining('longer than 3')]);
});

it('keeps a record that arrived before the pruned tombstones, unless forced', async () => {
  const rig = await deployed();
  await rig.send(insert(1, { id: 1, a: 'too long' }));
  await rig.invoke({ tailrace: 'prune' });
  await rig.query(WIDEN);
  expect(await rig.redrive()).toMatchObject({ code: 1, json: { redriven: 0, beforeHorizon: 1 } });
  expect(await rig.redrive('--force')).toMatchObject({ code: 0, json: { redriven: 1 } });
});

it('keeps a record that no mapping takes any more', async () => {
  const rig = await deployed();
  await rig.send(debezium('c', 1, null, { id: 1, a: 'too long' }));
  rig.aws.putMapping(replica('t', { source: 'misspelt' }));
  expect((await rig.redrive()).json).toMatchObject({ redriven: 0, withoutSink: 1 });
  expect(rig.kept()).toHaveLength(1);
});

it('applies a restarted position in its new era without logging it again', async () => {
  const mappings = (more) => [
    replica('t', more),
    { name: 'log', source: 't', ...more, sql: { table: 'log', mode: 'log', create: true } },
  ];
  const rig = await deployed(mappings({}));
  await rig.send(
    debezium('c', 900, null, { id: 1, a: 'old' }),
    debezium('u', 5, null, { id: 1, a: 'new' }, { seconds: 1_700_003_600 }),
  );
  rig.aws.putMapping(mappings({ restartedAt: '2023-11-14T23:00:00Z' }));
  expect((await rig.redrive()).code).toBe(0);
  expect(await rig.rows('SELECT a, (SELECT count(*) FROM log) FROM t')).toEqual([['new', 2]]);
});
