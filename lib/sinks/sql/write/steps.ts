import { groupBy } from '../../../event/collections.js';
import type { TargetColumn } from '../table.js';
import { type Cells, DEFAULT, pick, type TableLayout } from './edit.js';
import type { Outcome } from './outcome.js';

/** One set-based statement over rows that have the same shape. */
export interface Step {
  /**
   * `put` updates a row or inserts it; `update` never inserts; `append` inserts
   * without looking; `trim` deletes the rows of each key, bar those in `kept`.
   */
  readonly kind: 'delete' | 'trim' | 'put' | 'update' | 'append';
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
  /** The columns that the numbers here refer to, where those are not the layout's. */
  readonly over?: readonly TargetColumn[];
}

/** Rows, and for each the index of its claim. */
type Claimed = Pick<Step, 'rows' | 'claims'>;

/** The statements for some outcomes, and those outcomes in the order of their claims. */
export function stepsFor(
  layout: TableLayout,
  outcomes: readonly Outcome[],
): { steps: Step[]; claimed: Outcome[] } {
  const { key, childKey } = layout;
  // A child table's parent has new rows, or just new values for the rows that it has.
  const kindOf = ({ action, rows }: Outcome) => (childKey && action === 'put' && !rows ? 'update' : action);
  const groups = groupBy(outcomes, kindOf);
  // Claims are numbered in the order of the steps' rows, so the numbers seldom need sending.
  const claimed = ([] as Outcome[]).concat(...groups.values());
  const own = (kind: ReturnType<typeof kindOf>): Claimed => {
    const group = groups.get(kind) ?? [];
    const first = claimed.indexOf(group[0] as Outcome);
    return { rows: group.map((outcome) => outcome.cells), claims: group.map((_, index) => first + index) };
  };
  const nested = ({ claims: parents }: Claimed): Claimed => {
    const [rows, claims]: [Cells[], number[]] = [[], []];
    for (const claim of parents) {
      for (const row of claimed[claim]?.rows ?? []) {
        rows.push(row);
        claims.push(claim);
      }
    }
    return { rows, claims };
  };

  const steps = keyStep('delete', key, own('delete'));
  if (childKey) {
    const parents = own('put');
    const children = nested(parents);
    // Elements that move along the list could collide on a second unique key, so they are written anew.
    const kept = layout.target.uniques.length > 1 ? [] : children.rows;
    steps.push(
      ...keyStep('trim', key, parents, kept),
      ...shapedSteps(layout, 'put', childKey, children),
      ...shapedSteps(layout, 'update', key, own('update')),
    );
  } else steps.push(...shapedSteps(layout, 'put', key, own('put')));
  steps.push(...shapedSteps(layout, 'append', [], nested(own('log'))));
  return { steps, claimed };
}

function keyStep(
  kind: Step['kind'],
  key: readonly number[],
  claimed: Claimed,
  kept?: readonly Cells[],
): Step[] {
  return claimed.rows.length ? [{ kind, key, columns: key, optional: [], reset: [], kept, ...claimed }] : [];
}

/** An insert can ask for a default only by not naming the column, so rows are grouped by those. */
export function shapedSteps(
  layout: TableLayout,
  kind: Step['kind'],
  key: readonly number[],
  claimed: Claimed,
): Step[] {
  const all = [...layout.columns.keys()];
  const defaulted = all.filter((index) => layout.columns[index]?.hasDefault);
  const shapeOf = (row: number) => {
    const cells = claimed.rows[row] as Cells;
    let shape = '';
    for (const index of defaulted)
      shape += cells[index] === undefined ? 'k' : cells[index] === DEFAULT ? 'd' : 'v';
    return shape;
  };
  return Array.from(groupBy(claimed.rows.keys(), shapeOf).values(), (places) => {
    const rows = pick(claimed.rows, places);
    const reset = defaulted.filter((index) => rows[0]?.[index] === DEFAULT);
    const columns = all.filter(
      (index) => !reset.includes(index) && rows.some((row) => row[index] !== undefined),
    );
    const optional =
      kind === 'append' ? [] : columns.filter((index) => rows.some((row) => row[index] === undefined));
    return { kind, key, columns, optional, reset, rows, claims: pick(claimed.claims, places) };
  });
}
