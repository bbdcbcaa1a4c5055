import { Command } from 'commander';
import type { ListedEntry } from '../operations/quarantine/list.js';
import { type QuarantineOptions, withQuarantineOptions } from './support/held-options.js';
import { locationsOf } from './support/locations.js';
import { positiveInteger } from './support/options.js';
import { count, formatTable, report, warn } from './support/output.js';

export function quarantineCommand(): Command {
  return new Command('quarantine')
    .description('Shows the records that could not be written.')
    .addCommand(
      withQuarantineOptions(new Command('list'))
        .description('Counts them by table and reason.')
        .addHelpText('after', '\nExample:\n  tailrace quarantine list --stack Tailrace --since 2025-03-01')
        .action(list),
    )
    .addCommand(
      withQuarantineOptions(new Command('show'))
        .description('Shows them one by one. Their contents are shown only with --reveal.')
        .argument('[id]', 'just the record whose id begins with this')
        .option('--reveal', 'show each record as it was delivered, unmasked')
        .option('--limit <count>', 'the most records to show', positiveInteger, 20)
        .addHelpText(
          'after',
          '\nExample:\n  tailrace quarantine show --stack Tailrace --table Orders --reveal',
        )
        .action(show),
    )
    .addHelpText('after', '\nExample:\n  tailrace quarantine list --stack Tailrace');
}

async function selected(options: QuarantineOptions) {
  const [{ openHeld }, { listEntries }] = await Promise.all([
    import('./support/open-held.js'),
    import('../operations/quarantine/list.js'),
  ]);
  return listEntries(openHeld(await locationsOf(options)), options);
}

const NOTHING = 'No record is in quarantine.';

async function list(options: QuarantineOptions): Promise<void> {
  const groups = await (await import('../operations/quarantine/list.js')).groupEntries(
    await selected(options),
  );
  const rows = groups.map(({ table = '?', sink, records, last, reason, waiting }) => [
    table,
    sink,
    count(records),
    last,
    waiting ? `waiting: ${reason}` : reason,
  ]);
  report(
    options,
    groups,
    groups.length ? formatTable(['table', 'sink', 'records', 'last', 'reason'], rows) : NOTHING,
  );
}

async function show(
  id: string | undefined,
  options: QuarantineOptions & { reveal?: boolean; limit: number },
): Promise<void> {
  const shown: (Omit<ListedEntry, 'record'> & { record?: object; message?: string })[] = [];
  for await (const { record, ...about } of await selected(options)) {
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
