import { InvalidArgumentError } from 'commander';
import { Temporal } from '../event/temporal.js';
import type { EntryFilter, ListedEntry } from '../operations/quarantine/entries.js';
import { positiveInteger, TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf } from './support/locations.js';
import { count, formatTable, report, warn } from './support/output.js';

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
