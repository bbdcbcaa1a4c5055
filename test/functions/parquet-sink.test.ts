import { describe, expect, it, onTestFinished } from 'vitest';
import { parseJson } from '../../lib/event/json.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { hasCorpus, loadFixture } from '../support/corpus.js';
import { expectTable, quarantinedIn, settingsFor, streamFixtures } from '../support/corpus-tables.js';
import { itemChange, testLake } from '../support/lake.js';
import { restartHandler } from '../support/reused-handler.js';

async function builtSink(mapping, env = {}) {
  const aws = await startLocalAws({ database: false });
  aws.putMapping(mapping);
  const handler = restartHandler('parquet-sink', { ...aws.env, ...env });
  onTestFinished(() => handler.close().then(aws.close));
  return {
    aws,
    send: (Records) => handler.invoke({ Records }),
    files: () => aws.objects(aws.env.TAILRACE_LAKE_BUCKET).map(({ key, body }) => ({ key, body })),
    kept: () => aws.objects(aws.env.TAILRACE_QUARANTINE_BUCKET),
    async query(sql: string) {
      const lake = testLake();
      for (const { key, body } of this.files()) await lake.store.put(key, body);
      return lake.query(sql);
    },
  };
}

const ORDERS = { name: 'orders', source: 'orders', columns: { id: 'id', n: { type: 'int' } }, parquet: {} };

it('writes the same object again for the same batch, and quarantines a misfit', async () => {
  const sink = await builtSink(ORDERS);
  const records = [itemChange(1, 'a', { n: 1 }), itemChange(2, 'b', { n: 1.5 })];
  await sink.send(records);
  const first = sink.files();
  expect((await sink.send(records)).response).toEqual({ batchItemFailures: [] });
  expect(sink.files()).toEqual(first);
  expect(await sink.query('SELECT id, n FROM orders')).toEqual([{ id: 'a', n: 1 }]);
  expect(sink.kept()).toHaveLength(1);
});

it('holds the batch when the lake cannot be written', async () => {
  const sink = await builtSink(ORDERS);
  sink.aws.faults = ({ service }) => (service === 's3' ? { error: 'AccessDenied' } : undefined);
  expect((await sink.send([itemChange(7, 'a', {})])).response).toEqual({
    batchItemFailures: [{ itemIdentifier: '7' }],
  });
  expect(sink.kept()).toEqual([]);
});

it('writes no file that the Glue catalog has not heard of', async () => {
  const sink = await builtSink(ORDERS, { TAILRACE_GLUE_DATABASE: 'absent' });
  const { response, log } = await sink.send([itemChange(7, 'a', {})]);
  expect(response?.batchItemFailures).toHaveLength(1);
  expect(log.join()).toMatch(/glue/i);
  expect(sink.files().filter(({ key }) => key.endsWith('.parquet'))).toEqual([]);
});

describe.skipIf(!hasCorpus)('public change records (skipped without ../shared)', () => {
  it.each(streamFixtures.filter((name) => !name.includes('keys-only')))('%s', async (name) => {
    const fixture = loadFixture(name);
    const sink = await builtSink({ ...settingsFor(fixture), parquet: { prefix: 't' } });
    for (const record of fixture.records) {
      const { response, log } = await sink.send([record]);
      expect(response, log.join()).toEqual({ batchItemFailures: [] });
    }
    expect(sink.kept()).toHaveLength(quarantinedIn(fixture));
    if (!fixture.expected.key?.length) return;
    const columns = await sink.query('DESCRIBE t_current');
    const spellings = {
      BLOB: 'to_base64(#)',
      FLOAT: '#::text',
      'TIMESTAMP WITH TIME ZONE': '#::timestamp::text',
    };
    const cells = columns.map(({ column_name, column_type }: any) => {
      const spelling = spellings[column_type] ?? (column_type.startsWith('DECIMAL') ? '#::text' : '#');
      return `'${column_name}': ${spelling.replace('#', `"${column_name}"`)}`;
    });
    const rows = await sink.query(`SELECT to_json({${cells}})::text AS row FROM t_current`);
    expectTable(
      rows.map(({ row }) => parseJson(row as string)),
      fixture,
    );
  });
});
