import { toJson } from '../event/json.js';
import { isStruct, Json, type Value } from '../event/value.js';
import type { WAEvent } from '../event/wa-event.js';
import { rootOf } from './column-rules.js';
import type { TableErasures } from './erasures.js';
import { maskerOf } from './mask/masker.js';
import { fold } from './names.js';
import { opened } from './path.js';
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
  { route: { mapping }, projection, filled }: Target,
): RowChange | undefined | 'erased' {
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
  if (change && ever) keepOnlyKey(change, projection, ever.columns);

  for (const column of erasures.clearedIn(event)) {
    // What a mask has made of the value is safe, and is what a reload is for.
    if (change && !maskerOf(mapping).covering(column))
      clear(change, slotsHolding(projection, column), column);
  }
  return change;
}

/** The slots that are made from a source column, and the `restColumn`, which may have it as a member. */
export function slotsHolding(projection: Projection, column: string): Slot[] {
  return [...projection.slots.values()].filter(
    ({ index, reads, isRest }) =>
      isRest ||
      [...reads.map(rootOf), ...projection.sourcesOf(index)].some((name) => fold(name) === fold(column)),
  );
}

function keepOnlyKey(change: RowChange, projection: Projection, sourceKey: readonly string[]): void {
  const copies = sourceKey
    .flatMap((column) => slotsHolding(projection, column))
    .filter(({ isRest }) => !isRest);
  for (const [index, slot] of projection.slots)
    if (!slot.isKey && !copies.includes(slot) && !isAboutChange(slot)) change.row[index] = undefined;
  change.children = undefined;
}

/** Such as a constant, or the change's time. */
const isAboutChange = ({ declared, reads }: Slot) =>
  declared?.expression?.reads.has('unnamed') === false && !reads.length;

function clear({ row, before, children, childrenBefore }: RowChange, slots: readonly Slot[], column: string) {
  for (const cells of [row, before ?? [], ...(children ?? []), ...(childrenBefore ?? [])]) {
    for (const { index, isRest, isKey } of slots) {
      const value = cells[index];
      if (value !== undefined && !isKey) cells[index] = isRest ? withoutMember(value, column) : null;
    }
  }
}

/** The same value if the document has no such member. */
export function withoutMember(document: Value, name: string): Value {
  const members = opened(document);
  if (!isStruct(members)) return document;
  const kept = Object.entries(members).filter(([each]) => fold(each) !== fold(name));
  if (kept.length === Object.keys(members).length) return document;
  const text = toJson(Object.fromEntries(kept));
  return typeof document === 'string' ? text : new Json(text);
}
