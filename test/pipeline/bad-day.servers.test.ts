import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { sequenceNumberOf } from '../../lib/decode/record.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { bundleOf, COMPILE_CACHE, forkHandler } from '../support/handler-process.js';
import { formats, HISTORY_MAPPINGS, HISTORY_TABLES, randomHistory } from '../support/histories.js';
import { seeded } from '../support/random.js';
import { replica } from '../support/rig.js';
import { ENGINES, startServer } from '../support/servers.js';

const CHANGES = Number(process.env.TAILRACE_TEST_CHANGES ?? 12_000);
const BATCHES = Math.max(120, CHANGES / 1000);
const FAULTS = [
  'drop',
  'InternalServerErrorException',
  'ThrottlingException',
  'StatementTimeoutException',
  'DatabaseResumingException',
];

const RETRY = '{"tailrace":"retry"}';
const HURRIED = ['--import', new URL('../support/brief-back-offs.mjs', import.meta.url).href];

const FAMILIES = 12;
const FAMILY_TABLES = `CREATE TABLE parent (id int PRIMARY KEY);
  CREATE TABLE child (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES parent (id))`;

const RUNS = [
  ['postgres', 'dynamodb'],
  ['postgres', 'debezium'],
  ['mysql', 'dynamodb'],
] as const;

it.each(RUNS.filter(([engine]) => ENGINES.includes(engine)))(
  'loses and doubles nothing on a bad day: %s from %s',
  { timeout: 240_000 + CHANGES * 3 },
  async (engine, format) => {
    const random = seeded(7);
    const server = await startServer(engine);
    // A killed handler's locks last until the Data API ends its transaction, which is shortened here.
    const aws = await startLocalAws({ database: await server.createDatabase(), transactionIdleMs: 1000 });
    const start = () => forkHandler(bundleOf('sql-sink'), { ...COMPILE_CACHE, ...aws.env }, HURRIED);
    onTestFinished(() => aws.close().then(server.stop));
    await aws.query(`${HISTORY_TABLES}; ALTER TABLE t ADD CHECK (b >= 0); ${FAMILY_TABLES}`);
    aws.putMapping([...HISTORY_MAPPINGS, replica('parent'), replica('child')]);

    const { changes, rows } = randomHistory(random, CHANGES, CHANGES / 10, {
      keyChanges: format === 'debezium',
    });
    const planted = Array.from({ length: 20 }, (_, index) => ({
      at: CHANGES + 1 + index,
      after: { id: -1 - index, a: index % 2 ? 'too long for its column' : 'a', b: -1, c: null },
    }));
    const sent = [...changes, ...changes.filter(() => random.chance(0.1))].sort((a, b) => a.at - b.at);
    for (const change of planted) sent.splice(random.below(sent.length), 0, change);
    const batches = random.batches(random.shuffle(sent, CHANGES / 10), (2 * sent.length) / BATCHES);
    // Each child is sent twice, mostly to wait for a parent that comes later. The last one's never comes.
    for (let id = 1; id <= FAMILIES + 1; id++) {
      const child = { at: id, table: 'child', after: { id, up: id } };
      const family = id > FAMILIES ? [child] : [{ at: id, table: 'parent', after: { id } }, child, child];
      const places = family.map(() => random.below(batches.length)).sort((a, b) => b - a);
      for (const [index, change] of family.entries()) batches.splice(places[index], 0, [change as any]);
    }
    const restartAt = new Set([0.3, 0.7].map((share) => Math.floor(batches.length * share)));

    const tally = { batches: batches.length, faults: 0, kills: 0, restarts: 0, held: 0, waited: 0 };
    // The handlers' timing decides who draws which number, so chance alone could give a day with no trouble.
    const isOverdue = (count: number) => count === 0 && batches.length < tally.batches / 2;
    aws.faults = ({ service, operation, input }) => {
      if (operation === 'PutObject' && String(input.Key).startsWith('waiting/')) tally.waited++;
      if (service === 'ssm' || !(random.chance(0.02) || isOverdue(tally.faults))) return undefined;
      tally.faults++;
      return { error: random.oneOf(FAULTS), when: random.oneOf(['before', 'after'] as const) };
    };

    async function shard() {
      let handler = start();
      for (let batch = batches.shift(); batch; batch = batches.shift()) {
        if (restartAt.has(batches.length)) await server.restart().then(() => tally.restarts++);
        if (random.chance(0.05)) await handler.invoke(RETRY);
        for (
          let records = batch.map((change: any) => formats[format](change, { table: change.table }));
          records.length;
        ) {
          const answer = handler.invoke(JSON.stringify({ Records: records }));
          const isKilled = random.chance(0.04) || isOverdue(tally.kills);
          if (isKilled) await sleep(random.below(40)).then(() => handler.kill());
          const { response } = (await answer) ?? {};
          if (isKilled) {
            tally.kills++;
            handler = start();
          } else expect(response, handler.recentLog()).toBeDefined();
          const [failure] = response?.batchItemFailures ?? [];
          if (failure) tally.held++;
          if (response)
            records = failure
              ? records.slice(records.map(sequenceNumberOf).indexOf(failure.itemIdentifier))
              : [];
        }
      }
      await handler.kill();
    }
    const started = Date.now();
    await Promise.all([shard(), shard(), shard(), shard()]);
    aws.faults = undefined;
    const last = forkHandler(bundleOf('sql-sink'), aws.env);
    onTestFinished(async () => void (await last.kill()));
    const objects = (prefix) => aws.objects(aws.env.TAILRACE_QUARANTINE_BUCKET, prefix);
    await last.invoke(RETRY);
    console.log({
      engine,
      format,
      changes: CHANGES,
      rows: rows.length,
      ...tally,
      seconds: (Date.now() - started) / 1000,
    });

    expect(await aws.query('SELECT * FROM t ORDER BY id')).toEqual(rows);
    expect(
      await aws.query('SELECT count(*) AS logged, count(DISTINCT event_id) AS ids FROM t_log WHERE id >= 0'),
    ).toEqual([{ logged: CHANGES, ids: CHANGES }]);
    const idOf = ({ record: { dynamodb, kinesis } }) =>
      dynamodb ? Number(dynamodb.Keys.id.N) : JSON.parse(atob(kinesis.data)).after.id;
    const entriesIn = (prefix) =>
      objects(prefix).flatMap(({ body }) => JSON.parse(Buffer.from(body).toString()).entries);
    expect(await aws.query('SELECT count(*) AS n FROM child')).toEqual([{ n: FAMILIES }]);
    expect(new Set(entriesIn('waiting/').map(idOf))).toEqual(new Set([FAMILIES + 1]));
    const kept = entriesIn('bad/');
    expect(kept.filter((entry) => idOf(entry) >= 0).map(({ problems }) => problems)).toEqual([]);
    expect(new Set(kept.map(idOf))).toEqual(new Set(planted.map(({ after }) => after.id)));
    expect(Math.min(tally.faults, tally.kills, tally.restarts, tally.waited)).toBeGreaterThan(0);
  },
);
