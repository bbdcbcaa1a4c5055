import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import {
  BlockPublicAccess,
  Bucket,
  BucketEncryption,
  type BucketProps,
  type IBucket,
} from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.js';

/** An encrypted, private bucket that outlives the stack. */
export function privateBucket(scope: Construct, id: string, props: BucketProps = {}): Bucket {
  const bucket = new Bucket(scope, id, {
    encryption: BucketEncryption.S3_MANAGED,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    removalPolicy: RemovalPolicy.RETAIN,
    ...props,
  });
  bucket.addLifecycleRule({ abortIncompleteMultipartUploadAfter: Duration.days(1) });
  acknowledge(bucket, {
    S1: "Where access is logged is the account's choice: CloudTrail data events cover it.",
  });
  return bucket;
}

const objectActions = {
  get: ['s3:GetObject'],
  put: ['s3:PutObject', 's3:AbortMultipartUpload'],
  delete: ['s3:DeleteObject'],
  list: [],
};

/** Narrower than the bucket's own grants, which use wildcard actions. */
export function grantObjects(
  grantee: IGrantable,
  bucket: IBucket,
  verbs: readonly (keyof typeof objectActions)[],
  prefix = '',
): Grant {
  const actions = verbs.flatMap((verb) => objectActions[verb]);
  const allow = (actions: string[], arn: string) =>
    Grant.addToPrincipal({ grantee, actions, resourceArns: [arn] });

  // Not limited to the prefix: S3 would then answer "access denied" for an object that has just been deleted.
  if (verbs.includes('list')) allow(['s3:ListBucket'], bucket.bucketArn);
  bucket.encryptionKey?.grant(
    grantee,
    'kms:Decrypt',
    ...(verbs.includes('put') ? ['kms:GenerateDataKey'] : []),
  );
  return allow(actions, bucket.arnForObjects(`${prefix}*`));
}
