import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { type Duration, Names, RemovalPolicy, type Size } from 'aws-cdk-lib';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { SetupError } from '../lib/event/errors.js';
import { acknowledge } from './acknowledge.js';

const bundles = join(createRequire(import.meta.url).resolve('tailrace/package.json'), '../dist/functions');

export interface BundledFunctionProps {
  /** The folder under `functions/`. */
  readonly bundle: string;
  readonly description: string;
  readonly timeout: Duration;
  readonly memorySize?: number;
  readonly ephemeralStorageSize?: Size;
}

/** One of the package's handlers, with a role that starts with nothing but its own log group. */
export class BundledFunction extends LambdaFunction {
  /** The function's name, and the `service` dimension of its metrics. */
  readonly service: string;

  constructor(scope: Construct, id: string, { bundle, memorySize = 1769, ...props }: BundledFunctionProps) {
    if (!existsSync(join(bundles, bundle, 'index.mjs'))) {
      throw new SetupError(`the ${bundle} function is not built`, 'run "npm run build"');
    }
    // Redrive tells which sink failed by the function's name, which CloudFormation's own would cut short.
    const service = `${Names.uniqueResourceName(scope, { maxLength: 50, separator: '-' })}-${id}`;
    const logGroup = logGroupFor(scope, id);
    const role = new Role(scope, `${id}Role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    logGroup.grantWrite(role);
    super(scope, id, {
      ...props,
      functionName: service,
      code: Code.fromAsset(join(bundles, bundle)),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      environment: { POWERTOOLS_SERVICE_NAME: service },
      memorySize,
      logGroup,
      role,
    });
    this.service = service;
    acknowledge(role, {
      IAM5: 'Object keys, mappings and Glue tables are named at run time, under fixed prefixes; ListStreams takes no resource.',
    });
    acknowledge(this, { L1: 'The bundle is built for this runtime, the newest with long-term support.' });
  }
}

export function logGroupFor(scope: Construct, id: string, logGroupName?: string): LogGroup {
  return new LogGroup(scope, `${id}Logs`, {
    logGroupName,
    retention: RetentionDays.THREE_MONTHS,
    removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
}
