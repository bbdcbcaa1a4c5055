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
