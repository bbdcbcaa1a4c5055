import { resolve } from 'node:path';
import { isNumberType } from '../event/conversions.js';
import { SetupError } from '../event/errors.js';
import type { Column, Schema } from '../event/schema.js';
import { isStandardOutput } from '../files/file.js';
import {
  extensionOf,
  type FileFormat,
  FORMAT_NAMES,
  FORMATS,
  formatNamed,
  formatOf,
} from '../files/formats.js';
import { isTemporal } from '../files/infer.js';
import { fileFinder } from '../files/inputs.js';
import { rowFitter } from '../files/row-set.js';
import { FILE_CONVENTIONS } from '../files/text.js';
import { matchName } from '../mapping/names.js';
import { parseTableAddress } from '../sinks/sql/transports/connect.js';
import type { DataStream } from './data-stream.js';
import { type FileOptions, fileSink, fileSource } from './file-ends.js';
import type { CsvSinkOptions, CsvSourceOptions } from './files.js';
import { toSchema } from './input.js';
import { rowPredicate } from './operators.js';
import { Row } from './row.js';

export interface ConvertOptions
  extends Omit<CsvSourceOptions, 'schema'>,
    Pick<CsvSinkOptions, 'keepFormulas'> {
  /** The input's format, such as `csv` or `orc`. By default its extension's, or else what its first bytes show. */
  readonly from?: string;
  /** The output's format. By default its extension's, and CSV for standard output. */
  readonly to?: string;
  readonly where?: string;
  readonly select?: readonly string[];
  /** The database of a side that is written `table:NAME`. */
  readonly db?: string;
  /** The primary key of a table that has to be created. */
  readonly key?: readonly string[];
  readonly onProgress?: (written: number, total?: number) => void;
}

interface TableAddress {
  readonly database: string;
  readonly table: string;
}

/** Reads both sides' addresses. An input's format may have to wait for its files. Messages never quote a password. */
export function parseEnds(input: string, output: string, { from, to, db }: ConvertOptions) {
  const source = parseEnd(input, from, db);
  const target = parseEnd(output, to ?? (isStandardOutput(output) ? 'csv' : undefined), db);
  if (target) return { source, target };
  const known = FORMAT_NAMES.map((each) => `.${each}`).join(', ');
  throw new SetupError(
    `the format of ${output} is unknown`,
    `use ${known}, give --to, or use table:NAME with --db`,
  );
}

function parseEnd(
  text: string,
  formatName?: string,
  database?: string,
): FileFormat | TableAddress | undefined {
  const isDatabase = /^(?:(?:postgres(?:ql)?|mysql|mariadb):\/\/|jdbc:|arn:|stack:|table:)/.test(text);
  const extension = extensionOf(text);
  const format = isDatabase ? undefined : formatNamed(formatName ?? extension);
  if (formatName && !format && !isDatabase) {
    throw new SetupError(`there is no format "${formatName}"`, `use ${FORMAT_NAMES.join(', ')}`);
  }
  const end = format ?? (text.startsWith('s3://') ? undefined : parseTableAddress(text, database));
  if (end) return end;
  if ((text.includes('://') && !text.startsWith('s3://')) || isDatabase) {
    throw new SetupError('give a path, s3://bucket/key, or a database and its table as DATABASE#TABLE');
  }
  if (/^(?:xlsx?|ods)$/.test(extension))
    throw new SetupError(`${text} is a workbook`, 'save its sheet as CSV');
  return undefined;
}

/** Copies rows between files and SQL tables, and gives their number. */
export async function convert(input: string, output: string, options: ConvertOptions = {}): Promise<number> {
  const { select, key, keepFormulas, onNotice, onProgress } = options;
  const { source, target } = parseEnds(input, output, options);
  if (input !== '-') refuseSame([input], output);
  const sink =
    'table' in target
      ? (await import('./sql/sink.js')).SqlSink(target.database, target.table, {
          create: true,
          keyColumns: key,
          onNotice,
        })
      : fileSink(target, output, { keepFormulas, onNotice });

  const stream =
    source && 'table' in source
      ? filtered((await tableSource(source)).toDataStream().cast(options.types ?? {}), options)
      : await fileRows(input, source, { output, target }, options);
  return (select ? stream.select(...select) : stream).to(sink, onProgress);
}

function refuseSame(inputs: readonly string[], output: string): void {
  if (inputs.some((input) => resolve(input) === resolve(output))) {
    throw new SetupError('the output would replace the input', 'give it another name');
  }
}

const filtered = (stream: DataStream, { where }: ConvertOptions) =>
  where === undefined ? stream : stream.filter(where);

async function fileRows(
  input: string,
  named: FileFormat | undefined,
  { output, target }: { output: string; target: FileFormat | TableAddress },
  options: ConvertOptions,
): Promise<DataStream> {
  const files = await fileFinder(input)();
  refuseSame(
    files.map(({ location }) => location),
    output,
  );
  const format = named ?? (await formatOf(files));
  const read = (overrides: FileOptions) =>
    fileSource(format, input, { ...options, ...overrides }, async () => files).toDataStream();
  const ownTypes = isCsv(format) ? await typesOf(target) : undefined;
  if (!ownTypes) return filtered(read({}), options);

  // CSV has no types and an existing table has its own, so text reaches them just as it was written.
  const { columns } = await read({ infer: false, types: {}, onNotice: undefined }).schema();
  const types = { columns: [...figuresOf(ownTypes, columns), ...toSchema(options.types ?? {}).columns] };
  const hasNotation = options.decimalComma || options.thousands || options.dateFormat?.length;
  if (hasNotation && !('table' in target)) return filtered(read({}), options);
  const text = read({ infer: false, types });
  if (options.where === undefined) return text;
  // The filter still sees types, or 9 would be more than 10.
  return hasNotation
    ? text.filter(options.where)
    : text.filter(typedTest(options.where, await read({ onNotice: undefined }).schema()));
}

const isCsv = (format: FileFormat) => format.title === FORMATS.csv.title;

/** The columns of an output that needs no inferred types: none for CSV, and an existing table's own. */
async function typesOf(target: FileFormat | TableAddress): Promise<readonly Column[] | undefined> {
  if (!('table' in target)) return isCsv(target) ? [] : undefined;
  const table = await tableSource(target);
  return (await table.exists()) ? (await table.toDataStream().schema()).columns : undefined;
}

/** The file's columns that fill numbers and times, which are read in the file's notation. Rounding is left to the table. */
function figuresOf(table: readonly Column[], file: readonly Column[]): Column[] {
  const figures = new Map(
    table.filter(({ type }) => isNumberType(type) || isTemporal(type)).map(({ name, type }) => [name, type]),
  );
  const names = table.map(({ name }) => name);
  return file.flatMap(({ name }) => {
    const type = figures.get(matchName(name, names) ?? '');
    return type
      ? { name, type: type.kind === 'decimal' ? { ...type, precision: undefined, scale: undefined } : type }
      : [];
  });
}

function typedTest(where: string, schema: Schema): (row: Row) => boolean {
  const passes = rowPredicate(where, schema);
  const fit = rowFitter(schema.columns, FILE_CONVENTIONS);
  return ({ values }) => {
    const cells = schema.columns.map(({ type }, at) =>
      values[at] === '' && type.kind !== 'string' ? null : values[at],
    );
    const fitted = fit(cells, () => 'the filter');
    return passes(new Row(schema, fitted));
  };
}

// The database drivers are loaded only when a side is a table.
async function tableSource({ database, table }: TableAddress) {
  return (await import('./sql/source.js')).SqlSource(database, table);
}
