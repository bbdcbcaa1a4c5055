import { resolve } from 'node:path';
import { SetupError } from '../event/errors.js';
import { rowFitter } from '../files/row-set.js';
import { FILE_CONVENTIONS } from '../files/text.js';
import { parseTableAddress } from '../sinks/sql/transports/connect.js';
import type { DataSink, DataSource } from './data-stream.js';
import * as files from './files.js';
import { rowPredicate } from './operators.js';
import { Row } from './row.js';

export interface ConvertOptions extends files.CsvSourceOptions, Pick<files.CsvSinkOptions, 'keepFormulas'> {
  readonly where?: string;
  readonly select?: readonly string[];
  /** The database of a side that is written `table:NAME`. */
  readonly db?: string;
  /** The primary key of a table that has to be created. */
  readonly key?: readonly string[];
  readonly onProgress?: (written: number, total?: number) => void;
}

interface FileFormat {
  source(location: string, options: files.CsvSourceOptions): DataSource;
  sink(location: string, options: files.CsvSinkOptions): DataSink;
}

const tsvSink: FileFormat['sink'] = (to, options) => files.CsvSink(to, { ...options, delimiter: '\t' });

/** By extension. */
const FORMATS = new Map<string, FileFormat>([
  ['csv', { source: files.CsvSource, sink: files.CsvSink }],
  ['txt', { source: files.CsvSource, sink: files.CsvSink }],
  ['tsv', { source: files.CsvSource, sink: tsvSink }],
  ['json', { source: files.JsonSource, sink: files.JsonSink }],
  ['jsonl', { source: files.JsonSource, sink: files.JsonLinesSink }],
  ['ndjson', { source: files.JsonSource, sink: files.JsonLinesSink }],
  ['parquet', { source: files.ParquetSource, sink: files.ParquetSink }],
  ['pq', { source: files.ParquetSource, sink: files.ParquetSink }],
  ['avro', { source: files.AvroSource, sink: files.AvroSink }],
]);

/** One side of a conversion. */
type Endpoint = FileFormat | { readonly database: string; readonly table: string };

/** Reads a file's name or a table's address. Messages never quote a URL's password. */
export function parseEndpoint(text: string, database?: string): Endpoint {
  const isDatabase = /^(?:(?:postgres(?:ql)?|mysql|mariadb):\/\/|arn:|stack:|table:)/.test(text);
  const extension = /\.(\w+)(?:\.gz)?$/i.exec(text)?.[1]?.toLowerCase() ?? '';
  const endpoint = (!isDatabase && FORMATS.get(extension)) || parseTableAddress(text, database);
  if (endpoint) return endpoint;
  if ((text.includes('://') && !text.startsWith('s3://')) || isDatabase) {
    throw new SetupError('give a path, s3://bucket/key, or a database and its table as DATABASE#TABLE');
  }
  if (/^(?:xlsx?|ods)$/.test(extension))
    throw new SetupError(`${text} is a workbook`, 'save its sheet as CSV');
  const known = Array.from(FORMATS.keys(), (each) => `.${each}`).join(', ');
  throw new SetupError(`the format of ${text} is unknown`, `use ${known}, or table:NAME with --db`);
}

/** Copies rows between files and SQL tables, and gives their number. The format follows the extension. */
export async function convert(input: string, output: string, options: ConvertOptions = {}): Promise<number> {
  const { select, db, key, keepFormulas, onNotice, onProgress } = options;
  const [from, to] = [parseEndpoint(input, db), parseEndpoint(output, db)];
  if (resolve(input) === resolve(output)) {
    throw new SetupError('the output would replace the input', 'give it another name');
  }
  const sink =
    'table' in to
      ? (await import('./sql/sink.js')).SqlSink(to.database, to.table, { create: true, keyColumns: key })
      : to.sink(output, { keepFormulas, onNotice });

  const stream = await rowsOf(input, from, to, options);
  return (select ? stream.select(...select) : stream).to(sink, onProgress);
}

async function rowsOf(input: string, from: Endpoint, to: Endpoint, options: ConvertOptions) {
  const { where, decimalComma } = options;
  const source = 'table' in from ? await tableSource(from.database, from.table) : from.source(input, options);
  const typed = source.toDataStream();
  if (!isCsv(from) || decimalComma || (await needsTypes(to)))
    return where === undefined ? typed : typed.filter(where);

  if (where === undefined) return files.CsvSource(input, { ...options, infer: false }).toDataStream();
  // The filter still sees types, or 9 would be more than 10.
  const schema = await typed.schema();
  const passes = rowPredicate(where, schema);
  const fit = rowFitter(schema.columns, FILE_CONVENTIONS);
  const typedRow = ({ values }: Row) => {
    const cells = schema.columns.map(({ type }, at) =>
      values[at] === '' && type.kind !== 'string' ? null : values[at],
    );
    const fitted = fit(cells, () => input);
    return new Row(schema, fitted);
  };
  const text = files.CsvSource(input, { ...options, infer: false, onNotice: undefined });
  return text.toDataStream().filter((row) => passes(typedRow(row)));
}

/** CSV has no types and an existing table has its own, so text reaches them just as it was written. */
async function needsTypes(to: Endpoint): Promise<boolean> {
  return 'table' in to ? !(await (await tableSource(to.database, to.table)).exists()) : !isCsv(to);
}

const isCsv = (side: Endpoint) => 'source' in side && side.source === files.CsvSource;

// The database drivers are loaded only when a side is a table.
async function tableSource(database: string, table: string) {
  return (await import('./sql/source.js')).SqlSource(database, table);
}
