import { isBefore } from '../../event/order.js';
import type { Position } from '../../event/position.js';
import type { Change, Edit, Layout } from './change.js';
import type { Entry, Move } from './entry.js';

// What must be read, besides the entries of the keys that they name, before changes can be reduced.

export function earliestOf(changes: readonly Change[]): Position {
  return changes.reduce(
    (least, { edit }) => (isBefore(edit.position, least) ? edit.position : least),
    changes[0]?.edit.position ?? '',
  );
}

/** Where these entries' rows have gone since `earliest`. The entries there are needed too. */
export function onwardMoves(entries: readonly Entry[], earliest: Position): Move[] {
  return entries.flatMap(({ notes: { moves = [], where } = {} }) =>
    moves.filter(({ at }) => isBefore(earliest, at)).concat(where ?? []),
  );
}

/** The keys that a change may take its row from. What the table has under them is needed. */
export function keysLeftBy(
  { edit, vacates, lookup }: Change,
  layout: Layout,
  entries: Pick<ReadonlyMap<string, Entry>, 'get'>,
): Pick<Edit, 'key' | 'cells'>[] {
  const left = vacates ? [vacates] : [];
  const where = lookup && entries.get(lookup.before)?.notes?.where;
  if (!where || where.to === edit.key) return left;
  const cells = layout.columns.map((_, index) => where.toKey[layout.key.indexOf(index)]);
  return [...left, { key: where.to, cells }];
}
