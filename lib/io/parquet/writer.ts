import { gzipSync } from 'node:zlib';
import { ByteWriter, ParquetWriter, type SchemaElement } from 'hyparquet-writer';
import { SetupError } from '../../event/errors.js';
import type { Row } from '../../event/row-change.js';
import type { Schema } from '../../event/schema.js';
import { type Encoding, encodingOf } from './encode.js';

export interface WriteOptions {
  /** Roughly the memory that one row group's values may take while it is gathered. */
  readonly rowGroupBytes?: number;
}

const ROW_GROUP_BYTES = 16 << 20;
const CELL_BYTES = 32;

/** Streams a Parquet file, one row group at a time. Rows must already be coerced to `schema`. */
export async function* writeParquet(
  schema: Schema,
  batches: AsyncIterable<readonly Readonly<Row>[]> | Iterable<readonly Readonly<Row>[]>,
  options: WriteOptions = {},
): AsyncGenerator<Uint8Array> {
  const file = new ParquetFile(schema, options);
  for await (const rows of batches) {
    for (const row of rows) if (file.add(row)) yield file.take();
  }
  yield file.finish();
}

/** A whole Parquet file at once. The same rows give the same bytes. */
export function parquetBytes(schema: Schema, rows: Iterable<Readonly<Row>>): Uint8Array {
  const file = new ParquetFile(schema, {});
  for (const row of rows) file.add(row);
  return file.finish();
}

class ParquetFile {
  readonly #bytes = new ByteWriter(1 << 16);
  readonly #writer: ParquetWriter;
  readonly #encodings: readonly Encoding[];
  readonly #rowGroupBytes: number;
  #columns: unknown[][];
  #weight = 0;

  constructor(
    readonly schema: Schema,
    { rowGroupBytes = ROW_GROUP_BYTES }: WriteOptions,
  ) {
    if (schema.columns.length === 0)
      throw new SetupError('a Parquet file needs a column; select at least one');
    this.#rowGroupBytes = rowGroupBytes;
    this.#encodings = schema.columns.map(encodingOf);
    this.#columns = schema.columns.map(() => []);
    const root: SchemaElement = { name: 'schema', num_children: schema.columns.length };
    this.#writer = new ParquetWriter({
      writer: this.#bytes,
      schema: [root, ...this.#encodings.flatMap((encoding) => encoding.elements)],
      codec: 'GZIP',
      compressors: { GZIP: (page) => gzipSync(page, { level: 1 }) },
      statisticsTruncateLength: 64,
    });
  }

  /** True when the row completed a row group. */
  add(row: Readonly<Row>): boolean {
    for (let index = 0; index < this.#encodings.length; index++) {
      const value = this.#encodings[index]?.encode(row[index]);
      this.#columns[index]?.push(value);
      this.#weight += weigh(value);
    }
    if (this.#weight < this.#rowGroupBytes) return false;
    this.#writeRowGroup();
    return true;
  }

  /** The bytes written since the last call. */
  take(): Uint8Array {
    const bytes = new Uint8Array(this.#bytes.getBuffer());
    this.#bytes.index = 0;
    return bytes;
  }

  finish(): Uint8Array {
    if (this.#weight > 0) this.#writeRowGroup();
    // The library would stringify JSON text again if it saw this annotation before the footer.
    for (const element of this.#writer.schema) {
      if (element.logical_type?.type === 'JSON') element.converted_type = 'JSON';
    }
    this.#writer.finish();
    return this.take();
  }

  #writeRowGroup(): void {
    const columnData = this.schema.columns.map(({ name }, index) => ({
      name,
      data: this.#columns[index] ?? [],
    }));
    this.#writer.write({ columnData, rowGroupSize: Number.MAX_SAFE_INTEGER });
    this.#columns = this.#columns.map(() => []);
    this.#weight = 0;
    // Bounds stay until the footer, and as slices they would keep whole input buffers alive.
    for (const { meta_data } of this.#writer.row_groups.at(-1)?.columns ?? []) {
      const bounds = meta_data?.statistics;
      if (!bounds) continue;
      bounds.min_value = detached(bounds.min_value);
      bounds.max_value = detached(bounds.max_value);
    }
  }
}

function detached<T>(value: T): T | Uint8Array {
  if (typeof value === 'string') return new TextEncoder().encode(value);
  return value instanceof Uint8Array ? new Uint8Array(value) : value;
}

/** Roughly the bytes of memory that a value takes. */
export function weigh(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return CELL_BYTES + value.length;
  if (typeof value !== 'object' || value === null) return CELL_BYTES;
  return Object.values(value).reduce((total: number, each) => total + weigh(each), CELL_BYTES);
}
