import { Command, InvalidArgumentError } from 'commander';
import type { BackfillRequest } from '../operations/backfill/request.js';
import { isClean, type Report, rowsIn } from '../operations/verify/report.js';
import { withSourceOptions } from './support/backfill-options.js';
import { type LocationOptions, locationsOf, required } from './support/locations.js';
import { count, formatTable, progress, report } from './support/output.js';

interface Options extends LocationOptions, Omit<BackfillRequest, 'source'> {
  readonly repair?: boolean;
  readonly reveal?: boolean;
  readonly wait: number;
}

const COUNTS = ['rows', 'missing', 'extra', 'different', 'unfit', 'changing', 'repaired'] as const;

export function verifyCommand(): Command {
  return withSourceOptions(new Command('verify'))
    .description('Compares a source with its replicas. Exits 1 if a difference remains.')
    .option('--repair', 'mend the differences, without overwriting a newer change')
    .option('--reveal', 'show the keys of the rows that differ')
    .option('--wait <seconds>', 'how long a change may take to arrive before its row is blamed', seconds, 5)
    .addHelpText('after', '\nExample:\n  tailrace verify --stack Tailrace --repair dynamodb://Orders')
    .action(verifySource);
}

function seconds(text: string): number {
  if (!/^\d{1,5}(?:\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number of seconds.');
  return Number(text);
}

async function verifySource(source: string, options: Options, command: Command): Promise<void> {
  const locations = await locationsOf(options);
  const [from, db] = [required(command, locations, 'mappings'), required(command, locations, 'db')];
  const [{ loadMappings }, { connectToExisting, withSource }, { verify }, { exportedSource, liveSource }] =
    await Promise.all([
      import('../mapping/load.js'),
      import('../operations/backfill/open-source.js'),
      import('../operations/verify/verify.js'),
      import('../operations/verify/source.js'),
    ]);
  const { repair, force, key, readCapacity } = options;
  const mappings = await loadMappings(from);
  const database = await connectToExisting(db);
  const meter = progress('rows');
  const request = { source, key, readCapacity, force: force || !repair };
  const reports = await withSource(request, { mappings, db, database }, (opened, files) => {
    const truth = files ? exportedSource(files) : liveSource(opened);
    const onProgress = (rows: number) => meter.update(rows, truth.rowCount);
    return verify(database, truth, mappings, { repair, wait: options.wait * 1000, onProgress });
  }).finally(() => {
    meter.done();
    return database.close();
  });

  const data = reports.map(({ columns, reasons, keys, ...rest }) => ({
    ...rest,
    columns: Object.fromEntries(columns),
    reasons: Object.fromEntries(reasons),
    keys: options.reveal ? keys : undefined,
  }));
  const rows = reports.map((each) => [each.mapping, each.table, ...COUNTS.map((name) => count(each[name]))]);
  const details = reports.flatMap((each) =>
    detailsOf(each, options).map((line) => `${each.mapping}: ${line}`),
  );
  const blocks = [
    formatTable(['mapping', 'table', ...COUNTS], rows),
    details.join('\n'),
    verdict(reports, options),
  ];
  report(options, data, blocks.filter(Boolean).join('\n\n'));
  if (!reports.every(isClean)) process.exitCode = 1;
}

function detailsOf(
  { columns, absentColumns, reasons, extraUnknown, keys }: Report,
  { reveal }: Options,
): string[] {
  return [
    ...Array.from(columns, ([name, rows]) => `column "${name}" differs in ${count(rows)}`),
    ...absentColumns.map((name) => `the table has no column "${name}" yet`),
    ...Array.from(reasons, ([reason, rows]) => `${count(rows)} × ${reason}`),
    ...(extraUnknown ? [`extra rows were not looked for, since ${extraUnknown}`] : []),
    ...(reveal ? keys : []).map(({ kind, key, columns }) =>
      [kind, JSON.stringify(key), ...columns].join(' '),
    ),
  ];
}

function verdict(reports: readonly Report[], { repair }: Options): string {
  if (!reports.every(isClean)) {
    return repair
      ? 'Some differences remain.'
      : 'There are differences. --reveal shows their keys, and --repair mends them.';
  }
  return reports.some((each) => rowsIn(each) > 0) ? 'Every difference is repaired.' : 'No differences.';
}
