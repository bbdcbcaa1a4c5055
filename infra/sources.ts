import { Names, Token } from 'aws-cdk-lib';
import { CfnGlobalTable, CfnTable, type ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { CfnStream, type IStream } from 'aws-cdk-lib/aws-kinesis';
import {
  type CfnEventSourceMapping,
  type Function as LambdaFunction,
  StartingPosition,
} from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { SetupError } from '../lib/event/errors.js';
import { grantObjects } from './buckets.js';
import type { SinkOptions, TailraceProps } from './props.js';

export interface Source {
  readonly id: string;
  readonly arn: string;
  readonly service: 'dynamodb' | 'kinesis';
  readonly retentionHours: number;
  grantRead(grantee: IGrantable): void;
}

export function sourcesOf({
  dynamoTables = [],
  kinesisStreams = [],
  kinesisRetention,
}: TailraceProps): Source[] {
  const importedHours = kinesisRetention?.toHours() ?? 24;
  if (importedHours < 24)
    throw new SetupError('kinesisRetention: Kinesis keeps records for at least 24 hours');
  const sources = [
    ...dynamoTables.map(tableSource),
    ...kinesisStreams.map((s) => streamSource(s, importedHours)),
  ];
  if (sources.length === 0)
    throw new SetupError('there is nothing to read', 'give dynamoTables, kinesisStreams or both');
  return sources;
}

function tableSource(table: ITable): Source {
  const resource = table.node.defaultChild;
  const isOwned = resource instanceof CfnTable || resource instanceof CfnGlobalTable;
  const viewType = isOwned
    ? (resource.streamSpecification as { streamViewType?: string })?.streamViewType
    : undefined;
  if (!table.tableStreamArn || viewType === 'KEYS_ONLY' || viewType === 'OLD_IMAGE') {
    throw new SetupError(
      `dynamoTables: ${table.node.path} has no stream of new images`,
      'set its stream to NEW_AND_OLD_IMAGES, or import it with its tableStreamArn',
    );
  }
  return {
    id: Names.nodeUniqueId(table.node),
    arn: table.tableStreamArn,
    service: 'dynamodb',
    retentionHours: 24,
    grantRead: (grantee) => table.grantStreamRead(grantee),
  };
}

function streamSource(stream: IStream, importedHours: number): Source {
  const resource = stream.node.defaultChild;
  const hours = resource instanceof CfnStream ? resource.retentionPeriodHours : undefined;
  return {
    id: Names.nodeUniqueId(stream.node),
    arn: stream.streamArn,
    service: 'kinesis',
    retentionHours: hours === undefined || Token.isUnresolved(hours) ? importedHours : hours,
    grantRead: (grantee) => stream.grantRead(grantee),
  };
}

export function shortestRetentionHours(sources: readonly Source[]): number {
  return Math.min(...sources.map((source) => source.retentionHours));
}

export function subscribe(
  sink: LambdaFunction,
  sources: readonly Source[],
  failures: IBucket,
  options: SinkOptions,
): void {
  // The CDK's own S3 destination would also let the function read and delete what has failed.
  grantObjects(sink, failures, ['put', 'list']);
  const streams = sources.filter(({ service }) => service === 'kinesis');
  if (streams.length > 0)
    sink.addEnvironment('TAILRACE_KINESIS_RETENTION_HOURS', String(shortestRetentionHours(streams)));
  for (const source of sources) {
    source.grantRead(sink);
    const mapping = sink.addEventSourceMapping(source.id, {
      eventSourceArn: source.arn,
      startingPosition: StartingPosition.TRIM_HORIZON,
      reportBatchItemFailures: true,
      bisectBatchOnError: true,
      batchSize: options.batchSize,
      maxBatchingWindow: options.maxBatchingWindow,
      parallelizationFactor: options.parallelizationFactor,
      onFailure: { bind: () => ({ destination: failures.bucketArn }) },
      supportS3OnFailureDestination: true,
    });
    // No limit: Lambda would divert older records without offering them to the handler, a backlog included.
    // Spelt out, so that an update clears a limit that a deployed mapping has.
    (mapping.node.defaultChild as CfnEventSourceMapping).maximumRecordAgeInSeconds = -1;
  }
}
