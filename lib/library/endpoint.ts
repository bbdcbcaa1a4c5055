import { SetupError } from '../event/errors.js';

const EXTENSIONS = {
  csv: 'csv',
  txt: 'csv',
  tsv: 'tsv',
  json: 'json',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  parquet: 'parquet',
  pq: 'parquet',
  avro: 'avro',
} as const;

export type FileFormat = (typeof EXTENSIONS)[keyof typeof EXTENSIONS];

/** One side of a conversion. */
export type Endpoint =
  | { readonly format: FileFormat; readonly location: string }
  | { readonly format: 'sql'; readonly database: string; readonly table: string };

/** Reads a file's name, `DATABASE#TABLE`, or `table:NAME` in `database`. Messages never quote a URL's password. */
export function parseEndpoint(text: string, database?: string): Endpoint {
  if (text.startsWith('table:')) {
    if (!database) throw new SetupError(`${text} needs a database`, 'give --db');
    return { format: 'sql', database, table: text.slice('table:'.length) };
  }
  const isDatabase = /^(?:(?:postgres(?:ql)?|mysql|mariadb):\/\/|arn:|stack:)/.test(text);
  const extension = /\.(\w+)(?:\.gz)?$/i.exec(text)?.[1]?.toLowerCase() ?? '';
  if (!isDatabase && Object.hasOwn(EXTENSIONS, extension)) {
    return { format: EXTENSIONS[extension as keyof typeof EXTENSIONS], location: text };
  }
  const [, target, table] = /^(.+)#([^#@]+)$/s.exec(text) ?? [];
  if (target && table) return { format: 'sql', database: target, table };
  if ((text.includes('://') && !text.startsWith('s3://')) || isDatabase) {
    throw new SetupError('give a path, s3://bucket/key, or a database and its table as DATABASE#TABLE');
  }
  if (/^(?:xlsx?|ods)$/.test(extension))
    throw new SetupError(`${text} is a workbook`, 'save its sheet as CSV');
  const known = Object.keys(EXTENSIONS).map((each) => `.${each}`);
  throw new SetupError(
    `the format of ${text} is unknown`,
    `use ${known.join(', ')}, or table:NAME with --db`,
  );
}
