import { groupBy } from '../../../event/collections.js';
import { digest } from '../../../event/digest.js';
import type { KeyChange } from './edit.js';

// Debezium sends a change of a row's key as a delete and an insert, which share a place in the log.

const maySplit = ({ event, layout, lookup }: KeyChange) =>
  event.table.format.isKeyChange && layout.updatesKeys && layout.mode === 'replicate' && !lookup;

/** Lets an insert take over the row that its other half has deleted. A half that may have come alone is marked. */
export function joinHalves(changes: KeyChange[]): void {
  const deletes = groupBy(
    changes.filter((change) => change.removal === 'deleted' && maySplit(change)),
    ({ event }) => event.fields.identity,
  );
  for (let place = 0; deletes.size && place < changes.length; place++) {
    const change = changes[place] as KeyChange;
    if (change.event.op !== 'insert' || change.removal || !maySplit(change)) continue;
    const previous = changes[place - 1];
    const first = isFirstHalf(previous, change)
      ? previous
      : firstHalfAmong(deletes.get(change.event.fields.identity), change);
    if (first) changes[place] = { ...change, vacates: first.edit };
  }

  if (!changes.some(mayLoseChildren)) return;
  const atRisk = [...changes.entries()].filter(([, change]) => mayLoseChildren(change));
  const placeOf = ({ event, mapping }: KeyChange) =>
    `half ${mapping} ${event.table.name} ${event.fields.identity}`;
  for (const [text, own] of groupBy(atRisk, ([, change]) => placeOf(change))) {
    if (new Set(own.map(([, { event }]) => event.op)).size > 1) continue;
    for (const [place, change] of own) changes[place] = { ...change, half: digest(text) };
  }
}

function firstHalfAmong(deletes: readonly KeyChange[] | undefined, insert: KeyChange): KeyChange | undefined {
  const last = deletes?.findLast(({ layout }) => layout === insert.layout);
  return isFirstHalf(last, insert) ? last : undefined;
}

function isFirstHalf(half: KeyChange | undefined, { event, layout, edit, owner }: KeyChange) {
  return (
    half?.removal === 'deleted' &&
    half.layout === layout &&
    half.owner.origin === owner.origin &&
    half.edit.key !== edit.key &&
    half.event.time?.seconds === event.time?.seconds &&
    event.table.format.isKeyChange?.(half.event, event)
  );
}

/** Whether its cascade as a delete would take rows that the source does not send again. */
function mayLoseChildren(change: KeyChange): boolean {
  const { layout, event } = change;
  const { cascadesKey, deleteDepth = 0 } = layout.target;
  if (!cascadesKey || deleteDepth < (event.table.format.omitsCascades ? 1 : 2) || !maySplit(change))
    return false;
  return (event.op === 'insert' || event.op === 'delete') && event.fields.identity !== undefined;
}
