import { readFile } from 'node:fs/promises';
import { Option } from 'commander';
import { SetupError } from '../event/errors.js';
import type { ErasureReport } from '../operations/erase/erase.js';
import { TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import { count, formatTable, report } from './support/output.js';

interface Options extends LocationOptions {
  readonly table: string;
  readonly key?: readonly string[];
  readonly keys?: string;
  readonly column?: string;
  readonly yes?: boolean;
}

export function eraseCommand(): TailraceCommand {
  return new TailraceCommand('erase')
    .description(
      'Removes source rows, or a column, from every place that holds them. Exits 1 if any may remain.',
    )
    .takes('mappings', 'db', 'lake', 'quarantine')
    .option('--failures <location>', "Lambda's failure destination, if it is not the quarantine")
    .takes('stack')
    .requiredOption('--table <source>', 'the source table, as its feed names it')
    .option('--key <json>', "a row's key in the source; may be repeated", (key, earlier: string[] = []) => [
      ...earlier,
      key,
    ])
    .option('--keys <file>', 'a file of such keys, one a line')
    .addOption(
      new Option('--column <name>', 'clear this source column, or dotted path, in every row').conflicts([
        'key',
        'keys',
      ]),
    )
    .option('--yes', 'erase for good; without it, only report')
    .takes('json')
    .examples(`erase --stack Tailrace --table Users --key '{"id": 7}' --yes`)
    .action(eraseRows);
}

async function eraseRows(options: Options, command: TailraceCommand): Promise<void> {
  const { table, key = [], keys: file, column, yes = false } = options;
  if (!key.length && file === undefined && !column) command.misuse('give --key, --keys or --column');
  const locations = await locationsOf(options);
  const mappings = await mappingsOf(command, locations);
  const { parseKeys, Request } = await import('../operations/erase/request.js');
  const keys = [
    ...key.flatMap((text) => parseKeys(text, '--key')),
    ...(file === undefined ? [] : parseKeys(await textOf(file), file)),
  ];
  if (!column && !keys.length) throw new SetupError('no key is given', 'write one JSON object a line');

  const { erase } = await import('../operations/erase/erase.js');
  const result = await erase(new Request(table, column ? { column } : { keys }, mappings), locations, yes);
  report(options, result, describe(result, column ? 'values' : 'rows'));
  if (result.problems.length) process.exitCode = 1;
}

function textOf(file: string): Promise<string> {
  return readFile(file, 'utf8').catch(({ code }) => {
    throw new SetupError(`cannot read ${file} (${code})`, 'check --keys');
  });
}

function describe({ erased, found, problems, notes, outOfReach }: ErasureReport, unit: string): string {
  const list = (heading: string, lines: readonly string[]) =>
    lines.length > 0 && [heading, ...lines].join('\n  - ');
  const rows = found.map(({ kind, name, rows }) => [kind, name, count(rows)]);
  return [
    formatTable(['in', 'name', erased ? `${unit} erased` : `${unit} to erase`], rows),
    notes.join('\n'),
    list(erased ? 'Not erased:' : 'Cannot be erased:', problems),
    list('Out of reach:', outOfReach),
    !erased && 'Nothing has been changed. Add --yes to erase.',
  ]
    .filter(Boolean)
    .join('\n\n');
}
