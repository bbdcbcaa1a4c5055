import { expect, it, onTestFinished } from 'vitest';
import { kinesisRecord, kplAggregate } from '../../lib/testing/events.js';
import { bundleOf, forkHandler } from '../support/handler-process.js';
import { debezium, dynamo, openRig, replica } from '../support/rig.js';

const { insert } = dynamo();
const many = (count, row) => Array.from({ length: count }, (_, id) => insert(id + 1, { id, ...row }));
const nested = (levels) => (levels === 0 ? 'leaf' : { in: nested(levels - 1) });
const wide = Object.fromEntries(Array.from({ length: 999 }, (_, index) => [`c${index}`, 'v']));

function lyingAggregate() {
  const bytes = Buffer.from(kplAggregate([{ some: 'message' }]));
  bytes.set([0xff, 0xff, 0xff, 0xff, 0x0f], 5);
  return kinesisRecord(bytes);
}

it.each([
  ['10,000 records in 6 MB', () => many(10_000, { a: 'x'.repeat(220) }), 10_000, 0],
  ['400 KB items', () => many(14, { a: 'é"'.repeat(130_000) }), 14, 0],
  ['32 levels of nesting', () => many(1000, { a: nested(31) }), 1000, 0],
  ['1,000 columns', () => many(300, wide), 300, 0],
  ['an aggregate that lies about its lengths', () => [lyingAggregate(), ...many(1, {})], 1, 1],
  [
    'nesting past the limit',
    () => [debezium('c', 1, null, { id: 1, a: 'DEEP' }), debezium('c', 2, null, { id: 2 })].map(deepen),
    1,
    1,
  ],
])('takes %s under a memory cap, in both sinks', async (_, records, rows, bad) => {
  const rig = await openRig(
    'postgres',
    '',
    replica('t', { keyColumns: ['id'], parquet: {}, sql: { create: true, maxColumns: 1000 } }),
  );
  const text = JSON.stringify({ Records: records() });
  for (const sink of ['sql', 'parquet']) {
    const handler = forkHandler(bundleOf(`${sink}-sink`), rig.aws.env, ['--max-old-space-size=256']);
    onTestFinished(async () => void (await handler.kill()));
    const answer = await handler.invoke(text);
    expect(answer?.response, handler.recentLog()).toEqual({ batchItemFailures: [] });
    expect(answer?.peakMb).toBeLessThan(512);
    expect(rig.kept(`bad/${sink}`)).toHaveLength(bad);
  }
  expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[rows]]);
});

function deepen({ kinesis }) {
  return kinesisRecord(atob(kinesis.data).replace('"DEEP"', '['.repeat(200_000) + ']'.repeat(200_000)));
}
