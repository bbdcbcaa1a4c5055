import type { Diagnosis } from '../event/errors.js';
import { BadRecord } from '../event/errors.js';
import type { Mark } from '../event/order.js';
import { isBefore, RESTARTED, sharePlace, showsRestart } from '../event/order.js';
import type { Position } from '../event/position.js';
import { justAfter, readTimeOf } from '../event/position.js';
import { nowSeconds } from '../event/temporal.js';
import type { WAEvent } from '../event/wa-event.js';
import { whatSurvives } from './erased-changes.js';
import { type Erasures, secondsOf } from './erasures.js';
import type { Projection } from './projection.js';
import type { Route } from './route.js';
import type { RowChange } from './row-change.js';

export interface Rejection {
  readonly event: WAEvent;
  readonly mapping: string;
  readonly reason: Diagnosis;
  /** It may only be early, so it is tried again without the user. */
  readonly waiting?: boolean;
  /** The signs of the writes that may free it; see `SinkResult.signs`. Without them, any write may. */
  readonly awaits?: readonly string[];
}

/** What became of some events. Each is counted once for each mapping that it went through. */
export interface Tally {
  applied: number;
  /** Already written, or older than what is. */
  stale: number;
  leftOut: number;
  readonly rejected: Rejection[];
}

/** Where one route's changes go. This is all that a sink supplies to have its events mapped. */
export interface ChangeTarget {
  readonly route: Route;
  readonly projection: Projection;
  /** The columns that a source has filled, where the target may have others of its own. */
  readonly filled?: ReadonlySet<string>;
  /** What has been erased from the place that the target is in. */
  readonly erasures: Erasures;
  /** A truncate removed every change below it. This is the latest that the target has taken, those just added included. */
  lastTruncate(): Mark | undefined;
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
      const { route, projection, filled } = target;
      let truncate = target.lastTruncate();
      const erased = truncates ? undefined : target.erasures.of(route.table);
      for (const event of route.events) {
        if ((event.op === 'truncate') !== truncates) continue;
        try {
          const mayBeErased = erased && (event.op === 'delete' || secondsOf(event) < erased.until);
          const change = mayBeErased ? whatSurvives(event, erased, target) : projection.apply(event, filled);
          if (change === 'erased') {
            tally.stale++;
            continue;
          }
          if (truncates) truncate = target.lastTruncate();
          // A truncate that is sent again keeps its first position, or it would remove the rows loaded since.
          if (truncates && change && truncate && sharePlace(change.position, truncate.position))
            change.position = truncate.position;
          if (change && truncate && isBefore(change.position, truncate.position))
            rankAgainst(truncate, change);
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

/** For a change that ranks below a truncate. */
function rankAgainst(truncate: Mark, change: RowChange): void {
  const { op, time } = change.event;
  if (readTimeOf(change.position) !== undefined && op === 'snapshot') {
    const position = time && afterTruncate(truncate, { position: change.position, seconds: time.seconds });
    if (position) change.position = position;
    else change.isTruncated = true;
  } else if (showsRestart(change.mark, truncate)) throw new BadRecord(RESTARTED);
  else change.isTruncated = true;
}

/**
 * A position above a truncate, for a row that ranks below it and yet was read after it. Our own scans and
 * exports have no place in the log, so their time says which side of it they are on.
 */
export function afterTruncate(truncate: Mark, { position, seconds }: Mark): Position | undefined {
  const isLater = readTimeOf(position) !== undefined && seconds >= truncate.seconds;
  return isLater ? justAfter(truncate.position, position) : undefined;
}

export function laterTruncate(last: Mark | undefined, change: RowChange): Mark {
  const { position, event } = change;
  return last && !isBefore(last.position, position)
    ? last
    : { position, seconds: event.time?.seconds ?? nowSeconds() };
}
