import { Annotations, Match } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, it } from 'vitest';
import { addStack } from '../../infra/stack.js';
import { arns, inspect, newApp } from './synth.js';

const cluster = { arn: arns.cluster, secretArn: arns.secret, database: 'orders', engine: 'mysql' };
const existing = {
  dynamoTables: [arns.tableStream, 'Customers'],
  kinesisStreams: [arns.stream, 'more'],
  cluster,
  lakeBucket: 'lake',
  mappingsPath: '/shop/mappings',
};

describe.each([
  ['the example', undefined],
  ['existing resources', existing],
  ['the example without Glue', { glue: false }],
])('the stack for %s', (_, context) => {
  it("is clean under cdk-nag and the CDK's own checks", () => {
    const app = newApp(context);
    const stack = addStack(app);
    expect(Annotations.fromStack(stack).findWarning('*', Match.anyValue())).toEqual([]);
    expect(new AwsSolutionsChecks(app).validateScope(app).violations).toEqual([]);
    expect(app.synth().manifest.missing).toBeUndefined();
  });
});

it('deploys a table, a cluster that pauses, a bucket and their mapping when given no context', () => {
  const { all } = inspect(addStack(newApp()));
  expect(all('DynamoDB::Table')).toMatchObject([
    { StreamSpecification: { StreamViewType: 'NEW_AND_OLD_IMAGES' } },
  ]);
  expect(all('RDS::DBCluster')).toMatchObject([
    {
      EnableHttpEndpoint: true,
      StorageEncrypted: true,
      ServerlessV2ScalingConfiguration: { MinCapacity: 0 },
    },
  ]);
  expect(all('EC2::NatGateway')).toEqual([]);
  expect(JSON.parse(all('SSM::Parameter')[0].Value)).toMatchObject({ source: '<Orders>', parquet: {} });
});

it('takes its context as JSON text, and looks up only the streams that it was not given', () => {
  const { all } = inspect(addStack(newApp(JSON.stringify(existing))));
  expect(all('Lambda::EventSourceMapping', 'SqlSink').map(({ EventSourceArn }) => EventSourceArn)).toEqual([
    arns.tableStream,
    '<StreamOfCustomers>',
    arns.stream,
    'arn:aws:kinesis:<AWS::Region>:<AWS::AccountId>:stream/more',
  ]);
  expect(all('Lambda::Function', 'SqlSink')[0].Environment.Variables).toMatchObject({
    TAILRACE_ENGINE: 'mysql',
    TAILRACE_MAPPINGS_PATH: '/shop/mappings',
  });
  expect([...all('RDS::DBCluster'), ...all('EC2::VPC'), ...all('DynamoDB::Table')]).toEqual([]);
});

it('takes the lag threshold and the choice of Glue from its context, for the example too', () => {
  const { all } = inspect(addStack(newApp({ lagAlarmMinutes: 60, glue: false })));
  expect(all('CloudWatch::Alarm', 'SinkLag').map(({ Threshold }) => Threshold)).toEqual([
    3_600_000, 3_600_000,
  ]);
  expect(all('Glue::Database')).toEqual([]);
  expect(all('DynamoDB::Table')).toHaveLength(1);
});

it.each([
  [{ lagAlarmMinutes: 0 }, 'tailrace.lagAlarmMinutes: give a whole number of minutes'],
  [{ glue: 'no' }, 'tailrace.glue: give true or false'],
  ['{lakeBucket: lake}', 'tailrace: is not JSON'],
  [{ dynamoTable: ['Orders'] }, /"dynamoTable" is unknown.*dynamoTables/],
  [{ dynamoTables: 'Orders' }, 'tailrace.dynamoTables: give a list'],
  [{ dynamoTables: [arns.stream] }, "tailrace.dynamoTables[0]: give a table's name"],
  [{ cluster: { ...cluster, arn: 'orders', engine: 'oracle' } }, /cluster.arn: .*\n.*cluster.engine: /],
  [{ cluster }, 'nothing to read'],
])('refuses the context %j', (context, message) => {
  expect(() => addStack(newApp(context))).toThrow(message);
});
