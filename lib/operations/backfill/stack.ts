import { setTimeout as sleep } from 'node:timers/promises';
import {
  DescribeExecutionCommand,
  DescribeMapRunCommand,
  ListMapRunsCommand,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { SetupError } from '../../event/errors.js';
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
  const { backfillStateMachineArn: stateMachineArn } = await readStack(stack);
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
    if (status === 'SUCCEEDED') return { executionArn, status, tasks: done };
    throw new Error(
      `the backfill ended as ${status} after ${done} of ${total} tasks (${failureOf(cause) ?? error ?? 'no reason given'}); see the worker's log, then redrive the execution or start again`,
    );
  }
}

/** A function's failure is JSON, with a stack trace beside the message. */
function failureOf(cause: string | undefined): string | undefined {
  try {
    return JSON.parse(cause ?? '').errorMessage ?? cause;
  } catch {
    return cause;
  }
}
