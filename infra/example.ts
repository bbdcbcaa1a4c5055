import { Duration, type Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, StreamViewType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import {
  AuroraPostgresEngineVersion,
  ClusterInstance,
  DatabaseCluster,
  DatabaseClusterEngine,
} from 'aws-cdk-lib/aws-rds';
import { acknowledge } from './acknowledge.js';
import { privateBucket } from './buckets.js';
import type { TailraceProps } from './props.js';

const database = 'tailrace';

/** A table, a cluster that pauses when idle, a bucket, and a mapping from the first to the other two. */
export function exampleResources(stack: Stack): TailraceProps {
  const table = new Table(stack, 'Orders', {
    partitionKey: { name: 'id', type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    stream: StreamViewType.NEW_AND_OLD_IMAGES,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
  });
  return {
    dynamoTables: [table],
    cluster: exampleCluster(stack),
    database,
    lakeBucket: privateBucket(stack, 'Lake'),
    mappings: [
      {
        name: 'example',
        source: table.tableName,
        sql: { table: 'orders', create: true },
        parquet: { prefix: 'orders' },
      },
    ],
  };
}

function exampleCluster(stack: Stack): DatabaseCluster {
  // Aurora must sit in a VPC. The handlers do not, so it has no gateway and costs nothing.
  const subnetType = SubnetType.PRIVATE_ISOLATED;
  const vpc = new Vpc(stack, 'Vpc', { maxAzs: 2, subnetConfiguration: [{ name: 'Database', subnetType }] });
  const cluster = new DatabaseCluster(stack, 'Cluster', {
    engine: DatabaseClusterEngine.auroraPostgres({ version: AuroraPostgresEngineVersion.VER_17_9 }),
    writer: ClusterInstance.serverlessV2('Writer'),
    serverlessV2MinCapacity: 0,
    serverlessV2MaxCapacity: 4,
    serverlessV2AutoPauseDuration: Duration.minutes(10),
    defaultDatabaseName: database,
    enableDataApi: true,
    iamAuthentication: true,
    storageEncrypted: true,
    vpc,
    vpcSubnets: { subnetType },
  });
  acknowledge(vpc, { VPC7: 'Nothing connects through this VPC: the Data API is the only way in.' });
  acknowledge(cluster, {
    RDS10: 'The example is meant to be destroyed, and leaves a snapshot when it is.',
    SMG4: 'Rotation needs a function inside the VPC and a paid endpoint, which the example goes without.',
  });
  return cluster;
}
