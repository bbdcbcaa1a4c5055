import type { Locations } from '../../operations/locations.js';
import type { Sample } from '../../operations/sample.js';
import type { TailraceCommand } from './command.js';
import { count, warn } from './output.js';

export interface LocationOptions extends Locations {
  readonly stack?: string;
  readonly json?: boolean;
}

/** Fills in from `--stack` whatever the other options leave open. */
export async function locationsOf(options: LocationOptions): Promise<Locations> {
  if (options.stack === undefined) return options;
  const stack = await (await import('../../sinks/sql/transports/connect.js')).readStack(options.stack);
  if (process.env.TAILRACE_HASH_KEY)
    warn(
      "warning: TAILRACE_HASH_KEY stands in for the stack's hash key; unset it, unless the two are the same",
    );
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

export function required(command: TailraceCommand, locations: Locations, name: 'mappings' | 'db'): string {
  return locations[name] ?? command.misuse(`give --${name}, or --stack`);
}

/** Loads the mappings, once it is known that a command that `writes` has somewhere to write. */
export async function mappingsOf(command: TailraceCommand, locations: Locations, { writes = false } = {}) {
  const location = required(command, locations, 'mappings');
  if (writes && locations.lake === undefined) required(command, locations, 'db');
  const mappings = await (await import('../../mapping/load.js')).loadMappings(location);
  return (await import('../../mapping/only.js')).narrowedTo(mappings, command.opts().only);
}

export async function sampleOf(
  inputs: readonly string[],
  { limit, catalogueOnly }: { limit?: number; catalogueOnly?: boolean },
): Promise<Sample> {
  const sample = await (await import('../../operations/sample.js')).readSample(inputs, limit, catalogueOnly);
  if (sample.cutShort.length) {
    warn(
      `warning: only ${count(sample.records)} records were read, and there are more; raise --limit to read them`,
    );
  }
  return sample;
}
