import { gzipSync } from 'node:zlib';
import type { ByteWriter } from 'hyparquet-writer';
import { writeColumn } from 'hyparquet-writer/src/column.js';
import { encodeNestedValues } from 'hyparquet-writer/src/dremel.js';

export type SchemaPath = Parameters<typeof encodeNestedValues>[0];
export type ColumnChunk = ReturnType<typeof writeColumn>['chunk'];

/** Gathers one row group's physical values of a top-level column, and writes a chunk for each leaf. */
export interface ChunkBuilder {
  /** `row` counts from the group's first. The rows that it passes over are null. */
  add(value: unknown, row: number): void;
  write(file: ByteWriter, rows: number): ColumnChunk[];
}

const PAGE_BYTES = 1 << 20;

/** A wide file of few rows has thousands of tiny pages, and a large buffer for each would keep the collector busy. */
export const compress = (page: Uint8Array) =>
  gzipSync(page, { level: 1, chunkSize: Math.min(page.length + 64, 1 << 16) });

/** Has the library encode the column at the end of `path`, whatever its type. */
export function libraryChunks(path: SchemaPath): ChunkBuilder {
  const values: unknown[] = [];
  function fillUpTo(row: number): void {
    while (values.length < row) values.push(null);
  }
  return {
    add(value, row) {
      fillUpTo(row);
      values.push(value);
    },
    write(file, rows) {
      fillUpTo(rows);
      return leavesUnder(path).map((leaf) => writeLeaf(file, leaf, values));
    },
  };
}

function leavesUnder(path: SchemaPath): SchemaPath[] {
  const children = path.at(-1)?.children ?? [];
  return children.length === 0 ? [path] : children.flatMap((child) => leavesUnder([...path, child]));
}

function writeLeaf(writer: ByteWriter, path: SchemaPath, values: unknown[]): ColumnChunk {
  const schemaPath = path.map((node) => node.element);
  const leaf = schemaPath.at(-1) ?? { name: '' };
  return writeColumn({
    writer,
    pageData: encodeNestedValues(path, values),
    column: {
      columnName: leaf.name,
      // The library would stringify JSON text again.
      element: leaf.converted_type === 'JSON' ? { ...leaf, converted_type: 'UTF8' } : leaf,
      schemaPath,
      // Its dictionary would take -0 for 0.
      encoding: leaf.type === 'FLOAT' || leaf.type === 'DOUBLE' ? 'PLAIN' : undefined,
      codec: 'GZIP',
      compressors: { GZIP: compress },
      stats: true,
      pageSize: PAGE_BYTES,
      columnIndex: false,
      offsetIndex: false,
    },
  }).chunk;
}
