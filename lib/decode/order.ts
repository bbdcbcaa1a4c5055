import { hash } from 'node:crypto';
import { BadRecord } from '../event/errors.js';
import { memoize } from '../event/memoize.js';
import type { Rule } from '../event/order.js';
import { BY_LOG, offsetOf, SHARD_LETTERS } from '../event/order.js';
import { sortable } from '../event/position.js';
import type { Temporal } from '../event/temporal.js';
import type { EventFields } from '../event/wa-event.js';
import { WAEvent } from '../event/wa-event.js';

/** How a message came to us. */
export interface Delivery {
  /** The Kinesis sequence number, sub-sequence number and place in the message, as sortable text. */
  readonly order: string;
  /** From `shardDigest`. Sequence numbers compare only within a shard. */
  readonly shard: string;
  readonly partitionKey?: string;
  readonly arrival?: Temporal;
  readonly streamArn?: string;
}

/** What a message says about when its change was made. */
export interface Timing {
  /** The place in the source's log, as a run of sortable numbers. */
  readonly position?: string;
  /** Counts the changes of a transaction, and so orders those that share a position. */
  readonly count?: string;
  readonly time?: Temporal;
  /** `time` is from the source's log, not from the producer's clock. */
  readonly committed?: boolean;
  /** `time` rises from each change of a row to the next, so it can stand in for a position. */
  readonly timeOrders?: boolean;
  /** When the producer sent the message, where that is not `time`. */
  readonly sent?: Temporal;
  /** The row was read from the table, not from the log. */
  readonly load?: boolean;
  /** For a load at a position that open transactions have changes below: how long before `time` it may have been read. */
  readonly readSeconds?: number;
  readonly images?: string;
  /**
   * With the position, the time and the images, tells this change from the row's others. Without
   * this or a position, only the delivery can.
   */
  readonly serial?: string;
}

export type Ordering = Writable<
  Pick<EventFields, 'offset' | 'identityIsShared' | 'time' | 'timeIsCommit'>
> & {
  identity: string;
};

type Writable<T> = { -readonly [Name in keyof T]: T[Name] };

/** Assigns them one by one, which takes a tenth as long as spreading them. */
export function orderedEvent(order: Ordering, others: Omit<EventFields, keyof Ordering>): WAEvent {
  const fields = others as Writable<EventFields>;
  fields.offset = order.offset;
  fields.identity = order.identity;
  fields.identityIsShared = order.identityIsShared;
  fields.time = order.time;
  fields.timeIsCommit = order.timeIsCommit;
  return new WAEvent(fields);
}

export function ordering(timing: Timing, delivery: Delivery): Ordering {
  const { position, count, time, load, images, readSeconds, sent = time ?? delivery.arrival } = timing;
  const clock = sent ? sent.seconds * 1000 + sent.nanos / 1e6 : 0;
  const offset = offsetOf({
    rule: ruleFor(timing),
    log: position,
    time: timing.timeOrders ? sortable(microsOf(time)) : undefined,
    // At one position, a loaded row comes before the changes.
    tie: (load ? '0' : '1') + (count ? sortable(count) : ''),
    arrival: delivery.order,
    clock,
    shard: delivery.shard,
    images,
    coversUntil: readSeconds === undefined ? undefined : clock - readSeconds * 1000,
  });
  return {
    offset,
    identity: identityOf(timing, delivery),
    identityIsShared: true,
    time: time ?? delivery.arrival,
    timeIsCommit: Boolean(time && (timing.committed || !position)),
  };
}

function ruleFor({ position, load, readSeconds, images, timeOrders }: Timing): Rule {
  if (load && (!position || readSeconds !== undefined)) return position ? 'snapshot' : 'load';
  return images ? 'images' : position || timeOrders ? 'log' : 'arrival';
}

/** Event ids are made from this and are stored, so it must never change. */
export function identityOf({ position, time, load, serial, timeOrders }: Timing, delivery: Delivery): string {
  const phase = load ? '0' : '1';
  if (position !== undefined) return `2${position}${phase} ${serial ?? ''}`;
  const known = `1${sortable(microsOf(time, load && !timeOrders ? 3600 : 0))}${phase}`;
  return serial === undefined ? known + delivery.order : `${known} ${serial}`;
}

function microsOf(time: Temporal | undefined, lessSeconds = 0): string {
  if (!time || time.seconds < lessSeconds) return '0';
  return String(time.seconds - lessSeconds) + String(1e6 + Math.floor(time.nanos / 1000)).slice(1);
}

/** Whether the source's log position orders this offset. */
export function hasPosition(offset: string): boolean {
  return offset.startsWith(BY_LOG);
}

export function sequenceOrder(sequenceNumber: unknown): string {
  if (typeof sequenceNumber === 'string') return sortable(sequenceNumber);
  throw new BadRecord('the Kinesis record has no sequence number', 'pass records as Lambda delivers them');
}

export const shardDigest = memoize((name: string) =>
  String.fromCharCode(
    ...hash('sha256', name, 'buffer')
      .subarray(0, SHARD_LETTERS)
      .map((byte) => 97 + (byte & 15)),
  ),
);

/** The delivery of one of several messages or rows that came together. */
export function partOf(delivery: Delivery, index: number): Delivery {
  const { order, shard, partitionKey, arrival, streamArn } = delivery;
  return { order: order + sortable(index), shard, partitionKey, arrival, streamArn };
}
