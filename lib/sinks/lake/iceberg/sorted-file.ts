import type { Type } from '../../../event/schema.js';
import { field, type Struct, type Value } from '../../../event/value.js';
import { Bounds } from '../../../files/bounds.js';
import { RowGroups, type Slab, type StoredColumn } from '../../../files/parquet/row-groups.js';
import { ParquetFile } from '../../../files/parquet/writer.js';
import { openRanges, type Store } from '../../../files/store.js';
import { orderBy } from '../sort.js';
import { BOUND_CODECS, type Rank } from './bounds.js';
import type { FileColumn, FileShape, Row } from './shape.js';

/** A file of the table or of the ledger. */
export interface RowFile {
  readonly key: string;
  readonly size: number;
  readonly rows: number;
  /** By field id, as a manifest holds them. */
  readonly bounds?: FileBounds;
}

export interface FileBounds {
  readonly lower: ReadonlyMap<number, Buffer>;
  readonly upper: ReadonlyMap<number, Buffer>;
}

/** Small, so that finding a key costs little. */
const GROUP_ROWS = 4096;
const GROUP_BYTES = 8 << 20;
const MAX_BOUND_BYTES = 256;
/** The footer's note of each row group's first and last key. Statistics would cut long keys short. */
const INDEX = 'tailrace.keys';

export function byKey({ columns, key }: FileShape): (a: Row, b: Row) => number {
  return orderBy(
    { columns },
    key.map((index) => columns[index]?.name as string),
  );
}

/** Writes rows that come in key order as one Parquet file. */
export class SortedWriter {
  rows = 0;
  readonly #file: ParquetFile;
  readonly #index: (string | null)[][] = [];
  readonly #bounded;
  #last: Row | undefined;

  constructor(readonly shape: FileShape) {
    const fieldIds = shape.columns.flatMap(({ ids }) => ids);
    this.#file = new ParquetFile(
      { columns: shape.columns },
      { rowGroupRows: GROUP_ROWS, rowGroupBytes: GROUP_BYTES, fieldIds },
    );
    this.#bounded = shape.key.flatMap((index) => {
      const { type, field } = shape.columns[index] as FileColumn;
      const codec = BOUND_CODECS[type.kind];
      return codec ? { index, id: field.id, codec, seen: new Bounds<Rank>() } : [];
    });
  }

  get size(): number {
    return this.#file.size;
  }

  add(row: Row): void {
    this.rows++;
    if (!this.#last) this.#note(row);
    this.#last = row;
    for (const { index, codec, seen } of this.#bounded)
      if (row[index] !== null) seen.see(codec.rankOf(row[index] as Value));
    if (this.#file.add(row)) this.#endGroup();
  }

  finish(): { bytes: Uint8Array; bounds: FileBounds } {
    this.#endGroup();
    const boundsAt = (end: 'min' | 'max') =>
      new Map(
        this.#bounded.flatMap(({ id, codec, seen: { [end]: rank } }) => {
          const bytes = rank === undefined ? undefined : codec.toBytes(rank);
          return bytes && bytes.length <= MAX_BOUND_BYTES ? [[id, bytes]] : [];
        }),
      );
    const bytes = this.#file.finish({ [INDEX]: JSON.stringify(this.#index) });
    return { bytes, bounds: { lower: boundsAt('min'), upper: boundsAt('max') } };
  }

  #endGroup(): void {
    if (this.#last) this.#note(this.#last);
    this.#last = undefined;
  }

  #note(row: Row): void {
    const { key, columns } = this.shape;
    this.#index.push(key.map((index) => (columns[index] as FileColumn).codec.toCell(row[index])));
  }
}

/** Rows of a file, of which a column gives null throughout if the file is older than it. */
export interface Block extends Pick<Slab, 'start' | 'length'> {
  column(index: number): Promise<(row: number) => Value>;
  /** Gives rows that hold the columns that were asked for, and null in any other. */
  rows(): Promise<(row: number) => Row>;
}

/** Reads a file by field ids. One that a query engine has written is not sorted, and is read whole. */
export class SortedFile {
  static async open(store: Store, { key, size }: RowFile, shape: FileShape): Promise<SortedFile> {
    const file = await RowGroups.open(await openRanges(store, key, size), `${store.location}/${key}`);
    return new SortedFile(file, shape);
  }

  readonly #columns: (StoredColumn | undefined)[];

  private constructor(
    readonly file: RowGroups,
    readonly shape: FileShape,
  ) {
    const byId = new Map(file.columns.map((column) => [column.node.element.field_id, column]));
    this.#columns = shape.columns.map(({ field, type }) => {
      const column = byId.get(field.id);
      const rename = column && renamer(column.type, type);
      return rename ? { ...column, decode: (stored) => rename(column.decode(stored)) } : column;
    });
  }

  /** The row groups that may hold any of these rows' keys, which are in order. */
  groupsWithKeys(sorted: readonly Row[]): number[] {
    const { key, columns } = this.shape;
    const groups = [...this.file.groups.keys()];
    const note = this.file.note(INDEX);
    if (!note) return groups;
    const ends = (JSON.parse(note) as string[][]).map((cells) => {
      const row: Row = [];
      for (const [place, index] of key.entries())
        row[index] = (columns[index] as FileColumn).codec.toValue(cells[place]);
      return row;
    });
    const compare = byKey(this.shape);
    return groups.filter((group) => {
      const [first, last] = [ends[2 * group] as Row, ends[2 * group + 1] as Row];
      const next = sorted[firstWhere(sorted, (row) => compare(row, first) >= 0)];
      return next !== undefined && compare(next, last) <= 0;
    });
  }

  /** The row groups that hold these places, which are in order. */
  groupsWithPlaces(sorted: readonly number[]): number[] {
    return this.file.groups.flatMap(({ start, end }, group) =>
      (sorted[firstWhere(sorted, (place) => place >= start)] ?? end) < end ? group : [],
    );
  }

  /** With `groups`, only a few of their rows are expected to be looked at. */
  async *read(
    wanted: readonly number[] = [...this.#columns.keys()],
    groups?: number[],
  ): AsyncGenerator<Block> {
    const isWanted = new Set(wanted);
    const columns = this.#columns.map((column, index) => (isWanted.has(index) ? column : undefined));
    for await (const slab of this.file.read(
      columns.filter((each) => each !== undefined),
      groups,
      groups !== undefined,
    )) {
      const column = async (index: number) => (columns[index] ? slab.column(columns[index]) : () => null);
      async function rows() {
        const readers = await Promise.all(columns.map((_, index) => column(index)));
        return (row: number) => readers.map((read) => read(row));
      }
      yield { start: slab.start, length: slab.length, column, rows };
    }
  }
}

/** The place of the first item that passes, where all after it do too. */
function firstWhere<T>(items: readonly T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Engines respell a struct's fields in their files, and keep their order. Undefined for a type with none. */
function renamer(stored: Type, wanted: Type): ((value: Value) => Value) | undefined {
  if (stored.kind === 'list' && wanted.kind === 'list') {
    const rename = renamer(stored.of, wanted.of);
    return rename && ((items) => items && (items as Value[]).map(rename));
  }
  if (stored.kind !== 'struct' || wanted.kind !== 'struct') return undefined;
  const fields = wanted.fields.map(({ name, type }, at) => {
    const own = stored.fields[at] ?? { name, type };
    const rename = renamer(own.type, type) ?? ((value: Value) => value);
    return (struct: Struct) => [name, rename(field(struct, own.name) ?? null)];
  });
  return (struct) => struct && Object.fromEntries(fields.map((entryOf) => entryOf(struct as Struct)));
}
