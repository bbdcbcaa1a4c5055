import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { GetObjectCommand, ListObjectsV2Command, S3Client } from '@aws-sdk/client-s3';
import {
  DescribeExecutionCommand,
  DescribeMapRunCommand,
  ListMapRunsCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { mockClient } from 'aws-sdk-client-mock';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { backfillCommand } from '../../../lib/cli/backfill.js';
import { s3Store } from '../../../lib/files/s3-store.js';
import { startHandler } from '../../../lib/testing/index.js';
import { invoke } from '../../support/cli.js';
import { writeExport } from '../../support/dynamodb-export.js';
import { backfillRig } from '../../support/live-table.js';
import { REPLICA, TABLE } from './backfill-suite.js';

/** Calls a worker as the state machine's definition says, and gives all that the history would show. */
async function execute(call: (event: object) => Promise<any>, request: object, run: string) {
  const { key, concurrency } = await call({ step: 'plan', request, run });
  const tasks = JSON.parse(Buffer.from((await s3Store('work').get(key)) as Uint8Array).toString());
  const history: any[] = [];
  for (let task of tasks) {
    for (let done = false; !done; ) {
      history.push(await call({ step: 'work', task }));
      ({ done, task } = history.at(-1));
    }
  }
  return { concurrency, tasks, history };
}

describe('the backfill worker', () => {
  it('goes on with a scan in its next invocation, and keeps keys out of the history', async () => {
    const rig = await backfillRig('embedded', TABLE, REPLICA);
    await rig.putAll(Array.from({ length: 400 }, (_, n) => ({ id: `secret-${n}`, n })));
    vi.stubEnv('TAILRACE_WORK_BUCKET', 'work');
    const log: string[] = [];
    const stdout = vi.spyOn(process.stdout, 'write').mockImplementation((line) => log.push(String(line)) > 0);
    onTestFinished(() => stdout.mockRestore());
    const { handler } = await import('../../../functions/backfill/index.js');
    const call = (event) => handler(JSON.parse(JSON.stringify(event)), { getRemainingTimeInMillis: () => 0 });

    const request = { source: 'dynamodb://Orders', concurrency: 2, readCapacity: 100 };
    const { concurrency, tasks, history } = await execute(call, request, 'scan');
    expect([concurrency, tasks.length]).toEqual([2, 2]);
    expect(history.length).toBeGreaterThan(4);
    expect(log.join()).toContain('batch done');
    expect(JSON.stringify([history, log])).not.toContain('secret-');
    expect(await rig.verify()).toMatchObject({ code: 0, rows: 400 });
  });

  it('loads an export on S3 into both sinks, as the bundle that is deployed', async () => {
    const rig = await backfillRig('embedded', TABLE, { ...REPLICA, parquet: {} });
    const item = (id, n) => ({ Item: { id: { S: id }, n: { N: n } } });
    writeExport(rig.folder, 'one', [[item('a', '1'), item('b', '1.5')], [], [item('c', '3')]]);
    for (const file of readdirSync(rig.folder, { recursive: true, withFileTypes: true })) {
      const path = join(file.parentPath, file.name);
      if (file.isFile()) await s3Store('exports').put(relative(rig.folder, path), readFileSync(path));
    }
    const worker = startHandler('backfill', { ...rig.env, TAILRACE_WORK_BUCKET: 'work' });
    onTestFinished(worker.close);
    async function call(event) {
      const { response, error } = await worker.invoke(event);
      if (error) throw new Error(error);
      return response;
    }

    const { tasks } = await execute(call, { source: 's3://exports/AWSDynamoDB' }, 'export');
    expect(await call({ step: 'work', task: tasks[0] })).toMatchObject({ done: true });
    expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
      ['a', 1],
      ['c', 3],
    ]);
    expect(rig.reasons()).toEqual([expect.stringContaining('fraction')]);
    expect(
      rig.aws.objects(rig.env.TAILRACE_LAKE_BUCKET).filter(({ key }) => key.endsWith('.parquet')),
    ).toHaveLength(2);
    await expect(execute(call, { source: '/exports' }, 'wrong')).rejects.toThrow(
      'SetupError: the stack cannot read',
    );
  });
});

describe('tailrace backfill --stack', () => {
  function stack(execution, waiting: object[] = []) {
    const s3 = mockClient(S3Client);
    onTestFinished(() => s3.restore());
    const text = JSON.stringify({ version: 1, sink: 'sql', entries: waiting.map((record) => ({ record })) });
    s3.on(ListObjectsV2Command).resolves({ Contents: [{ Key: 'waiting/sql/1.json' }] });
    s3.on(GetObjectCommand).resolves({
      Body: { transformToByteArray: async () => Buffer.from(text) } as any,
    });
    const [formation, machines] = [mockClient(CloudFormationClient), mockClient(SFNClient)];
    onTestFinished(() => void [formation.restore(), machines.restore()]);
    const Outputs = [
      {
        OutputKey: 'TailraceSettings1',
        OutputValue: '{"backfillStateMachineArn":"machine","quarantineBucket":"kept"}',
      },
    ];
    formation.on(DescribeStacksCommand).resolves({ Stacks: [{ Outputs } as any] });
    machines.on(StartExecutionCommand).resolves({ executionArn: 'run' });
    machines.on(ListMapRunsCommand).resolves({ mapRuns: [{ mapRunArn: 'map' } as any] });
    machines.on(DescribeMapRunCommand).resolves({ itemCounts: { succeeded: 3, total: 3 } as any });
    machines.on(DescribeExecutionCommand).resolves(execution);
    return machines;
  }
  const start = (...words) =>
    invoke(backfillCommand, 'dynamodb://Orders', '--stack', 'S', '--json', ...words);

  it('starts the state machine and follows it to its end', async () => {
    const machines = stack({});
    machines
      .on(DescribeExecutionCommand)
      .resolvesOnce({ status: 'RUNNING' })
      .resolves({ status: 'SUCCEEDED' });
    expect((await start('--concurrency', '8')).json).toEqual({
      executionArn: 'run',
      status: 'SUCCEEDED',
      tasks: 3,
      waiting: 0,
    });
    const { input } = machines.commandCalls(StartExecutionCommand)[0].args[0].input;
    expect(JSON.parse(input as string)).toEqual({
      source: 'dynamodb://Orders',
      concurrency: 8,
      readCapacity: 1000,
    });
  });

  it('exits 1 while loaded rows wait', async () => {
    stack({ status: 'SUCCEEDED' }, [{ loaded: {} }, { dynamodb: {} }]);
    expect(await start()).toMatchObject({ code: 1, json: { waiting: 1 } });
  });

  it('tells why it failed', async () => {
    stack({ status: 'FAILED', error: 'SetupError', cause: '{"errorMessage":"no mapping has the source"}' });
    await expect(start()).rejects.toThrow(/FAILED.*no mapping has the source/);
  });

  it('refuses a location that the stack would ignore', async () => {
    await expect(start('--db', 'other')).rejects.toMatchObject({ exitCode: 2 });
  });
});
