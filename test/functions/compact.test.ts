import { expect, it, onTestFinished, vi } from 'vitest';
import { readParquet } from '../../lib/files/parquet/reader.js';
import { s3Store } from '../../lib/files/s3-store.js';
import { lakeSink } from '../../lib/sinks/lake/sink.js';
import { startLocalAws } from '../../lib/testing/stand-ins/local-aws.js';
import { itemChange, mappingsOf, write } from '../support/lake.js';

it('merges what concurrent writers put in S3, unless its time is up', async () => {
  const aws = await startLocalAws({ database: false });
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await aws.close();
  });
  for (const [name, value] of Object.entries({ ...aws.env, POWERTOOLS_LOG_LEVEL: 'SILENT' }))
    vi.stubEnv(name, value);
  const mappings = mappingsOf({});
  aws.putMapping(mappings);
  const bucket = aws.env.TAILRACE_LAKE_BUCKET;
  const store = s3Store(bucket);
  await Promise.all(
    [1, 2, 3].map((n) => write(lakeSink(store), mappings, [itemChange(n, `k${n}`, { [`c${n}`]: n })])),
  );

  const { handler } = await import('../../functions/compact/index.js');
  const invoke = (left: number) => handler({}, { getRemainingTimeInMillis: () => left });
  expect(await invoke(0)).toMatchObject({ finished: false, filesMerged: 0 });
  expect(await invoke(900_000)).toMatchObject({ finished: true, filesMerged: 3 });

  const [merged, ...others] = aws.objects(bucket, 'orders/');
  const { rowCount, schema } = await readParquet(await store.get(merged.key));
  expect([rowCount, others]).toEqual([3, []]);
  expect(schema.columns.map(({ name }) => name)).toEqual(expect.arrayContaining(['c1', 'c2', 'c3']));
});
