import { ByteWriter, type SchemaElement } from 'hyparquet-writer';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { schemaPathResolver } from 'hyparquet-writer/src/schema.js';
import { sum } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { type SchemaPath, writeChunk } from './column-chunk.js';
import { type ColumnEncoder, columnEncoder } from './encode.js';

type Cells = readonly (Value | undefined)[];

/** Roughly the memory that one row group's values may take while it is gathered. */
const ROW_GROUP_BYTES = 16 << 20;
const CELL_BYTES = 32;
const BOUND_BYTES = 64;
const MAGIC = Buffer.from('PAR1');

/** Streams a Parquet file, one row group at a time. Rows must already be coerced to `schema`. */
export async function* writeParquet(
  schema: Schema,
  batches: AsyncIterable<readonly Cells[]> | Iterable<readonly Cells[]>,
  rowGroupBytes = ROW_GROUP_BYTES,
): AsyncGenerator<Uint8Array> {
  const file = new ParquetFile(schema, rowGroupBytes);
  for await (const rows of batches) {
    for (const row of rows) if (file.add(row)) yield file.take();
  }
  yield file.finish();
}

/** A whole Parquet file at once. The same rows give the same bytes. */
export function parquetBytes(schema: Schema, rows: Iterable<Cells>): Uint8Array {
  const file = new ParquetFile(schema, ROW_GROUP_BYTES);
  for (const row of rows) file.add(row);
  return file.finish();
}

type RowGroup = Parameters<typeof writeMetadata>[1]['row_groups'][number];

class ParquetFile {
  readonly #bytes = new ByteWriter(1 << 16);
  readonly #elements: SchemaElement[];
  readonly #columns: { encode: ColumnEncoder['encode']; leaves: SchemaPath[]; values: unknown[] }[];
  readonly #groups: RowGroup[] = [];
  readonly #rowGroupBytes: number;
  #weight = 0;

  constructor({ columns }: Schema, rowGroupBytes: number) {
    if (columns.length === 0) throw new SetupError('a Parquet file needs a column', 'select at least one');
    const encoders = columns.map((column) => ({ name: column.name, ...columnEncoder(column) }));
    this.#elements = [
      { name: 'schema', num_children: columns.length },
      ...encoders.flatMap((each) => each.elements),
    ];
    const pathTo = schemaPathResolver(this.#elements);
    this.#columns = encoders.map(({ name, encode }) => ({
      encode,
      leaves: leavesUnder(pathTo([name])),
      values: [],
    }));
    this.#rowGroupBytes = rowGroupBytes;
    this.#bytes.appendBytes(MAGIC);
  }

  /** True when the row completed a row group. */
  add(row: Cells): boolean {
    let index = 0;
    for (const { encode, values } of this.#columns) {
      const value = encode(row[index++]);
      values.push(value);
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
    const num_rows = BigInt(sum(this.#groups, (group) => Number(group.num_rows)));
    const format = { version: 2, created_by: 'hyparquet', metadata_length: 0 };
    const metadata = { ...format, schema: this.#elements, num_rows, row_groups: this.#groups };
    writeMetadata(this.#bytes, metadata, BOUND_BYTES);
    this.#bytes.appendBytes(MAGIC);
    return this.take();
  }

  #writeRowGroup(): void {
    const columns = this.#columns.flatMap(({ leaves, values }) =>
      leaves.map((path) => writeChunk(this.#bytes, path, values)),
    );
    this.#groups.push({
      columns,
      num_rows: BigInt(this.#columns[0]?.values.length ?? 0),
      total_byte_size: BigInt(sum(columns, (chunk) => Number(chunk.meta_data?.total_uncompressed_size))),
    });
    for (const column of this.#columns) column.values = [];
    this.#weight = 0;
  }
}

function leavesUnder(path: SchemaPath): SchemaPath[] {
  const children = path.at(-1)?.children ?? [];
  return children.length === 0 ? [path] : children.flatMap((child) => leavesUnder([...path, child]));
}

/** Roughly the bytes of memory that a value takes. */
export function weigh(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return CELL_BYTES + value.length;
  if (typeof value !== 'object' || value === null) return CELL_BYTES;
  return Object.values(value).reduce((total: number, each) => total + weigh(each), CELL_BYTES);
}
