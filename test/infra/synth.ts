import { readFileSync } from 'node:fs';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { Stream } from 'aws-cdk-lib/aws-kinesis';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Tailrace, type TailraceProps } from '../../infra/index.js';

const account = 'us-east-1:111122223333';

export const arns = {
  table: `arn:aws:dynamodb:${account}:table/Orders`,
  tableStream: `arn:aws:dynamodb:${account}:table/Orders/stream/2024-01-01T00:00:00.000`,
  stream: `arn:aws:kinesis:${account}:stream/changes`,
  cluster: `arn:aws:rds:${account}:cluster:orders`,
  secret: `arn:aws:secretsmanager:${account}:secret:orders-AbCdEf`,
};

export function newApp(tailrace?: unknown): App {
  return new App({ context: { ...JSON.parse(readFileSync('cdk.json', 'utf8')).context, tailrace } });
}

/** The construct over one source and one target of each kind, with `change` applied to its props. */
export function construct(change: (stack: Stack) => Partial<TailraceProps> = () => ({})) {
  const stack = new Stack(new App(), 'Test', { env: { account: '111122223333', region: 'us-east-1' } });
  const tailrace = new Tailrace(stack, 'Export', {
    dynamoTables: [
      Table.fromTableAttributes(stack, 'Table', { tableArn: arns.table, tableStreamArn: arns.tableStream }),
    ],
    kinesisStreams: [Stream.fromStreamArn(stack, 'Stream', arns.stream)],
    cluster: { clusterArn: arns.cluster },
    secret: Secret.fromSecretCompleteArn(stack, 'Secret', arns.secret),
    database: 'orders',
    engine: 'postgres',
    lakeBucket: Bucket.fromBucketName(stack, 'Lake', 'lake'),
    ...change(stack),
  });
  return { stack, tailrace };
}

/** Spells references as `<LogicalId>`, without the hash, so that values can be compared as text. */
export function flatten(value: any): any {
  if (Array.isArray(value)) return value.map(flatten);
  if (typeof value !== 'object' || value === null) return value;
  if (value['Fn::Join']) return flatten(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
  if (value.Ref === 'AWS::Partition') return 'aws';
  const id = value.Ref ?? value['Fn::GetAtt']?.[0];
  if (id) return `<${id.replace(/^Export|[\dA-F]{8}$/g, '')}>`;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, flatten(member)]));
}

export function inspect(stack: Stack) {
  const template = Template.fromStack(stack);
  const all = (type: string, id = ''): any[] =>
    Object.entries(template.findResources(`AWS::${type}`))
      .filter(([logicalId]) => logicalId.includes(id))
      .map(([, { Properties }]) => flatten(Properties));
  /** `action resource` for everything that a role may do. */
  const rights = (role: string): string[] =>
    all('IAM::Policy', role)
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
      .flatMap(({ Action, Resource }) =>
        [Action].flat().flatMap((a) => [Resource].flat().map((r) => `${a} ${r}`)),
      );
  return { template, all, rights };
}
