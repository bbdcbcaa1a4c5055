import { Command } from 'commander';
import { type BackfillRequest, DEFAULT_CONCURRENCY } from '../operations/backfill/request.js';
import { withSourceOptions } from './support/backfill-options.js';
import { type LocationOptions, locationsOf, required } from './support/locations.js';
import { lakeOption, positiveInteger, quarantineOption } from './support/options.js';

interface Options extends LocationOptions, Omit<BackfillRequest, 'source'> {
  readonly restart?: boolean;
}

export function backfillCommand(): Command {
  return withSourceOptions(new Command('backfill'))
    .description('Loads the rows that a table already has, while its stream keeps running.')
    .addOption(lakeOption())
    .addOption(quarantineOption())
    .option('--concurrency <count>', 'the most writes at once', positiveInteger, DEFAULT_CONCURRENCY)
    .option('--restart', 'begin again, where an interrupted backfill would be resumed')
    .addHelpText(
      'after',
      `
With --stack, a DynamoDB table or an export on S3 is loaded by the stack's state machine.

Examples:
  tailrace backfill --mappings orders.yaml --db postgres://localhost/shop dynamodb://Orders
  tailrace backfill --stack Tailrace s3://exports/orders`,
    )
    .action(backfill);
}

async function backfill(source: string, options: Options, command: Command): Promise<void> {
  const { stack, concurrency, readCapacity, key, force } = options;
  const request = { source, concurrency, readCapacity, key, force };
  if (stack !== undefined && /^(?:dynamodb|s3):\/\//.test(source)) {
    const own = (['mappings', 'db', 'lake', 'quarantine'] as const).find(
      (name) => options[name] !== undefined,
    );
    if (own) {
      command.error(`error: the stack loads with its own settings; leave out --${own}, or --stack`, {
        exitCode: 2,
      });
    }
    return (await import('../operations/backfill/stack.js')).backfillInStack(stack, request, options);
  }
  const locations = await locationsOf(options);
  const mappings = required(command, locations, 'mappings');
  if (locations.lake === undefined) required(command, locations, 'db');
  await (await import('../operations/backfill/local.js')).backfillHere(
    request,
    { ...locations, mappings },
    options,
  );
}
