import { CfnOutput, Duration, Size, Stack } from 'aws-cdk-lib';
import type { Alarm, Dashboard, Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import { Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction as InvokeFunction } from 'aws-cdk-lib/aws-events-targets';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Bucket } from 'aws-cdk-lib/aws-s3';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { SetupError } from '../lib/event/errors.js';
import type { SinkName } from '../lib/mapping/route.js';
import { Backfill } from './backfill.js';
import { grantObjects, privateBucket } from './buckets.js';
import { BundledFunction, type BundledFunctionProps } from './bundled-function.js';
import { grantErase, grantReadErasures } from './erase.js';
import { Lake } from './lake.js';
import { Mappings } from './mappings.js';
import { connectMerger, grantIcebergCommits, MERGER } from './merger.js';
import { handlerMetric, type MetricName, Monitoring } from './monitoring.js';
import type { SinkOptions, TailraceProps } from './props.js';
import { type Source, shortestRetentionHours, sourcesOf, subscribe } from './sources.js';
import { SqlTarget } from './sql-target.js';

const sinkDefaults = {
  sql: { id: 'SqlSink', batchSize: 5000, maxBatchingWindow: Duration.seconds(1) },
  parquet: { id: 'ParquetSink', batchSize: 10_000, maxBatchingWindow: Duration.minutes(1) },
};

/** Keeps Aurora tables, a Parquet lake or both in step with DynamoDB tables and Kinesis streams. */
export class Tailrace extends Construct {
  /** Present with `cluster`. */
  readonly sqlSink?: LambdaFunction;
  /** Present with `lakeBucket`. */
  readonly parquetSink?: LambdaFunction;
  /** Present with `lakeBucket`. */
  readonly compactor?: LambdaFunction;
  /** Present with `lakeBucket`. */
  readonly merger?: LambdaFunction;
  readonly backfillWorker: LambdaFunction;
  readonly backfill: StateMachine;
  /** Records that could not be written, unmasked. */
  readonly quarantineBucket: Bucket;
  /** Batches that Lambda gave up on, unmasked. */
  readonly failureBucket: Bucket;
  readonly mappingsPath: string;
  readonly alarmTopic: ITopic;
  readonly alarms: readonly Alarm[];
  readonly dashboard: Dashboard;

  readonly #props: TailraceProps;
  readonly #sources: readonly Source[];
  readonly #mappings: Mappings;
  readonly #lake?: Lake;
  readonly #sinks = new Map<SinkName, BundledFunction>();

  constructor(scope: Construct, id: string, props: TailraceProps) {
    super(scope, id);
    const { cluster, lakeBucket, dynamoTables: tables, exportBuckets } = props;
    this.#props = props;
    this.#sources = sourcesOf(props);
    if (!cluster && !lakeBucket)
      throw new SetupError('there is nowhere to write', 'give cluster, lakeBucket or both');
    this.#mappings = new Mappings(this, 'Mappings', props);
    this.mappingsPath = this.#mappings.path;
    this.quarantineBucket = privateBucket(this, 'Quarantine');
    // Lambda asks for the right to write and list a whole bucket, so it does not share quarantine's.
    this.failureBucket = privateBucket(this, 'Failures');

    const worker = this.#writer('BackfillWorker', {
      bundle: 'backfill',
      description: 'Tailrace: loads existing rows',
      timeout: Duration.minutes(15),
    });
    this.backfillWorker = worker;
    this.backfill = new Backfill(this, 'Backfill', { worker, tables, exportBuckets }).stateMachine;

    const target = cluster && new SqlTarget(cluster, props, this.#sources);
    if (target) {
      this.sqlSink = this.#sink('sql', props.sqlSink);
      for (const writer of [this.sqlSink, worker]) target.connect(writer, this.quarantineBucket);
      this.#schedule('retry', Duration.minutes(5), this.sqlSink);
      this.#schedule('prune', Duration.days(1), this.sqlSink);
    }

    const lake = lakeBucket && new Lake(this, lakeBucket, props);
    let merger: BundledFunction | undefined;
    if (lake) {
      this.parquetSink = this.#sink('parquet', props.parquetSink);
      for (const writer of [this.parquetSink, worker]) lake.connectWriter(writer, this.quarantineBucket);
      this.#schedule('retry', Duration.minutes(5), this.parquetSink, 'retry-parquet');
      this.compactor = this.#function('Compactor', {
        bundle: 'compact',
        description: 'Tailrace: merges small lake files',
        timeout: Duration.minutes(15),
        // A merge of 128 MiB spills over six times that for a wide table, and may hold two passes at once.
        ephemeralStorageSize: Size.gibibytes(4),
      });
      lake.connectCompactor(this.compactor);
      this.#schedule('compact', Duration.hours(1), this.compactor);
      merger = this.#function('Merger', MERGER);
      connectMerger(merger, lake);
      this.#schedule('merge', Duration.minutes(1), merger);
    }
    this.merger = merger;
    this.#lake = lake;

    const monitoring = new Monitoring(this, 'Monitoring', {
      sinks: [...this.#sinks.values()],
      compactor: this.compactor,
      merger,
      failureBucket: this.failureBucket,
      retention: Duration.hours(shortestRetentionHours(this.#sources)),
      lagThreshold: props.lagAlarmThreshold,
      topic: props.alarmTopic,
    });
    this.alarmTopic = monitoring.topic;
    this.alarms = monitoring.alarms;
    this.dashboard = monitoring.dashboard;
    this.#outputSettings(target, lake);
  }

  /** Lets someone list and read raw records, in quarantine and in the failure destination. */
  grantReadQuarantine(grantee: IGrantable): Grant {
    grantObjects(grantee, this.failureBucket, ['get', 'list']);
    return grantObjects(grantee, this.quarantineBucket, ['get', 'list']);
  }

  /** Also lets them remove what `tailrace redrive` has written, and put back what it could not. */
  grantRedrive(grantee: IGrantable): Grant {
    grantObjects(grantee, this.failureBucket, ['get', 'list', 'delete']);
    return grantObjects(grantee, this.quarantineBucket, ['get', 'list', 'put', 'delete']);
  }

  /** Lets someone run `tailrace erase --stack`, which reads and rewrites all that the stack has stored. */
  grantErase(grantee: IGrantable): Grant {
    if (this.#lake) grantIcebergCommits(grantee, this.#lake);
    return grantErase(grantee, this, this.#props);
  }

  /** Any of a sink's metrics. Lag is the period's maximum, and the others are sums. */
  metric(sink: SinkName, name: MetricName, options?: MetricOptions): Metric {
    const handler = this.#sinks.get(sink);
    if (!handler)
      throw new SetupError(`there is no ${sink} sink`, `give ${sink === 'sql' ? 'cluster' : 'lakeBucket'}`);
    return handlerMetric(handler, name, options);
  }

  /** Milliseconds from a record's arrival in the stream to its handling. */
  metricLag(sink: SinkName, options?: MetricOptions): Metric {
    return this.metric(sink, 'Lag', options);
  }

  metricApplied(sink: SinkName, options?: MetricOptions): Metric {
    return this.metric(sink, 'Applied', options);
  }

  metricQuarantined(sink: SinkName, options?: MetricOptions): Metric {
    return this.metric(sink, 'Quarantined', options);
  }

  metricHeldBatches(sink: SinkName, options?: MetricOptions): Metric {
    return this.metric(sink, 'HeldBatches', options);
  }

  #function(id: string, props: BundledFunctionProps): BundledFunction {
    const handler = new BundledFunction(this, id, props);
    this.#mappings.connect(handler);
    return handler;
  }

  #writer(id: string, props: BundledFunctionProps): BundledFunction {
    const writer = this.#function(id, props);
    writer.addEnvironment('TAILRACE_QUARANTINE_BUCKET', this.quarantineBucket.bucketName);
    grantObjects(writer, this.quarantineBucket, ['put'], 'bad/');
    grantReadErasures(writer, this.quarantineBucket);
    for (const secret of this.#props.hashKeySecrets ?? []) secret.grantRead(writer);
    return writer;
  }

  #sink(name: SinkName, options: SinkOptions = {}): BundledFunction {
    const defaults = sinkDefaults[name];
    const { batchSize = defaults.batchSize, maxBatchingWindow = defaults.maxBatchingWindow } = options;
    const sink = this.#writer(defaults.id, {
      bundle: `${name}-sink`,
      description: `Tailrace: the ${name} sink`,
      timeout: options.timeout ?? Duration.minutes(5),
      memorySize: options.memorySize,
    });
    subscribe(sink, this.#sources, this.failureBucket, { ...options, batchSize, maxBatchingWindow });
    this.#sinks.set(name, sink);
    return sink;
  }

  #schedule(job: string, interval: Duration, handler: LambdaFunction, name = job): void {
    const event = RuleTargetInput.fromObject({ tailrace: job });
    new Rule(this, `Schedule-${name}`, {
      schedule: Schedule.rate(interval),
      targets: [new InvokeFunction(handler, { event })],
    });
  }

  /** What the CLI's `--stack` reads. */
  #outputSettings(target?: SqlTarget, lake?: Lake): void {
    const { dynamoTables = [], kinesisStreams = [] } = this.#props;
    const value = Stack.of(this).toJsonString({
      ...target?.settings,
      mappingsPath: this.mappingsPath,
      quarantineBucket: this.quarantineBucket.bucketName,
      failureBucket: this.failureBucket.bucketName,
      lakeBucket: lake?.bucket.bucketName,
      glueDatabase: lake?.database?.ref,
      backfillStateMachineArn: this.backfill.stateMachineArn,
      handlers: { sql: this.sqlSink?.functionName, parquet: this.parquetSink?.functionName },
      tables: dynamoTables.map((table) => table.tableName),
      streams: kinesisStreams.map((stream) => stream.streamName),
    });
    new CfnOutput(this, 'Settings', { key: `TailraceSettings${this.node.addr.slice(2, 10)}`, value });
  }
}
