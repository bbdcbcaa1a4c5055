import { SetupError } from '../../event/errors.js';
import { s3Store } from '../../files/s3-store.js';
import { cachedMappings, type MappingListener } from '../../mapping/ssm/cache.js';
import type { Cluster } from '../../sinks/sql/transports/data-api.js';
import { Quarantine } from '../quarantine.js';

export function requiredVariable(name: string): string {
  const value = process.env[name];
  if (!value) throw new SetupError(`the environment variable ${name} is not set`, 'set it on the function');
  return value;
}

export function clusterFromEnvironment(): Cluster {
  const engine = requiredVariable('TAILRACE_ENGINE');
  if (engine !== 'postgres' && engine !== 'mysql')
    throw new SetupError('TAILRACE_ENGINE must be postgres or mysql');
  return {
    engine,
    clusterArn: requiredVariable('TAILRACE_CLUSTER_ARN'),
    secretArn: requiredVariable('TAILRACE_SECRET_ARN'),
    database: requiredVariable('TAILRACE_DATABASE'),
  };
}

export function quarantineFromEnvironment(): Quarantine {
  return new Quarantine(s3Store(requiredVariable('TAILRACE_QUARANTINE_BUCKET')));
}

export function mappingsFromEnvironment(listener: MappingListener) {
  return cachedMappings(requiredVariable('TAILRACE_MAPPINGS_PATH'), listener);
}

export function kinesisRetentionFromEnvironment(): number {
  return Number(process.env.TAILRACE_KINESIS_RETENTION_HOURS ?? 24);
}

export interface LambdaContext {
  getRemainingTimeInMillis?(): number;
}

/** When to start no more work, leaving `reserveMs`, or a `share` of the time if that is less, to finish it. */
export function deadlineOf(context?: LambdaContext, reserveMs = 20_000, share = 1 / 4): number {
  const remaining = context?.getRemainingTimeInMillis?.() ?? Number.POSITIVE_INFINITY;
  return Date.now() + remaining - Math.min(reserveMs, remaining * share);
}
