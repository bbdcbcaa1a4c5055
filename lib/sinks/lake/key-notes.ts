import { groupBy } from '../../event/collections.js';
import { mapAtOnce } from '../../event/promises.js';
import { bucketKey } from './layout.js';
import { MAX_RACES, parseNote, saveNote, type TableStore, tooManyRaces } from './notes.js';

/** The notes of the keys whose digests begin with one path. */
interface Contents {
  /** It is full and never changes again. Each bucket one digit deeper starts from its share of these notes. */
  readonly isSplit?: boolean;
  readonly notes: Record<string, string>;
}

interface Bucket {
  readonly path: string;
  /** Those that are asked for. */
  readonly keys: readonly string[];
  readonly version?: string;
  /** A batch may need many buckets, so they stay packed until they are saved. */
  readonly contents: () => Promise<Contents>;
}

const KEYS_IN_A_BUCKET = 4096;
const BUCKETS_AT_ONCE = 16;
const EMPTY = async (): Promise<Contents> => ({ notes: {} });

/** A short text for each key of one source, in buckets that many writers change at once and that split as they fill. */
export class KeyNotes {
  constructor(
    readonly store: TableStore,
    readonly folder: string,
    readonly bucketSize = KEYS_IN_A_BUCKET,
  ) {}

  async exist(): Promise<boolean> {
    return (await this.store.getVersioned(bucketKey(this.folder, ''))) !== undefined;
  }

  /**
   * Has `work` change the notes of `keys`, which are hex digests, and saves them. After a lost race
   * it runs again, on notes that may hold some of its own changes.
   */
  async update<T>(keys: Iterable<string>, work: (notes: Map<string, string>) => T): Promise<T> {
    const stored = new Map<string, string>();
    let buckets = await this.#read([{ path: '', keys: [...new Set(keys)], contents: EMPTY }], stored);
    for (let race = 0; race < MAX_RACES; race++) {
      const notes = new Map(stored);
      const result = work(notes);
      const lost = new Set<Bucket>();
      const save = async (bucket: Bucket) => {
        if (bucket.keys.every((key) => notes.get(key) === stored.get(key))) return;
        const own = bucket.keys.flatMap((key) =>
          notes.has(key) ? [[key, notes.get(key) as string] as const] : [],
        );
        if (await this.#save(bucket, own)) for (const [key, note] of own) stored.set(key, note);
        else lost.add(bucket);
      };
      await mapAtOnce(buckets, BUCKETS_AT_ONCE, save);
      if (lost.size === 0) return result;
      buckets = [...buckets.filter((each) => !lost.has(each)), ...(await this.#read([...lost], stored))];
    }
    throw tooManyRaces(this.folder);
  }

  /** Follows each bucket down to those that now hold its keys, and puts their notes in `found`. */
  async #read(wanted: readonly Bucket[], found: Map<string, string>): Promise<Bucket[]> {
    const leaves: Bucket[] = [];
    const deeper: Bucket[] = [];
    const read = async ({ path, keys, contents: inherited }: Bucket) => {
      const key = bucketKey(this.folder, path);
      const object = await this.store.getVersioned(key);
      const contents = object ? () => parseNote<Contents>(this.store, key, object.bytes) : inherited;
      const { isSplit, notes } = await contents();
      if (object && isSplit) {
        for (const [child, own] of groupBy(keys, (each) => each.slice(0, path.length + 1)))
          deeper.push({ path: child, keys: own, contents });
        return;
      }
      for (const each of keys) if (notes[each] !== undefined) found.set(each, notes[each]);
      leaves.push({ path, keys, contents, version: object?.version });
    };
    await mapAtOnce(wanted, BUCKETS_AT_ONCE, read);
    return deeper.length > 0 ? [...leaves, ...(await this.#read(deeper, found))] : leaves;
  }

  async #save({ path, version, contents }: Bucket, changed: readonly (readonly [string, string])[]) {
    const kept = Object.entries((await contents()).notes).filter(([key]) => key.startsWith(path));
    const notes = new Map([...kept, ...changed]);
    const value: Contents = { isSplit: notes.size > this.bucketSize, notes: Object.fromEntries(notes) };
    return saveNote(this.store, bucketKey(this.folder, path), { value, version });
  }
}
