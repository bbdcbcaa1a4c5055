import type { Mark } from '../../event/order.js';
import { compare, isBefore, lacksLink, showsRestart } from '../../event/order.js';
import type { Position } from '../../event/position.js';
import { markAt } from '../../mapping/row-change.js';
import type { Change, Edit } from './change.js';
import type { Entry } from './entry.js';
import { isGone, notesOf } from './entry.js';
import type { Outcome } from './outcome.js';
import { outranks } from './outcome.js';
import type { Reason } from './reasons.js';
export const markOf = ({ newest, committedAt }: Entry): Mark => ({ position: newest, seconds: committedAt });

/** Why an edit cannot be judged against its own row's entry. */
export function objectionTo(
  { event, removal, filter, vacates }: Change,
  { position, rows, kind }: Edit,
  entry: Entry,
): Reason | undefined {
  if (entry.newest === '') return undefined;
  if (position.includes('zx') && lacksLink(position, entry.base)) return 'unlinked';
  if (!isBefore(position, entry.newest)) return undefined;
  if (showsRestart(markAt(position, event), markOf(entry))) return 'restarted';
  if (rows && entry.patches?.size && (entry.state === 'p' || isBefore(entry.base, position)))
    return 'lateList';
  const isDuring = ([since, until]: [Position, Position]) =>
    isBefore(since, position) && isBefore(position, until);
  const mayBringIn = !removal && (filter !== 'undecided' || vacates);
  if (mayBringIn && entry.notes?.leftWhileOut?.some(isDuring)) return 'enteredLate';
  const forgotten = entry.notes?.moves?.[0]?.after;
  return forgotten && kind !== 'delete' && isBefore(position, forgotten) ? 'keyReused' : undefined;
}

export function mayShowRestart({ committedAt, edit }: Change, entry: Entry): boolean {
  return entry.committedAt > 0 && committedAt > entry.committedAt && isBefore(edit.position, entry.newest);
}

const MAX_LEFT_WHILE_OUT = 16;

/** The key change was left out on the word of an older change, and one between the two may yet let the row in. */
export function noteLeftWhileOut(entry: Entry, position: Position): void {
  const spans = entry.notes?.leftWhileOut ?? [];
  if (isBefore(entry.base, position)) spans.push([entry.base, position]);
  // Joining the oldest two can only refuse more.
  if (spans.length > MAX_LEFT_WHILE_OUT) spans.splice(0, 2, [spans[0]?.[0] ?? '', spans[1]?.[1] ?? '']);
  if (spans.length) notesOf(entry).leftWhileOut = spans;
}

const MAX_OUT_AT = 4;

/** A soft delete's mark does not say whether the row was deleted or kept out, or since when. */
export function noteOut(entry: Entry, position?: Position): void {
  const all = new Set((entry.notes?.outAt ?? []).concat(position ?? []));
  const since = [...all].filter((at) => !outranks(entry, at)).sort(compare);
  if (since.length || entry.notes)
    notesOf(entry).outAt = since.length ? since.slice(0, MAX_OUT_AT) : undefined;
}

/** Whether a marked row would keep values that were written only because this change had not yet arrived. */
export function leavesTooLate(
  { event, edit }: Change,
  { entry, isMarked }: Outcome,
  names: readonly string[],
) {
  if (outranks(entry, edit.position) || (isMarked && event.op === 'update')) return false;
  return names.some((name) => isBefore(edit.position, entry.patches?.get(name) ?? ''));
}

/** Whether a change whose record leaves the filter in doubt may be written. Undefined if it may. */
export function admit(
  { filter, removal }: Change,
  edit: Edit,
  outcome: Outcome,
  isOwn: boolean,
): Reason | 'leftOut' | undefined {
  const { entry, isMarked } = outcome;
  const isIn = isOwn && entry.newest !== '' && !isGone(entry);
  if (removal) return isIn ? undefined : 'leftOut';
  if (isOwn && outranks(entry, edit.position)) return undefined;
  const wasOut = entry.notes?.outAt?.some((at) => isBefore(at, edit.position));
  if (isIn && !wasOut && !(isMarked && isBefore(entry.newest, edit.position))) return undefined;
  if (
    !isOwn ||
    !(
      isMarked ||
      wasOut ||
      entry.state === 'x' ||
      (entry.state === 'y' && !isBefore(entry.newest, edit.position))
    )
  )
    return 'notLetIn';
  return filter === 'passes' ? 'entersInPart' : 'leftOut';
}

/**
 * Notes a lone half in the entry of its place, and says whether the other has been there. The entry is a
 * tombstone, so it is pruned, and each half has its own origin, so the database contests the second.
 */
export function meetsOtherHalf(change: Change, outcome: Outcome): boolean {
  const { entry } = outcome;
  const origin = change.event.op === 'delete' ? 1 : 2;
  if (entry.origin) return entry.origin !== origin;
  Object.assign(entry, { state: 'd', base: change.edit.position, newest: change.edit.position, origin });
  outcome.change = change;
  return false;
}
