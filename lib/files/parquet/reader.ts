import { gunzipSync } from 'node:zlib';
import { type FileMetaData, parquetMetadataAsync, parquetScan, parquetSchema } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { locate, SetupError, TailraceError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { openRanges, type Ranges, type Store } from '../store.js';
import { distinctChildren, parquetDecoder, physicalElement, safeName } from './decode.js';

export interface ParquetReader {
  readonly schema: Schema;
  readonly rowCount: number;
  /** Exact values in the order of the schema's columns. Holds one row group at a time. Given `only`, other columns are null. */
  batches(only?: readonly string[]): AsyncGenerator<Value[][]>;
}

const BATCH_ROWS = 2048;
const UNREADABLE =
  'a page is damaged, or is shorter than the format asks, as some writers before 2014 left it';
const REWRITE = 'copy the file again, or have a newer tool write it';

/** Opens an object for reading by ranges. Its `size` saves a request where it is known. */
export async function openParquet(store: Store, key: string, size?: number): Promise<ParquetReader> {
  return readParquet(await openRanges(store, key, size), `${store.location}/${key}`);
}

/** Reads a file that is in memory, or one that can be sliced. `name` is for messages. */
export async function readParquet(source: Uint8Array | Ranges, name = 'the input'): Promise<ParquetReader> {
  const file = source instanceof Uint8Array ? new Uint8Array(source).buffer : source;
  const { metadata, columns } = await readFooter(file, name);

  return {
    schema: { columns: columns.map((column) => ({ name: column.name, type: column.type })) },
    rowCount: Number(metadata.num_rows),
    async *batches(only) {
      const scan = await parquetScan({ ...scanOptions(metadata), file });
      const wanted = only && new Set(only);
      const blank = columns.map((): Value => null);
      for (const range of scan.ranges) {
        const length = range.rowEnd - range.rowStart;
        const group = await Promise.all(
          columns.map(({ name: column }) =>
            wanted?.has(column) === false ? undefined : readColumn(scan, name, column, range),
          ),
        );
        for (let start = 0; start < length; start += BATCH_ROWS) {
          const rows = Array.from({ length: Math.min(BATCH_ROWS, length - start) }, () => blank.slice());
          for (const [index, { name: column, decode }] of columns.entries()) {
            const values = group[index];
            if (!values) continue;
            locate(`${name}, column "${column}"`, () => {
              for (let at = 0; at < rows.length; at++) {
                const stored = values[start + at];
                if (stored !== null) (rows[at] as Value[])[index] = decode(stored);
              }
            });
          }
          yield rows;
        }
      }
    },
  };
}

export async function readFooter(file: ArrayBuffer | Ranges, name: string) {
  const { metadata, columns } = await parquetMetadataAsync(file)
    .then((metadata) => {
      const fields = distinctChildren(parquetSchema(metadata));
      return {
        metadata,
        columns: fields.map((node) => ({ name: node.element.name, node, ...parquetDecoder(node) })),
      };
    })
    .catch(blaming(`${name} is not a whole Parquet file`, 'check its format, or copy it again'));
  for (const { meta_data: chunk } of metadata.row_groups.flatMap((group) => group.columns)) {
    if (chunk) chunk.path_in_schema = chunk.path_in_schema.map(safeName);
  }
  return { metadata, columns };
}

/** With these, the library gives values as they are stored. */
export function scanOptions(metadata: FileMetaData) {
  return {
    metadata: { ...metadata, schema: metadata.schema.map(physicalElement) },
    compressors: { ...compressors, GZIP },
    utf8: false,
    useOffsetIndex: false,
    parsers: { timestampFromNanoseconds: (nanos: bigint) => nanos, stringFromBytes: textReader() },
  };
}

/** Node's is several times as fast as the library's. */
const GZIP = (input: Uint8Array, length: number) =>
  gunzipSync(input, { chunkSize: Math.max(length + 1, 64), maxOutputLength: Math.max(length, 1) });

/** A page's texts share its buffer, so one `Buffer` serves them all. */
function textReader() {
  let [memory, page]: [ArrayBufferLike | undefined, Buffer] = [undefined, Buffer.alloc(0)];
  return (bytes?: Uint8Array) => {
    if (!bytes) return bytes;
    if (bytes.buffer !== memory) [memory, page] = [bytes.buffer, Buffer.from(bytes.buffer)];
    return page.toString(undefined, bytes.byteOffset, bytes.byteOffset + bytes.length);
  };
}

/** What is stored for some rows of one row group. */
export function readColumn(
  scan: Awaited<ReturnType<typeof parquetScan>>,
  file: string,
  column: string,
  range: { rowStart: number; rowEnd: number },
) {
  async function read() {
    const values = await scan.readColumn({ column: safeName(column), ...range });
    if (values.length !== range.rowEnd - range.rowStart) throw new RangeError('the column is cut short');
    return values;
  }
  return read().catch(blaming(`${file}, column "${column}": ${UNREADABLE}`, REWRITE));
}

/** The library's errors are raw, and may quote the data. Ours, and those of a disk or of S3, pass as they are. */
function blaming(problem: string, remedy: string): (cause: Error) => never {
  return (cause) => {
    const isStore =
      '$metadata' in cause || 'syscall' in cause || /^E[A-Z]+$/.test(String(Object(cause).code));
    throw isStore || cause instanceof TailraceError ? cause : new SetupError(problem, remedy, { cause });
  };
}
