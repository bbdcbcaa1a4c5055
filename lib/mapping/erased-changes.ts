import { toJson } from '../event/json.js';
import { isList, isStruct, Json, type Value } from '../event/value.js';
import type { WAEvent } from '../event/wa-event.js';
import { columnRulesOf } from './column-rules.js';
import type { TableErasures } from './erasures.js';
import { maskerOf } from './mask/masker.js';
import { fold } from './names.js';
import { foldedSteps, isIndex, opened, overlap, stepsOf } from './path.js';
import type { Projection } from './projection.js';
import type { RowChange } from './row-change.js';
import type { Mapping } from './settings.js';
import type { Slot } from './slots.js';

interface Target {
  readonly route: { readonly mapping: Mapping };
  readonly projection: Projection;
  readonly filled?: ReadonlySet<string>;
}

/** As `Projection.apply`, less what has been erased since the event. `erased` when that leaves nothing. */
export function whatSurvives(
  event: WAEvent,
  erasures: TableErasures,
  target: Target,
): RowChange | undefined | 'erased' {
  const { route, projection, filled } = target;
  const { mapping } = route;
  const tokenise = mapping.hashKeySecret === undefined ? undefined : projection.tokenise;
  const { beforeImage } = event;
  const own = erasures.covering(event, tokenise);
  const old = beforeImage ? erasures.covering(event, tokenise, 'before') : own;
  if (own && old) return 'erased';

  // An update of the key, of which one side is erased, still does its work on the other.
  const keyParts = Object.entries(event.image).filter(([name]) => own?.columns.includes(name));
  const image = { ...Object.fromEntries(keyParts), ...beforeImage };
  const change = projection.apply(
    own ? event.with({ op: 'delete', image, beforeImage: undefined }) : event,
    filled,
  );
  if (old && change?.op === 'delete') return 'erased';
  if (old) change?.forgetOldRow();

  // If the source deletes the row only afterwards, that record's old values are the erased ones.
  const ever = event.op === 'delete' && erasures.covering(event.with({ time: undefined }), tokenise);
  if (change && ever) keepOnlyKey(change, target, ever.columns);

  for (const column of erasures.clearedIn(event)) {
    // What a mask has made of the value is safe, and is what a reload is for.
    if (change && !maskerOf(mapping).covering(column))
      clear(change, slotsHolding(column, mapping, projection));
  }
  return change;
}

/** A slot that is made from a source column or a dotted path. */
export interface Holding {
  readonly slot: Slot;
  /** Where in the slot's document the value is. Empty if all of the slot goes with it. */
  readonly path: readonly string[];
}

/** The names in a dotted path, which leads into every element of a list. */
export const namesIn = (path: string) => stepsOf(path).filter((step, at) => at === 0 || !isIndex(step));

export function slotsHolding(column: string, mapping: Mapping, projection: Projection): Holding[] {
  const { sourcePathsOf, originsOf } = columnRulesOf(mapping);
  const wanted = foldedSteps(column);
  const isInList = wanted.length > foldedSteps(mapping.explode?.from ?? '').length;
  return [...projection.slots.values()].flatMap((slot): Holding[] => {
    if (slot.isRest) return [{ slot, path: namesIn(column) }];
    // A bare name may be the parent's column, which stays when the whole list is cleared.
    const paths = slot.reads.flatMap((read) => [
      ...sourcePathsOf(read).slice(0, isInList ? 2 : 1),
      ...(slot.isElement ? [] : originsOf(read)),
    ]);
    const read = paths.map(foldedSteps).find((steps) => overlap(steps, wanted));
    return read ? [{ slot, path: slot.declared?.expression ? [] : namesIn(column).slice(read.length) }] : [];
  });
}

function keepOnlyKey(change: RowChange, { route, projection }: Target, sourceKey: readonly string[]): void {
  const copies = sourceKey.flatMap((column) => slotsHolding(column, route.mapping, projection));
  const isKept = (slot: Slot) =>
    slot.isKey || isAboutChange(slot) || copies.some((each) => each.slot === slot && !slot.isRest);
  for (const [index, slot] of projection.slots) if (!isKept(slot)) change.row[index] = undefined;
  change.children = undefined;
}

/** Such as a constant, or the change's time. */
const isAboutChange = ({ declared, reads }: Slot) =>
  declared?.expression?.reads.has('unnamed') === false && !reads.length;

function clear({ row, before, children, childrenBefore }: RowChange, holdings: readonly Holding[]): void {
  for (const cells of [row, before ?? [], ...(children ?? []), ...(childrenBefore ?? [])]) {
    for (const { slot, path } of holdings) {
      const value = cells[slot.index];
      if (value !== undefined && !slot.isKey) cells[slot.index] = withoutPath(value, path);
    }
  }
}

/** A value without what `path` leads to, so null for an empty path. The same value if nothing is there. */
export function withoutPath(value: Value, path: readonly string[]): Value {
  const [name, ...deeper] = path;
  if (name === undefined) return null;
  const document = opened(value);
  let left = document;
  if (isList(document)) {
    const items = document.map((item) => withoutPath(item, path));
    if (items.some((item, at) => item !== document[at])) left = items;
  } else if (isStruct(document)) {
    const members = Object.entries(document).map(
      ([each, member]) => [each, fold(each) === fold(name) ? withoutPath(member, deeper) : member] as const,
    );
    const kept = members.filter(([each, member]) => member !== null || document[each] === null);
    if (members.some(([each, member]) => member !== document[each])) left = Object.fromEntries(kept);
  }
  if (left === document) return value;
  if (value instanceof Json) return new Json(toJson(left));
  return typeof value === 'string' ? toJson(left) : left;
}
