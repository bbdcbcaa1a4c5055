import type { Diagnosis } from '../../../event/errors.js';
import type { Position } from '../../../event/position.js';
import type { WAEvent } from '../../../event/wa-event.js';
import type { Rejection } from '../../../mapping/map-routes.js';
import type { Table, Target, TargetColumn } from '../table.js';

/** The column takes the database's default. */
export const DEFAULT = Symbol('default');

/** A value as the database will read it. Undefined leaves the column alone. */
export type Cell = string | null | undefined | typeof DEFAULT;

/** One for each of a `TableLayout`'s columns. */
export type Cells = Cell[];

/** How one mapping writes one table. Numbers are indexes into `columns`. */
export interface TableLayout {
  readonly target: Table & Pick<Target, 'tag'>;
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
  /** It came along with a key change, and ranks at that change's place and not its own. */
  readonly isCarried?: boolean;
  /** It is dropped if the ledger has never seen its key. */
  readonly ifKnown?: boolean;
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
  /** Tells the source tables that share a target apart; 0 agrees with any. */
  readonly origin: number;
}

/** A change that could not be written. */
export interface Refusal {
  readonly change: KeyChange;
  readonly reason: Diagnosis;
  /** Another change may clear the way. */
  readonly waiting: boolean;
}

/** Whether the change can be reduced only once its ledger entries have been read. */
export function needsLedger({ carries, edit }: KeyChange): boolean {
  return Boolean(carries || edit.ifKnown);
}

export function pick<T>(items: readonly T[], indexes: readonly number[]): T[] {
  return indexes.map((index) => items[index] as T);
}

export function rejectionOf({ change: { event, mapping }, ...why }: Refusal): Rejection {
  return { event, mapping, ...why };
}
