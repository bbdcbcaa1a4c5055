import { Names, Stack } from 'aws-cdk-lib';
import { CfnDatabase } from 'aws-cdk-lib/aws-glue';
import { Grant } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { SetupError } from '../lib/event/errors.js';
import { grantObjects } from './buckets.js';
import type { TailraceProps } from './props.js';

/** The lake's bucket, and the Glue database that its writers keep tables in, unless `glue` is off. */
export class Lake {
  readonly database?: CfnDatabase;

  constructor(
    scope: Construct,
    readonly bucket: IBucket,
    { glue = true, glueDatabaseName }: TailraceProps,
  ) {
    if (!glue && glueDatabaseName)
      throw new SetupError('glueDatabaseName: no database is made with glue: false', 'leave one of them out');
    if (!glue) return;
    const name =
      glueDatabaseName ?? Names.uniqueResourceName(scope, { maxLength: 64, separator: '_' }).toLowerCase();
    this.database = new CfnDatabase(scope, 'GlueDatabase', {
      catalogId: Stack.of(scope).account,
      databaseInput: { name, description: 'Tables and views over the Tailrace lake' },
    });
  }

  connectWriter(writer: LambdaFunction, quarantine: IBucket): void {
    writer.addEnvironment('TAILRACE_LAKE_BUCKET', this.bucket.bucketName);
    grantObjects(writer, this.bucket, ['get', 'put', 'list']);
    grantObjects(writer, quarantine, ['get', 'put', 'list', 'delete'], 'waiting/');
    if (!this.database) return;
    const name = this.database.ref;
    writer.addEnvironment('TAILRACE_GLUE_DATABASE', name);
    Grant.addToPrincipal({
      grantee: writer,
      actions: ['glue:GetTable', 'glue:CreateTable', 'glue:UpdateTable'],
      resourceArns: ['catalog', `database/${name}`, `table/${name}/*`].map((resource) =>
        Stack.of(writer).formatArn({ service: 'glue', resource }),
      ),
    });
  }

  connectCompactor(compactor: LambdaFunction): void {
    compactor.addEnvironment('TAILRACE_LAKE_BUCKET', this.bucket.bucketName);
    grantObjects(compactor, this.bucket, ['get', 'put', 'list', 'delete']);
  }
}
