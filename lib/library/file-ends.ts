import { SetupError } from '../event/errors.js';
import type { Type } from '../event/schema.js';
import { conform } from '../files/combine.js';
import type { CsvWriteOptions } from '../files/csv/write.js';
import { isGzip } from '../files/file.js';
import type { FileFormat, ReadOptions } from '../files/formats.js';
import { fileFinder, type InputFile } from '../files/inputs.js';
import { readFiles } from '../files/read-files.js';
import { writeFile } from '../files/write-file.js';
import { type DataSink, type DataSource, DataStream } from './data-stream.js';
import { type SchemaInput, toSchema } from './input.js';

export type FileOptions = Omit<ReadOptions, 'types' | 'used'> & {
  readonly schema?: SchemaInput;
  readonly types?: SchemaInput;
};

/** `find` gives the files, where something has already looked for them. */
export function fileSource(
  format: FileFormat,
  location: string,
  options: FileOptions = {},
  find: () => Promise<InputFile[]> = fileFinder(location),
): DataSource {
  check(format, location, options);
  const wanted = options.schema && toSchema(options.schema).columns;
  const declared = [...toSchema(options.types ?? {}).columns, ...(wanted ?? [])];
  const types = new Map<string, Type>(declared.map(({ name, type }) => [name, type]));
  const names = wanted?.map(({ name }) => name);
  const given = names && {
    infer: false,
    columns: options.columns ?? (options.header === false ? names : undefined),
  };

  const stream = new DataStream(async (isUsed) => {
    const used = (name: string) => isUsed(name) && (!names || types.has(name));
    const rows = await readFiles(format, await find(), { ...options, ...given, types, used });
    return wanted ? conform(rows, wanted) : rows;
  });
  return { toDataStream: () => stream };
}

export function fileSink(format: FileFormat, location: string, options: CsvWriteOptions = {}): DataSink {
  check(format, location, options);
  return { write: (rows) => writeFile(format, location, rows, options) };
}

function check(format: FileFormat, location: string, options: FileOptions): void {
  if (format.isColumnar && isGzip(location)) {
    throw new SetupError(`${format.title} is compressed inside the file`, 'leave ".gz" off its name');
  }
  const { delimiter = ',', quote, escape: escapeMark = '\\', thousands = ',' } = options;
  if (!/^[^"\r\n]$/.test(delimiter) || delimiter === quote) {
    throw new SetupError('the delimiter must be one character, and not a quote or a line break');
  }
  if (!/^.$/.test(quote || '"') || !/^.$/.test(escapeMark))
    throw new SetupError('--quote and --escape take one character');
  if (!/^[.,' _]$/.test(thousands)) throw new SetupError(`--thousands is a point, a comma, a space, ' or _`);
}
