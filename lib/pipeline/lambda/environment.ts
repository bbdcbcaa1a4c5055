import { SetupError } from '../../event/errors.js';
import type { Cluster } from '../../sinks/sql/transports/data-api.js';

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
