import { gzipSync } from 'node:zlib';
import { ByteWriter, type SchemaElement } from 'hyparquet-writer';
import { writeColumn } from 'hyparquet-writer/src/column.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { encodeNestedValues } from 'hyparquet-writer/src/dremel.js';
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js';

export type SchemaPath = Parameters<typeof encodeNestedValues>[0];
type ColumnChunk = ReturnType<typeof writeColumn>['chunk'];

const PAGE_BYTES = 1 << 20;
const compress = (page: Uint8Array) => gzipSync(page, { level: 1, chunkSize: 1 << 16 });

/** Writes one row group's values of the leaf column at the end of `path`. */
export function writeChunk(writer: ByteWriter, path: SchemaPath, values: unknown[]): ColumnChunk {
  const schemaPath = path.map((node) => node.element);
  const leaf = schemaPath.at(-1) ?? { name: '' };
  const page = path.length === 2 ? plainPage(leaf, values) : undefined;
  const chunk = page
    ? writePlain(writer, leaf, page)
    : writeColumn({
        writer,
        pageData: encodeNestedValues(path, values),
        column: {
          columnName: leaf.name,
          // The library would stringify JSON text again.
          element: leaf.converted_type === 'JSON' ? { ...leaf, converted_type: 'UTF8' } : leaf,
          schemaPath,
          codec: 'GZIP',
          compressors: { GZIP: compress },
          stats: true,
          pageSize: PAGE_BYTES,
          columnIndex: false,
          offsetIndex: false,
        },
      }).chunk;
  const bounds = chunk.meta_data?.statistics;
  // Bounds stay until the footer, which cuts those of every other type short.
  if (bounds && leaf.converted_type === 'JSON')
    Object.assign(bounds, { min_value: undefined, max_value: undefined });
  else if (bounds)
    Object.assign(bounds, { min_value: detached(bounds.min_value), max_value: detached(bounds.max_value) });
  return chunk;
}

/** A slice would keep its whole input buffer alive. */
function detached<T>(value: T): T | Uint8Array {
  if (typeof value === 'string') return new TextEncoder().encode(value);
  return value instanceof Uint8Array ? new Uint8Array(value) : value;
}

function writePlain(writer: ByteWriter, leaf: SchemaElement, page: PlainPage): ColumnChunk {
  const start = writer.offset;
  const levels = new ByteWriter();
  writeRleBitPackedHybrid(levels, page.present, 1);
  const compressed = compress(page.bytes);
  writePageHeader(writer, {
    type: 'DATA_PAGE_V2',
    uncompressed_page_size: levels.offset + page.bytes.length,
    compressed_page_size: levels.offset + compressed.length,
    data_page_header_v2: {
      num_values: page.present.length,
      num_rows: page.present.length,
      num_nulls: page.nulls,
      encoding: 'PLAIN',
      definition_levels_byte_length: levels.offset,
      repetition_levels_byte_length: 0,
      is_compressed: true,
    },
  });
  writer.appendBytes(levels.getBytes());
  writer.appendBytes(compressed);
  const size = writer.offset - start;
  return {
    file_offset: BigInt(start),
    meta_data: {
      type: leaf.type ?? 'BYTE_ARRAY',
      encodings: ['PLAIN', 'RLE'],
      path_in_schema: [leaf.name],
      codec: 'GZIP',
      num_values: BigInt(page.present.length),
      total_compressed_size: BigInt(size),
      total_uncompressed_size: BigInt(size - compressed.length + page.bytes.length),
      data_page_offset: BigInt(start),
      statistics: { min_value: page.min, max_value: page.max, null_count: BigInt(page.nulls) },
    },
  };
}

/** A flat column's values in Parquet's PLAIN encoding. */
interface PlainPage {
  readonly bytes: Uint8Array;
  /** 1 for each value and 0 for each null. */
  readonly present: number[];
  readonly nulls: number;
  readonly min: string | bigint;
  readonly max: string | bigint;
}

const SAMPLE_SIZE = 128;
const SORTS_UNLIKE_UTF8 = /[\ud800-\uffff]/;

/**
 * Encodes varied text and wide decimals straight into one buffer. The library makes an array for each
 * such value, which takes most of the time to write a file. Undefined for what it does as well or better.
 */
function plainPage(leaf: SchemaElement, values: readonly unknown[]): PlainPage | undefined {
  const isText = leaf.converted_type === 'UTF8' || leaf.converted_type === 'JSON';
  const decimalBytes = leaf.converted_type === 'DECIMAL' ? leaf.type_length : undefined;
  if (!isText && !decimalBytes) return undefined;
  const given = values.filter((value) => value !== null) as (string | bigint)[];
  let [min] = given;
  if (min === undefined || (isText && suitsDictionary(given))) return undefined;
  let max = min;
  for (const value of given) {
    if (value > max) max = value;
    else if (value < min) min = value;
  }
  if (SORTS_UNLIKE_UTF8.test(`${min}${max}`)) return undefined;
  return {
    bytes: decimalBytes ? decimalsOf(given as bigint[], decimalBytes) : textsOf(given as string[]),
    present: values.map((value) => (value === null ? 0 : 1)),
    nulls: values.length - given.length,
    min,
    max,
  };
}

function suitsDictionary(values: readonly unknown[]): boolean {
  const sample = values.slice(0, SAMPLE_SIZE);
  return new Set(sample).size < sample.length * 0.75;
}

function textsOf(texts: readonly string[]): Uint8Array {
  const page = Buffer.allocUnsafe(texts.reduce((most, text) => most + 4 + text.length * 3, 0));
  let end = 0;
  for (const text of texts) {
    const length = page.write(text, end + 4);
    end = page.writeUInt32LE(length, end) + length;
  }
  return page.subarray(0, end);
}

/** Big-endian two's complement, from 9 to 16 bytes wide. */
function decimalsOf(numbers: readonly bigint[], width: number): Uint8Array {
  const spare = 16 - width;
  const page = new DataView(new ArrayBuffer(spare + numbers.length * width));
  // Backwards, so that each number's spare high bytes are overwritten by the one before it.
  for (let index = numbers.length - 1; index >= 0; index--) {
    const number = numbers[index] as bigint;
    page.setBigInt64(index * width, number >> 64n);
    page.setBigInt64(index * width + 8, number);
  }
  return new Uint8Array(page.buffer, spare);
}
