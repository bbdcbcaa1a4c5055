import { gzipSync } from 'node:zlib';
import { ByteWriter } from 'hyparquet-writer';
import { writeColumn } from 'hyparquet-writer/src/column.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { encodeNestedValues } from 'hyparquet-writer/src/dremel.js';
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js';
import { type PlainPage, plainPage } from './plain-page.js';

export type SchemaPath = Parameters<typeof encodeNestedValues>[0];
export type ColumnChunk = ReturnType<typeof writeColumn>['chunk'];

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

function writePlain(writer: ByteWriter, leaf: SchemaPath[number]['element'], page: PlainPage): ColumnChunk {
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
