import { groupBy } from '../../../event/collections.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import type { Edit } from '../../state/change.js';
import { byPosition, pick } from '../../state/change.js';
import { refersToItself } from '../table.js';
import { rowWith } from '../target/awaits.js';
import type { KeyChange, TableLayout } from './edit.js';
import { indexesOf, rowKeyOf } from './edit.js';

// MySQL does not log what a cascade does, so only the target's own foreign keys can repeat it.

/** The foreign keys whose columns the database changes by itself. With `changesKey`, those are of the row's key. */
const cascadesOf = memoizeWeakly((layout: TableLayout) =>
  layout.target.foreignKeys
    .filter(({ cascades, followsKey }) => layout.mode === 'replicate' && (cascades || followsKey))
    .map((key) => {
      const indexes = indexesOf(layout, key.columns);
      const changesKey = key.followsKey && indexes.some((index) => layout.key.includes(index));
      return { ...key, indexes, changesKey };
    }),
);

export const isCascadedTo = (layout: TableLayout) => cascadesOf(layout).length > 0;
export const keyFollowsParent = (layout: TableLayout) =>
  cascadesOf(layout).some(({ changesKey }) => changesKey);

/** Whether writing the edit a second time could undo a cascade. */
export function undoesCascade(layout: TableLayout, { cells, rows }: Edit): boolean {
  const row = rows?.[0] ?? cells;
  return cascadesOf(layout).some(({ indexes }) => indexes.some((index) => typeof row[index] === 'string'));
}

/** What one of a change's edits says of one parent's key. */
export interface KeyUse {
  readonly change: KeyChange;
  readonly edit: Edit;
  /** A digest of the parent's table and key. */
  readonly key: string;
  /** For a child, the columns that refer to it. */
  readonly columns?: readonly number[];
}

/** The keys that a change refers to. A key that its row gives up counts only if a cascade could have changed it. */
export function referencesOf(change: KeyChange): KeyUse[] {
  const { layout, edit: own, vacates, removal } = change;
  const uses: KeyUse[] = [];
  for (const { parent, parentColumns, indexes: columns, changesKey } of cascadesOf(layout)) {
    for (const edit of changesKey ? (vacates ? [own, vacates] : [own]) : removal ? [] : [own]) {
      for (const row of edit.rows ?? [edit.cells]) {
        const key = rowWith(parent, parentColumns, pick(row, columns));
        if (key) uses.push({ change, edit, key, columns });
      }
    }
  }
  return uses;
}

/** The key of this edit's row, as its children would refer to it. */
export function asParentKey({ target, columns, key }: TableLayout, { cells }: Edit): string | undefined {
  return rowWith(
    target,
    pick(columns, key).map(({ name }) => name),
    pick(cells, key),
  );
}

function keyLeftBy({ layout, edit, vacates, removal }: KeyChange): string | undefined {
  const left = removal ? edit : vacates;
  return left && layout.target.referenced ? asParentKey(layout, left) : undefined;
}

/** Whether a delete of the row may stand for deletes of its children that the source has not logged. */
const mayCascade = ({ layout, event }: KeyChange) =>
  Boolean(layout.target.deleteDepth) && layout.mode === 'replicate' && !event.table.format.hasItems;

/** Whether such a row is deleted and written again, which as one update would keep its children. */
export function hasRefilledParent(changes: readonly KeyChange[]): boolean {
  const parents = changes.filter(mayCascade);
  const deletes = groupBy(
    parents.filter(({ edit }) => edit.kind === 'delete'),
    rowKeyOf,
  );
  return parents.some(
    (change) =>
      change.edit.kind !== 'delete' &&
      deletes.get(rowKeyOf(change))?.some((deletion) => byPosition(deletion, change) <= 0),
  );
}

/** Whether a key change takes along a reference that only the table has, and that any parent's cascade may change. */
function carriesReference({ layout, carries }: KeyChange): boolean {
  return cascadesOf(layout).some(({ indexes }) => indexes.some((index) => carries?.columns.includes(index)));
}

/**
 * Cuts changes into runs, so that a child is written before its parent leaves the key that it refers
 * to, and a parent is deleted after its children have followed it to its key, and before that is used again.
 */
export function inCascadeOrder(changes: readonly KeyChange[]): (readonly KeyChange[])[] {
  const mayMatter = (change: KeyChange) =>
    isCascadedTo(change.layout) || (change.vacates && mayCascade(change));
  if (!changes.some(mayMatter) && !hasRefilledParent(changes)) return [changes];
  const runs: KeyChange[][] = [[]];
  const [referredTo, movedTo, deleted] = [new Set(), new Set(), new Set()];
  /** The tables in which a row of this run leaves its key, and those in which one carries a reference. */
  const [leaving, carrying] = [new Set<string>(), new Set<string>()];
  // The delete that is half of a key change goes with its insert, or it would cascade as a delete.
  const vacated = new Set(changes.map(({ vacates }) => vacates));
  const halves = groupBy(changes, ({ edit }) => (vacated.has(edit) ? edit : undefined));
  for (const change of (halves.get(undefined) ?? []).sort(byPosition)) {
    const { vacates, removal, layout } = change;
    const { tag } = layout.target;
    const [leftKey, isCarrier] = [keyLeftBy(change), carriesReference(change)];
    const hasRelative = (tags: Set<string>) =>
      tags.size > Number(tags.has(tag) && !refersToItself(layout.target));
    const parents = referencesOf(change).map(({ key }) => key);
    const needsDelete = !removal && [rowKeyOf(change), ...parents].some((key) => deleted.has(key));
    const spoilsCarried = (isCarrier && hasRelative(leaving)) || (leftKey && hasRelative(carrying));
    if (
      needsDelete ||
      spoilsCarried ||
      referredTo.has(leftKey) ||
      (removal && movedTo.has(rowKeyOf(change)))
    ) {
      runs.push([]);
      for (const keys of [referredTo, movedTo, deleted, leaving, carrying]) keys.clear();
    }
    for (const each of [...((vacates && halves.get(vacates)) || []), change]) {
      if (each.edit.kind === 'delete' && mayCascade(each)) deleted.add(rowKeyOf(each));
      runs.at(-1)?.push(each);
    }
    for (const key of parents) referredTo.add(key);
    if (leftKey) deleted.add(leftKey);
    if (leftKey) leaving.add(tag);
    if (isCarrier) carrying.add(tag);
    if (vacates && mayCascade(change)) movedTo.add(rowKeyOf(change));
  }
  return runs;
}

/** The changes that must not be tried again after later runs, where they would meet another row under the same key. */
export function boundToTheirRuns(runs: readonly (readonly KeyChange[])[]): Set<KeyChange> {
  const [bound, later] = [new Set<KeyChange>(), new Set<string | undefined>()];
  for (const run of runs.length > 1 ? runs.toReversed() : []) {
    for (const change of run) {
      const own = change.removal && mayCascade(change) ? [rowKeyOf(change)] : [];
      if ([...own, ...referencesOf(change).map(({ key }) => key)].some((key) => later.has(key)))
        bound.add(change);
    }
    for (const change of run) later.add(rowKeyOf(change)).add(keyLeftBy(change));
  }
  return bound;
}
