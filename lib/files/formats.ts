import { SetupError } from '../event/errors.js';
import { textDecoderFor } from '../event/text-decoder.js';
import { readAvro } from './avro/read.js';
import { writeAvro } from './avro/write.js';
import { type CsvReadOptions, scanCsv } from './csv/read.js';
import { type CsvWriteOptions, writeCsv } from './csv/write.js';
import { readBytes } from './file.js';
import type { TypeGuess } from './infer.js';
import { headOf, type InputFile, rangesOf } from './inputs.js';
import { scanJson } from './json/read.js';
import { writeJsonArray, writeJsonLines } from './json/write.js';
import { readParquet } from './parquet/reader.js';
import { writeParquet } from './parquet/writer.js';
import type { RowSet, UsedColumns } from './row-set.js';
import { decodeText } from './text.js';

export interface ReadOptions extends CsvReadOptions {
  /** For text with no byte-order mark. UTF-8 by default. */
  readonly encoding?: string;
  readonly used?: UsedColumns;
}

export interface FileFormat {
  readonly title: string;
  /** Each is also a name for the format. */
  readonly extensions: readonly string[];
  /** What a file's first bytes look like. */
  readonly signature?: RegExp;
  /** Types are inferred from the values, and not stored. */
  readonly isText?: boolean;
  /** It is read in parts, so it cannot be inside gzip. */
  readonly isColumnar?: boolean;
  /** The widest decimal that it stores as a number, where a column has one scale. */
  readonly maxPrecision?: number;
  /** Shows `guess` the file's values. The result is called once every file has been seen. */
  scan(file: InputFile, options: ReadOptions, guess: TypeGuess): Promise<() => RowSet>;
  write(rows: RowSet, options: CsvWriteOptions): AsyncIterable<Uint8Array | string>;
}

// V8 lets the heap grow to four times what is live, so this decides a conversion's peak memory.
const ROW_GROUP_BYTES = 6 << 20;

const textOf =
  (file: InputFile, { encoding = 'utf-8' }: ReadOptions) =>
  () =>
    decodeText(readBytes(file.location), encoding);
const known = (rows: RowSet) => () => rows;

const csv: FileFormat = {
  title: 'CSV',
  extensions: ['csv', 'txt'],
  isText: true,
  scan: (file, options, guess) =>
    scanCsv(textOf(file, options), { expectsTabs: extensionOf(file.name) === 'tsv', ...options }, guess),
  write: writeCsv,
};

const json: FileFormat = {
  title: 'JSON',
  extensions: ['json'],
  signature: /^\s*(?:\{\s*["}]|\[\s*[{\]])/,
  isText: true,
  scan: (file, options, guess) => scanJson(textOf(file, options), options, guess),
  write: writeJsonArray,
};

export const FORMATS = {
  csv,
  tsv: {
    ...csv,
    extensions: ['tsv'],
    scan: (file, options, guess) => csv.scan(file, { ...options, expectsTabs: true }, guess),
    write: (rows, options) => writeCsv(rows, { ...options, delimiter: '\t' }),
  },
  json,
  jsonl: { ...json, extensions: ['jsonl', 'ndjson'], write: writeJsonLines },
  parquet: {
    title: 'Parquet',
    extensions: ['parquet', 'pq'],
    signature: /^PAR1[^\w ,;|\t\r\n]/,
    isColumnar: true,
    maxPrecision: 38,
    async scan(file, { used = () => true }) {
      const { schema, rowCount, batches } = await readParquet(await rangesOf(file), file.name);
      return known({
        schema,
        rowCount,
        batches: batches(schema.columns.map(({ name }) => name).filter(used)),
      });
    },
    write: ({ schema, batches }) => writeParquet(schema, batches, ROW_GROUP_BYTES),
  },
  avro: {
    title: 'Avro',
    extensions: ['avro'],
    signature: /^Obj[^\P{Cc}\t\r\n]/u,
    maxPrecision: Number.POSITIVE_INFINITY,
    scan: async (file) => known(await readAvro(() => readBytes(file.location))),
    write: writeAvro,
  },
  // Loaded on first use, with its protobuf library.
  orc: {
    title: 'ORC',
    extensions: ['orc'],
    // A header may start with these letters too, but text has no control characters.
    signature: /^ORC.{0,512}?[^\P{Cc}\t\r\n\x80-\x9f]/su,
    isColumnar: true,
    maxPrecision: 38,
    scan: async (file, { used }) =>
      known(await (await import('./orc/reader.js')).readOrc(await rangesOf(file), used)),
    async *write(rows, options) {
      yield* (await import('./orc/writer.js')).writeOrc(rows, options);
    },
  },
} satisfies Record<string, FileFormat>;

const ALL: readonly FileFormat[] = Object.values(FORMATS);

export const FORMAT_NAMES = ALL.flatMap((format) => format.extensions);

export const formatNamed = (name: string) =>
  ALL.find((format) => format.extensions.includes(name.toLowerCase()));

/** Without any `.gz`. Empty where the name's last part is no word, as in `part-0.c000`. */
export function extensionOf(name: string): string {
  return /[^/\\]\.([a-z]+)$/i.exec(name.replace(/\.gz$/i, ''))?.[1]?.toLowerCase() ?? '';
}

/** The format of some files, by their extensions or else by the first one's bytes. */
export async function formatOf(files: readonly InputFile[]): Promise<FileFormat> {
  const named = files.flatMap((file) => formatNamed(extensionOf(file.name)) ?? []);
  const titles = [...new Set(named.map(({ title }) => title))];
  if (titles.length > 1) {
    throw new SetupError(`there are ${titles.join(' and ')} files`, 'choose one kind with --from or a glob');
  }
  // CSV's reader knows a .tsv by its name.
  if (named[0]) return named[0].title === csv.title ? csv : named[0];
  const { name, location } = files.find((file) => !extensionOf(file.name)) ?? (files[0] as InputFile);
  const head = (await headOf(location)).subarray(0, 1024);
  const start = new TextDecoder(textDecoderFor(head).encoding).decode(head);
  const found = ALL.find(({ signature }) => signature?.test(start)) ?? (extensionOf(name) ? undefined : csv);
  if (!found)
    throw new SetupError(`the format of ${name} is unknown`, `give --from: ${FORMAT_NAMES.join(', ')}`);
  return found;
}
