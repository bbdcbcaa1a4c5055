import { keyText } from '../../../event/digest.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import type { TableName } from '../table.js';
import { displayName } from '../table.js';
import type { Cells, Edit, KeyChange, TableLayout } from './edit.js';
import { byPosition, pick } from './edit.js';

// MySQL does not log what a cascade does, so only the target's own foreign keys can repeat it.

/** The foreign keys whose columns the database changes by itself. */
const cascadesOf = memoizeWeakly(({ mode, target, columns }: TableLayout) =>
  target.foreignKeys
    .filter(({ cascades, followsKey }) => mode === 'replicate' && (cascades || followsKey))
    .map((key) => ({
      ...key,
      indexes: key.columns.map((name) => columns.findIndex((column) => column.name === name)),
    })),
);

export const isCascadedTo = (layout: TableLayout) => cascadesOf(layout).length > 0;

/** Whether writing the edit a second time could undo a cascade. */
export function undoesCascade(layout: TableLayout, { cells, rows }: Edit): boolean {
  const row = rows?.[0] ?? cells;
  return cascadesOf(layout).some(({ indexes }) => indexes.some((index) => typeof row[index] === 'string'));
}

/** Cuts changes into runs, so that a child is written before its parent leaves the key that it refers to. */
export function inCascadeOrder(changes: readonly KeyChange[]): (readonly KeyChange[])[] {
  if (!changes.some(({ layout }) => isCascadedTo(layout))) return [changes];
  const runs: KeyChange[][] = [[]];
  const referredTo = new Set<string>();
  for (const change of changes.toSorted(byPosition)) {
    const { layout, edit, vacates, removal } = change;
    const left = removal ? edit : vacates;
    const key = pick(layout.columns, layout.key).map(({ name }) => name);
    if (left && referredTo.has(rowText(layout.target, key, pick(left.cells, layout.key)))) {
      runs.push([]);
      referredTo.clear();
    }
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
