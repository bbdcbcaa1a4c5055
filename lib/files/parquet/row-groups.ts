import { type FileMetaData, parquetScan, type SchemaElement, type SchemaTree } from 'hyparquet';
import { pMapIterable } from 'p-map';
import { chunk, sum } from '../../event/collections.js';
import type { Value } from '../../event/value.js';
import type { Ranges } from '../store.js';
import type { ValueDecoder } from '../value-decoder.js';
import { safeName } from './decode.js';
import { readColumn, readFooter, scanOptions } from './reader.js';

export interface StoredColumn extends ValueDecoder {
  readonly name: string;
  readonly node: SchemaTree;
}

/** Rows of one row group, whose bytes have been fetched. A column is decoded only when it is asked for. */
export interface Slab {
  /** The place of its first row in the file. */
  readonly start: number;
  readonly length: number;
  column(column: StoredColumn): Promise<(row: number) => Value>;
}

interface Span {
  readonly start: number;
  end: number;
}

/** Other writers' row groups are decoded in parts. */
const SLAB_ROWS = 65_536;
const FETCH_BYTES = 2 << 20;
const FETCHES_AHEAD = 3;
/** A request takes about as long as so many bytes do. */
const GAP_BYTES = 128 << 10;

/** Reads chosen columns of chosen row groups of a Parquet file, in few requests. */
export class RowGroups {
  static async open(file: Ranges, name: string): Promise<RowGroups> {
    const { metadata, columns } = await readFooter(file, name);
    return new RowGroups(file, name, metadata, columns);
  }

  /** In the file's order. */
  readonly groups: readonly Span[];

  private constructor(
    readonly file: Ranges,
    readonly name: string,
    readonly metadata: FileMetaData,
    readonly columns: readonly StoredColumn[],
  ) {
    let end = 0;
    this.groups = metadata.row_groups.map(({ num_rows }) => {
      end += Number(num_rows);
      return { start: end - Number(num_rows), end };
    });
  }

  /** What the writer noted in the footer under this name. */
  note(name: string): string | undefined {
    return this.metadata.key_value_metadata?.find(({ key }) => key === name)?.value;
  }

  /**
   * `groups` are places in the file, in rising order. A slab can be read until the next is asked for.
   * With `isSparse`, few values will be looked at, so text is decoded only then.
   */
  async *read(
    columns: readonly StoredColumn[],
    groups = [...this.groups.keys()],
    isSparse = false,
  ): AsyncGenerator<Slab> {
    const names = new Set(columns.map(({ name }) => safeName(name)));
    const wanted = groups.map((group) => ({
      rows: this.groups[group] as Span,
      spans: this.#spansOf(group, names),
    }));
    const runs = chunk(wanted, ({ spans }) => sum(spans, ({ start, end }) => end - start), FETCH_BYTES);
    let held: (Span & { bytes: ArrayBuffer })[] = [];
    const slice = (start: number, end = this.file.byteLength) => {
      const span = held.find((each) => each.start <= start && end <= each.end);
      return span ? span.bytes.slice(start - span.start, end - span.start) : this.file.slice(start, end);
    };
    const options = scanOptions(this.metadata);
    const lazy = new Set(
      columns.flatMap(({ type, node }) => (isSparse && type.kind === 'string' ? node.element : [])),
    );
    const schema = options.metadata.schema.map((element, at) =>
      lazy.has(this.metadata.schema[at] as SchemaElement)
        ? { ...element, converted_type: undefined }
        : element,
    );
    const scan = await parquetScan({
      ...options,
      metadata: { ...options.metadata, schema },
      file: { byteLength: this.file.byteLength, slice },
    });
    const fetch = async (run: typeof wanted) => ({
      run,
      fetched: await Promise.all(
        joined(run.flatMap(({ spans }) => spans)).map(async (span) => ({
          ...span,
          bytes: await this.file.slice(span.start, span.end),
        })),
      ),
    });
    for await (const { run, fetched } of pMapIterable(runs, fetch, { concurrency: FETCHES_AHEAD })) {
      held = fetched;
      for (const { rows } of run) {
        for (let rowStart = rows.start; rowStart < rows.end; rowStart += SLAB_ROWS) {
          const rowEnd = Math.min(rowStart + SLAB_ROWS, rows.end);
          const column = async ({ name, decode, node }: StoredColumn) => {
            const values = await readColumn(scan, this.name, name, { rowStart, rowEnd });
            return lazy.has(node.element)
              ? (row: number) => decode(options.parsers.stringFromBytes(values[row]))
              : (row: number) => decode(values[row]);
          };
          yield { start: rowStart, length: rowEnd - rowStart, column };
        }
      }
    }
  }

  #spansOf(group: number, names: ReadonlySet<string>): Span[] {
    return (this.metadata.row_groups[group]?.columns ?? []).flatMap(({ meta_data: leaf }) => {
      if (!leaf || !names.has(leaf.path_in_schema[0] as string)) return [];
      const start = Number(leaf.dictionary_page_offset || leaf.data_page_offset);
      return { start, end: start + Number(leaf.total_compressed_size) };
    });
  }
}

function joined(spans: readonly Span[]): Span[] {
  const all: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const last = all.at(-1);
    if (last && span.start - last.end <= GAP_BYTES) last.end = span.end;
    else all.push({ ...span });
  }
  return all;
}
