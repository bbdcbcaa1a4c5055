import { groupBy } from '../../../event/collections.js';
import { digest, keyText } from '../../../event/digest.js';
import { mapAtOnce } from '../../../event/promises.js';
import type { Value } from '../../../event/value.js';
import type { Cells, Edit } from '../../state/change.js';
import { isGone } from '../../state/entry.js';
import { BOUND_CODECS } from './bounds.js';
import { isSourceRowKey } from './changes.js';
import type { DataFile, Draft } from './draft.js';
import { type OwnedEntry, parseEntry } from './entries.js';
import type { FileColumn, Row } from './shape.js';
import { byKey, type RowFile } from './sorted-file.js';

export type Key = Pick<Edit, 'key' | 'cells'>;

/** What is stored under one key. */
export interface Held {
  readonly entry: OwnedEntry;
  /** Its rows of the table, or else its one row of the ledger. */
  readonly places: { readonly file: RowFile; readonly place: number }[];
  /** Undefined for rows of the table. */
  readonly writtenAt?: number;
  /** Undefined until `readCells` has been asked for them. */
  cells?: Cells;
}

const FILES_AT_ONCE = 4;

/** Finds keys in the table and the ledger. There is no index but the files' own order, so none can go stale. */
export class StoredKeys {
  readonly held = new Map<string, Held>();
  readonly entries = { get: (key: string) => this.held.get(key)?.entry };
  readonly #sought = new Set<string>();

  constructor(readonly draft: Draft) {}

  /** Reads the entries of these keys, and gives those that it had not read before. */
  async find(keys: readonly Key[]): Promise<OwnedEntry[]> {
    const fresh = keys.filter(({ key }) => key && this.#sought.size < this.#sought.add(key).size);
    await this.#findInTable(fresh.filter(({ key }) => !isSourceRowKey(key)));
    // A key's row is always newer than anything that the ledger has for it.
    await this.#findInLedger(fresh.flatMap(({ key }) => (this.held.has(key) ? [] : key)));
    return fresh.flatMap(({ key }) => this.entries.get(key) ?? []);
  }

  /** Reads the values under keys that have been found. */
  async readCells(keys: Iterable<string>): Promise<void> {
    const { draft } = this;
    const unread = [...new Set(keys)]
      .flatMap((key) => this.held.get(key) ?? [])
      .filter(({ cells }) => !cells);
    const wanted = unread.map((held) => ({ held, rows: [] as Row[] }));
    const places = wanted.flatMap(({ held, rows }) => held.places.map((each) => ({ ...each, rows })));
    const byFile = groupBy(places, ({ file }) => file);
    const columns = [...draft.shape.data.columns.keys()].slice(0, draft.shape.entryAt);
    await mapAtOnce(byFile, FILES_AT_ONCE, async ([file, own]) => {
      const rowsByPlace = new Map(own.map(({ place, rows }) => [place, rows]));
      const reader = await draft.open(file);
      const groups = reader.groupsWithPlaces([...rowsByPlace.keys()].sort((a, b) => a - b));
      for await (const block of reader.read(columns, groups)) {
        let rowAt: ((row: number) => Row) | undefined;
        for (let row = 0; row < block.length; row++) {
          const rows = rowsByPlace.get(block.start + row);
          if (!rows) continue;
          rowAt ??= await block.rows();
          rows.push(rowAt(row));
        }
      }
    });
    for (const { held, rows } of wanted)
      held.cells = draft.shape.cellsOf(rows, held.writtenAt ? 0 : rows.length);
  }

  /** The values under a key whose row has not been deleted. */
  cellsOf(key: string): Cells | undefined {
    const held = this.held.get(key);
    return held && !isGone(held.entry) ? held.cells : undefined;
  }

  async #findInTable(keys: readonly Key[]): Promise<void> {
    const { draft } = this;
    const { key, data, entryAt } = draft.shape;
    if (!keys.length || !draft.data.length) return;
    const codecs = key.map((index) => (data.columns[index] as FileColumn).codec);
    const rows = keys.map(({ cells }) => {
      const row: Row = new Array(entryAt);
      for (let place = 0; place < key.length; place++) {
        const index = key[place] as number;
        row[index] = codecs[place]?.toValue(cells[index] as string) ?? null;
      }
      return row;
    });
    rows.sort(byKey(data));
    const [first = 0] = key;
    // Most rows are passed over by their first column alone.
    function glance(value: Value) {
      // A set is slow to find a bigint.
      if (typeof value === 'bigint') return Number(value);
      return typeof value === 'object' ? codecs[0]?.toCell(value) : value;
    }
    const firsts = new Set(rows.map((row) => glance(row[first] as Value)));
    const wanted = new Set(keys.map((each) => each.key));
    await mapAtOnce(this.#filesThatMayHold(rows), FILES_AT_ONCE, async (file) => {
      const reader = await draft.open(file);
      for await (const block of reader.read([...key, entryAt], reader.groupsWithKeys(rows))) {
        const firstAt = await block.column(first);
        const likely: number[] = [];
        for (let row = 0; row < block.length; row++) if (firsts.has(glance(firstAt(row)))) likely.push(row);
        if (!likely.length) continue;
        const [dead, entryOf, ...columns] = await Promise.all([
          draft.deadIn(file),
          block.column(entryAt),
          ...key.map(block.column),
        ]);
        for (const row of likely) {
          const text = keyText(columns.map((valueAt, place) => codecs[place]?.toCell(valueAt(row))));
          if (dead[block.start + row] || !wanted.has(text)) continue;
          const [held, place] = [this.held.get(text), { file, place: block.start + row }];
          if (held) held.places.push(place);
          else this.held.set(text, { entry: parseEntry(entryOf(row), draft.shape), places: [place] });
        }
      }
    });
  }

  /** By the manifests' bounds for the key's first column. */
  #filesThatMayHold(rows: readonly Row[]): readonly DataFile[] {
    const { shape, data } = this.draft;
    const [first = 0] = shape.key;
    const { type, field } = shape.data.columns[first] as FileColumn;
    const codec = BOUND_CODECS[type.kind];
    if (!codec) return data;
    const ranks = rows.map((row) => codec.rankOf(row[first] as Value));
    return data.filter(({ bounds }) => {
      const [lower, upper] = [bounds.lower.get(field.id), bounds.upper.get(field.id)];
      if (!lower || !upper) return true;
      const [least, greatest] = [codec.toRank(lower), codec.toRank(upper)];
      return ranks.some((rank) => least <= rank && rank <= greatest);
    });
  }

  async #findInLedger(keys: readonly string[]): Promise<void> {
    const { draft } = this;
    const { entryAt } = draft.shape;
    if (!keys.length || !draft.state.ledger.length) return;
    const [digestAt, writtenAt] = [entryAt + 1, entryAt + 2];
    const wanted = new Map<Value, string>(keys.map((key) => [digest(key), key]));
    const rows = [...wanted.keys()]
      .sort()
      .map((each) => Object.assign<Row, object>([], { [digestAt]: each }));
    await mapAtOnce(draft.state.ledger, FILES_AT_ONCE, async (file) => {
      const reader = await draft.open(file);
      for await (const block of reader.read([entryAt, digestAt, writtenAt], reader.groupsWithKeys(rows))) {
        const digestOf = await block.column(digestAt);
        let rowAt: ((row: number) => Row) | undefined;
        for (let at = 0; at < block.length; at++) {
          const key = wanted.get(digestOf(at));
          if (key === undefined) continue;
          rowAt ??= await block.rows();
          const row = rowAt(at);
          if ((row[writtenAt] as number) <= (this.held.get(key)?.writtenAt ?? 0)) continue;
          const places = [{ file, place: block.start + at }];
          const entry = parseEntry(row[entryAt], draft.shape);
          this.held.set(key, { entry, places, writtenAt: row[writtenAt] as number });
        }
      }
    });
  }
}
