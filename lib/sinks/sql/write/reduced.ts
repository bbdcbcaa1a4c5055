import { groupBy } from '../../../event/collections.js';
import type { Outcome } from '../../state/outcome.js';
import type { LockedState } from '../../state/reduction.js';
import { Reduction } from '../../state/reduction.js';
import type { KeyChange, Refusal, TableLayout } from './edit.js';

/** What some changes come to. */
export interface Reduced {
  readonly layout: TableLayout;
  readonly outcomes: ReadonlyMap<string, Outcome>;
  readonly refusals: readonly Refusal[];
  /** Changes that the filter turned out to keep out. */
  readonly leftOut: number;
  /** Given when the outcomes were reduced from locked entries, and simply replace them. */
  readonly locked?: LockedState;
}

export function reduce(changes: readonly KeyChange[]): Reduced[] {
  return Array.from(
    groupBy(changes, (change) => change.layout),
    ([layout, own]) => new Reduction(layout, own),
  );
}
