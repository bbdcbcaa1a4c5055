import { join } from 'node:path';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { runCommand } from '../../lib/cli/run.js';
import { dynamoRecord } from '../../lib/testing/events.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { eventsFile, invoke, mappingsFile } from '../support/cli.js';
import { duckdb, scratchFolder } from '../support/duckdb.js';
import { restartHandler } from '../support/reused-handler.js';

const MAPPING = {
  name: 't',
  source: 'T',
  mask: { email: 'hmac' },
  hashKeySecret: 'absent',
  parquet: { prefix: 't' },
};
const RECORD = dynamoRecord({
  table: 'T',
  op: 'insert',
  keys: { id: 'a' },
  newImage: { email: 'ann@example.com' },
  sequence: 1,
});
const KEY = 'a key for this machine alone';

afterEach(() => void vi.unstubAllEnvs());

async function tokenUnder(key: string) {
  vi.stubEnv('TAILRACE_HASH_KEY', key);
  const lake = scratchFolder();
  await invoke(
    runCommand,
    '--mappings',
    mappingsFile(MAPPING),
    '--lake',
    lake,
    '--quarantine',
    scratchFolder(),
    eventsFile(RECORD),
  );
  return (await duckdb(`SELECT email FROM '${join(lake, '**/*.parquet')}'`))[0].email;
}

it('masks offline under TAILRACE_HASH_KEY', async () => {
  const token = await tokenUnder(KEY);
  expect(token).not.toContain('example');
  expect(await tokenUnder(KEY)).toBe(token);
  expect(await tokenUnder(`${KEY}, changed`)).not.toBe(token);
  await expect(tokenUnder('short')).rejects.toThrow('TAILRACE_HASH_KEY is short enough to guess');
});

it('is not heeded by a handler', async () => {
  const aws = await startLocalAws({ database: false });
  onTestFinished(aws.close);
  aws.putMapping([MAPPING]);
  const handler = restartHandler('parquet-sink', { ...aws.env, TAILRACE_HASH_KEY: KEY });
  onTestFinished(() => handler.close());
  expect(JSON.stringify(await handler.invoke({ Records: [RECORD] }))).toContain('cannot read hashKeySecret');
  expect(aws.objects(aws.env.TAILRACE_LAKE_BUCKET).filter(({ key }) => key.endsWith('.parquet'))).toEqual([]);
});
