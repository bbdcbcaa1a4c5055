import type { Diagnosis } from '../../event/errors.js';
import { compare } from '../../event/order.js';
import type { Position } from '../../event/position.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { FilterVerdict } from '../../mapping/select.js';

/** The column takes the database's default. A boolean, since that is told from a text without fetching the text. */
export const DEFAULT = true;

/** A value as the database will read it. Undefined leaves the column alone. */
export type Cell = string | null | undefined | typeof DEFAULT;

/** One for each of a `Layout`'s columns. */
export type Cells = Cell[];

/** What a reduction must know of a table. Numbers are indexes into `columns`. */
export interface Layout {
  readonly target: {
    readonly tag: string;
    readonly upgradedAt?: number;
    /** Where either is set, the database changes other rows when one of these leaves its key. */
    readonly deleteDepth?: number;
    readonly cascadesKey?: boolean;
  };
  readonly columns: readonly { readonly name: string; readonly isOwn?: boolean }[];
  /** What the ledger guards: a row's key, or for a child table its parent's. */
  readonly key: readonly number[];
  /** For a child table, the key of one row. */
  readonly childKey?: readonly number[];
  /** The mapping's `restartedAt`, in epoch milliseconds. */
  readonly restarts?: readonly number[];
  /** Under `softDelete`, the column that shows a row as deleted. */
  readonly markColumn?: number;
  readonly isFiltered?: boolean;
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
  /** For a `patch`: by itself, it changes only a row that the table has. */
  needsRow?: boolean;
  /** Of its cells and rows in a request, once a sink has measured them. */
  bytes?: number;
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
  /** `table` stands for a way of naming one table's rows, and a row that is named in another may be this one. */
  readonly hasAliases?: boolean;
}

/** What one event does to one table: written whole, or not at all. */
export interface Change {
  readonly event: WAEvent;
  readonly edit: Edit;
  /** When the key has changed, the edit that removes the old one. */
  readonly vacates?: Edit;
  /** The columns that the new key takes over from the old one, and the change's id. */
  readonly carries?: { readonly columns: readonly number[]; readonly id: string };
  /** The source's commit time in epoch seconds, or 0 when it is not known. */
  readonly committedAt: number;
  readonly owner: Owner;
  /** Where only arrival orders the feed: its imprint on `edit`'s key, and then any on the key that it vacates. */
  readonly imprint?: string;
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
  /** For a delete or an insert that may be half of a key change, the ledger key of its place in the log. */
  readonly half?: string;
  /** The new key is written, and the old row is left for when its children have gone. */
  readonly keepsOldRow?: boolean;
}

/** A change that could not be written. */
export interface Refused<C extends Change> {
  readonly change: C;
  readonly reason: Diagnosis;
  /** Another change may clear the way. */
  readonly waiting: boolean;
}

export function byPosition({ edit: a }: Change, { edit: b }: Change): number {
  return compare(a.position, b.position);
}

export function pick<T>(items: readonly T[], indexes: readonly number[]): T[] {
  return indexes.map((index) => items[index] as T);
}
