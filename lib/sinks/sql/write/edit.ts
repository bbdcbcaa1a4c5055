import { memoizeWeakly } from '../../../event/memoize.js';
import type { Rejection } from '../../../mapping/map-routes.js';
import type { Cell, Change, Layout, Refused } from '../../state/change.js';
import { DEFAULT } from '../../state/change.js';
import type { Table, Target, TargetColumn } from '../table.js';

export const ABSENT = '0';
export const GIVEN = '1';
export const RESET = '2';

/** What a cell asks for, as one character. */
export const presenceOf = (cell: Cell) => (cell === undefined ? ABSENT : cell === DEFAULT ? RESET : GIVEN);

/** How one mapping writes one table. Numbers are indexes into `columns`. */
export interface TableLayout extends Layout {
  readonly target: Table & Pick<Target, 'tag' | 'upgradedAt' | 'formerLedger'>;
  readonly columns: readonly TargetColumn[];
  readonly mode: 'replicate' | 'log';
  /** The most rows that one statement may take. */
  readonly batchSize: number;
  /** Each change commits by itself. */
  readonly rowByRow?: boolean;
  /** A key change can be made by updating the row. */
  readonly updatesKeys?: boolean;
  /** New rows may go in a statement of their own, which first tries a plain insert. */
  readonly triesInserts?: boolean;
}

/** One event through one mapping. */
export interface KeyChange extends Change {
  readonly mapping: string;
  readonly layout: TableLayout;
  /** In a log under a filter, the ledger keys that say whether the row has been let in, now and before. */
  readonly admission?: { readonly row: string; readonly before: string };
  /** In a log, the key under which format 1 would have claimed the change, if that is another. */
  readonly formerKey?: string;
}

export type Refusal = Refused<KeyChange>;

/** Whether the change can be reduced only once its ledger entries have been read. */
export function needsLedger({ vacates, filter, lookup, admission, formerKey, event }: KeyChange): boolean {
  const isNewRow = event.op === 'insert' || event.op === 'snapshot';
  return (
    Boolean(vacates || filter || (lookup && !isNewRow) || admission || formerKey) || event.op === 'truncate'
  );
}

export function rejectionOf({ change: { event, mapping }, ...why }: Refusal): Rejection {
  return { event, mapping, ...why };
}

const placesOf = memoizeWeakly(
  ({ columns }: TableLayout) => new Map(columns.map(({ name }, index) => [name, index])),
);

export function indexesOf(layout: TableLayout, names: readonly string[]): number[] {
  return names.flatMap((name) => placesOf(layout).get(name) ?? []);
}

/** The ledger keys that a change names, without their table's tag. */
export function keysOf({ layout, edit, vacates, lookup, admission, half }: KeyChange): string[] {
  const rows = layout.mode === 'log' ? [] : [edit.key, vacates?.key, half];
  return [...rows, lookup?.row, lookup?.before, admission?.row, admission?.before].filter(
    Boolean,
  ) as string[];
}

export const rowKeyOf = ({ layout, edit }: KeyChange) => layout.target.tag + edit.key;

export const rowKeysOf = (change: KeyChange) => keysOf(change).map((key) => change.layout.target.tag + key);

/** Such a change must keep its place among the others, or a later row could overwrite those values. */
export const takesValuesAlong = ({ vacates, carries }: KeyChange) => Boolean(vacates && carries);

export const formerLedgerOf = (layouts: readonly TableLayout[]) =>
  layouts.find(({ target }) => target.formerLedger)?.target.formerLedger;
