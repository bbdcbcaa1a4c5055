import { once } from 'node:events';
import { join } from 'node:path';
import {
  CreateStreamCommand,
  KinesisClient,
  PutRecordCommand,
  waitUntilStreamExists,
} from '@aws-sdk/client-kinesis';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import kinesalite from 'kinesalite';
import { expect, it, onTestFinished, vi } from 'vitest';
import { runCommand } from '../../../lib/cli/run.js';
import { sql } from '../../../lib/sinks/sql/statement.js';
import { connect } from '../../../lib/sinks/sql/transports/connect.js';
import { invoke, mappingsFile } from '../../support/cli.js';
import { duckdb, scratchFolder } from '../../support/duckdb.js';
import { scratchFile } from '../../support/files.js';

const message = (ts, type, data) =>
  JSON.stringify({ database: 'd', table: 't', type, ts, data, primary_key_columns: ['id'] });

function places(...names) {
  const folder = scratchFolder();
  return { folder, options: [...names, 'quarantine'].flatMap((name) => [`--${name}`, join(folder, name)]) };
}

it('applies a file of messages to the embedded database and a lake folder, and sums up', async () => {
  const { folder, options } = places('db', 'lake');
  const lines = [
    message(1, 'insert', { id: 1, a: 'x' }),
    '{"what":1}',
    message(2, 'insert', { id: 2, a: 'y' }),
    message(3, 'delete', { id: 2 }),
  ];
  const mappings = mappingsFile({ name: 't', source: 't', sql: { create: true }, parquet: {} });
  const { text, code } = await invoke(
    runCommand,
    '--mappings',
    mappings,
    ...options,
    scratchFile('in.jsonl', lines.join('\n')),
  );
  expect(code).toBe(0);
  expect(text).toMatch(/sql +4 +3 +0 +0 +0 +1 +0/);
  expect(text).toContain('the format is unknown');

  const database = await connect(join(folder, 'db'));
  expect(await database.query(sql`SELECT a FROM t`).finally(database.close)).toEqual([['x']]);
  expect(await duckdb(`SELECT _op FROM '${folder}/lake/t/**/*.parquet' ORDER BY _position`)).toEqual(
    ['insert', 'insert', 'delete'].map((_op) => ({ _op })),
  );
});

it('follows a Kinesis stream until it is stopped', async () => {
  const server = kinesalite({ createStreamMs: 0 }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => void [vi.unstubAllEnvs(), server.close()]);
  const client = new KinesisClient({ requestHandler: new NodeHttpHandler() });
  const stream = { StreamName: 'changes' };
  await client.send(new CreateStreamCommand({ ...stream, ShardCount: 1 }));
  await waitUntilStreamExists({ client, maxWaitTime: 30, minDelay: 0.05 }, stream);

  const { folder, options } = places('lake');
  const running = invoke(
    runCommand,
    '--mappings',
    mappingsFile({ name: 't', source: 't', parquet: {} }),
    ...options,
    '--json',
    'kinesis://changes',
  );
  await client.send(
    new PutRecordCommand({
      ...stream,
      PartitionKey: 'k',
      Data: Buffer.from(message(1, 'insert', { id: 1 })),
    }),
  );
  await vi.waitFor(() => duckdb(`FROM '${folder}/lake/t/**/*.parquet'`), { timeout: 30_000, interval: 200 });
  process.listeners('SIGINT').at(-1)?.('SIGINT');
  expect((await running).json.parquet).toMatchObject({ records: 1, applied: 1 });
});
