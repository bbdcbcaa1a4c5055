import type { Diagnosis } from '../event/errors.js';
import { BadRecord } from '../event/errors.js';
import type { Position } from '../event/position.js';
import { justAfter } from '../event/position.js';
import { nowSeconds } from '../event/temporal.js';
import type { WAEvent } from '../event/wa-event.js';
import type { Projection } from './projection.js';
import type { Route } from './route.js';
import type { RowChange } from './row-change.js';

export interface Rejection {
  readonly event: WAEvent;
  readonly mapping: string;
  readonly reason: Diagnosis;
  /** It may only be early, so it is tried again without the user. */
  readonly waiting?: boolean;
}

/** What became of some events. Each is counted once for each mapping that it went through. */
export interface Tally {
  applied: number;
  /** Already written, or older than what is. */
  stale: number;
  leftOut: number;
  readonly rejected: Rejection[];
}

/** A truncate of a source table removed every change below `position`. */
export interface Truncate {
  readonly position: Position;
  /** When, by the source's clock. */
  readonly seconds: number;
}

/** Where one route's changes go. This is all that a sink supplies to have its events mapped. */
export interface ChangeTarget {
  readonly route: Route;
  readonly projection: Projection;
  /** The latest truncate that the target has taken, those just added included. */
  lastTruncate(): Truncate | undefined;
  /** Takes a change, and says how to count it. Throws `BadRecord` for one that the target cannot hold. */
  add(change: RowChange): 'applied' | 'stale' | 'leftOut';
}

export function emptyTally(): Tally {
  return { applied: 0, stale: 0, leftOut: 0, rejected: [] };
}

/** The one loop that turns events into changes, for every sink and every preview of one. */
export function mapRoutes(targets: readonly ChangeTarget[], tally = emptyTally()): Tally {
  // Truncates go first, since they decide what the other changes come to.
  for (const truncates of [true, false]) {
    for (const target of targets) {
      const { route, projection } = target;
      const truncate = truncates ? undefined : target.lastTruncate();
      for (const event of route.events) {
        if ((event.op === 'truncate') !== truncates) continue;
        try {
          const change = projection.apply(event);
          if (change && truncate && change.position < truncate.position) rankAgainst(truncate, change);
          tally[change ? target.add(change) : 'leftOut']++;
        } catch (error) {
          if (!(error instanceof BadRecord)) throw error;
          tally.rejected.push({ event, mapping: route.mapping.name, reason: error });
        }
      }
    }
  }
  return tally;
}

/** A snapshot has no place in the source's log, so its time says which side of the truncate it is on. */
function rankAgainst({ position, seconds }: Truncate, change: RowChange): void {
  const { op, time } = change.event;
  if (op === 'snapshot' && time && time.seconds >= seconds)
    change.position = justAfter(position, change.position);
  else change.isTruncated = true;
}

export function laterTruncate(last: Truncate | undefined, { position, event }: RowChange): Truncate {
  return last && last.position >= position
    ? last
    : { position, seconds: event.time?.seconds ?? nowSeconds() };
}
