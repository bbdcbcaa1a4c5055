import { SetupError } from '../event/errors.js';

export class NoSuchFile extends SetupError {}

export interface StoredObject {
  readonly key: string;
  readonly size: number;
  readonly modified: Date;
}

export interface Versioned {
  readonly bytes: Uint8Array;
  readonly version: string;
}

/** Objects under a folder or an S3 prefix. Keys are relative to it and use `/`. */
export interface Store {
  /** The folder or `s3://` address, for messages. */
  readonly location: string;
  /** Writes the whole object or nothing. */
  put(key: string, body: Uint8Array | string | AsyncIterable<Uint8Array>): Promise<void>;
  /** Undefined when there is no such object. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** The object's bytes as they arrive. Throws when there is no such object. */
  stream(key: string): AsyncIterable<Uint8Array>;
  /** The bytes from `start` up to `end`, which is left out. Undefined when there is no such object. */
  getRange(key: string, start: number, end: number): Promise<Uint8Array | undefined>;
  /** {@link get}, with the version that {@link putIf} takes. */
  getVersioned(key: string): Promise<Versioned | undefined>;
  /** Writes only if the object is still at `version` or, without one, does not exist. Says whether it did. */
  putIf(key: string, body: Uint8Array | string, version?: string): Promise<boolean>;
  /** In key order. */
  list(prefix: string): AsyncIterable<StoredObject>;
  /** Succeeds when there is no such object. */
  delete(key: string): Promise<void>;
}

export async function keysOf(store: Store, prefix: string): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of store.list(prefix)) keys.push(key);
  return keys;
}

/** A file that is read in parts, as Parquet and ORC are. */
export interface Ranges {
  readonly byteLength: number;
  slice(start: number, end?: number): Promise<ArrayBuffer>;
}

/** Opens an object for reading by ranges. Its `size` saves a request where it is known. */
export async function openRanges(store: Store, key: string, size?: number): Promise<Ranges> {
  const missing = () => new NoSuchFile(`there is no file ${store.location}/${key}`, 'check the path');
  const byteLength = size ?? (await sizeOf(store, key));
  if (byteLength === undefined) throw missing();
  return {
    byteLength,
    async slice(start, end = byteLength) {
      const bytes = start < end ? await store.getRange(key, start, end) : new Uint8Array();
      if (!bytes) throw missing();
      return new Uint8Array(bytes).buffer;
    },
  };
}

async function sizeOf(store: Store, key: string): Promise<number | undefined> {
  for await (const first of store.list(key)) return first.key === key ? first.size : undefined;
  return undefined;
}
