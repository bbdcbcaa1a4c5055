import {
  type BackfillRequest,
  DEFAULT_CONCURRENCY,
  DEFAULT_READ_CAPACITY,
} from '../operations/backfill/request.js';
import { mergeAfterwards } from './merge.js';
import { positiveInteger, TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import { count, observed, report, summaryLines, warn } from './support/output.js';

interface Options extends LocationOptions, Omit<BackfillRequest, 'source'> {
  readonly restart?: boolean;
}

export function backfillCommand(): TailraceCommand {
  return withSourceOptions(new TailraceCommand('backfill'))
    .description(
      'Loads the rows that a table already has, while its stream keeps running. Exits 1 if some still wait.',
    )
    .takes('lake', 'quarantine')
    .option('--concurrency <count>', 'the most writes at once', positiveInteger, DEFAULT_CONCURRENCY)
    .option('--restart', 'begin again, where an interrupted backfill would be resumed')
    .addHelpText(
      'after',
      "\nWith --stack, a DynamoDB table or an export on S3 is loaded by the stack's state machine.",
    )
    .examples(
      'backfill --mappings orders.yaml --db postgres://localhost/shop dynamodb://Orders',
      "backfill --mappings mappings.yaml --db stack:Tailrace 'postgres://localhost/shop#public.*'",
      'backfill --stack Tailrace s3://exports/orders',
    )
    .action(backfill);
}

async function backfill(source: string, options: Options, command: TailraceCommand): Promise<void> {
  const { stack, concurrency, readCapacity, key, force, only } = options;
  const request = { source, concurrency, readCapacity, key, force, only };
  if (stack !== undefined && /^(?:dynamodb|s3):\/\//.test(source)) {
    for (const name of ['mappings', 'db', 'lake', 'quarantine'] as const) {
      if (name in options)
        command.misuse(`the stack loads with its own settings; leave out --${name}, or --stack`);
    }
    const { backfillInStack } = await import('../operations/backfill/stack.js');
    const result = await observed('tasks', (observer) => backfillInStack(stack, request, observer));
    const text = `${count(result.tasks)} tasks done. Rows that could not be written are in tailrace quarantine list.`;
    report(options, result, text);
    return failIfWaiting(result.waiting);
  }
  const locations = await locationsOf(options);
  const mappings = await mappingsOf(command, locations, { writes: true });
  const { backfillHere } = await import('../operations/backfill/local.js');
  const { summaries, kept, lacksKey } = await observed('rows', (observer) =>
    backfillHere({ ...request, restart: options.restart }, locations, mappings, observer),
  );
  const lines = [
    ...summaryLines(summaries, 'rows', kept),
    ...(await mergeAfterwards(locations, mappings, options)),
  ];
  if (lacksKey)
    lines.push(
      '\nThe export does not name its key, so logs and row indexes may not know these rows again; pass --key.',
    );
  report(options, summaries, lines.join('\n'));
  failIfWaiting(summaries.sql?.waiting);
}

function failIfWaiting(rows = 0): void {
  if (!rows) return;
  warn(
    `error: ${count(rows)} of the rows still wait, as for a missing parent; load what they need, then run tailrace redrive`,
  );
  process.exitCode = 1;
}

/** What `backfill` and `verify` both take. */
export function withSourceOptions(command: TailraceCommand): TailraceCommand {
  return command
    .argument(
      '<source>',
      "dynamodb://Table, an export's folder or s3:// prefix, DATABASE#TABLE or DATABASE#SCHEMA.*",
    )
    .takes('mappings', 'only', 'db', 'stack')
    .option(
      '--read-capacity <units>',
      "a scan's cap, in read capacity units a second",
      positiveInteger,
      DEFAULT_READ_CAPACITY,
    )
    .option(
      '--key <attributes>',
      "a full export's key, such as pk,sk, when its table cannot be reached",
      (text) => text.split(',').map((name) => name.trim()),
    )
    .option(
      '--force',
      'write from an export older than the pruned tombstones, which may revive a deleted row',
    )
    .takes('json');
}
