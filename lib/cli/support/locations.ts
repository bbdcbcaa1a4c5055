import type { Command } from 'commander';
import type { Mapping } from '../../mapping/settings.js';
import type { Locations } from '../../operations/locations.js';

export interface LocationOptions extends Locations {
  readonly stack?: string;
  readonly json?: boolean;
}

/** Fills in from `--stack` whatever the other options leave open. */
export async function locationsOf(options: LocationOptions): Promise<Locations> {
  if (options.stack === undefined) return options;
  const stack = await (await import('../../sinks/sql/transports/connect.js')).readStack(options.stack);
  const bucket = (name?: string) => name && `s3://${name}`;
  return {
    mappings: options.mappings ?? `ssm:${stack.mappingsPath}`,
    db:
      options.db ??
      (stack.clusterArn && [stack.clusterArn, stack.secretArn, stack.database, stack.engine].join()),
    lake: options.lake ?? bucket(stack.lakeBucket),
    glueDatabase: options.lake === undefined ? stack.glueDatabase : undefined,
    quarantine: options.quarantine ?? bucket(stack.quarantineBucket),
    failures: options.failures ?? bucket(stack.failureBucket),
    tables: stack.tables,
    handlers: stack.handlers,
  };
}

/** Ends with the exit code for wrong usage if the location was not given. */
export function required(
  command: Command,
  locations: Locations,
  name: Exclude<keyof Locations, 'tables' | 'handlers'>,
): string {
  return locations[name] ?? command.error(`error: give --${name}, or --stack`, { exitCode: 2 });
}

export async function mappingsOf(command: Command, locations: Locations): Promise<Mapping[]> {
  const location = required(command, locations, 'mappings');
  return (await import('../../mapping/load.js')).loadMappings(location);
}
