import type { CsvReadOptions } from '../files/csv/read.js';
import type { CsvWriteOptions } from '../files/csv/write.js';
import { type FileFormat, FORMATS, type ReadOptions } from '../files/formats.js';
import type { DataSink, DataSource } from './data-stream.js';
import { type FileOptions, fileSink, fileSource } from './file-ends.js';
import type { SchemaInput, TypeNames } from './input.js';
import type { Checked, RowOf, Untyped } from './typing.js';

// A source's location is a file, a folder, a glob or `-`, and all but the last may be on S3.

export interface SourceOptions<S = SchemaInput, T = TypeNames> {
  /** Just these columns, with these types. */
  readonly schema?: Checked<S>;
  /** Types for some columns. The others keep the file's, or have theirs inferred. */
  readonly types?: Checked<T>;
  /** Hears of what was assumed about the files. */
  readonly onNotice?: (message: string) => void;
}
export type TextSourceOptions<S = SchemaInput, T = TypeNames> = SourceOptions<S, T> &
  Pick<ReadOptions, 'encoding' | 'dateFormat' | 'onScan'>;
export type CsvSourceOptions<S = SchemaInput, T = TypeNames> = TextSourceOptions<S, T> &
  Omit<CsvReadOptions, 'types' | 'expectsTabs'>;
export type CsvSinkOptions = CsvWriteOptions;
export type SinkOptions = Pick<CsvWriteOptions, 'onNotice'>;

type FileRow<S, T> = SchemaInput extends S
  ? string extends keyof T
    ? Untyped
    : RowOf<T> & Record<string, Untyped>
  : RowOf<S>;

export function CsvSource<const S extends SchemaInput = SchemaInput, const T extends TypeNames = TypeNames>(
  location: string,
  options?: CsvSourceOptions<S, T>,
): DataSource<FileRow<S, T>> {
  return fileSource(FORMATS.csv, location, options as FileOptions);
}

/** Reads an array of objects, or JSON Lines. */
export function JsonSource<const S extends SchemaInput = SchemaInput, const T extends TypeNames = TypeNames>(
  location: string,
  options?: TextSourceOptions<S, T>,
): DataSource<FileRow<S, T>> {
  return fileSource(FORMATS.json, location, options as FileOptions);
}

function typedSource(format: FileFormat) {
  return <const S extends SchemaInput = SchemaInput, const T extends TypeNames = TypeNames>(
    location: string,
    options?: SourceOptions<S, T>,
  ): DataSource<FileRow<S, T>> => fileSource(format, location, options as FileOptions);
}

export const ParquetSource = typedSource(FORMATS.parquet);
export const AvroSource = typedSource(FORMATS.avro);
export const OrcSource = typedSource(FORMATS.orc);

function sink<Options extends SinkOptions = SinkOptions>(format: FileFormat) {
  return (location: string, options?: Options): DataSink => fileSink(format, location, options);
}

export const CsvSink = sink<CsvSinkOptions>(FORMATS.csv);
/** Writes one array of objects. */
export const JsonSink = sink(FORMATS.json);
export const JsonLinesSink = sink(FORMATS.jsonl);
export const ParquetSink = sink(FORMATS.parquet);
export const AvroSink = sink(FORMATS.avro);
export const OrcSink = sink(FORMATS.orc);
