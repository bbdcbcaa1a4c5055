import { InvalidArgumentError } from 'commander';
import { Temporal } from '../event/temporal.js';
import type { EntryFilter, ListedEntry } from '../operations/quarantine/entries.js';
import type { RedriveOptions } from '../operations/quarantine/redrive.js';
import { mergeAfterwards } from './merge.js';
import { positiveInteger, TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import { count, formatTable, observed, report, warn } from './support/output.js';

export function quarantineCommand(): TailraceCommand {
  return new TailraceCommand('quarantine')
    .description('Shows the records that could not be written.')
    .addCommand(
      withQuarantineOptions(new TailraceCommand('list'))
        .description('Counts them by table and reason.')
        .examples('quarantine list --stack Tailrace --since 2025-03-01')
        .action(list),
    )
    .addCommand(
      withQuarantineOptions(new TailraceCommand('show'))
        .description('Shows them one by one. Their contents are shown only with --reveal.')
        .argument('[id]', 'just the record whose id begins with this')
        .option('--reveal', 'show each record as it was delivered, unmasked')
        .option('--limit <count>', 'the most records to show', positiveInteger, 20)
        .examples('quarantine show --stack Tailrace --table Orders --reveal')
        .action(show),
    )
    .examples('quarantine list --stack Tailrace');
}

const NOTHING = 'No record is in quarantine.';

async function list(options: QuarantineOptions): Promise<void> {
  const { groupEntries, listEntries } = await import('../operations/quarantine/entries.js');
  const groups = await groupEntries(listEntries(await locationsOf(options), options));
  const rows = groups.map(({ table = '?', sink, records, last, reason, waiting }) => [
    table,
    sink,
    count(records),
    last,
    waiting ? `waiting: ${reason}` : reason,
  ]);
  const text = formatTable(['table', 'sink', 'records', 'last', 'reason'], rows);
  report(options, groups, groups.length ? text : NOTHING);
}

async function show(id: string | undefined, options: ShowOptions): Promise<void> {
  const shown: (Omit<ListedEntry, 'record'> & { record?: object; message?: string })[] = [];
  const { listEntries } = await import('../operations/quarantine/entries.js');
  for await (const { record, ...about } of listEntries(await locationsOf(options), options)) {
    if (!about.id.startsWith(id ?? '')) continue;
    if (shown.length === options.limit) {
      warn(`Only the first ${options.limit} are shown; raise --limit for more.`);
      break;
    }
    const data = (record as { kinesis?: { data?: string } } | null)?.kinesis?.data;
    shown.push(
      options.reveal ? { ...about, record, message: data && Buffer.from(data, 'base64').toString() } : about,
    );
  }
  const blocks = shown.map(({ id, sink, since, problems, record, message }) =>
    [
      `${id}  ${sink}  ${since}`,
      ...problems.map(
        ({ table = '?', mapping, reason }) =>
          `  ${table}${mapping ? ` (mapping ${mapping})` : ''}: ${reason}`,
      ),
      ...(record === undefined ? [] : [`  ${message ?? JSON.stringify(record)}`]),
    ].join('\n'),
  );
  report(options, shown, blocks.join('\n\n') || NOTHING);
}

export type QuarantineOptions = LocationOptions & EntryFilter;
type ShowOptions = QuarantineOptions & { readonly reveal?: boolean; readonly limit: number };

/** The options that say where quarantined records are, and which of them are meant. */
export function withQuarantineOptions(command: TailraceCommand): TailraceCommand {
  return command
    .takes('quarantine')
    .option('--failures <location>', "Lambda's failure destination, if it is not the quarantine")
    .takes('stack')
    .option('--table <name>', 'only this source table, or glob')
    .option(
      '--since <time>',
      'only records set aside from this time on, in ISO 8601 (UTC by default)',
      instant,
    )
    .option('--until <time>', 'only records set aside before this time', instant)
    .takes('json');
}

function instant(text: string): Date {
  const time = Temporal.parse(text);
  if (!time || time.kind === 'time')
    throw new InvalidArgumentError('Write it as 2025-03-01 or 2025-03-01T12:00:00Z.');
  return new Date(Number(time.toEpoch('milliseconds')));
}

export function redriveCommand(): TailraceCommand {
  return withQuarantineOptions(new TailraceCommand('redrive').takes('mappings', 'only', 'db', 'lake'))
    .description(
      'Writes quarantined records, and those that Lambda gave up on, again. Exits 1 if any remain.',
    )
    .option('--dry-run', 'count what would be tried, and change nothing')
    .option('--force', 'also try records older than the pruned tombstones, which may revive a deleted row')
    .examples('redrive --stack Tailrace --table Orders --dry-run')
    .action(redriveRecords);
}

async function redriveRecords(
  options: QuarantineOptions & RedriveOptions,
  command: TailraceCommand,
): Promise<void> {
  const locations = await locationsOf(options);
  const mappings = await mappingsOf(command, locations, { writes: true });
  const { withRunner } = await import('../operations/destinations.js');
  const { redrive } = await import('../operations/quarantine/redrive.js');
  const result = await observed('records', (observer) =>
    withRunner(locations, mappings, observer.onNotice, (runner, database) =>
      redrive(locations, runner, database, options, observer),
    ),
  );
  const merged = options.dryRun ? [] : await mergeAfterwards(locations, mappings, options);
  const { redriven, stillFailing, beforeHorizon, withoutSink } = result;
  const lines = [
    `${count(redriven)} ${options.dryRun ? 'would be tried' : 'redriven'}.`,
    stillFailing && `${count(stillFailing)} failed again and are kept; see tailrace quarantine list.`,
    beforeHorizon &&
      `${count(beforeHorizon)} are older than the pruned tombstones and are kept; run verify --repair instead, or pass --force.`,
    withoutSink && `${count(withoutSink)} are kept because no mapping, --db or --lake takes them.`,
    ...merged,
  ];
  report(options, result, lines.filter(Boolean).join('\n'));
  if (!options.dryRun && stillFailing + beforeHorizon + withoutSink > 0) process.exitCode = 1;
}
