import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { sequenceNumberOf } from '../../lib/decode/record.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { bundleOf, forkHandler } from '../support/handler-process.js';
import { formats, HISTORY_MAPPINGS, HISTORY_TABLES, randomHistory } from '../support/histories.js';
import { seeded } from '../support/random.js';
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
    // MySQL has no time-out for an abandoned transaction, so it waits for the Data API's, shortened here.
    const aws = await startLocalAws({
      database: await server.createDatabase(),
      ...(engine === 'mysql' && { transactionIdleMs: 4000 }),
    });
    onTestFinished(() => aws.close().then(server.stop));
    await aws.query(`${HISTORY_TABLES}; ALTER TABLE t ADD CHECK (b >= 0)`);
    aws.putMapping(HISTORY_MAPPINGS);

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
    const restartAt = new Set([0.3, 0.7].map((share) => Math.floor(batches.length * share)));

    const tally = { batches: batches.length, faults: 0, kills: 0, restarts: 0, held: 0 };
    // The handlers' timing decides who draws which number, so chance alone could give a day with no trouble.
    const isOverdue = (count: number) => count === 0 && batches.length < tally.batches / 2;
    aws.faults = ({ service }) => {
      if (service === 'ssm' || !(random.chance(0.02) || isOverdue(tally.faults))) return undefined;
      tally.faults++;
      return { error: random.oneOf(FAULTS), when: random.oneOf(['before', 'after'] as const) };
    };

    async function shard() {
      let handler = forkHandler(bundleOf('sql-sink'), aws.env);
      for (let batch = batches.shift(); batch; batch = batches.shift()) {
        if (restartAt.has(batches.length)) await server.restart().then(() => tally.restarts++);
        for (let records = batch.map((change) => formats[format](change)); records.length; ) {
          const answer = handler.invoke(JSON.stringify({ Records: records }));
          const isKilled = random.chance(0.04) || isOverdue(tally.kills);
          if (isKilled) await sleep(random.below(40)).then(() => handler.kill());
          const { response } = (await answer) ?? {};
          if (isKilled) {
            tally.kills++;
            handler = forkHandler(bundleOf('sql-sink'), aws.env);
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
    for (let round = 0; round < 5 && objects('waiting/').length; round++)
      await last.invoke('{"tailrace":"retry"}');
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
    const kept = objects('').flatMap(({ body }) => JSON.parse(Buffer.from(body).toString()).entries);
    expect(kept.filter((entry) => idOf(entry) >= 0).map(({ problems }) => problems)).toEqual([]);
    expect(new Set(kept.map(idOf))).toEqual(new Set(planted.map(({ after }) => after.id)));
    expect(Math.min(tally.faults, tally.kills, tally.restarts)).toBeGreaterThan(0);
  },
);
