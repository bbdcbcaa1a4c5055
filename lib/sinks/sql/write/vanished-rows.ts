// A cascade takes a row from the table and leaves its entry in the ledger. These find the changes that this could spoil.
import { groupBy } from '../../../event/collections.js';
import { isBefore, isSurelyBefore, sharePlace } from '../../../event/order.js';
import type { Position } from '../../../event/position.js';
import { type Entry, isGone } from '../../state/entry.js';
import { readEntries } from '../bookkeeping/ledger.js';
import type { Session } from '../database.js';
import { mayBeAboutRows } from '../failure.js';
import { readRows } from '../read/rows.js';
import { isCascadedTo, keyFollowsParent } from './cascades.js';
import { type KeyChange, rowKeyOf } from './edit.js';

const mayVanish = ({ layout, edit }: KeyChange) =>
  Boolean(edit.key) && !layout.childKey && isCascadedTo(layout);

/** The ledger's key for the row as it was before the change. */
export const oldKeyOf = ({ layout, edit, vacates = edit }: KeyChange) => layout.target.tag + vacates.key;

/** The position of the last change of a row that the ledger takes to be there, and otherwise empty. */
export const liveAt = (entry: Entry | undefined): Position => (entry && !isGone(entry) ? entry.newest : '');

/**
 * A new row under the key of one that the ledger takes to be there shows that a cascade has deleted that one. It
 * may not have done so here yet, and that row's children must not pass to the new one. `changes` are in order.
 */
export async function unloggedDeletes(
  database: Session,
  changes: readonly KeyChange[],
): Promise<KeyChange[]> {
  const own = changes.filter((change) => change.layout.target.deleteDepth && mayVanish(change));
  const isNewRow = ({ event, edit, vacates }: KeyChange) =>
    edit.kind === 'put' && (event.op === 'insert' || vacates);
  const entries = await readEntries(database, { tag: '' }, own.filter(isNewRow).map(rowKeyOf));
  const live = new Map(Array.from(entries, ([key, entry]) => [key, liveAt(entry)]));
  return own.flatMap((change) => {
    const { event, mapping, layout, committedAt, owner, edit, removal } = change;
    const last = live.get(rowKeyOf(change)) ?? '';
    if (isBefore(edit.position, last)) return [];
    live.delete(oldKeyOf(change));
    if (!removal) live.set(rowKeyOf(change), edit.position);
    if (!isNewRow(change) || !isSurelyBefore(last, edit.position) || sharePlace(last, edit.position))
      return [];
    const cells = edit.cells.map((cell, index) => (layout.key.includes(index) ? cell : undefined));
    const deletion = { ...edit, kind: 'delete' as const, cells, bytes: 0 };
    return { event, mapping, layout, committedAt, owner, removal: 'deleted', edit: deletion };
  });
}

/** The updates that need their row, for its other columns or its children, and that the table has none for. */
export async function rowlessUpdates(
  database: Session,
  changes: readonly KeyChange[],
): Promise<Set<KeyChange>> {
  const needsRow = ({ event, removal, edit, carries, layout }: KeyChange) =>
    event.op === 'update' && !removal && (edit.kind === 'patch' || carries || layout.target.deleteDepth);
  const updates = changes.filter((change) => needsRow(change) && mayVanish(change));
  const rowless = new Set<KeyChange>();
  for (const [layout, own] of groupBy(updates, (change) => change.layout)) {
    const keys = own.map(({ edit, vacates = edit }) => vacates.cells);
    // A key that the database cannot read is for the write to refuse.
    const rows = await readRows(database, layout, keys, layout.key).catch((error) =>
      mayBeAboutRows(error) ? keys : Promise.reject(error),
    );
    for (const [place, change] of own.entries()) if (!rows[place]) rowless.add(change);
  }
  return rowless;
}

/** Those of the `rowless` to which no earlier one of these changes may bring a row. */
export function stillRowless(changes: readonly KeyChange[], rowless: ReadonlySet<KeyChange>): KeyChange[] {
  if (!rowless.size) return [];
  const written = new Set<string>();
  let hasMovedParent = false;
  return changes.filter((change) => {
    const mayHaveCome = written.has(oldKeyOf(change)) || (hasMovedParent && keyFollowsParent(change.layout));
    const lacksRow = rowless.has(change) && !mayHaveCome;
    if (!lacksRow) written.add(rowKeyOf(change));
    hasMovedParent ||= Boolean(change.vacates && change.layout.target.cascadesKey);
    return lacksRow;
  });
}
