import { type LakeTable, readLakeTable, type StoredTable, saveLakeTable, type TableStore } from './table.js';

const FRESH_MS = 60_000;

/** Tables only grow, so an old copy is safe to write with, and a change to one finds out that it is old. */
export class TableCache {
  readonly #known = new Map<string, StoredTable & { readonly expires: number }>();

  constructor(readonly store: TableStore) {}

  async read(prefix: string): Promise<StoredTable> {
    const known = this.#known.get(prefix);
    return known && Date.now() < known.expires ? known : this.#fetch(prefix);
  }

  /** Undefined when the copy was old. Either way, `read` then gives the newest. */
  async save(changed: StoredTable): Promise<LakeTable | undefined> {
    const saved = await saveLakeTable(this.store, changed);
    await this.#fetch(changed.table.prefix);
    return saved;
  }

  async #fetch(prefix: string): Promise<StoredTable> {
    const stored = await readLakeTable(this.store, prefix);
    this.#known.set(prefix, { ...stored, expires: Date.now() + FRESH_MS });
    return stored;
  }
}
