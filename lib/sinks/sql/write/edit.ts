import type { Diagnosis } from '../../../event/errors.js';
import { memoizeWeakly } from '../../../event/memoize.js';
import { compare } from '../../../event/order.js';
import type { Position } from '../../../event/position.js';
import type { WAEvent } from '../../../event/wa-event.js';
import type { Rejection } from '../../../mapping/map-routes.js';
import type { FilterVerdict } from '../../../mapping/select.js';
import type { Table, Target, TargetColumn } from '../table.js';

/** The column takes the database's default. */
export const DEFAULT = Symbol('default');

/** A value as the database will read it. Undefined leaves the column alone. */
export type Cell = string | null | undefined | typeof DEFAULT;

export const ABSENT = '0';
export const GIVEN = '1';
export const RESET = '2';

/** What a cell asks for, as one character. */
export const presenceOf = (cell: Cell) => (cell === undefined ? ABSENT : cell === DEFAULT ? RESET : GIVEN);

/** One for each of a `TableLayout`'s columns. */
export type Cells = Cell[];

/** How one mapping writes one table. Numbers are indexes into `columns`. */
export interface TableLayout {
  readonly target: Table & Pick<Target, 'tag' | 'upgradedAt'>;
  readonly columns: readonly TargetColumn[];
  readonly mode: 'replicate' | 'log';
  /** What the ledger guards: a row's key, or for a child table its parent's. */
  readonly key: readonly number[];
  /** For a child table, the key of one row. */
  readonly childKey?: readonly number[];
  /** The most rows that one statement may take. */
  readonly batchSize: number;
  /** Each change commits by itself. */
  readonly rowByRow?: boolean;
  /** The mapping's `restartedAt`, in epoch milliseconds. */
  readonly restarts?: readonly number[];
  /** Under `softDelete`, the column that shows a row as deleted. */
  readonly markColumn?: number;
  readonly isFiltered?: boolean;
  /** A key change can be made by updating the row. */
  readonly updatesKeys?: boolean;
}

/** What an event does to one key. */
export interface Edit {
  /** A digest of the key; in log mode, of the change. */
  readonly key: string;
  /** `put` is a whole row; `patch` sets some columns; `log` appends `rows`. */
  readonly kind: 'put' | 'patch' | 'delete' | 'log';
  readonly position: Position;
  readonly cells: Cells;
  /** The log's rows, or the child rows that replace the key's earlier ones. */
  readonly rows?: readonly Cells[];
  /** For a list that a key change takes along, and that the batch has not rewritten: where the table has it. */
  readonly storedAs?: Pick<Edit, 'key' | 'cells'>;
  /** It came along with a key change, and ranks at that change's place and not its own. */
  readonly isCarried?: boolean;
  /** A column that a key change has left unchanged, and whose value has not arrived. */
  readonly awaits?: number;
}

/**
 * The source row that a change is about, as the ledger's `origin` holds it. That is a number made from
 * the source table, and from whatever the target's key has lost of the source's.
 * - 0 agrees with any row.
 * - A positive one names just the table, as format 1 wrote it. It agrees with any row of that table.
 * - Its negative names a row of that table whose key has lost nothing.
 * - Any other negative one names a row whose key has. Its lowest bits are still the table's.
 */
export interface Owner {
  readonly origin: number;
  /** For an update of the source's key, what `origin` was until then. */
  readonly before: number;
  readonly table: number;
  /** The feed has come to name its key, so an entry that says nothing was lost may still be this row's. */
  readonly isFromKey?: boolean;
  /** A backfill and a feed may name this target's one source table differently. */
  readonly trustsLoads?: boolean;
}

/** One event through one mapping: written whole, or not at all. */
export interface KeyChange {
  readonly event: WAEvent;
  readonly mapping: string;
  readonly layout: TableLayout;
  readonly edit: Edit;
  /** When the key has changed, the edit that removes the old one. */
  readonly vacates?: Edit;
  /** The columns that the new key takes over from the old one, and the change's id. */
  readonly carries?: { readonly columns: readonly number[]; readonly id: string };
  /** The source's commit time in epoch seconds, or 0 when it is not known. */
  readonly committedAt: number;
  readonly owner: Owner;
  /** It removes the row: because the source has, or because the filter now keeps it out. */
  readonly removal?: 'deleted' | 'keptOut';
  /** What `RowChange.filter` says, where only the ledger can tell whether the change may be written. */
  readonly filter?: FilterVerdict;
  /** The ledger keys of the source's row, now and before, where the ledger must say which key it has here. */
  readonly lookup?: {
    readonly row: string;
    readonly before: string;
    readonly remove: (key: Edit) => Edit;
    /** The row has just been read from the source, so its key is right whatever the ledger says. */
    readonly isCertain?: boolean;
  };
  /** In a log under a filter, the ledger keys that say whether the row has been let in, now and before. */
  readonly admission?: { readonly row: string; readonly before: string };
  /** For a delete or an insert that may be half of a key change, the ledger key of its place in the log. */
  readonly half?: string;
  /** The new key is written, and the old row is left for when its children have gone. */
  readonly keepsOldRow?: boolean;
  /** In a log, the key under which format 1 would have claimed the change, if that is another. */
  readonly formerKey?: string;
}

/** A change that could not be written. */
export interface Refusal {
  readonly change: KeyChange;
  readonly reason: Diagnosis;
  /** Another change may clear the way. */
  readonly waiting: boolean;
}

/** Whether the change can be reduced only once its ledger entries have been read. */
export function needsLedger({ vacates, filter, lookup, admission, formerKey, event }: KeyChange): boolean {
  const isNewRow = event.op === 'insert' || event.op === 'snapshot';
  return (
    Boolean(vacates || filter || (lookup && !isNewRow) || admission || formerKey) || event.op === 'truncate'
  );
}

export function byPosition({ edit: a }: KeyChange, { edit: b }: KeyChange): number {
  return compare(a.position, b.position);
}

export function pick<T>(items: readonly T[], indexes: readonly number[]): T[] {
  return indexes.map((index) => items[index] as T);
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

export const rowKeysOf = (change: KeyChange) => keysOf(change).map((key) => change.layout.target.tag + key);

/** Such a change must keep its place among the others, or a later row could overwrite those values. */
export const takesValuesAlong = ({ vacates, carries }: KeyChange) => Boolean(vacates && carries);
