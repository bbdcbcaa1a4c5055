import { located, SetupError } from '../event/errors.js';
import { readAvro } from '../files/avro/read.js';
import { writeAvro } from '../files/avro/write.js';
import { type CsvReadOptions, readCsv } from '../files/csv/read.js';
import { type CsvWriteOptions, writeCsv } from '../files/csv/write.js';
import { isGzip, locateFile, readBytes, writeBytes } from '../files/file.js';
import type { InferenceOptions } from '../files/infer.js';
import { readJson } from '../files/json/read.js';
import { writeJsonArray, writeJsonLines } from '../files/json/write.js';
import { openParquet } from '../files/parquet/reader.js';
import { writeParquet } from '../files/parquet/writer.js';
import type { RowSet } from '../files/row-set.js';
import { decodeText } from '../files/text.js';
import { type DataSink, type DataSource, DataStream } from './data-stream.js';
import { type TypeNames, toSchema } from './input.js';

export interface TextSourceOptions extends Omit<InferenceOptions, 'types'> {
  /** Types for some columns, or all. The others are inferred from the whole file. */
  readonly types?: TypeNames;
  /** UTF-8 by default. */
  readonly encoding?: string;
}
export type CsvSourceOptions = TextSourceOptions & Omit<CsvReadOptions, 'types'>;
export type CsvSinkOptions = CsvWriteOptions;

// A location is a path or `s3://bucket/key`. One that ends in `.gz` is gzip.

export function CsvSource(location: string, options: CsvSourceOptions = {}): DataSource {
  checkDelimiter(options.delimiter);
  return fileSource(location, () => readCsv(textOf(location, options), withParsedTypes(options)));
}

/** Reads an array of objects, or JSON Lines. */
export function JsonSource(location: string, options: TextSourceOptions = {}): DataSource {
  return fileSource(location, () => readJson(textOf(location, options), withParsedTypes(options)));
}

export function AvroSource(location: string): DataSource {
  return fileSource(location, () => readAvro(() => readBytes(location)));
}

export function ParquetSource(location: string): DataSource {
  refuseGzip(location);
  return fileSource(location, async () => {
    const { store, key } = locateFile(location);
    const reader = await openParquet(store, key);
    return { schema: reader.schema, rowCount: reader.rowCount, batches: reader.batches() };
  });
}

export function CsvSink(location: string, options: CsvSinkOptions = {}): DataSink {
  checkDelimiter(options.delimiter);
  return fileSink(location, (rows) => writeCsv(rows, options));
}

/** Writes one array of objects. */
export function JsonSink(location: string): DataSink {
  return fileSink(location, writeJsonArray);
}

export function JsonLinesSink(location: string): DataSink {
  return fileSink(location, writeJsonLines);
}

export function AvroSink(location: string): DataSink {
  return fileSink(location, writeAvro);
}

// V8 lets the heap grow to four times what is live, so this decides a conversion's peak memory.
const ROW_GROUP_BYTES = 6 << 20;

export function ParquetSink(location: string): DataSink {
  refuseGzip(location);
  return fileSink(location, ({ schema, batches }) => writeParquet(schema, batches, ROW_GROUP_BYTES));
}

/** Puts the file's name before whatever is wrong inside it. */
function fileSource(location: string, open: () => Promise<RowSet>): DataSource {
  async function* named({ batches }: RowSet) {
    try {
      yield* batches;
    } catch (error) {
      throw located(location, error);
    }
  }
  const stream = new DataStream(async () => {
    const rows = await open().catch((error) => Promise.reject(located(location, error)));
    return { ...rows, batches: named(rows) };
  });
  return { toDataStream: () => stream };
}

function fileSink(location: string, encode: (rows: RowSet) => AsyncIterable<Uint8Array | string>): DataSink {
  return { write: (rows) => writeBytes(location, encode(rows)) };
}

function textOf(location: string, { encoding }: TextSourceOptions) {
  return () => decodeText(readBytes(location), encoding);
}

function withParsedTypes<T extends TextSourceOptions>({ types = {}, ...options }: T) {
  return { ...options, types: new Map(toSchema(types).columns.map(({ name, type }) => [name, type])) };
}

function checkDelimiter(delimiter = ','): void {
  if (!/^[^"\r\n]$/.test(delimiter)) {
    throw new SetupError('the delimiter must be one character, and not a quote or a line break');
  }
}

function refuseGzip(location: string): void {
  if (isGzip(location))
    throw new SetupError('Parquet is compressed inside the file', 'leave ".gz" off its name');
}
