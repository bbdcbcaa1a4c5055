import { BadRecord } from '../event/errors.js';
import type { Position } from '../event/position.js';
import type { Operation, WAEvent } from '../event/wa-event.js';
import type { Scope } from './expression/scope.js';
import type { Identities } from './identity.js';
import type { MappedRow, RowReader } from './row-reader.js';

/** What all the changes of one projection and wire format share. */
export interface ChangeContext {
  readonly reader: RowReader;
  readonly identities: Identities;
}

/**
 * What one event means for one target, once a mapping has been applied. Every sink takes these.
 * Ids and old values are worked out only when asked for, and asking never throws `BadRecord`.
 */
export class RowChange {
  /** The event's position, in the era that the mapping's `restartedAt` gives it. */
  position: Position;
  /** Indexes of the columns that keep their value. Any other undefined column is null. */
  unchanged: readonly number[] | undefined;
  /** For an update that changed the target's key: a row that holds just the key that it had. */
  oldKey: MappedRow | undefined;
  /**
   * For a mapping that explodes a list: one whole row for each element, which together replace the
   * parent's earlier ones. `row` and `before` then hold just the parent's columns. For a delete,
   * the elements of the old list, where the source gave it.
   */
  children: readonly MappedRow[] | undefined;
  /** For an update that explodes a list: the rows of the old list, where the source gave it. */
  childrenBefore: readonly MappedRow[] | undefined;
  /** A delete whose old values fail `where`. If the row ever passed, an earlier update took it out. */
  wasFilteredOut = false;
  /** A later truncate of the source has removed the row. */
  isTruncated = false;
  #id: string | undefined;
  #before: MappedRow | undefined;

  constructor(
    /** As it was decoded. Its values are not masked, so sinks must write none of them. */
    readonly event: WAEvent,
    /** A row that leaves the mapping's filter is a delete, whatever the event was. */
    readonly op: Operation,
    /** The new row; for a delete, the old values that the source gave. */
    readonly row: MappedRow,
    private readonly context: ChangeContext,
    /** The event with its columns named, before masking. */
    private readonly named: WAEvent,
    /** The event's own row, masked. */
    private readonly scope: Scope,
  ) {
    this.position = context.identities.positionOf(event);
  }

  /** The event's id, taken after masking and in the position's era. */
  id(): string {
    this.#id ??= this.context.identities.idOf(this.named, this.scope.event as WAEvent);
    return this.#id;
  }

  /** An id that covers the row's values too, and so tells apart two reads of a row that has changed. */
  versionId(): string {
    const covering = (event: WAEvent) => event.with({ identityIsShared: true });
    return this.context.identities.idOf(covering(this.named), covering(this.scope.event as WAEvent));
  }

  /** A digest of the source table and the source row's key, where the wire names that key. */
  sourceKey(when: 'before' | 'after' = this.op === 'delete' ? 'before' : 'after'): string | undefined {
    return this.context.identities.sourceKeyOf(this.named, when);
  }

  /** An update's old values, where the source gave any. Undefined cells are unknown. */
  get before(): MappedRow | undefined {
    const old = this.#before || this.op !== 'update' ? undefined : this.scope.before;
    if (old) this.#before = this.context.reader.readBeside(old, this.row);
    return this.#before;
  }
}

export function missingKey(column: string): BadRecord {
  return new BadRecord(
    `the key column "${column}" has no value`,
    'have the source send it, with before images for deletes, or change keyColumns',
  );
}
