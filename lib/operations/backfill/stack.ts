import { setTimeout as sleep } from 'node:timers/promises';
import {
  DescribeExecutionCommand,
  DescribeMapRunCommand,
  ListMapRunsCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { SetupError } from '../../event/errors.js';
import { openStore } from '../../files/file.js';
import { Quarantine, WAITING } from '../../pipeline/quarantine.js';
import { readStack } from '../../sinks/sql/transports/connect.js';
import type { Observer } from '../locations.js';
import type { BackfillRequest } from './request.js';

const POLL_MS = 3000;

/** Starts the stack's state machine, and follows it to its end. */
export async function backfillInStack(
  stack: string,
  request: BackfillRequest,
  { onNotice, onProgress }: Observer,
) {
  const { backfillStateMachineArn: stateMachineArn, quarantineBucket } = await readStack(stack);
  if (!stateMachineArn) throw new SetupError(`the stack "${stack}" has no backfill`, 'deploy it again');
  const client = new SFNClient({ maxAttempts: 8 });
  const { executionArn } = await client.send(
    new StartExecutionCommand({ stateMachineArn, input: JSON.stringify(request) }),
  );
  onNotice({ problem: `Started ${executionArn}. It goes on if this command is stopped.` });

  async function countTasks() {
    const { mapRuns: [run] = [] } = await client.send(new ListMapRunsCommand({ executionArn }));
    const counts =
      run && (await client.send(new DescribeMapRunCommand({ mapRunArn: run.mapRunArn }))).itemCounts;
    return { done: counts?.succeeded ?? 0, total: counts?.total ?? 0 };
  }

  for (; ; await sleep(POLL_MS)) {
    const { status, error, cause } = await client.send(new DescribeExecutionCommand({ executionArn }));
    const { done, total } = await countTasks();
    onProgress(done, total);
    if (status === 'RUNNING') continue;
    if (status === 'SUCCEEDED') {
      const waiting = await countWaiting(quarantineBucket).catch((error) =>
        onNotice({
          problem: `could not tell whether rows still wait (${error.name})`,
          remedy: 'see tailrace status',
        }),
      );
      return { executionArn, status, tasks: done, waiting: waiting ?? undefined };
    }
    throw new Error(
      `the backfill ended as ${status} after ${done} of ${total} tasks (${failureOf(cause) ?? error ?? 'no reason given'}); see the worker's log, then redrive the execution or start again`,
    );
  }
}

/** The loaded rows that wait. A stream's own records come and go, and are no concern of a backfill's. */
async function countWaiting(bucket: string): Promise<number> {
  const quarantine = new Quarantine(openStore(`s3://${bucket}`));
  let rows = 0;
  for await (const { key } of quarantine.store.list(WAITING))
    rows += (await quarantine.read(key))?.entries.filter(({ record }) => 'loaded' in record).length ?? 0;
  return rows;
}

/** A function's failure is JSON, with a stack trace beside the message. */
function failureOf(cause: string | undefined): string | undefined {
  try {
    return JSON.parse(cause ?? '').errorMessage ?? cause;
  } catch {
    return cause;
  }
}
