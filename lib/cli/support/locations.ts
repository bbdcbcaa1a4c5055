import type { Command } from 'commander';

/** Where things are, as the shared options give it. */
export interface Locations {
  readonly mappings?: string;
  readonly db?: string;
  readonly lake?: string;
  /** The catalog of the stack's own lake. */
  readonly glueDatabase?: string;
  readonly quarantine?: string;
  /** Lambda's failure destination. */
  readonly failures?: string;
  /** The DynamoDB tables whose streams a stack reads. */
  readonly tables?: readonly string[];
}

export interface LocationOptions extends Locations {
  readonly stack?: string;
  readonly json?: boolean;
}

/** Where local runs keep what they are not told to keep elsewhere. */
export const LOCAL = { db: '.tailrace/db', lake: '.tailrace/lake', quarantine: '.tailrace/quarantine' };

/** Fills in from `--stack` whatever the other options leave open. */
export async function locationsOf(options: LocationOptions): Promise<Locations> {
  if (options.stack === undefined) return options;
  const stack = await (await import('../../sinks/sql/transports/stack.js')).readStack(options.stack);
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
  };
}

/** Ends with the exit code for wrong usage if the location was not given. */
export function required(
  command: Command,
  locations: Locations,
  name: Exclude<keyof Locations, 'tables'>,
): string {
  return locations[name] ?? command.error(`error: give --${name}, or --stack`, { exitCode: 2 });
}
