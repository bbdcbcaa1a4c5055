import { Stack } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import { grantObjects } from './buckets.js';
import type { TailraceProps } from './props.js';
import { DATA_API_ACTIONS } from './sql-target.js';

const ERASURES = 'erasures.json';

interface Places {
  readonly quarantineBucket: IBucket;
  readonly failureBucket: IBucket;
  readonly mappingsPath: string;
}

/** Whoever keeps a record must first see whether it has been erased. */
export function grantReadErasures(writer: IGrantable, quarantine: IBucket): void {
  grantObjects(writer, quarantine, ['get'], ERASURES);
}

/** What `tailrace erase --stack` needs. It cannot change a mapping or a function. */
export function grantErase(grantee: IGrantable, places: Places, props: TailraceProps): Grant {
  const { quarantineBucket, failureBucket, mappingsPath } = places;
  const { cluster, secret = cluster?.secret, lakeBucket, hashKeySecrets = [] } = props;
  const stack = Stack.of(quarantineBucket);
  const allow = (actions: string[], ...resourceArns: string[]) =>
    Grant.addToPrincipal({ grantee, actions, resourceArns });
  const mappings = stack.formatArn({ service: 'ssm', resource: `parameter${mappingsPath}` });
  const rewrite = ['get', 'put', 'list', 'delete'] as const;

  allow(['cloudformation:DescribeStacks'], stack.stackId);
  allow(['ssm:GetParametersByPath'], mappings, `${mappings}/*`);
  if (cluster)
    allow(
      DATA_API_ACTIONS.map((action) => `rds-data:${action}`),
      cluster.clusterArn,
    );
  for (const each of [secret, ...hashKeySecrets]) each?.grantRead(grantee);
  if (lakeBucket) grantObjects(grantee, lakeBucket, rewrite);
  grantObjects(grantee, failureBucket, rewrite, 'aws/lambda/');
  for (const folder of ['bad/', 'waiting/']) grantObjects(grantee, quarantineBucket, rewrite, folder);
  return grantObjects(grantee, quarantineBucket, ['get', 'put'], ERASURES);
}
