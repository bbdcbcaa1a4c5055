import { type AsyncBuffer, parquetMetadataAsync, parquetScan, parquetSchema } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { locate, SetupError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import type { Store } from '../store.js';
import { parquetDecoder, physicalElement, safeName } from './decode.js';

export interface ParquetReader {
  readonly schema: Schema;
  readonly rowCount: number;
  /** Exact values in the order of the schema's columns. Holds one row group at a time. Given `only`, other columns are null. */
  batches(only?: readonly string[]): AsyncGenerator<Value[][]>;
}

const BATCH_ROWS = 2048;

/** Opens an object for reading by ranges. Its `size` saves a request where it is known. */
export async function openParquet(store: Store, key: string, size?: number): Promise<ParquetReader> {
  const name = `${store.location}/${key}`;
  const missing = () => new SetupError(`there is no file ${name}`, 'check the path');
  const byteLength = size ?? (await sizeOf(store, key));
  if (byteLength === undefined) throw missing();
  async function slice(start: number, end = byteLength as number): Promise<ArrayBuffer> {
    const bytes = start < end ? await store.getRange(key, start, end) : new Uint8Array();
    if (!bytes) throw missing();
    return new Uint8Array(bytes).buffer;
  }
  return readParquet({ byteLength, slice }, name);
}

async function sizeOf(store: Store, key: string): Promise<number | undefined> {
  for await (const first of store.list(key)) return first.key === key ? first.size : undefined;
  return undefined;
}

/** Reads a file that is in memory, or one that can be sliced. `name` is for messages. */
export async function readParquet(
  source: Uint8Array | AsyncBuffer,
  name = 'the input',
): Promise<ParquetReader> {
  const file = source instanceof Uint8Array ? new Uint8Array(source).buffer : source;
  const metadata = await parquetMetadataAsync(file).catch((cause) => {
    if (!(cause instanceof RangeError) && !/^(?:parquet|thrift)/.test(cause.message)) throw cause;
    const problem = `${name} is not a whole Parquet file`;
    throw new SetupError(problem, 'check its format, or copy it again', { cause });
  });
  const columns = parquetSchema(metadata).children.map((node) => ({
    name: node.element.name,
    ...parquetDecoder(node),
  }));
  for (const { meta_data: chunk } of metadata.row_groups.flatMap((group) => group.columns)) {
    if (chunk) chunk.path_in_schema = chunk.path_in_schema.map(safeName);
  }

  return {
    schema: { columns: columns.map((column) => ({ name: column.name, type: column.type })) },
    rowCount: Number(metadata.num_rows),
    async *batches(only) {
      const scan = await parquetScan({
        file,
        metadata: { ...metadata, schema: metadata.schema.map(physicalElement) },
        compressors,
        utf8: false,
        useOffsetIndex: false,
        parsers: { timestampFromNanoseconds: (nanos) => nanos },
      });
      for (const range of scan.ranges) {
        const group = await Promise.all(
          columns.map(({ name }) =>
            only && !only.includes(name) ? [] : scan.readColumn({ column: safeName(name), ...range }),
          ),
        ).catch((cause: Error) => {
          throw new Error(`cannot read ${name}: ${cause.message}`, { cause });
        });
        const length = range.rowEnd - range.rowStart;
        for (let start = 0; start < length; start += BATCH_ROWS) {
          const rows = Array.from({ length: Math.min(BATCH_ROWS, length - start) }, (): Value[] => []);
          for (const [index, column] of columns.entries()) {
            const values = group[index] ?? [];
            locate(`${name}, column "${column.name}"`, () => {
              for (let at = 0; at < rows.length; at++) rows[at]?.push(column.decode(values[start + at]));
            });
          }
          yield rows;
        }
      }
    },
  };
}
