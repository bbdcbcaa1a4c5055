import { Duration, Size, Stack } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { grantObjects } from './buckets.js';
import type { BundledFunctionProps } from './bundled-function.js';
import type { Lake } from './lake.js';

export const MERGER: BundledFunctionProps = {
  bundle: 'merge',
  description: 'Tailrace: keeps the Iceberg tables current',
  timeout: Duration.minutes(15),
  // Building a table sorts the lake's merged files, as the compactor does.
  ephemeralStorageSize: Size.gibibytes(4),
};

/** It reads the lake, and can change none of its data files. */
export function connectMerger(merger: LambdaFunction, lake: Lake): void {
  const { bucket, database } = lake;
  merger.addEnvironment('TAILRACE_LAKE_BUCKET', bucket.bucketName);
  grantObjects(merger, bucket, ['get', 'list']);
  grantObjects(merger, bucket, ['put', 'delete'], '_tailrace/iceberg/');
  grantObjects(merger, bucket, ['put'], '_tailrace/tables/');
  // The next minute's run is the retry.
  merger.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: Duration.minutes(1) });
  if (database) merger.addEnvironment('TAILRACE_GLUE_DATABASE', database.ref);
  grantIcebergCommits(merger, lake);
}

/** It may look at any of the database's tables, to find a free name, and change only those that end as Iceberg's do. */
export function grantIcebergCommits(grantee: IGrantable, { database }: Lake): void {
  if (!database) return;
  const allow = (actions: string[], tables: string) =>
    Grant.addToPrincipal({
      grantee,
      actions,
      resourceArns: ['catalog', `database/${database.ref}`, `table/${database.ref}/${tables}`].map(
        (resource) => Stack.of(database).formatArn({ service: 'glue', resource }),
      ),
    });
  allow(['glue:GetTable'], '*');
  allow(['glue:CreateTable', 'glue:UpdateTable'], '*_iceberg');
}
