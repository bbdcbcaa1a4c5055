import { Duration, Stack } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  ComparisonOperator,
  Dashboard,
  GraphWidget,
  type IMetric,
  Metric,
  type MetricOptions,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Bucket } from 'aws-cdk-lib/aws-s3';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import type { BundledFunction } from './bundled-function.js';

const metricNames = [
  'Lag',
  'Applied',
  'Stale',
  'LeftOut',
  'Unmapped',
  'Quarantined',
  'Waiting',
  'Calls',
  'HeldBatches',
  'BrokenMappings',
] as const;

export type MetricName = (typeof metricNames)[number];

/** A metric that a handler embeds in its log, over five minutes unless `options` says otherwise. */
export function handlerMetric(
  { service }: BundledFunction,
  name: MetricName | 'Freshness' | 'Refused',
  options?: MetricOptions,
): Metric {
  return new Metric({
    namespace: 'Tailrace',
    metricName: name,
    dimensionsMap: { service },
    statistic: name === 'Lag' || name === 'Freshness' ? 'Maximum' : 'Sum',
    ...options,
  });
}

export interface MonitoringProps {
  readonly sinks: readonly BundledFunction[];
  readonly compactor?: IFunction;
  readonly merger?: BundledFunction;
  readonly failureBucket: Bucket;
  /** The shortest of the sources'. */
  readonly retention: Duration;
  readonly lagThreshold?: Duration;
  readonly topic?: ITopic;
}

/** The alarms and the dashboard. Their number does not grow with that of the tables. */
export class Monitoring extends Construct {
  readonly topic: ITopic;
  readonly alarms: Alarm[] = [];
  readonly dashboard: Dashboard;

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    const { sinks, compactor, failureBucket } = props;
    this.topic = props.topic ?? this.#newTopic();
    for (const sink of sinks) this.#watchSink(sink, props);

    failureBucket.addMetric({ id: 'All' });
    const failures = new Metric({
      namespace: 'AWS/S3',
      metricName: 'PutRequests',
      dimensionsMap: { BucketName: failureBucket.bucketName, FilterId: 'All' },
      statistic: 'Sum',
    });
    this.#alarm(
      'FailureDestination',
      failures,
      'Lambda gave up on a batch and saved it. Mend the cause, then run "tailrace redrive".',
    );
    if (compactor) {
      const errors = compactor.metricErrors({ period: Duration.hours(1) });
      this.#alarm(
        'CompactionErrors',
        errors,
        "Compaction keeps failing. No data is lost; read the function's log.",
        { periods: 3 },
      );
    }

    const graphs = metricNames.map(
      (name) =>
        new GraphWidget({
          title: name,
          width: 8,
          left: sinks.map((sink) => handlerMetric(sink, name, { label: sink.node.id })),
        }),
    );
    if (props.merger) graphs.push(this.#watchMerger(props.merger, props));
    const status = new AlarmStatusWidget({ title: 'Alarms', width: 24, height: 4, alarms: this.alarms });
    this.dashboard = new Dashboard(this, 'Dashboard', { widgets: [[status], graphs] });
  }

  #watchSink(
    sink: BundledFunction,
    { retention, lagThreshold = Duration.minutes(15) }: MonitoringProps,
  ): void {
    const { id } = sink.node;
    // Lambda's own measure, which goes on when the handler cannot run at all.
    const age = sink.metric('IteratorAge', { statistic: 'Maximum' });
    this.#alarm(`${id}Lag`, age, 'The sink is behind its stream. Look for held batches, or add capacity.', {
      threshold: lagThreshold.toMilliseconds(),
    });
    this.#alarm(
      `${id}Expiring`,
      age,
      'Records are about to leave the stream unwritten. Once the sink has caught up, run "tailrace verify --repair".',
      { threshold: retention.minus(Duration.minutes(30)).toMilliseconds() },
    );
    this.#alarm(
      `${id}HeldBatches`,
      handlerMetric(sink, 'HeldBatches'),
      'An outage or a wrong set-up is holding the stream. The log gives the reason; so does "tailrace doctor".',
      { periods: 2 },
    );
    this.#alarm(`${id}Errors`, sink.metricErrors(), 'The function is crashing or timing out. Read its log.', {
      periods: 2,
    });
    this.#alarm(
      `${id}Quarantined`,
      handlerMetric(sink, 'Quarantined'),
      'Records were set aside. See "tailrace quarantine list", mend the cause, then run "tailrace redrive".',
    );
    this.#alarm(
      `${id}BrokenMappings`,
      handlerMetric(sink, 'BrokenMappings'),
      'A mapping in Parameter Store is not valid. Run "tailrace mappings validate".',
    );
    this.#alarm(
      `${id}FailureDelivery`,
      sink.metric('DestinationDeliveryFailures', { statistic: 'Sum' }),
      'Lambda gave up on a batch and could not save it. Run "tailrace verify --repair".',
    );
  }

  #watchMerger(
    merger: BundledFunction,
    { lagThreshold = Duration.minutes(15) }: MonitoringProps,
  ): GraphWidget {
    const freshness = handlerMetric(merger, 'Freshness');
    this.#alarm(
      'MergerFreshness',
      freshness,
      "An Iceberg table is behind the lake. No data is lost; read the merger's log.",
      {
        threshold: lagThreshold.toMilliseconds(),
      },
    );
    this.#alarm(
      'MergerErrors',
      merger.metricErrors(),
      'Merging keeps failing. No data is lost; read the log.',
      { periods: 3 },
    );
    this.#alarm(
      'MergerRefused',
      handlerMetric(merger, 'Refused'),
      "A row of an Iceberg table may lack values. The merger's log gives the reason and the remedy.",
    );
    return new GraphWidget({ title: 'Freshness', width: 8, left: [freshness] });
  }

  #alarm(id: string, metric: IMetric, alarmDescription: string, { threshold = 0, periods = 1 } = {}): void {
    const alarm = new Alarm(this, id, {
      metric,
      alarmDescription,
      threshold,
      evaluationPeriods: periods,
      comparisonOperator: ComparisonOperator.GREATER_THAN_THRESHOLD,
      treatMissingData: TreatMissingData.NOT_BREACHING,
    });
    alarm.addAlarmAction(new SnsAction(this.topic));
    this.alarms.push(alarm);
  }

  #newTopic(): Topic {
    const topic = new Topic(this, 'Topic', { enforceSSL: true });
    // A topic with a policy loses the default one, which is what lets alarms publish.
    topic.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    return topic;
  }
}
