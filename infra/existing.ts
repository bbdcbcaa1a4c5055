import { Duration, type Stack } from 'aws-cdk-lib';
import { type ITable, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Stream } from 'aws-cdk-lib/aws-kinesis';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { AwsCustomResource, AwsCustomResourcePolicy, PhysicalResourceId } from 'aws-cdk-lib/custom-resources';
import { acknowledge } from './acknowledge.js';
import type { Context } from './context.js';
import type { TailraceProps } from './props.js';

/** Imports what the context names. Ids come from names, so that reordering a list replaces nothing. */
export function existingResources(stack: Stack, context: Context): TailraceProps {
  const { cluster, lakeBucket, kinesisRetentionHours: hours } = context;
  const bucket = (id: string, given: string) => Bucket.fromBucketName(stack, id, given.replace(/^.*:/, ''));
  const stream = (given: string) => {
    const name = given.replace(/^.*\//, '');
    const arn = name === given ? stack.formatArn({ service: 'kinesis', resource: `stream/${name}` }) : given;
    return Stream.fromStreamArn(stack, `Stream-${name}`, arn);
  };
  return {
    dynamoTables: context.dynamoTables?.map((given) => importTable(stack, given)),
    kinesisStreams: context.kinesisStreams?.map(stream),
    kinesisRetention: hours === undefined ? undefined : Duration.hours(hours),
    ...(cluster && {
      cluster: { clusterArn: cluster.arn },
      secret: Secret.fromSecretCompleteArn(stack, 'Secret', cluster.secretArn),
      database: cluster.database,
      engine: cluster.engine,
    }),
    lakeBucket: lakeBucket === undefined ? undefined : bucket('Lake', lakeBucket),
    hashKeySecrets: context.hashKeySecrets?.map((arn, n) =>
      Secret.fromSecretCompleteArn(stack, `HashKey${n}`, arn),
    ),
    exportBuckets: context.exportBuckets?.map((given, n) => bucket(`Exports${n}`, given)),
  };
}

function importTable(stack: Stack, given: string): ITable {
  const [start, name = given, isStream] = given.split('/');
  const tableArn =
    name === given ? stack.formatArn({ service: 'dynamodb', resource: `table/${name}` }) : `${start}/${name}`;
  const tableStreamArn = isStream ? given : latestStreamArn(stack, name, tableArn);
  return Table.fromTableAttributes(stack, `Table-${name}`, { tableArn, tableStreamArn });
}

/** Asks during deployment, so that synthesis needs no credentials. */
function latestStreamArn(stack: Stack, name: string, tableArn: string): string {
  const field = 'Table.LatestStreamArn';
  const lookup = new AwsCustomResource(stack, `StreamOf-${name}`, {
    onUpdate: {
      service: 'dynamodb',
      action: 'DescribeTable',
      parameters: { TableName: name },
      physicalResourceId: PhysicalResourceId.of(name),
      outputPaths: [field],
    },
    policy: AwsCustomResourcePolicy.fromSdkCalls({ resources: [tableArn] }),
    installLatestAwsSdk: false,
  });
  const provider = stack.node.findChild(`AWS${AwsCustomResource.PROVIDER_FUNCTION_UUID.replaceAll('-', '')}`);
  const reason = "This is the CDK's own function for custom resources, and runs only during deployment.";
  acknowledge(provider, { IAM4: reason, L1: reason });
  return lookup.getResponseField(field);
}
