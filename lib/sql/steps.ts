import { groupBy } from '../event/collections.js';
import { type Cells, DEFAULT, type Layout } from './edit.js';
import type { Outcome } from './reduction.js';

/** One set-based statement over rows that have the same shape. */
export interface Step {
  /**
   * `put` updates a row or inserts it; `update` and `fill` do just one of those; `append` inserts
   * without looking; `trim` deletes the rows of each key, bar those in `kept`.
   */
  readonly kind: 'delete' | 'trim' | 'put' | 'update' | 'fill' | 'append';
  readonly key: readonly number[];
  /** The columns that the rows give, the key's included. */
  readonly columns: readonly number[];
  /** Those of `columns` that some row leaves alone. */
  readonly optional: readonly number[];
  /** Columns that go back to their default. */
  readonly reset: readonly number[];
  readonly rows: readonly Cells[];
  /** For each row, its outcome's index in the `Write`. A row is skipped if that claim loses. */
  readonly claims: readonly number[];
  readonly kept?: readonly Cells[];
}

/** The statements for some outcomes, and those outcomes in the order of their claims. */
export function stepsFor(
  layout: Layout,
  outcomes: readonly Outcome[],
): { steps: Step[]; claimed: Outcome[] } {
  const { key, childKey } = layout;
  const byAction = groupBy(outcomes, (outcome) => outcome.action);
  const claimed: Outcome[] = [];
  // Claims are numbered in the order of the steps' rows, so the numbers seldom need sending.
  const rowsOf = (group: readonly Outcome[] = []) => {
    const first = claimed.length;
    for (const outcome of group) claimed.push(outcome);
    return group.map((outcome, index) => ({ outcome, claim: first + index }));
  };
  type Claimed = ReturnType<typeof rowsOf>;
  const own = (group: Claimed) => group.map(({ outcome, claim }) => ({ cells: outcome.cells, claim }));
  const nested = (group: Claimed) =>
    group.flatMap(({ outcome, claim }) => (outcome.rows ?? []).map((cells) => ({ cells, claim })));

  const steps = keyStep('delete', key, own(rowsOf(byAction.get('delete'))));
  const [puts, fills] = [rowsOf(byAction.get('put')), rowsOf(byAction.get('fill'))];
  if (childKey) {
    const children = nested(puts);
    // Elements that move along the list could collide on a second unique key, so they are written anew.
    const kept = layout.target.uniques.length > 1 ? [] : children.map((child) => child.cells);
    const replaced = own(puts.filter(({ outcome }) => outcome.rows));
    steps.push(
      ...keyStep('trim', key, replaced, kept),
      ...shapedSteps(layout, 'put', childKey, children),
      ...shapedSteps(layout, 'update', key, own(puts.filter(({ outcome }) => !outcome.rows))),
    );
  } else {
    steps.push(
      ...shapedSteps(layout, 'put', key, own(puts)),
      ...shapedSteps(layout, 'fill', key, own(fills)),
    );
  }
  steps.push(...shapedSteps(layout, 'append', [], nested(rowsOf(byAction.get('log')))));
  rowsOf(byAction.get(undefined));
  return { steps, claimed };
}

export interface ClaimedRow {
  readonly cells: Cells;
  readonly claim: number;
}

function keyStep(kind: Step['kind'], key: readonly number[], rows: ClaimedRow[], kept?: Cells[]): Step[] {
  return rows.length ? [{ kind, key, columns: key, optional: [], reset: [], kept, ...unzip(rows) }] : [];
}

/** An insert can ask for a default only by not naming the column, so rows are grouped by those. */
export function shapedSteps(
  layout: Layout,
  kind: Step['kind'],
  key: readonly number[],
  rows: ClaimedRow[],
): Step[] {
  const all = [...layout.columns.keys()];
  const defaulted = all.filter((index) => layout.columns[index]?.hasDefault);
  const shapeOf = ({ cells }: ClaimedRow) => {
    let shape = '';
    for (const index of defaulted)
      shape += cells[index] === undefined ? 'k' : cells[index] === DEFAULT ? 'd' : 'v';
    return shape;
  };
  return [...groupBy(rows, shapeOf).values()].map((group) => {
    const reset = defaulted.filter((index) => group[0]?.cells[index] === DEFAULT);
    const columns = all.filter(
      (index) => !reset.includes(index) && group.some((row) => row.cells[index] !== undefined),
    );
    const optional =
      kind === 'append' ? [] : columns.filter((index) => group.some((row) => row.cells[index] === undefined));
    return { kind, key, columns, optional, reset, ...unzip(group) };
  });
}

function unzip(rows: readonly ClaimedRow[]) {
  return { rows: rows.map((row) => row.cells), claims: rows.map((row) => row.claim) };
}
