import { resolve } from 'node:path';
import { SetupError } from '../event/errors.js';
import { rowFitter } from '../files/row-set.js';
import { FILE_CONVENTIONS } from '../files/text.js';
import type { DataSink, DataSource, DataStream } from './data-stream.js';
import { type Endpoint, type FileFormat, parseEndpoint } from './endpoint.js';
import {
  AvroSink,
  AvroSource,
  CsvSink,
  type CsvSinkOptions,
  CsvSource,
  type CsvSourceOptions,
  JsonLinesSink,
  JsonSink,
  JsonSource,
  ParquetSink,
  ParquetSource,
} from './files.js';
import { Row } from './row.js';
import { rowPredicate } from './where.js';

export interface ConvertOptions extends CsvSourceOptions, Pick<CsvSinkOptions, 'keepFormulas'> {
  readonly where?: string;
  readonly select?: readonly string[];
  /** The database of a side that is written `table:NAME`. */
  readonly db?: string;
  /** The primary key of a table that has to be created. */
  readonly key?: readonly string[];
  readonly onProgress?: (written: number, total?: number) => void;
}

interface Format {
  source(location: string, options: CsvSourceOptions): DataSource;
  sink(location: string, options: CsvSinkOptions): DataSink;
}

const FORMATS = {
  csv: { source: CsvSource, sink: CsvSink },
  tsv: { source: CsvSource, sink: (location, options) => CsvSink(location, { ...options, delimiter: '\t' }) },
  json: { source: JsonSource, sink: JsonSink },
  jsonl: { source: JsonSource, sink: JsonLinesSink },
  parquet: { source: ParquetSource, sink: ParquetSink },
  avro: { source: AvroSource, sink: AvroSink },
} satisfies Record<FileFormat, Format>;

/** Copies rows between files and SQL tables, and gives their number. The format follows the extension. */
export async function convert(input: string, output: string, options: ConvertOptions = {}): Promise<number> {
  const { select, db, key, keepFormulas, onNotice, onProgress } = options;
  const [from, to] = [parseEndpoint(input, db), parseEndpoint(output, db)];
  if (resolve(input) === resolve(output)) {
    throw new SetupError('the output would replace the input', 'give it another name');
  }
  const sink =
    to.format === 'sql'
      ? (await import('./sql/sink.js')).SqlSink(to.database, to.table, { create: true, keyColumns: key })
      : FORMATS[to.format].sink(to.location, { keepFormulas, onNotice });

  const stream = await rowsOf(from, to, options);
  return (select ? stream.select(...select) : stream).to(sink, onProgress);
}

async function rowsOf(from: Endpoint, to: Endpoint, options: ConvertOptions): Promise<DataStream> {
  const { where, decimalComma } = options;
  const source =
    from.format === 'sql'
      ? await tableSource(from.database, from.table)
      : FORMATS[from.format].source(from.location, options);
  const typed = source.toDataStream();
  const isCsv = from.format === 'csv' || from.format === 'tsv';
  if (!isCsv || decimalComma || (await needsTypes(to)))
    return where === undefined ? typed : typed.filter(where);

  if (where === undefined) return CsvSource(from.location, { ...options, infer: false }).toDataStream();
  // The filter still sees types, or 9 would be more than 10.
  const schema = await typed.schema();
  const passes = rowPredicate(where, schema);
  const fit = rowFitter(schema.columns, FILE_CONVENTIONS);
  const typedRow = ({ values }: Row) => {
    const cells = schema.columns.map(({ type }, at) =>
      values[at] === '' && type.kind !== 'string' ? null : values[at],
    );
    return new Row(
      schema,
      fit(cells, () => from.location),
    );
  };
  const text = CsvSource(from.location, { ...options, infer: false, onNotice: undefined });
  return text.toDataStream().filter((row) => passes(typedRow(row)));
}

/** CSV has no types and an existing table has its own, so text reaches them just as it was written. */
async function needsTypes(to: Endpoint): Promise<boolean> {
  if (to.format === 'sql') return !(await (await tableSource(to.database, to.table)).exists());
  return to.format !== 'csv' && to.format !== 'tsv';
}

// The database drivers are loaded only when a side is a table.
async function tableSource(database: string, table: string) {
  return (await import('./sql/source.js')).SqlSource(database, table);
}
