import type { Position } from '../../event/position.js';

/** The row left this key at `at`, and took the columns `carried` with it. */
export interface Move {
  readonly id: string;
  readonly at: Position;
  readonly to: string;
  readonly toKey: readonly string[];
  readonly carried: readonly string[];
  /** Under a filter, the last change that had shown the row to pass it. */
  readonly since?: Position;
  /** An earlier row left the key here, and the entry has had no room to keep that move. */
  readonly after?: Position;
}

/**
 * `w`: a whole row. `s`: a whole row from a snapshot. `p`: only partial images so far. `d`: deleted.
 * `x`: the filter keeps the source's row out. `y`: it did so until that row was deleted.
 */
export type KeyState = 'w' | 's' | 'p' | 'd' | 'x' | 'y';

/** What few entries need. An entry that has any of it is never judged stale by the database alone. */
export interface Notes {
  moves?: Move[];
  /** For each other source row that has had this key, by its origin: the position at which it gave it up. */
  former?: Record<string, Position>;
  /** A soft delete's own columns, kept for a row that may yet arrive. */
  mark?: { readonly at: Position; readonly cells: Record<string, string | null> };
  /** Under `softDelete`, the first changes since `base` that showed the row to fail the filter. */
  outAt?: Position[];
  /** The latest partial image that was left out because the filter was taken to keep its row out. */
  leftOut?: Position;
  /** For each row that left this key while the filter kept it out: when it was last seen to be out, and when it left. */
  leftWhileOut?: [since: Position, until: Position][];
  /** The newest change was written for the sake of its cascades, though it seems to be late. */
  doubted?: Position;
  /** In the entry of a source row: the key that it has in the target. */
  where?: Move;
}

/** What the ledger knows of one key. */
export interface Entry {
  state: KeyState;
  newest: Position;
  /** Of the last whole image or delete. While the state is `p`, of the oldest partial image. */
  base: Position;
  /** The position of each column that was set after `base`. */
  patches?: Map<string, Position>;
  notes?: Notes;
  /** The imprints of the last few changes, where only arrival orders them. */
  trail?: string;
  /** The latest time that the source has given for this key, in epoch seconds. */
  committedAt: number;
  /** The source row that wrote it; see `Owner`. */
  origin: number;
}

export function blankEntry(): Entry {
  return {
    state: 'p',
    newest: '',
    base: '',
    patches: undefined,
    notes: undefined,
    trail: undefined,
    committedAt: 0,
    origin: 0,
  };
}

export function notesOf(entry: Entry): Notes {
  entry.notes ??= {};
  return entry.notes;
}

/** Whether the table should have no row under the key. */
export const isGone = ({ state }: Entry) => state === 'd' || state === 'x' || state === 'y';

/** Column names as patches hold them: no character needs quoting in an array or in JSON. */
export function patchName(column: string): string {
  return encodeURIComponent(column);
}
