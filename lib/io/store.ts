export interface StoredObject {
  readonly key: string;
  readonly size: number;
  readonly modified: Date;
}

/** Objects under a folder or an S3 prefix. Keys are relative to it and use `/`. */
export interface Store {
  /** The folder or `s3://` address, for messages. */
  readonly location: string;
  /** Writes the whole object or nothing. */
  put(key: string, body: Uint8Array | string | AsyncIterable<Uint8Array>): Promise<void>;
  /** Undefined when there is no such object. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** In key order. */
  list(prefix: string): AsyncIterable<StoredObject>;
  /** Succeeds when there is no such object. */
  delete(key: string): Promise<void>;
}
