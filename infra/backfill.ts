import { Duration, Fn, Names, Stack } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import {
  Choice,
  Condition,
  DefinitionBody,
  DistributedMap,
  JitterType,
  JsonPath,
  LogLevel,
  Pass,
  S3JsonItemReader,
  StateMachine,
  Succeed,
  TaskInput,
} from 'aws-cdk-lib/aws-stepfunctions';
import { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks';
import { Construct } from 'constructs';
import { acknowledge } from './acknowledge.js';
import { grantObjects, privateBucket } from './buckets.js';
import { logGroupFor } from './bundled-function.js';

export interface BackfillProps {
  readonly worker: LambdaFunction;
  readonly tables?: readonly ITable[];
  readonly exportBuckets?: readonly IBucket[];
}

/** Plans a backfill as a list of tasks, and calls the worker on each until it says that it is done. */
export class Backfill extends Construct {
  readonly stateMachine: StateMachine;

  constructor(scope: Construct, id: string, { worker, tables = [], exportBuckets = [] }: BackfillProps) {
    super(scope, id);
    const bucket = privateBucket(this, 'WorkBucket', { lifecycleRules: [{ expiration: Duration.days(90) }] });
    worker.addEnvironment('TAILRACE_WORK_BUCKET', bucket.bucketName);
    grantObjects(worker, bucket, ['get', 'put', 'list']);
    for (const exports of exportBuckets) grantObjects(worker, exports, ['get', 'list']);
    for (const table of tables) {
      table.grant(worker, 'dynamodb:Scan', 'dynamodb:DescribeTable');
      table.encryptionKey?.grantDecrypt(worker);
    }

    const invoke = (state: string, payload: Record<string, unknown>) =>
      new LambdaInvoke(this, state, {
        lambdaFunction: worker,
        payload: TaskInput.fromObject(payload),
        payloadResponseOnly: true,
        retryOnServiceExceptions: false,
      })
        .addRetry({ errors: ['SetupError'], maxAttempts: 0 })
        .addRetry({
          interval: Duration.seconds(5),
          backoffRate: 2,
          maxAttempts: 8,
          maxDelay: Duration.minutes(5),
          jitterStrategy: JitterType.FULL,
        });

    const plan = invoke('Plan', {
      step: 'plan',
      request: JsonPath.entirePayload,
      run: JsonPath.executionName,
    });
    const work = invoke('Work', { step: 'work', task: JsonPath.entirePayload });
    // The map gathers every task's output into one value of at most 256 KB, so they give none.
    const finish = new Succeed(this, 'Finish', { outputPath: JsonPath.DISCARD });
    const loop = new Choice(this, 'Done?')
      .when(Condition.booleanEquals('$.done', true), finish)
      .otherwise(new Pass(this, 'Continue', { outputPath: '$.task' }).next(work));
    const load = new DistributedMap(this, 'Load', {
      itemReader: new S3JsonItemReader({ bucket, key: JsonPath.stringAt('$.key') }),
      maxConcurrencyPath: '$.concurrency',
      resultPath: JsonPath.DISCARD,
    }).itemProcessor(work.next(loop));

    this.stateMachine = new StateMachine(this, 'StateMachine', {
      definitionBody: DefinitionBody.fromChainable(plan.next(load)),
      // A task holds the key that its scan has reached, which must stay out of logs.
      logs: {
        destination: logGroupFor(this, 'StateMachine', vendedLogGroupName(this)),
        level: LogLevel.ALL,
        includeExecutionData: false,
      },
    });
    acknowledge(this.stateMachine, {
      IAM5: "Log delivery takes no resource; the rest are the worker's versions, task lists and this machine's own executions.",
      SF2: 'One function is called in a loop, so a trace would add nothing to the execution history.',
    });
  }
}

/**
 * Outside `/aws/vendedlogs/`, each log group lengthens an account-wide policy of at most 5,120 characters.
 * The group outlives the stack, so the stack's own id keeps a later one of the same name from colliding.
 */
function vendedLogGroupName(scope: Construct): string {
  const stackUuid = Fn.select(2, Fn.split('/', Stack.of(scope).stackId));
  return `/aws/vendedlogs/states/${Names.uniqueResourceName(scope, { separator: '-' })}-${stackUuid}`;
}
