import { keysOf, type Store } from '../../../files/store.js';
import { folderOf } from './layout.js';

/** Which metadata file is a table's current one, at one moment. */
export interface Head {
  /** What queries call the table, where a catalog names it. */
  readonly name?: string;
  /** The file's key. Undefined when there is no table. */
  readonly key?: string;
  /**
   * Makes `text` the table's metadata, unless another writer has got there first, and gives its key.
   * `refused` may also mean that it has won, and that a client has sent the request again for want of a reply.
   */
  swap(text: string): Promise<{ key: string; result: 'won' | 'lost' | 'refused' }>;
}

/** The address by which a query engine finds an object. */
export function uriOf({ location }: Store, key: string): string {
  return `${location.startsWith('s3://') ? '' : 'file://'}${location}/${key}`;
}

/** For a table with no catalog: whoever first writes the next `vN.metadata.json` has committed. */
export async function folderHead(store: Store, prefix: string): Promise<Head> {
  const folder = `${folderOf('tables', prefix)}metadata/`;
  const keyOf = (version: number) => `${folder}v${version}.metadata.json`;
  const version = (await keysOf(store, `${folder}v`)).reduce(
    (latest, key) => Math.max(latest, Number(/\/v(\d+)\.metadata\.json$/.exec(key)?.[1] ?? 0)),
    0,
  );
  return {
    key: version ? keyOf(version) : undefined,
    async swap(text) {
      const key = keyOf(version + 1);
      const hasWon =
        (await store.putIf(key, text)) || Buffer.from((await store.get(key)) ?? []).toString() === text;
      if (hasWon) await store.put(`${folder}version-hint.text`, String(version + 1));
      return { key, result: hasWon ? 'won' : 'lost' };
    },
  };
}
