import { ByteWriter, type SchemaElement } from 'hyparquet-writer';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { schemaPathResolver } from 'hyparquet-writer/src/schema.js';
import { sum } from '../../event/collections.js';
import { Decimal } from '../../event/decimal.js';
import { located, SetupError } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import { Json, type Value } from '../../event/value.js';
import { type ChunkBuilder, type ColumnChunk, libraryChunks } from './column-chunk.js';
import { type ColumnEncoder, columnEncoder } from './encode.js';
import { flatChunks } from './flat-chunk.js';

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
  const file = new ParquetFile(schema, { rowGroupBytes });
  for await (const rows of batches) {
    for (const row of rows) if (file.add(row)) yield file.take();
  }
  yield file.finish();
}

/** A whole Parquet file at once. The same rows give the same bytes. */
export function parquetBytes(schema: Schema, rows: Iterable<Cells>): Uint8Array {
  const file = new ParquetFile(schema);
  for (const row of rows) file.add(row);
  return file.finish();
}

type RowGroup = Parameters<typeof writeMetadata>[1]['row_groups'][number];

interface OpenColumn {
  readonly name: string;
  readonly encode: ColumnEncoder['encode'];
  startChunk(): ChunkBuilder;
  chunk: ChunkBuilder;
}

export interface ParquetOptions {
  readonly rowGroupBytes?: number;
  readonly rowGroupRows?: number;
  /** One for each column, a struct's field and a list's element, depth first. */
  readonly fieldIds?: readonly number[];
  /** The columns are all of numbers or text, and hold no null. */
  readonly isRequired?: boolean;
}

/** A file that is written a row at a time. */
export class ParquetFile {
  readonly #bytes = new ByteWriter(1 << 16);
  readonly #elements: SchemaElement[];
  readonly #columns: OpenColumn[];
  readonly #leaves: SchemaElement[];
  readonly #groups: RowGroup[] = [];
  readonly #rowGroupBytes: number;
  readonly #rowGroupRows: number;
  #weight = 0;
  #rows = 0;
  #writtenRows = 0;

  constructor({ columns }: Schema, options: ParquetOptions = {}) {
    const {
      rowGroupBytes = ROW_GROUP_BYTES,
      rowGroupRows = Number.POSITIVE_INFINITY,
      fieldIds,
      isRequired,
    } = options;
    if (columns.length === 0) throw new SetupError('a Parquet file needs a column', 'select at least one');
    const encoders = columns.map((column) => ({ name: column.name, ...columnEncoder(column) }));
    this.#elements = [
      { name: 'schema', num_children: columns.length },
      ...encoders.flatMap((each) => each.elements),
    ];
    const fields = this.#elements.filter(({ repetition_type }) => repetition_type === 'OPTIONAL');
    for (const [index, field] of fields.entries()) {
      if (fieldIds) field.field_id = fieldIds[index];
      if (isRequired) field.repetition_type = 'REQUIRED';
    }
    this.#leaves = this.#elements.filter((element) => !element.num_children);
    const pathTo = schemaPathResolver(this.#elements);
    this.#columns = encoders.map(({ name, encode, elements: [top] }) => {
      const startChunk = (top && flatChunks(top)) ?? (() => libraryChunks(pathTo([name])));
      return { name, encode, startChunk, chunk: startChunk() };
    });
    this.#rowGroupBytes = rowGroupBytes;
    this.#rowGroupRows = rowGroupRows;
    this.#bytes.appendBytes(MAGIC);
  }

  /** The bytes of its finished row groups. */
  get size(): number {
    return this.#bytes.offset;
  }

  /** True when the row completed a row group. */
  add(row: Cells): boolean {
    const place = this.#rows++ - this.#writtenRows;
    let index = 0;
    try {
      for (; index < this.#columns.length; index++) {
        const cell = row[index];
        if (cell === null || cell === undefined) this.#weight += CELL_BYTES;
        else {
          const { encode, chunk } = this.#columns[index] as OpenColumn;
          const value = encode(cell);
          chunk.add(value, place);
          this.#weight += weigh(value);
        }
      }
    } catch (error) {
      throw located(`row ${this.#rows}, column "${this.#columns[index]?.name}"`, error);
    }
    if (this.#weight < this.#rowGroupBytes && this.#rows - this.#writtenRows < this.#rowGroupRows)
      return false;
    this.#writeRowGroup();
    return true;
  }

  /** The bytes written since the last call. */
  take(): Uint8Array {
    const bytes = new Uint8Array(this.#bytes.getBuffer());
    this.#bytes.index = 0;
    return bytes;
  }

  /** `notes` go in the footer. */
  finish(notes?: Readonly<Record<string, string>>): Uint8Array {
    if (this.#weight > 0) this.#writeRowGroup();
    const num_rows = BigInt(this.#rows);
    const format = { version: 2, created_by: 'hyparquet', metadata_length: 0 };
    const key_value_metadata = notes && Object.entries(notes).map(([key, value]) => ({ key, value }));
    const metadata = {
      ...format,
      schema: this.#elements,
      num_rows,
      row_groups: this.#groups,
      key_value_metadata,
    };
    writeMetadata(this.#bytes, metadata, BOUND_BYTES);
    this.#bytes.appendBytes(MAGIC);
    return this.take();
  }

  #writeRowGroup(): void {
    const rows = this.#rows - this.#writtenRows;
    const columns = this.#columns.flatMap(({ chunk }) => chunk.write(this.#bytes, rows));
    for (const [index, chunk] of columns.entries()) keepBounds(chunk, this.#leaves[index]);
    this.#groups.push({
      columns,
      num_rows: BigInt(rows),
      total_byte_size: BigInt(sum(columns, (chunk) => Number(chunk.meta_data?.total_uncompressed_size))),
    });
    for (const column of this.#columns) column.chunk = column.startChunk();
    this.#writtenRows = this.#rows;
    this.#weight = 0;
  }
}

/** Bounds stay in memory until the footer, which cuts those of every type but JSON short. */
function keepBounds({ meta_data }: ColumnChunk, leaf: SchemaElement | undefined): void {
  const bounds = meta_data?.statistics;
  if (!bounds) return;
  const isJson = leaf?.converted_type === 'JSON';
  bounds.min_value = isJson ? undefined : detached(bounds.min_value);
  bounds.max_value = isJson ? undefined : detached(bounds.max_value);
}

/** A slice would keep its whole input buffer alive. */
function detached<T>(value: T): T | Uint8Array {
  if (typeof value === 'string') return new TextEncoder().encode(value);
  return value instanceof Uint8Array ? new Uint8Array(value) : value;
}

/** Roughly the bytes of memory that a value takes. */
export function weigh(value: unknown): number {
  if (typeof value !== 'object' || value === null) return weighFlat(value);
  if (Array.isArray(value)) {
    let total = CELL_BYTES;
    // Most cells are flat, and a call for each would take longer than the rest.
    for (const each of value) total += typeof each === 'object' && each ? weigh(each) : weighFlat(each);
    return total;
  }
  if (value instanceof Uint8Array) return CELL_BYTES + value.length;
  if (value instanceof Decimal || value instanceof Json) return CELL_BYTES + weighFlat(value.text);
  return value instanceof Temporal ? 4 * CELL_BYTES : weigh(Object.values(value));
}

const weighFlat = (value: unknown) => CELL_BYTES + (typeof value === 'string' ? value.length : 0);
