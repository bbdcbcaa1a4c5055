export const DEFAULT_CONCURRENCY = 4;
export const DEFAULT_READ_CAPACITY = 1000;

/** What to load. It is the state machine's input. */
export interface BackfillRequest {
  readonly source: string;
  /** The most writes at once. */
  readonly concurrency?: number;
  /** A scan's cap, in read capacity units a second. */
  readonly readCapacity?: number;
  /** The key's attributes, which a full export does not name. */
  readonly key?: readonly string[];
  /** Take an export that is older than the pruned tombstones. */
  readonly force?: boolean;
  /** The names of the mappings to load. By default, all. */
  readonly only?: readonly string[];
}
