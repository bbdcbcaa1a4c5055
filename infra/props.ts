import type { Duration } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IStream } from 'aws-cdk-lib/aws-kinesis';
import type { IClusterEngine } from 'aws-cdk-lib/aws-rds';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { MappingInput } from '../lib/mapping/settings.js';

/** A `DatabaseCluster`, an imported one, or just `{ clusterArn }`. Its Data API must be on. */
export interface AuroraCluster {
  readonly clusterArn: string;
  readonly engine?: IClusterEngine;
  readonly secret?: ISecret;
}

export interface SinkOptions {
  /** Records an invocation. @default 5,000 for SQL and 10,000 for Parquet */
  readonly batchSize?: number;
  /** How long to wait for a full batch. @default 1 second for SQL and 1 minute for Parquet */
  readonly maxBatchingWindow?: Duration;
  /** Batches in flight for each shard. @default 1 */
  readonly parallelizationFactor?: number;
  /** @default 1,769 MB, which is one whole core */
  readonly memorySize?: number;
  /** @default 5 minutes */
  readonly timeout?: Duration;
}

export interface TailraceProps {
  /** Tables whose streams carry new images. @default none */
  readonly dynamoTables?: readonly ITable[];
  /** Streams of change records, in any supported format. @default none */
  readonly kinesisStreams?: readonly IStream[];
  /** How long imported Kinesis streams keep their records. @default 24 hours */
  readonly kinesisRetention?: Duration;

  /** The SQL sink's target. @default no SQL sink */
  readonly cluster?: AuroraCluster;
  /** The database to write to. Required with `cluster`. */
  readonly database?: string;
  /** The database user's credentials. @default the cluster's own secret */
  readonly secret?: ISecret;
  /** @default the cluster's engine */
  readonly engine?: 'postgres' | 'mysql';
  readonly sqlSink?: SinkOptions;
  /** How long tombstones and event ids are kept. @default 30 days, or twice the longest stream retention if more */
  readonly bookkeepingRetention?: Duration;

  /** The Parquet sink's target. @default no Parquet sink */
  readonly lakeBucket?: IBucket;
  /** Whether to describe the lake in the Glue Data Catalog, for Athena. @default true */
  readonly glue?: boolean;
  /** The name of the Glue database that is made for the lake. @default a name unique to this construct */
  readonly glueDatabaseName?: string;
  readonly parquetSink?: SinkOptions;

  /** Where the handlers look for mappings in Parameter Store. @default '/tailrace/mappings' */
  readonly mappingsPath?: string;
  /** Mappings that the stack owns, or their file or folder, checked at synthesis. @default none: use `tailrace mappings push` */
  readonly mappings?: string | readonly MappingInput[];
  /** The secrets that mappings name as `hashKeySecret`. @default none */
  readonly hashKeySecrets?: readonly ISecret[];

  /** Buckets of DynamoDB exports that a backfill may read. @default none */
  readonly exportBuckets?: readonly IBucket[];
  /** How far a sink may fall behind its streams before its `Lag` alarm fires. @default 15 minutes */
  readonly lagAlarmThreshold?: Duration;
  /** @default a new topic */
  readonly alarmTopic?: ITopic;
}
