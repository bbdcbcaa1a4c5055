import { groupBy } from '../../../event/collections.js';
import type { Cell, Cells } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import type { TargetColumn } from '../table.js';
import { parentsFirst } from '../write/plan.js';
import type { Reduced } from '../write/reduced.js';
import { temporaryValue } from '../write/temporary-value.js';
import type { PendingRow } from './needs.js';
import { pendingRows, storedKeyOf } from './needs.js';
import type { Dependencies } from './units.js';

/** For each row, the values of some of its columns. */
type Values = Map<PendingRow, Map<number, Cell>>;

/**
 * Rows that need each other, written in three stages that nobody sees apart. First a unique value or a
 * reference that is in another row's way is set aside. Then the rows are written, in order, but without
 * their references to rows that come later. Last, those are filled in.
 */
export function inStages(reductions: readonly Reduced[], { needs, rankOf }: Dependencies): Reduced[][] {
  const rows = new Map(pendingRows(reductions).map((row) => [row.id, row]));
  const tables = parentsFirst(reductions, ({ layout }) => layout.target).map(({ layout }) => layout);
  const tableRank = ({ layout }: PendingRow) => tables.indexOf(layout);
  const [aside, later]: [Values, Values] = [new Map(), new Map()];

  for (const [id, row] of rows) {
    for (const { kind, on, columns, held, constraint } of needs.get(id) ?? []) {
      const other = rows.get(on);
      if (!other || other === row) continue;
      const lead = tableRank(row) - tableRank(other);
      if (kind === 'holder') {
        const column = other.layout.columns[columns[0] as number] as TargetColumn;
        if (isDelete(other) || other.outcome.cells[columns[0] as number] !== undefined)
          set(aside, other, columns, () => temporaryValue(column, held, aside.size));
      } else if (kind === 'child') {
        // Tables lose their rows in the opposite order, and one table's rows in none.
        const isInTheWay =
          isDelete(other) && lead >= 0 && !other.layout.target.foreignKeys[constraint]?.cascades;
        if (isInTheWay) set(aside, other, nullable(other, columns), () => null);
      } else if ((lead || rankOf(id) - rankOf(on)) <= 0) {
        set(later, row, nullable(row, columns), (index) => row.outcome.cells[index]);
      }
    }
  }

  const main = reductions.map((reduction): Reduced => {
    const ordered = [...reduction.outcomes.values()].sort(
      (a, b) => rankOf(a.tag + a.key) - rankOf(b.tag + b.key),
    );
    const outcomes = ordered.map((outcome) => {
      const deferred = later.get(rows.get(outcome.tag + outcome.key) as PendingRow);
      if (!deferred) return outcome;
      return {
        ...outcome,
        cells: Array.from(outcome.cells, (cell, index) => (deferred.has(index) ? null : cell)),
      };
    });
    return { ...reduction, outcomes: byKey(outcomes) };
  });
  return [updates(reductions, aside, storedKeyOf), main, updates(reductions, later, ({ cells }) => cells)];
}

const isDelete = ({ outcome }: PendingRow) => outcome.action === 'delete';
const byKey = (outcomes: readonly Outcome[]) => new Map(outcomes.map((outcome) => [outcome.key, outcome]));

function nullable({ layout }: PendingRow, columns: readonly number[]): number[] {
  if (layout.childKey || layout.mode === 'log') return [];
  return columns.filter((index) => !layout.columns[index]?.notNull && !layout.key.includes(index));
}

function set(
  values: Values,
  row: PendingRow,
  columns: readonly number[],
  cellOf: (index: number) => Cell,
): void {
  for (const index of columns) values.set(row, (values.get(row) ?? new Map()).set(index, cellOf(index)));
}

/** Each is claimed like its row's own change, so that it is made only if that is. */
function updates(
  reductions: readonly Reduced[],
  values: Values,
  keyOf: (outcome: Outcome) => Cells,
): Reduced[] {
  const byLayout = groupBy(values, ([{ layout }]) => layout);
  return reductions.map((reduction) => {
    const { columns, key } = reduction.layout;
    const outcomes = (byLayout.get(reduction.layout) ?? []).map(([{ outcome }, own]): Outcome => {
      const cells = columns.map((_, index) => (key.includes(index) ? keyOf(outcome)[index] : own.get(index)));
      return { ...outcome, action: 'update', cells, applied: 0, bytes: 0 };
    });
    return { ...reduction, outcomes: byKey(outcomes) };
  });
}
