import { resolve } from 'node:path';
import { SetupError } from '../event/errors.js';
import type { DataSink, DataSource } from './data-stream.js';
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
  const { where, select, db, key, keepFormulas, onNotice, onProgress } = options;
  const [from, to] = [parseEndpoint(input, db), parseEndpoint(output, db)];
  if (resolve(input) === resolve(output)) {
    throw new SetupError('the output would replace the input; give it another name');
  }
  const source =
    from.format === 'sql'
      ? await tableSource(from.database, from.table)
      : FORMATS[from.format].source(from.location, { infer: await needsTypes(to), ...options });
  const sink =
    to.format === 'sql'
      ? (await import('./sql/sink.js')).SqlSink(to.database, to.table, { create: true, keyColumns: key })
      : FORMATS[to.format].sink(to.location, { keepFormulas, onNotice });

  let stream = source.toDataStream();
  if (where !== undefined) stream = stream.filter(where);
  if (select) stream = stream.select(...select);
  return stream.to(sink, onProgress);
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
