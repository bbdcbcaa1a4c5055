import { readFileSync } from 'node:fs';
import validateDefinition from 'asl-validator';
import { Duration, type Stack } from 'aws-cdk-lib';
import { AttributeType, StreamViewType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Stream } from 'aws-cdk-lib/aws-kinesis';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { describe, expect, it } from 'vitest';
import { Tailrace } from '../../infra/index.js';
import { STACK_OWNED_DESCRIPTION } from '../../lib/mapping/ssm/parameter.js';
import { mappingsFile } from '../support/cli.js';
import { arns, construct, flatten, inspect } from './synth.js';

const mapping = { name: 'orders', source: 'Orders', sql: { table: 'orders' } };
const hashKey = arns.secret.replace('orders', 'hash');

describe('with both sinks', () => {
  const { stack, tailrace } = construct((stack) => ({
    mappings: [mapping],
    exportBuckets: [Bucket.fromBucketName(stack, 'Exports', 'exports')],
    hashKeySecrets: [Secret.fromSecretCompleteArn(stack, 'HashKey', hashKey)],
  }));
  tailrace.grantReadQuarantine(new Role(stack, 'Auditor', { assumedBy: new AccountRootPrincipal() }));
  tailrace.grantErase(new Role(stack, 'Eraser', { assumedBy: new AccountRootPrincipal() }));
  const { template, all, rights } = inspect(stack);
  const s3Rights = (role: string) =>
    rights(role)
      .filter((right) => /^s3:(?!Abort)/.test(right))
      .sort();
  const glueRights = (role: string) => rights(role).filter((right) => right.startsWith('glue:'));

  it('reads each source from its start, with checkpoints, whatever the age of its backlog', () => {
    const common = {
      StartingPosition: 'TRIM_HORIZON',
      FunctionResponseTypes: ['ReportBatchItemFailures'],
      MaximumRecordAgeInSeconds: -1,
      DestinationConfig: { OnFailure: { Destination: '<Failures>' } },
    };
    const expected = (BatchSize: number, MaximumBatchingWindowInSeconds: number) =>
      [arns.tableStream, arns.stream].map((arn) => ({
        ...common,
        EventSourceArn: arn,
        BatchSize,
        MaximumBatchingWindowInSeconds,
      }));
    expect(all('Lambda::EventSourceMapping', 'SqlSink')).toMatchObject(expected(5000, 1));
    expect(all('Lambda::EventSourceMapping', 'ParquetSink')).toMatchObject(expected(10_000, 60));
    expect(JSON.stringify(all('Lambda::EventSourceMapping'))).not.toContain('MaximumRetryAttempts');
  });

  it('gives the SQL sink its settings, a name that says which sink it is, and no VPC', () => {
    const [sink] = all('Lambda::Function', 'SqlSink');
    expect(sink).toMatchObject({
      Runtime: 'nodejs24.x',
      Architectures: ['arm64'],
      MemorySize: 1769,
      Timeout: 300,
    });
    expect(sink.FunctionName).toMatch(/^Test-Export-\w+-SqlSink$/);
    expect(sink.VpcConfig).toBeUndefined();
    expect(sink.Environment.Variables).toEqual({
      POWERTOOLS_SERVICE_NAME: sink.FunctionName,
      TAILRACE_MAPPINGS_PATH: '/tailrace/mappings',
      TAILRACE_QUARANTINE_BUCKET: '<Quarantine>',
      TAILRACE_ENGINE: 'postgres',
      TAILRACE_CLUSTER_ARN: arns.cluster,
      TAILRACE_SECRET_ARN: arns.secret,
      TAILRACE_DATABASE: 'orders',
      TAILRACE_RETENTION_DAYS: '30',
      TAILRACE_KINESIS_RETENTION_HOURS: '24',
    });
  });

  it("gives the backfill worker both sinks' settings, and its sources", () => {
    const variables = (id: string) => all('Lambda::Function', id)[0].Environment.Variables;
    expect(variables('BackfillWorker')).toEqual({
      ...variables('SqlSink'),
      ...variables('ParquetSink'),
      POWERTOOLS_SERVICE_NAME: expect.stringContaining('BackfillWorker'),
      TAILRACE_KINESIS_RETENTION_HOURS: undefined,
      TAILRACE_WORK_BUCKET: '<BackfillWorkBucket>',
    });
    expect(rights('BackfillWorker')).toEqual(
      expect.arrayContaining([
        `dynamodb:Scan ${arns.table}`,
        's3:GetObject arn:aws:s3:::exports/*',
        `rds-data:ExecuteStatement ${arns.cluster}`,
        `secretsmanager:GetSecretValue ${hashKey}`,
      ]),
    );
  });

  it('lets no function read bad records or failed batches', () => {
    expect(s3Rights('SqlSink')).toEqual([
      's3:DeleteObject <Quarantine>/waiting/*',
      's3:GetObject <Quarantine>/erasures.json*',
      's3:GetObject <Quarantine>/waiting/*',
      's3:ListBucket <Failures>',
      's3:ListBucket <Quarantine>',
      's3:PutObject <Failures>/*',
      's3:PutObject <Quarantine>/bad/*',
      's3:PutObject <Quarantine>/waiting/*',
    ]);
    expect(s3Rights('ParquetSink')).toEqual([
      's3:DeleteObject <Quarantine>/waiting/*',
      's3:GetObject <Quarantine>/erasures.json*',
      's3:GetObject <Quarantine>/waiting/*',
      's3:GetObject arn:aws:s3:::lake/*',
      's3:ListBucket <Failures>',
      's3:ListBucket <Quarantine>',
      's3:ListBucket arn:aws:s3:::lake',
      's3:PutObject <Failures>/*',
      's3:PutObject <Quarantine>/bad/*',
      's3:PutObject <Quarantine>/waiting/*',
      's3:PutObject arn:aws:s3:::lake/*',
    ]);
    expect(s3Rights('Compactor').join()).not.toMatch(/Quarantine|Failures/);
    expect(s3Rights('Auditor')).toEqual([
      's3:GetObject <Failures>/*',
      's3:GetObject <Quarantine>/*',
      's3:ListBucket <Failures>',
      's3:ListBucket <Quarantine>',
    ]);
  });

  it('lets whoever erases rewrite what is stored, and change nothing else', () => {
    const rewritten = [
      '<Failures>/aws/lambda/*',
      '<Quarantine>/bad/*',
      '<Quarantine>/waiting/*',
      'arn:aws:s3:::lake/*',
    ];
    const on = (action: string) =>
      s3Rights('Eraser').flatMap((right) => right.split(`s3:${action} `)[1] ?? []);
    expect(on('DeleteObject')).toEqual(rewritten);
    for (const action of ['GetObject', 'PutObject'])
      expect(on(action)).toEqual(rewritten.toSpliced(2, 0, '<Quarantine>/erasures.json*'));
    const others = rights('Eraser').filter((right) => !right.startsWith('s3:'));
    expect(others).toEqual(
      expect.arrayContaining([
        `rds-data:ExecuteStatement ${arns.cluster}`,
        `secretsmanager:GetSecretValue ${hashKey}`,
      ]),
    );
    const isAllowed =
      /^(?:rds-data:\w+|secretsmanager:(?:Get|Describe)\w+|ssm:GetParametersByPath|cloudformation:DescribeStacks) (?!\*)/;
    expect(others.filter((right) => !isAllowed.test(right))).toEqual(glueRights('Merger'));
  });

  it('lets the merger change only the Iceberg tables, and watches it', () => {
    expect(s3Rights('Merger')).toEqual([
      's3:DeleteObject arn:aws:s3:::lake/_tailrace/iceberg/*',
      's3:GetObject arn:aws:s3:::lake/*',
      's3:ListBucket arn:aws:s3:::lake',
      's3:PutObject arn:aws:s3:::lake/_tailrace/iceberg/*',
      's3:PutObject arn:aws:s3:::lake/_tailrace/tables/*',
    ]);
    const onTables = glueRights('Merger').filter((right) => right.includes(':table/'));
    expect(onTables.map((right) => right.replace(/ .*\//, ' ')).sort()).toEqual([
      'glue:CreateTable *_iceberg',
      'glue:GetTable *',
      'glue:UpdateTable *_iceberg',
    ]);
    expect(all('CloudWatch::Alarm')).toContainEqual(
      expect.objectContaining({ MetricName: 'Freshness', Statistic: 'Maximum', Threshold: 900_000 }),
    );
  });

  it('grants functions no wildcard action, no managed policy, and every resource only to list streams', () => {
    const granted = ['SqlSink', 'ParquetSink', 'Compactor', 'Merger', 'BackfillWorker'].flatMap(rights);
    expect(granted.filter((right) => /\* | \*$/.test(right) && !right.includes(':ListStreams '))).toEqual([]);
    expect(all('IAM::Role').flatMap((role) => role.ManagedPolicyArns ?? [])).toEqual([]);
    expect(rights('ParquetSink').join()).not.toContain('rds-data');
  });

  it('encrypts, closes and retains its buckets', () => {
    const buckets = Object.values(template.findResources('AWS::S3::Bucket'));
    const safe = {
      DeletionPolicy: 'Retain',
      Properties: { BucketEncryption: {}, PublicAccessBlockConfiguration: { RestrictPublicBuckets: true } },
    };
    expect(buckets).toMatchObject([safe, safe, safe]);
  });

  it('schedules retries, pruning and compaction', () => {
    expect(
      all('Events::Rule').map(({ ScheduleExpression: rate, Targets: [to] }) => [rate, to.Arn, to.Input]),
    ).toEqual([
      ['rate(5 minutes)', '<SqlSink>', '{"tailrace":"retry"}'],
      ['rate(1 day)', '<SqlSink>', '{"tailrace":"prune"}'],
      ['rate(5 minutes)', '<ParquetSink>', '{"tailrace":"retry"}'],
      ['rate(1 hour)', '<Compactor>', '{"tailrace":"compact"}'],
      ['rate(1 minute)', '<Merger>', '{"tailrace":"merge"}'],
    ]);
  });

  it('owns the mappings that it is given', () => {
    const [parameter] = all('SSM::Parameter');
    expect(parameter).toMatchObject({
      Name: '/tailrace/mappings/orders',
      Description: STACK_OWNED_DESCRIPTION,
      Tier: 'Intelligent-Tiering',
    });
    expect(JSON.parse(parameter.Value)).toEqual(mapping);
  });

  it('defines a valid backfill that calls the worker until each task is done', () => {
    const [{ DefinitionString }] = all('StepFunctions::StateMachine');
    const worker = 'arn:aws:lambda:us-east-1:111122223333:function:worker';
    const definition = JSON.parse(DefinitionString.replaceAll('<BackfillWorker>', worker));
    expect(validateDefinition(definition).errors).toEqual([]);
    const { Plan, Load } = definition.States;
    expect(Plan.Parameters).toEqual({ step: 'plan', 'request.$': '$', 'run.$': '$$.Execution.Name' });
    expect(Load).toMatchObject({
      MaxConcurrencyPath: '$.concurrency',
      ItemReader: { Parameters: { 'Key.$': '$.key' } },
    });
    expect(Load.ItemProcessor).toMatchObject({
      ProcessorConfig: { Mode: 'DISTRIBUTED', ExecutionType: 'STANDARD' },
      StartAt: 'Work',
      States: {
        Work: { Parameters: { step: 'work', 'task.$': '$' }, Next: 'Done?' },
        'Done?': {
          Choices: [{ Variable: '$.done', BooleanEquals: true, Next: 'Finish' }],
          Default: 'Continue',
        },
        Continue: { OutputPath: '$.task', Next: 'Work' },
      },
    });
    expect(Load.ItemProcessor.States.Work.Retry.at(-1)).toMatchObject({
      ErrorEquals: ['States.ALL'],
      BackoffRate: 2,
    });
  });

  it("logs the backfill under /aws/vendedlogs/, by a name that a later stack's cannot collide with", () => {
    const [[, group]] = Object.entries(template.findResources('AWS::Logs::LogGroup')).filter(([id]) =>
      id.includes('StateMachine'),
    );
    expect(group.Properties.LogGroupName['Fn::Join'][1]).toEqual([
      expect.stringMatching(/^\/aws\/vendedlogs\/states\/Test-Export-Backfill-\w+-$/),
      { 'Fn::Select': [2, { 'Fn::Split': ['/', { Ref: 'AWS::StackId' }] }] },
    ]);
    expect(group).toMatchObject({ UpdateReplacePolicy: 'Retain', DeletionPolicy: 'RetainExceptOnCreate' });
  });

  it("gives the compactor room for a wide table's spill files", () => {
    expect(all('Lambda::Function', 'Compactor')[0].EphemeralStorage).toEqual({ Size: 4096 });
  });

  it('keeps every logical id of the release, so that its stacks update in place', () => {
    const released = readFileSync(new URL('released-ids.txt', import.meta.url), 'utf8')
      .trim()
      .split('\n');
    const { Resources, Outputs } = template.toJSON();
    expect(Object.keys({ ...Resources, ...Outputs })).toEqual(expect.arrayContaining(released));
  });

  it('alarms to a topic that CloudWatch may publish to', () => {
    const alarms = all('CloudWatch::Alarm');
    const service = all('Lambda::Function', 'SqlSink')[0].FunctionName;
    for (const MetricName of ['HeldBatches', 'Quarantined', 'BrokenMappings']) {
      const Dimensions = [{ Name: 'service', Value: service }];
      expect(alarms).toContainEqual(
        expect.objectContaining({ Namespace: 'Tailrace', MetricName, Dimensions }),
      );
    }
    expect(all('CloudWatch::Alarm', 'SqlSinkLag')).toMatchObject([
      { MetricName: 'IteratorAge', Threshold: 15 * 60_000 },
    ]);
    expect(all('CloudWatch::Alarm', 'SinkExpiring')).toMatchObject(
      Array(2).fill({ MetricName: 'IteratorAge', Threshold: 23.5 * 3_600_000 }),
    );
    expect(all('CloudWatch::Alarm', 'FailureDestination')).toMatchObject([{ MetricName: 'PutRequests' }]);
    expect(new Set(alarms.flatMap((alarm) => alarm.AlarmActions))).toEqual(new Set(['<MonitoringTopic>']));
    expect(JSON.stringify(all('SNS::TopicPolicy'))).toContain('cloudwatch.amazonaws.com');
    expect(all('CloudWatch::Dashboard')[0].DashboardBody).toContain(`"Applied","service","${service}"`);
    expect(tailrace.metricLag('sql')).toMatchObject({ statistic: 'Maximum', dimensions: { service } });
  });

  it('outputs its settings for the CLI', () => {
    const [[key, { Value }]] = Object.entries(template.findOutputs('*'));
    expect(key).toMatch(/^TailraceSettings/);
    expect(JSON.parse(flatten(Value))).toEqual({
      engine: 'postgres',
      clusterArn: arns.cluster,
      secretArn: arns.secret,
      database: 'orders',
      mappingsPath: '/tailrace/mappings',
      quarantineBucket: '<Quarantine>',
      failureBucket: '<Failures>',
      lakeBucket: 'lake',
      glueDatabase: '<GlueDatabase>',
      backfillStateMachineArn: '<BackfillStateMachine>',
      handlers: { sql: '<SqlSink>', parquet: '<ParquetSink>' },
      tables: ['Orders'],
      streams: ['changes'],
    });
  });
});

it.each([
  [{ cluster: undefined }, ['BackfillWorker', 'ParquetSink', 'Compactor', 'Merger']],
  [{ lakeBucket: undefined }, ['BackfillWorker', 'SqlSink']],
])('makes no sink without its target: %o', (props, expected) => {
  const { all } = inspect(construct(() => props).stack);
  expect(all('Lambda::Function').map(({ FunctionName }) => FunctionName.split('-').at(-1))).toEqual(expected);
});

it('keeps bookkeeping well past a long stream retention, and tells the sinks of it', () => {
  const { stack } = construct((stack) => ({
    kinesisStreams: [new Stream(stack, 'Long', { retentionPeriod: Duration.days(90) })],
  }));
  const { all } = inspect(stack);
  expect(all('Lambda::Function', 'SqlSink')[0].Environment.Variables).toMatchObject({
    TAILRACE_RETENTION_DAYS: '180',
    TAILRACE_KINESIS_RETENTION_HOURS: '2160',
  });
  expect(all('Lambda::EventSourceMapping', 'SqlSinkTestLong')[0].MaximumRecordAgeInSeconds).toBe(-1);
});

it('keeps the lake, and nothing of Glue, with glue: false', () => {
  const { template, rights } = inspect(construct(() => ({ glue: false })).stack);
  expect(JSON.stringify(template.toJSON().Resources)).not.toMatch(/AWS::Glue|glue:|GLUE_DATABASE/);
  expect(JSON.stringify(template.findOutputs('*'))).not.toContain('glueDatabase');
  expect(rights('ParquetSink')).toContain('s3:PutObject arn:aws:s3:::lake/*');
});

const tableWith = (stream?: StreamViewType) => (stack: Stack) => ({
  dynamoTables: [
    new Table(stack, 'Own', { partitionKey: { name: 'id', type: AttributeType.STRING }, stream }),
  ],
});

it.each([
  ['no source', () => ({ dynamoTables: [], kinesisStreams: [] }), 'nothing to read'],
  ['no target', () => ({ cluster: undefined, lakeBucket: undefined }), 'nowhere to write'],
  ['a table without a stream', tableWith(), 'NEW_AND_OLD_IMAGES'],
  ['a stream of keys', tableWith(StreamViewType.KEYS_ONLY), 'NEW_AND_OLD_IMAGES'],
  [
    'a Glue database without Glue',
    () => ({ glue: false, glueDatabaseName: 'lake' }),
    'leave one of them out',
  ],
  ['no database', () => ({ database: undefined }), 'database: name'],
  ['short bookkeeping', () => ({ bookkeepingRetention: Duration.days(1) }), 'keep 2 days or more'],
  ['a misspelt mapping', () => ({ mappings: [{ ...mapping, were: 'a = 1' }] }), /mappings\[0\].*where/s],
  ['two mappings of one name', () => ({ mappings: [mapping, mapping] }), 'orders'],
  ['a mapping without its sink', () => ({ mappings: [mapping], cluster: undefined }), 'without cluster'],
])('refuses %s at synthesis', (_, change, message) => {
  expect(() => construct(change)).toThrow(message);
});

describe('mappings', () => {
  it('come from a file', () => {
    const { stack } = construct(() => ({ mappings: mappingsFile(mapping) }));
    expect(inspect(stack).all('SSM::Parameter')).toMatchObject([
      { Name: '/tailrace/mappings/orders', Value: JSON.stringify(mapping) },
    ]);
    expect(() => construct(() => ({ mappings: 'missing.yaml' }))).toThrow(/no such file/);
  });

  it('need a path for each construct in a stack', () => {
    const { stack } = construct();
    const props = {
      kinesisStreams: [Stream.fromStreamArn(stack, 'Other', arns.stream)],
      lakeBucket: Bucket.fromBucketName(stack, 'OtherLake', 'other'),
    };
    expect(new Tailrace(stack, 'Apart', { ...props, mappingsPath: '/apart' }).mappingsPath).toBe('/apart');
    expect(() => new Tailrace(stack, 'Second', props)).toThrow(
      /Export and Test.Second both read.*mappingsPath/,
    );
  });
});
