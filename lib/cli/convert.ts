import { InvalidArgumentError } from 'commander';
import onExit from 'signal-exit';
import { formatType, parseType } from '../event/type-name.js';
import { isStandardOutput } from '../files/file.js';
import { removeTemporaryFiles } from '../files/temporary.js';
import type { ConvertOptions } from '../library/convert.js';
import { positiveInteger, TailraceCommand } from './support/command.js';
import { count, progress, report, warn } from './support/output.js';

type Options = ConvertOptions & { readonly json?: boolean; readonly null?: string[] };

const FORMATS = 'csv, tsv, json, jsonl, parquet, avro or orc';

export function convertCommand(): TailraceCommand {
  return new TailraceCommand('convert')
    .description('Copies rows between CSV, JSON, Parquet, Avro and ORC files and SQL tables.')
    .argument(
      '<in>',
      'a file, folder or glob, here or at s3://; - for standard input; table:NAME or DATABASE#TABLE',
    )
    .argument(
      '<out>',
      'a file, which is replaced; - for standard output; or a table, which is created or added to',
    )
    .option('--from <format>', `the input's format: ${FORMATS} (default: by its extension or first bytes)`)
    .option('--to <format>', "the output's format (default: by its extension; csv for -)")
    .option('--where <expression>', 'keep the rows for which this is true')
    .option('--select <columns...>', 'keep these columns, in this order', addNames)
    .option(
      '--types <columns>',
      'types for some input columns, such as "zip:string,px:decimal(38,5)"',
      typeNames,
    )
    .option(
      '--encoding <name>',
      'CSV and JSON input with no byte-order mark: such as windows-1252 (default: utf-8)',
    )
    .option('--date-format <format>', 'CSV and JSON input: such as dd/MM/yyyy; repeat it for several', addOne)
    .option('--delimiter <character>', 'CSV input (default: found from the file)', tabOrText)
    .option('--header-line <number>', 'CSV input: the line that names the columns', positiveInteger)
    .option('--no-header', 'CSV input: the first line is a row, and the columns are column1, column2…')
    .option('--columns <names...>', 'CSV input with no header: names for its columns', addNames)
    .option('--keep-empty-rows', 'CSV input: read a row with nothing in it as nulls')
    .option('--null <word>', 'CSV input: a word for null, such as NA; repeat it for several', addOne)
    .option('--decimal-comma', 'CSV input: numbers are written as 1234,5')
    .option('--thousands <character>', 'CSV input: what stands between groups of digits')
    .option('--quote <character>', 'CSV input: what quotes a value, or none (default: ")')
    .option('--escape <character>', 'CSV input: what stands before a quote inside quotes, such as \\')
    .option('--keep-formulas', 'CSV output: put no apostrophe before text such as =A1')
    .takes('db')
    .option('--key <columns...>', 'the primary key of a table that is created', addNames)
    .takes('json')
    .examples(
      'convert history.csv npv.parquet --where "npv > 0" --select id,npv',
      'convert s3://exports/orders.parquet orders.jsonl.gz',
      "convert 's3://exports/sales/year=2024/*/*.orc' - --to jsonl",
      'convert orders.csv table:orders --db postgres://localhost/shop',
    )
    .action(run);
}

async function run(input: string, output: string, options: Options, command: TailraceCommand) {
  const { convert, parseEnds } = await import('../library/convert.js');
  try {
    parseEnds(input, output, options);
  } catch (error) {
    command.misuse((error as Error).message);
  }
  // Node's own way to end at a signal runs no clean-up.
  const stopWatching = onExit(removeTemporaryFiles);
  const scanning = progress('rows scanned');
  let writing: typeof scanning | undefined;
  const notices: string[] = [];
  const rows = await convert(input, output, {
    ...options,
    header: options.header ? undefined : false,
    nulls: options.null,
    quote: options.quote === 'none' ? false : options.quote,
    onScan: scanning.update,
    onNotice: (message) => notices.push(message),
    onProgress(done, total) {
      writing ??= progress('rows written');
      writing.update(done, total);
    },
  }).finally(() => {
    stopWatching();
    scanning.done();
    writing?.done();
    for (const notice of notices) warn(`note: ${notice}`);
  });
  const summary = `Wrote ${count(rows)} ${rows === 1 ? 'row' : 'rows'}.`;
  if (!isStandardOutput(output)) report(options, { rows, notices }, summary);
  else warn(options.json ? JSON.stringify({ rows, notices }) : summary);
}

const tabOrText = (text: string) => (text === '\\t' || text === 'tab' ? '\t' : text);

const addOne = (text: string, earlier: string[] = []) => [...earlier, text];

function addNames(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((name) => name.trim())].filter(Boolean);
}

function typeNames(text: string): Record<string, string> {
  try {
    const struct = parseType(`struct<${text}>`);
    const fields = struct.kind === 'struct' ? struct.fields : [];
    return Object.fromEntries(fields.map(({ name, type }) => [name, formatType(type)]));
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}
