import { ByteWriter, type SchemaElement } from 'hyparquet-writer';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js';
import { Bounds, textRank } from '../bounds.js';
import { ByteBuffer } from '../byte-buffer.js';
import { type ChunkBuilder, type ColumnChunk, compress } from './column-chunk.js';

type Physical = string | number | bigint;
type PageHeader = Parameters<typeof writePageHeader>[1];

/** Appends a value in the PLAIN encoding, and gives what orders it. */
type Append = (bytes: ByteBuffer, value: never) => Physical;

/** How many values a dictionary is tried on, and tried again after. */
const DICTIONARY_TRIAL = 1024;

function fixed<T extends Physical>(append: (bytes: ByteBuffer, value: T) => void): Append {
  return (bytes, value: T) => {
    append(bytes, value);
    return value;
  };
}

const NUMBERS: Partial<Record<string, Append>> = {
  INT32: fixed<number>((bytes, value) => bytes.appendInt32(value)),
  INT64: fixed<bigint>((bytes, value) => bytes.appendInt64(value)),
  FLOAT: fixed<number>((bytes, value) => bytes.appendFloat32(value)),
  DOUBLE: fixed<number>((bytes, value) => bytes.appendFloat64(value)),
};

function appendText(bytes: ByteBuffer, text: string): string {
  bytes.appendUint32(0);
  const length = bytes.appendText(text);
  bytes.view.setUint32(bytes.index - length - 4, length, true);
  return textRank(text, length);
}

/** Big-endian two's complement, from 9 to 16 bytes wide. */
function wideDecimals(width: number): Append {
  const whole = new DataView(new ArrayBuffer(16));
  const used = new Uint8Array(whole.buffer, 16 - width);
  return fixed<bigint>((bytes, number) => {
    whole.setBigInt64(0, number >> 64n);
    whole.setBigInt64(8, number);
    bytes.appendBytes(used);
  });
}

/**
 * Encodes a top-level column of numbers or text as its values arrive. The library takes them all at
 * once and copies them several times, which takes most of the time to write a file. The result starts
 * each row group's chunk, in the one buffer.
 */
export function flatChunks(leaf: SchemaElement): (() => ChunkBuilder) | undefined {
  const { type = '', converted_type: annotation, type_length: width } = leaf;
  const isText = annotation === 'UTF8' || annotation === 'JSON';
  const append = isText
    ? appendText
    : annotation === 'DECIMAL' && width
      ? wideDecimals(width)
      : NUMBERS[type];
  const buffer = new ByteBuffer(64);
  return append && (() => new FlatChunk(leaf, append, buffer));
}

class FlatChunk implements ChunkBuilder {
  /** The row after the last that has a value. */
  #end = 0;
  /** Where each run of nulls before that begins and ends. */
  readonly #gaps: number[] = [];
  #values = 0;
  readonly #bounds = new Bounds<Physical>();
  /** Every value or, while there is a dictionary, each different one. */
  readonly #plain: ByteBuffer;
  #dictionary: Map<Physical, number> | undefined;
  #indexes: number[] = [];
  #last: Physical | undefined;

  constructor(
    readonly leaf: SchemaElement,
    readonly append: Append,
    buffer: ByteBuffer,
  ) {
    this.#plain = buffer;
    buffer.index = 0;
    // A map would take -0 for 0.
    if (leaf.type !== 'FLOAT' && leaf.type !== 'DOUBLE') this.#dictionary = new Map();
  }

  add(value: Physical, row: number): void {
    if (row > this.#end) this.#gaps.push(this.#end, row);
    this.#end = row + 1;
    this.#values++;
    if (this.#dictionary) this.#addEntry(value, this.#dictionary);
    else this.#addPlain(value);
  }

  #addPlain(value: Physical): void {
    this.#bounds.see(value, this.append(this.#plain, value as never));
  }

  #addEntry(value: Physical, dictionary: Map<Physical, number>): void {
    // Sorted rows repeat their neighbours, and comparing is quicker than hashing.
    const index = (value === this.#last ? this.#indexes.at(-1) : dictionary.get(value)) ?? dictionary.size;
    this.#last = value;
    if (index === dictionary.size) {
      dictionary.set(value, index);
      this.#addPlain(value);
    }
    if (this.#indexes.push(index) % DICTIONARY_TRIAL === 0) this.#judgeDictionary();
  }

  /** Gives the dictionary up if few values repeat. */
  #judgeDictionary(): void {
    if (!this.#dictionary || this.#dictionary.size < 0.75 * this.#indexes.length) return;
    if (this.#dictionary.size < this.#indexes.length) {
      const entries = [...this.#dictionary.keys()];
      this.#plain.index = 0;
      for (const index of this.#indexes) this.#addPlain(entries[index] as Physical);
    }
    this.#dictionary = undefined;
    this.#indexes = [];
  }

  write(file: ByteWriter, rows: number): ColumnChunk[] {
    this.#judgeDictionary();
    const start = file.offset;
    let saved = 0;
    const writePage = (
      header: Partial<PageHeader>,
      values: Uint8Array,
      levels: Uint8Array = Buffer.alloc(0),
    ) => {
      const compressed = compress(values);
      saved += values.length - compressed.length;
      writePageHeader(file, {
        ...header,
        uncompressed_page_size: levels.length + values.length,
        compressed_page_size: levels.length + compressed.length,
      } as PageHeader);
      file.appendBytes(levels);
      file.appendBytes(compressed);
    };

    const entries = this.#dictionary?.size;
    if (entries) {
      const dictionary_page_header = { num_values: entries, encoding: 'PLAIN' as const };
      writePage({ type: 'DICTIONARY_PAGE', dictionary_page_header }, this.#plain.getBytes());
    }
    const dataStart = file.offset;
    const levels = this.#levels(rows);
    const data_page_header_v2 = {
      num_values: rows,
      num_rows: rows,
      num_nulls: rows - this.#values,
      encoding: entries ? ('RLE_DICTIONARY' as const) : ('PLAIN' as const),
      definition_levels_byte_length: levels.length,
      repetition_levels_byte_length: 0,
      is_compressed: true,
    };
    const values = entries ? this.#packedIndexes(entries) : this.#plain.getBytes();
    writePage({ type: 'DATA_PAGE_V2', data_page_header_v2 }, values, levels);

    const { min, max } = this.#bounds;
    const isFloat = this.leaf.type === 'FLOAT' || this.leaf.type === 'DOUBLE';
    const meta_data: ColumnChunk['meta_data'] = {
      type: this.leaf.type ?? 'BYTE_ARRAY',
      encodings: entries ? ['PLAIN', 'RLE', 'RLE_DICTIONARY'] : ['PLAIN', 'RLE'],
      path_in_schema: [this.leaf.name],
      codec: 'GZIP',
      num_values: BigInt(rows),
      total_compressed_size: BigInt(file.offset - start),
      total_uncompressed_size: BigInt(file.offset - start + saved),
      dictionary_page_offset: entries ? BigInt(start) : undefined,
      data_page_offset: BigInt(dataStart),
      statistics: {
        // The format has a bound of zero take in both zeros.
        min_value: isFloat && min === 0 ? -0 : min,
        max_value: max === 0 ? 0 : max,
        null_count: BigInt(rows - this.#values),
      },
    };
    return [{ file_offset: BigInt(start), meta_data }];
  }

  /** 1 for each value and 0 for each null. */
  #levels(rows: number): Uint8Array {
    if (this.leaf.repetition_type === 'REQUIRED') return new Uint8Array();
    const present = new Uint8Array(rows).fill(1, 0, this.#end);
    for (let at = 0; at < this.#gaps.length; at += 2) present.fill(0, this.#gaps[at], this.#gaps[at + 1]);
    const levels = new ByteWriter(64);
    writeRleBitPackedHybrid(levels, present, 1);
    return levels.getBytes();
  }

  #packedIndexes(entries: number): Uint8Array {
    const bits = Math.max(32 - Math.clz32(entries - 1), 1);
    const packed = new ByteWriter(64);
    packed.appendUint8(bits);
    writeRleBitPackedHybrid(packed, this.#indexes, bits);
    return packed.getBytes();
  }
}
