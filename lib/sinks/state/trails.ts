import {
  extended,
  IMPRINT_LENGTH,
  type Lateness,
  latenessOf,
  startsFrom,
  UNIQUE,
} from '../../event/imprint.js';
import { arrivalClockOf, isBefore } from '../../event/order.js';
import type { Position } from '../../event/position.js';
import type { Change, Edit, Layout } from './change.js';
import type { Entry } from './entry.js';
import { isGone } from './entry.js';
import type { Outcome } from './outcome.js';

// What becomes of a change that only arrival orders, when its imprint shows that it came late.

const imprintOn = ({ imprint = '' }: Change, isOldKey: boolean) =>
  isOldKey ? imprint.slice(IMPRINT_LENGTH) : imprint.slice(0, IMPRINT_LENGTH);

function latenessAt(
  { newest, trail, notes }: Entry,
  position: Position,
  imprint: string,
): Lateness | undefined {
  if (!trail || !imprint) return undefined;
  if (position === newest) return notes?.doubted === position ? 'late' : undefined;
  // Reading positions is slow, and nearly every change is unseen and starts from the one before.
  if (startsFrom(imprint, trail) !== false && !trail.includes(imprint)) return undefined;
  const [clock, held] = [arrivalClockOf(position), arrivalClockOf(newest)];
  if (clock === undefined || held === undefined || isBefore(position, newest)) return undefined;
  return latenessOf(imprint, trail, clock - held);
}

export interface LateVerdict {
  /** Which of the change's keys are written all the same. */
  readonly writes?: 'new' | 'old' | 'all';
  /** It may yet turn out to be next, or a restarted producer may send the newer changes again. Else it is stale. */
  readonly waits: boolean;
}

/** Undefined for a change that is in time. `own` and `old` are the entries of its keys, where they are its row's. */
export function verdictOnLateness(
  change: Change,
  { target, childKey }: Layout,
  position: Position,
  own?: Entry,
  old?: Entry,
): LateVerdict | undefined {
  const [imprint, oldImprint] = [imprintOn(change, false), imprintOn(change, true)];
  const [here, there] = [
    own && latenessAt(own, position, imprint),
    old && latenessAt(old, position, oldImprint),
  ];
  if (!here && !there) return undefined;
  const waits = here === 'late' || there === 'late';
  if (position === own?.newest || position === old?.newest) return { waits };
  // The children that a restarted producer sends again need their parent back, and its cascades repeated.
  if ((target.deleteDepth || target.cascadesKey) && (change.removal || old || !own || isGone(own)))
    return { writes: 'all', waits: true };
  if (!old || (here && there)) return { waits };
  if (change.carries && (childKey || change.carries.columns.length > 0)) return { waits: true };
  // A key change may be late for just one of its keys. Any insert seems in time for a key that is free.
  if (here) return { writes: isInTime(old, oldImprint) ? 'old' : undefined, waits };
  return { writes: imprint.startsWith(UNIQUE) && own && isInTime(own, imprint) ? 'new' : undefined, waits };
}

const isInTime = ({ trail }: Entry, imprint: string) =>
  trail !== undefined && (trail.startsWith(imprint) || startsFrom(imprint, trail) !== false);

/** Notes an edit that is about to become its entry's newest. */
export function noteImprint(outcome: Outcome, change: Change, edit: Edit, isOldKey: boolean): void {
  const { entry } = outcome;
  const imprint = imprintOn(change, isOldKey);
  if (edit.isCarried) return;
  if (entry.notes?.doubted && entry.notes.doubted !== edit.position) entry.notes.doubted = undefined;
  if (!imprint) {
    // A repair keeps its row's place, and so its trail.
    if (change.event.op === 'truncate' || isOldKey || arrivalClockOf(edit.position) === undefined)
      entry.trail = undefined;
    return;
  }
  if (entry.trail && change.committedAt <= entry.committedAt && startsFrom(imprint, entry.trail) === false)
    outcome.isUnlinked = true;
  entry.trail = extended(entry.trail, imprint);
}
