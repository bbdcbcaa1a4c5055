import { InvalidArgumentError } from 'commander';
import { messageOf } from '../event/errors.js';
import type { BackfillRequest } from '../operations/backfill/request.js';
import { frozenNote, isClean, type Report, rowsIn } from '../operations/verify/report.js';
import { withSourceOptions } from './backfill.js';
import { TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf, required } from './support/locations.js';
import { count, formatTable, observed, report } from './support/output.js';

interface Options extends LocationOptions, Omit<BackfillRequest, 'source'> {
  readonly repair?: boolean;
  readonly reveal?: boolean;
  readonly wait: number;
}

const COUNTS = ['rows', 'missing', 'extra', 'different', 'unfit', 'changing', 'repaired'] as const;

export function verifyCommand(): TailraceCommand {
  return withSourceOptions(new TailraceCommand('verify'))
    .description('Compares a source with its replicas. Exits 1 if a difference remains.')
    .option('--repair', 'mend the differences, without overwriting a newer change')
    .option('--reveal', 'show the keys of the rows that differ')
    .option('--wait <seconds>', 'how long a change may take to arrive before its row is blamed', seconds, 5)
    .examples('verify --stack Tailrace --repair dynamodb://Orders')
    .action(verify);
}

function seconds(text: string): number {
  if (!/^\d{1,5}(?:\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number of seconds.');
  return Number(text);
}

async function verify(source: string, options: Options, command: TailraceCommand): Promise<void> {
  const locations = await locationsOf(options);
  required(command, locations, 'mappings');
  const db = required(command, locations, 'db');
  const mappings = await mappingsOf(command, locations);
  const { verifySource } = await import('../operations/verify/verify.js');
  const request = { ...options, source, wait: options.wait * 1000 };
  const reports = await observed('rows', (observer) => verifySource(request, db, mappings, observer));
  const data = reports.map(({ columns, reasons, keys, ...rest }) => ({
    ...rest,
    columns: Object.fromEntries(columns),
    reasons: Object.fromEntries(reasons),
    keys: options.reveal ? keys : undefined,
  }));
  const rows = reports.map((each) => [each.mapping, each.table, ...COUNTS.map((name) => count(each[name]))]);
  const details = reports.flatMap((each) =>
    detailsOf(each, options.reveal).map((line) => `${each.mapping}: ${line}`),
  );
  const { unmappedNotes } = await import('../mapping/unmapped.js');
  details.push(...new Set(reports.flatMap(({ unmapped }) => unmappedNotes(unmapped).map(messageOf))));
  const table = formatTable(['mapping', 'table', ...COUNTS], rows);
  report(options, data, [table, details.join('\n'), verdict(reports, options)].filter(Boolean).join('\n\n'));
  if (!reports.every(isClean)) process.exitCode = 1;
}

function detailsOf(report: Report, reveal = false) {
  const { table, columns, absentColumns, narrowColumns, frozenColumns, reasons, extraUnknown, keys } = report;
  return [
    ...Array.from(columns, ([name, rows]) => `column "${name}" differs in ${count(rows)}`),
    ...absentColumns.map((name) => `the table has no column "${name}" yet`),
    ...narrowColumns.map((name) => `the column "${name}" has yet to be widened to the mapping's type`),
    ...frozenColumns.map((name) => messageOf(frozenNote(table, name))),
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
  if (reports.some((each) => rowsIn(each) > 0)) return 'Every difference is repaired.';
  const isPartial = reports.some(({ unmapped, frozenColumns }) => unmapped.length + frozenColumns.length > 0);
  return isPartial
    ? 'No differences in what the mappings write; see above for what they do not.'
    : 'No differences.';
}
