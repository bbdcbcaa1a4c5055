import { randomUUID } from 'node:crypto';
import { groupBy } from '../event/collections.js';
import { SetupError } from '../event/errors.js';
import type { Store } from '../files/store.js';
import { parseNote, updateNote } from './lake/notes.js';

const FORMAT_VERSION = 1;

interface Contents<T> {
  /** New with each change, and first in the text. */
  readonly revision: string;
  readonly version: number;
  readonly erasures: readonly T[];
}

const HEAD_BYTES = JSON.stringify({ revision: randomUUID() }).length;
const headOf = (bytes?: Uint8Array) => Buffer.from(bytes?.subarray(0, HEAD_BYTES) ?? []).toString();

/**
 * The erasures of a folder or a bucket. `erase` adds to them before it looks for objects, and a writer
 * reads them again after it has stored one, so at least one of the two sees the other's work.
 */
export class ErasureFile<T extends { readonly until: number }> {
  #known: { readonly head: string; readonly erasures: readonly T[] } = { head: '', erasures: [] };

  constructor(
    readonly store: Store,
    readonly key: string,
  ) {}

  /** Tells what was last read from every other state of the file. Empty if there was none. */
  get revision(): string {
    return this.#known.head;
  }

  /** The same list for as long as nothing is added, which it takes only the file's first bytes to see. */
  async read(): Promise<readonly T[]> {
    const { store, key } = this;
    if (headOf(await store.getRange(key, 0, HEAD_BYTES)) === this.#known.head) return this.#known.erasures;
    const bytes = await store.get(key);
    const erasures = this.#erasuresIn(bytes && (await parseNote<Contents<T>>(store, key, bytes)));
    this.#known = { head: headOf(bytes), erasures };
    return erasures;
  }

  /** An erasure that is made again takes the place of the earlier one. */
  add(more: readonly T[], isSpent: (erasure: T) => boolean = () => false): Promise<void> {
    return updateNote<Contents<T>>(this.store, this.key, (stored) => {
      const kept = this.#erasuresIn(stored).filter((each) => !isSpent(each));
      const all = [...kept, ...more].sort((a, b) => b.until - a.until);
      const alike = groupBy(all, (each) => JSON.stringify({ ...each, until: 0 })).values();
      const erasures = Array.from(alike, ([latest]) => latest as T);
      return { revision: randomUUID(), version: FORMAT_VERSION, erasures };
    });
  }

  #erasuresIn(contents: Contents<T> | undefined): readonly T[] {
    if (!contents || contents.version === FORMAT_VERSION) return contents?.erasures ?? [];
    throw new SetupError(
      `${this.store.location}/${this.key} is not in format ${FORMAT_VERSION}`,
      'upgrade Tailrace',
    );
  }
}
