import { Stack } from 'aws-cdk-lib';
import { Grant } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { type CfnDBCluster, DatabaseCluster } from 'aws-cdk-lib/aws-rds';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { SetupError } from '../lib/event/errors.js';
import { grantObjects } from './buckets.js';
import type { AuroraCluster, TailraceProps } from './props.js';
import type { Source } from './sources.js';

export const DATA_API_ACTIONS = [
  'ExecuteStatement',
  'BeginTransaction',
  'CommitTransaction',
  'RollbackTransaction',
];

/** The Aurora database that the SQL sink and the backfill write to. */
export class SqlTarget {
  readonly settings: Readonly<Record<'engine' | 'clusterArn' | 'secretArn' | 'database', string>>;
  readonly #secret: ISecret;
  readonly #retentionDays: number;

  constructor(cluster: AuroraCluster, props: TailraceProps, sources: readonly Source[]) {
    const { database, secret = cluster.secret, engine = engineOf(cluster) } = props;
    if (!database) throw new SetupError('database: name the database in the cluster to write to');
    if (!secret)
      throw new SetupError('secret: the cluster brings none', "give the secret of the database's user");
    if (!engine) throw new SetupError('engine: the cluster does not say', "give 'postgres' or 'mysql'");
    if (cluster instanceof DatabaseCluster) requireDataApi(cluster);
    this.settings = { engine, clusterArn: cluster.clusterArn, secretArn: secret.secretArn, database };
    this.#secret = secret;

    const leastDays = Math.ceil((2 * Math.max(...sources.map((source) => source.retentionHours))) / 24);
    this.#retentionDays = props.bookkeepingRetention?.toDays() ?? Math.max(30, leastDays);
    if (this.#retentionDays < leastDays) {
      throw new SetupError(
        'bookkeepingRetention: a replayed change could revive a deleted row',
        `keep ${leastDays} days or more`,
      );
    }
  }

  connect(writer: LambdaFunction, quarantine: IBucket): void {
    const { engine, clusterArn, secretArn, database } = this.settings;
    writer
      .addEnvironment('TAILRACE_ENGINE', engine)
      .addEnvironment('TAILRACE_CLUSTER_ARN', clusterArn)
      .addEnvironment('TAILRACE_SECRET_ARN', secretArn)
      .addEnvironment('TAILRACE_DATABASE', database)
      .addEnvironment('TAILRACE_RETENTION_DAYS', String(this.#retentionDays));
    Grant.addToPrincipal({
      grantee: writer,
      actions: DATA_API_ACTIONS.map((action) => `rds-data:${action}`),
      resourceArns: [clusterArn],
    });
    this.#secret.grantRead(writer);
    grantObjects(writer, quarantine, ['get', 'put', 'list', 'delete'], 'waiting/');
  }
}

function engineOf({ engine }: AuroraCluster): TailraceProps['engine'] {
  return engine && (engine.engineType.includes('postgres') ? 'postgres' : 'mysql');
}

function requireDataApi(cluster: DatabaseCluster): void {
  const resource = cluster.node.defaultChild as CfnDBCluster;
  cluster.node.addValidation({
    validate: () =>
      Stack.of(cluster).resolve(resource.enableHttpEndpoint)
        ? []
        : ['Tailrace writes through the Data API; set enableDataApi: true'],
  });
}
