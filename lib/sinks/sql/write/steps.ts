import { groupBy } from '../../../event/collections.js';
import type { Cells } from '../../state/change.js';
import { pick } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import type { TargetColumn } from '../table.js';
import { ABSENT, GIVEN, presenceOf, RESET, type TableLayout } from './edit.js';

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
  /** Those of `columns` that some row leaves alone, or sends back to its default. */
  readonly optional: readonly number[];
  /** Columns that go back to their default. */
  readonly reset: readonly number[];
  readonly rows: readonly Cells[];
  /** For each row, its outcome's index in the `Write`. A row is skipped if that claim loses. */
  readonly claims: readonly number[];
  readonly kept?: readonly Cells[];
  /** For a `put` that may take a shortcut: whether the table is likely to have its rows. */
  readonly expects?: 'known' | 'new';
  /** The columns that the numbers here refer to, where those are not the layout's. */
  readonly over?: readonly TargetColumn[];
}

/** Rows, and for each the index of its claim. */
type Claimed = Pick<Step, 'rows' | 'claims'>;

/** For fewer, planning one more statement takes longer than looking for the new rows. */
const MANY_ROWS = 200;

/** The statements for some outcomes, and those outcomes in the order of their claims. */
export function stepsFor(
  layout: TableLayout,
  outcomes: readonly Outcome[],
): { steps: Step[]; claimed: Outcome[] } {
  const { key, childKey } = layout;
  // A child table's parent has new rows, or just new values for the rows that it has.
  const triesInserts = layout.triesInserts && outcomes.length >= MANY_ROWS;
  function kindOf({ action, rows, isLikelyNew }: Outcome) {
    if (action !== 'put') return action;
    return childKey && !rows ? 'update' : triesInserts && isLikelyNew ? 'new' : action;
  }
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
  const puts = (kind: 'put' | 'new', expects: Step['expects']) =>
    shapedSteps(layout, 'put', key, own(kind)).map((step) => ({ ...step, expects }));

  const steps = keyStep('delete', key, own('delete'));
  if (childKey) {
    const parents = own('put');
    const children = nested(parents);
    // Elements that move along the list could collide on a second unique key, so they are written anew.
    const kept = layout.target.uniques.length > 1 ? [] : children.rows;
    steps.push(...keyStep('trim', key, parents, kept), ...shapedSteps(layout, 'put', childKey, children));
  } else steps.push(...puts('put', triesInserts ? 'known' : undefined));
  steps.push(
    ...puts('new', 'new'),
    ...shapedSteps(layout, 'update', key, own('update')),
    ...shapedSteps(layout, 'append', [], nested(own('log'))),
  );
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

/** A default that has no SQL can be asked for only by not naming its column, so rows are grouped by those. */
export function shapedSteps(
  { columns: all }: TableLayout,
  kind: Step['kind'],
  key: readonly number[],
  claimed: Claimed,
): Step[] {
  const unspoken = [...all.keys()].filter((index) => all[index]?.hasDefault && !all[index].defaultSql);
  const shapeOf = (row: number) => {
    const cells = claimed.rows[row] as Cells;
    let shape = '';
    for (const index of unspoken) shape += presenceOf(cells[index]);
    return shape;
  };
  const groups = unspoken.length
    ? Array.from(groupBy(claimed.rows.keys(), shapeOf).values(), (places) => ({
        rows: pick(claimed.rows, places),
        claims: pick(claimed.claims, places),
      }))
    : [claimed].filter(({ rows }) => rows.length);
  return groups.map(({ rows, claims }) => {
    const [columns, optional, reset]: [number[], number[], number[]] = [[], [], []];
    for (const [index, presence] of presencesIn(rows, all.length).entries()) {
      if (presence === MIXED || presence === GIVEN) columns.push(index);
      else if (presence === RESET) reset.push(index);
      if (presence === MIXED && (kind !== 'append' || all[index]?.defaultSql)) optional.push(index);
    }
    return { kind, key, columns, optional, reset, rows, claims };
  });
}

const MIXED = 'mixed';

/** What the rows ask for in each column. */
function presencesIn(rows: readonly Cells[], width: number): string[] {
  const [absent, reset] = [new Uint32Array(width), new Uint32Array(width)];
  // Row by row, as they lie in memory.
  for (const cells of rows) {
    for (let index = 0; index < width; index++) {
      if (cells[index] === undefined) (absent[index] as number)++;
      else if (typeof cells[index] === 'boolean') (reset[index] as number)++;
    }
  }
  return Array.from(absent, (count, index) =>
    count === rows.length
      ? ABSENT
      : reset[index] === rows.length
        ? RESET
        : count || reset[index]
          ? MIXED
          : GIVEN,
  );
}
