import { BadRecord } from '../event/errors.js';
import { sortable } from '../event/position.js';
import type { Temporal } from '../event/temporal.js';
import type { EventFields } from '../event/wa-event.js';

// An offset's first character is its rank: 0 for our own scans and exports, then these. Offsets are
// stored, so all of this file is part of the format.
const BY_TIME = '1';
export const BY_POSITION = '2';

/** How a message came to us. */
export interface Delivery {
  /** The Kinesis sequence number, sub-sequence number and place in the message, as sortable text. */
  readonly order: string;
  readonly partitionKey?: string;
  readonly arrival?: Temporal;
  readonly streamArn?: string;
}

/** What a message says about when its change was made. */
export interface Timing {
  /** The place in the source's log, as a run of sortable numbers. */
  readonly position?: string;
  readonly time?: Temporal;
  /** `time` is from the source's log, not from the producer's clock. */
  readonly committed?: boolean;
  /** The row was read from the table, not from the log. */
  readonly load?: boolean;
  /**
   * With the position, the time and the images, tells this change from the row's others. Without
   * this or a position, only the delivery can.
   */
  readonly serial?: string;
  /** The producer sends loaded rows in order with its changes, so `time` ranks them as it is. */
  readonly inOrder?: boolean;
}

/**
 * A row is stamped when it is sent, but was read when its load began, and changes since then bear
 * earlier times. So, without a position, it ranks below the changes of the hour before.
 */
const LOAD_STALENESS = 3600;

export type Ordering = Pick<EventFields, 'offset' | 'identityIsShared' | 'time' | 'timeIsCommit'> & {
  identity: string;
};

/** Orders by position, else by time. Then loads come before changes, and delivery breaks ties. */
export function ordering(timing: Timing, delivery: Delivery): Ordering {
  const { position, time, load = false, serial } = timing;
  const staleness = load && !position && !timing.inOrder ? LOAD_STALENESS : 0;
  const phase = load ? '0' : '1';
  const clock = sortable(microsOf(time, staleness));
  const known = position === undefined ? BY_TIME + clock + phase : BY_POSITION + position + phase;
  // Joined, because added strings stay a tree of their pieces, which the garbage collector must walk.
  const offset = [known, position === undefined ? '' : clock, delivery.order].join('');
  const recognisable = position !== undefined || serial !== undefined;
  return {
    offset,
    identity: recognisable ? [offset.slice(0, known.length), serial].join(' ') : offset,
    identityIsShared: true,
    time: time ?? delivery.arrival,
    timeIsCommit: Boolean(timing.committed && time && !load),
  };
}

/** Whether the source's log position orders this offset. */
export function hasPosition(offset: string): boolean {
  return offset.startsWith(BY_POSITION);
}

function microsOf(time: Temporal | undefined, staleness: number): string {
  if (!time || time.seconds < staleness) return '0';
  return String(time.seconds - staleness) + String(1e6 + Math.floor(time.nanos / 1000)).slice(1);
}

export function sequenceOrder(sequenceNumber: unknown): string {
  if (typeof sequenceNumber === 'string') return sortable(sequenceNumber);
  throw new BadRecord('the Kinesis record has no sequence number', 'pass records as Lambda delivers them');
}

/** The delivery of one of several messages or rows that came together. */
export function partOf(delivery: Delivery, index: number): Delivery {
  const { order, partitionKey, arrival, streamArn } = delivery;
  return { order: order + sortable(index), partitionKey, arrival, streamArn };
}
