/*
 * The ledger does not see what a cascade does, so it notes what could put one out of order. Each key that a
 * cascading foreign key refers to has an entry of its own, as if it were a row: a child's change is a partial
 * image of it, and its parent's delete or key change, a **departure**, is its delete. So `base` is the last
 * departure, and changes that come in order simply win their claims.
 */
import { groupBy } from '../../../event/collections.js';
import { digest } from '../../../event/digest.js';
import { isBefore, isSurelyBefore, sharePlace } from '../../../event/order.js';
import type { Position } from '../../../event/position.js';
import { blankEntry, patchName } from '../../state/entry.js';
import { blankOutcome, type Outcome, outranks } from '../../state/outcome.js';
import type { LockedState } from '../../state/reduction.js';
import { asParentKey, type KeyUse } from './cascades.js';
import type { KeyChange, TableLayout } from './edit.js';
import type { Reduced } from './reduced.js';

/** Stored. It is below every table's, so that all writers lock these entries first. */
const TAG = '--------';

/** By their tagged keys. */
type Entries = LockedState['entries'];

/** A key change counts under its new key too, since it brings its children there. */
export function departuresOf(change: KeyChange): KeyUse[] {
  const { layout, edit: own, vacates, removal } = change;
  const { deleteDepth, cascadesKey } = layout.target;
  const isDeleted = deleteDepth && removal === 'deleted' && own.kind === 'delete';
  const isMoved = (deleteDepth || cascadesKey) && vacates?.kind === 'delete';
  return (isMoved ? [vacates, own] : isDeleted ? [own] : []).flatMap((edit) => {
    const key = asParentKey(layout, edit);
    return key ? { change, edit, key } : [];
  });
}

/** Of a tombstone which shows that this departure has been written, however often its producer sends it. */
const seenKey = ({ key, change }: KeyUse) => digest(`seen ${key} ${change.event.id}`);
/** Of a tombstone for the last key change from or to a key. No other departure can undo a child's delete. */
const movedKey = ({ key }: KeyUse) => digest(`moved ${key}`);
const departureKey = (use: KeyUse) => (use.change.removal ? movedKey(use) : use.key);

function keysNoting(use: KeyUse): string[] {
  return use.columns ? [use.key] : [use.key, seenKey(use), ...(use.change.vacates ? [movedKey(use)] : [])];
}

export const ownKeyOf = ({ change, edit }: KeyUse) => change.layout.target.tag + edit.key;

/** The entries that a use is judged by and noted in. A child's own is needed only if it `isOvertaken`. */
export function entryKeysOf(use: KeyUse): string[] {
  return [...keysNoting(use).map((key) => TAG + key), use.columns ? TAG + departureKey(use) : ownKeyOf(use)];
}

/** For a child: whether the parent that it means has already left the key. */
export function isOvertaken(use: KeyUse, entries: Entries): boolean {
  const entry = entries.get(TAG + departureKey(use));
  return entry !== undefined && entry.state !== 'p' && isSurelyBefore(use.edit.position, entry.base);
}

/** For a departure: whether a later row under the key, or a child of one, has been written before it. */
export function isLate(use: KeyUse, entries: Entries): boolean {
  const isPast = (key: string) => isSurelyBefore(use.edit.position, entries.get(key)?.newest ?? '');
  return !entries.get(TAG + seenKey(use))?.newest && (isPast(TAG + use.key) || isPast(ownKeyOf(use)));
}

/** For an overtaken child. It is `harmless` if a later change has set the reference, and a `repeat` if its row has had it. */
export function fateOf(use: KeyUse, entries: Entries): 'harmless' | 'repeat' | 'missed' {
  const [{ layout }, { position, cells, kind }] = [use.change, use.edit];
  const { state, base, newest, patches, notes } = entries.get(ownKeyOf(use)) ?? blankEntry();
  const nameOf = (index: number) => patchName(layout.columns[index]?.name ?? '');
  const setAt = (name: string) => patches?.get(name) ?? (state === 'p' ? '' : base);
  const isLater = (at: Position) => isBefore(position, at) && !sharePlace(position, at);
  const references = use.columns?.map(nameOf) ?? [];
  // A key change that left the reference out has taken this one along.
  const move = notes?.moves?.find(({ at }) => isLater(at));
  if (references.some((name) => move?.carried.includes(name))) return 'missed';
  if (references.map(setAt).every(isLater)) return 'harmless';
  // The delete that a new row implies is written even if the database refuses that row.
  if (state === 'd' && base === position && kind !== 'delete') return 'missed';
  const given = cells.flatMap((cell, index) =>
    cell === undefined || layout.key.includes(index) ? [] : nameOf(index),
  );
  const isReached = (at: Position) => !isBefore(at, position) || sharePlace(at, position);
  return [newest, ...given.map(setAt)].every(isReached) ? 'repeat' : 'missed';
}

function blankLayout(): TableLayout {
  const table = { schema: '', name: '', columns: [], uniques: [], foreignKeys: [], fingerprint: '' };
  const target = { ...table, tag: TAG, referenced: false, hasTriggers: false };
  return { target, columns: [], key: [], mode: 'replicate', batchSize: Number.POSITIVE_INFINITY };
}

/** They share a tag, so each is claimed by a statement of its own. */
const [REFERENCES, DEPARTURES] = [blankLayout(), blankLayout()];

/** The uses as claims, children's first. Given `entries`, which are locked, as what takes the place of those. */
export function claimsOf(uses: readonly KeyUse[], entries?: Entries): Reduced[] {
  const sides = groupBy(uses, ({ columns }) => (columns && !entries ? REFERENCES : DEPARTURES));
  return [REFERENCES, DEPARTURES].map((layout) => {
    const outcomes = new Map<string, Outcome>();
    for (const use of sides.get(layout) ?? []) {
      for (const key of keysNoting(use)) {
        if (!outcomes.has(key)) outcomes.set(key, blankOutcome(TAG, key, entries?.get(TAG + key)));
        note(outcomes.get(key) as Outcome, use);
      }
    }
    return { layout, outcomes, refusals: [], leftOut: 0, locked: entries && { entries, rows: new Map() } };
  });
}

function note(outcome: Outcome, { change, edit: { position }, columns }: KeyUse): void {
  const { entry } = outcome;
  const isFirst = entry.newest === '' || (entry.state === 'p' && isBefore(position, entry.base));
  if (columns ? isFirst : !outranks(entry, position)) entry.base = position;
  if (isBefore(entry.newest, position)) entry.newest = position;
  if (!columns || entry.state !== 'p') entry.state = entry.base === entry.newest ? 'd' : 'w';
  outcome.change = change;
}
