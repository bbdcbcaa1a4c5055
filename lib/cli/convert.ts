import { InvalidArgumentError } from 'commander';
import { formatType, parseType } from '../event/type-name.js';
import type { ConvertOptions } from '../library/convert.js';
import { positiveInteger, TailraceCommand } from './support/command.js';
import { count, progress, report, warn } from './support/output.js';

type Options = ConvertOptions & { readonly json?: boolean };

export function convertCommand(): TailraceCommand {
  return new TailraceCommand('convert')
    .description('copy rows between CSV, JSON, Parquet and Avro files and SQL tables')
    .argument(
      '<in>',
      'a file, s3://bucket/key, table:NAME or DATABASE#TABLE; the format follows the extension',
    )
    .argument('<out>', 'the same; a file is replaced, and a table is created or added to')
    .option('--where <expression>', 'keep the rows for which this is true')
    .option('--select <columns...>', 'keep these columns, in this order', addNames)
    .option('--types <columns>', 'CSV and JSON input: types such as "zip:string,px:decimal(38,5)"', typeNames)
    .option('--encoding <name>', 'CSV and JSON input: such as windows-1252 or utf-16le (default: utf-8)')
    .option('--delimiter <character>', 'CSV input (default: found from the file)', tabOrText)
    .option('--header-line <number>', 'CSV input: the line that names the columns', positiveInteger)
    .option('--decimal-comma', 'CSV input: numbers are written as 1234,5')
    .option('--keep-formulas', 'CSV output: put no apostrophe before text such as =A1')
    .takes('db')
    .option('--key <columns...>', 'the primary key of a table that is created', addNames)
    .takes('json')
    .examples(
      'convert history.csv npv.parquet --where "npv > 0" --select id,npv',
      'convert s3://exports/orders.parquet orders.jsonl.gz',
      'convert orders.csv table:orders --db postgres://localhost/shop',
    )
    .action(run);
}

async function run(input: string, output: string, options: Options, command: TailraceCommand) {
  const { convert, parseEndpoint } = await import('../library/convert.js');
  try {
    for (const side of [input, output]) parseEndpoint(side, options.db);
  } catch (error) {
    command.misuse((error as Error).message);
  }
  const scanning = progress('rows scanned');
  let writing: typeof scanning | undefined;
  const notices: string[] = [];
  const rows = await convert(input, output, {
    ...options,
    onScan: scanning.update,
    onNotice: (message) => notices.push(message),
    onProgress(done, total) {
      writing ??= progress('rows written');
      writing.update(done, total);
    },
  }).finally(() => {
    scanning.done();
    writing?.done();
    for (const notice of notices) warn(`note: ${notice}`);
  });
  report(options, { rows, notices }, `Wrote ${count(rows)} ${rows === 1 ? 'row' : 'rows'}.`);
}

const tabOrText = (text: string) => (text === '\\t' || text === 'tab' ? '\t' : text);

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
