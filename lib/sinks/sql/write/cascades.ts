import { keyText } from '../../../event/digest.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import type { Cells, Edit } from '../../state/change.js';
import { byPosition, pick } from '../../state/change.js';
import type { TableName } from '../table.js';
import { displayName } from '../table.js';
import type { KeyChange, TableLayout } from './edit.js';
import { indexesOf, rowKeyOf } from './edit.js';

// MySQL does not log what a cascade does, so only the target's own foreign keys can repeat it.

/** The foreign keys whose columns the database changes by itself. */
const cascadesOf = memoizeWeakly((layout: TableLayout) =>
  layout.target.foreignKeys
    .filter(({ cascades, followsKey }) => layout.mode === 'replicate' && (cascades || followsKey))
    .map((key) => ({
      ...key,
      indexes: indexesOf(layout, key.columns),
    })),
);

export const isCascadedTo = (layout: TableLayout) => cascadesOf(layout).length > 0;

/** Whether writing the edit a second time could undo a cascade. */
export function undoesCascade(layout: TableLayout, { cells, rows }: Edit): boolean {
  const row = rows?.[0] ?? cells;
  return cascadesOf(layout).some(({ indexes }) => indexes.some((index) => typeof row[index] === 'string'));
}

/** Whether a delete of the row may stand for deletes of its children that the source has not logged. */
const mayCascade = ({ layout, event }: KeyChange) =>
  Boolean(layout.target.deleteDepth) && layout.mode === 'replicate' && !event.table.format.hasItems;

/** Whether such a row is deleted and written again, which as one update would keep its children. */
export function hasRefilledParent(changes: readonly KeyChange[]): boolean {
  const parents = changes.filter(mayCascade);
  const deleted = new Set(parents.filter(({ edit }) => edit.kind === 'delete').map(rowKeyOf));
  return parents.some((change) => change.edit.kind !== 'delete' && deleted.has(rowKeyOf(change)));
}

/**
 * Cuts changes into runs, so that a child is written before its parent leaves the key that it refers
 * to, and a parent is deleted before its key is used again.
 */
export function inCascadeOrder(changes: readonly KeyChange[]): (readonly KeyChange[])[] {
  if (!changes.some(({ layout }) => isCascadedTo(layout)) && !hasRefilledParent(changes)) return [changes];
  const runs: KeyChange[][] = [[]];
  const referredTo = new Set<string>();
  const deleted = new Set<string>();
  for (const change of changes.toSorted(byPosition)) {
    const { layout, edit, vacates, removal } = change;
    const left = removal ? edit : vacates;
    const key = pick(layout.columns, layout.key).map(({ name }) => name);
    const isReferredTo = left && referredTo.has(rowText(layout.target, key, pick(left.cells, layout.key)));
    if (isReferredTo || (!removal && deleted.has(rowKeyOf(change)))) {
      runs.push([]);
      referredTo.clear();
      deleted.clear();
    }
    if (edit.kind === 'delete' && mayCascade(change)) deleted.add(rowKeyOf(change));
    runs.at(-1)?.push(change);
    for (const { parent, parentColumns, indexes } of removal ? [] : cascadesOf(layout))
      for (const row of edit.rows ?? [edit.cells])
        referredTo.add(rowText(parent, parentColumns, pick(row, indexes)));
  }
  return runs;
}

function rowText(table: Required<TableName>, names: readonly string[], cells: Cells): string {
  return keyText([
    displayName(table),
    ...names.map((name, place) => `${name} ${String(cells[place])}`).sort(),
  ]);
}
