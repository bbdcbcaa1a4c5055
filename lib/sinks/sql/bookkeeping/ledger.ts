import type { Position } from '../../../event/position.js';

/** The row left this key at `at`, and took the columns `carried` with it. */
export interface Move {
  readonly id: string;
  readonly at: Position;
  readonly to: string;
  readonly toKey: readonly string[];
  readonly carried: readonly string[];
}

/** Whole row, whole row from a snapshot, only partial images so far, or deleted. */
export type KeyState = 'w' | 's' | 'p' | 'd';

/** What the ledger knows of one key. */
export interface Entry {
  state: KeyState;
  newest: Position;
  /** Of the last whole image or delete. While the state is `p`, of the oldest partial image. */
  base: Position;
  /** The position of each column that was set after `base`. */
  patches?: Map<string, Position>;
  moves?: Move[];
  committedAt: number;
  origin: number;
}

/** A lower position committed this much later is not late: the source's numbering has restarted. */
export const RESTART_MARGIN_SECONDS = 60;

export function blankEntry(): Entry {
  return { state: 'p', newest: '', base: '', patches: undefined, committedAt: 0, origin: 0 };
}

/**
 * The two verdicts that the database can reach alone on a claim (`mine`) against the ledger's row
 * (`held`). Any other case is contested, and `Reduction` decides it with the row in hand.
 */
export function verdicts(held: (column: string) => string, mine: (column: string) => string) {
  const base = (row: typeof held) => `COALESCE(${row('base')}, ${row('newest')})`;
  const sameOrigin = `(${held('origin')} IN (0, ${mine('origin')}) OR ${mine('origin')} = 0)`;
  const deleted = `${held('state')} = 'd'`;
  return {
    wins: `${held('newest')} <= ${base(mine)} AND (${sameOrigin} OR ${deleted})`,
    isStale: `${base(held)} > ${mine('newest')} AND ${held('state')} <> 'p' AND ${held('moves')} IS NULL
      AND ${sameOrigin} AND (${mine('state')} <> 's' OR ${deleted})
      AND (${held('committed_at')} = 0 OR ${mine('committed_at')} <= ${held('committed_at')} + ${RESTART_MARGIN_SECONDS})`,
    /** A winning claim of partial images adds to what the ledger holds; any other replaces it. */
    merged: (addPatches: string) => ({
      patches: `CASE WHEN ${mine('state')} = 'p' THEN ${addPatches} ELSE ${mine('patches')} END`,
      base: `CASE WHEN ${mine('state')} = 'p' THEN ${base(held)} ELSE ${mine('base')} END`,
      state: `CASE WHEN ${mine('state')} = 'p' AND ${held('state')} <> 'p' THEN 'w' ELSE ${mine('state')} END`,
    }),
  };
}

/** Column names as patches hold them: no character needs quoting in an array or in JSON. */
export function patchName(column: string): string {
  return encodeURIComponent(column);
}
