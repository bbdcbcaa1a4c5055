import type { Position } from '../event/position.js';
import type { Value } from '../event/value.js';
import type { Operation, WAEvent } from '../event/wa-event.js';

/** Coerced values in the order of a `Schema`'s columns. Undefined where the image has no such column. */
export type MappedRow = (Value | undefined)[];

/** What one event means for one target, once a mapping has been applied. Every sink takes these. */
export interface RowChange {
  /** The event as it was decoded. Its values are not masked: sinks read only its time and table. */
  readonly event: WAEvent;
  /** A row that leaves the mapping's filter is a delete, whatever the event was. */
  readonly op: Operation;
  /** The event's position, in the era that the mapping's `restartedAt` gives it. */
  readonly position: Position;
  /** The event's id, taken after masking and in the same era. Computed when asked. */
  id(): string;
  /** A digest of the source table and the source row's key, where the wire names that key. */
  sourceKey(): string | undefined;
  /** The new row; for a delete, the old values that the source gave. */
  readonly row: MappedRow;
  /** Indexes of the columns that keep their value. Any other undefined column is null. */
  readonly unchanged?: readonly number[];
  /** An update's old values, where the source gave any. Undefined cells are unknown. */
  readonly before?: MappedRow;
  /**
   * For a mapping that explodes a list: one whole row for each element, which together replace the
   * parent's earlier ones. `row` and `before` then hold just the parent's columns. For a delete,
   * the elements of the old list, where the source gave it.
   */
  readonly children?: readonly MappedRow[];
  /** For an update that explodes a list: the rows of the old list, where the source gave it. */
  readonly childrenBefore?: readonly MappedRow[];
}
