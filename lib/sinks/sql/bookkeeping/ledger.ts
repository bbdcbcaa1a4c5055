import { RULES, SHARD_DIGITS } from '../../../event/order.js';
import { positionOf } from '../../../event/position.js';
import type { Entry, KeyState } from '../../state/entry.js';

/** What the claims of one statement leave the database to allow for. */
export interface Doubts {
  /** The rules of their positions; see `RULES`. */
  readonly rules: ReadonlySet<string | undefined>;
  /** The latest of their mappings' restarts, in epoch milliseconds. */
  readonly restart: number;
  /** Some have notes, which only `Reduction` can add to an entry's own. */
  readonly hasNotes: boolean;
  /** Their rows can change key, so a change that a later one has hidden may belong to a row that has left. */
  readonly mayHaveMoved: boolean;
  /** A change that comes again must not simply be written again; see `undoesCascade`. */
  readonly isCascadedTo: boolean;
  /** A stale claim is contested too. */
  readonly mustWin?: boolean;
}

/**
 * The two verdicts that the database can reach alone on a claim (`mine`) against the ledger's row
 * (`held`), by comparing positions as text. Each holds only where `Reduction` would surely agree. Any
 * other case is contested, and `Reduction` decides it with the row in hand.
 */
export function verdicts(held: (column: string) => string, mine: (column: string) => string, doubts: Doubts) {
  const { rules, restart, hasNotes, mayHaveMoved, isCascadedTo, mustWin } = doubts;
  const base = (row: typeof held) => `COALESCE(${row('base')}, ${row('newest')})`;
  const [was, now] = [held('newest'), mine('newest')];
  const hasWitnesses = (position: string) => `POSITION('zz' IN ${position}) > 0`;
  const place = (position: string) => `LEFT(${position}, POSITION('zz' IN ${now}))`;
  const isComparable = [
    `(${held('origin')} IN (0, ${mine('origin')}, -${mine('origin')}) OR ${mine('origin')} = 0)`,
    rules.has(RULES.arrival) &&
      `(RIGHT(${was}, ${SHARD_DIGITS}) = RIGHT(${now}, ${SHARD_DIGITS}) OR LEFT(${was}, 4) = '0000' OR ${was} = '')`,
    hasNotes && `${mine('moves')} IS NULL`,
    rules.has(RULES.images) && `(${place(was)} <> ${place(now)} OR ${was} = ${now})`,
    restart > 0 &&
      `(${was} >= '${positionOf(restart, '')}' OR ${held('committed_at')} < ${Math.floor(restart / 1000)})`,
  ];
  const all = (...tests: (string | false)[]) => [...isComparable, ...tests].filter(Boolean).join(' AND ');
  const isLater = `${mine('committed_at')} > ${held('committed_at')}`;
  return {
    wins: all(
      `${was} <= ${base(mine)}`,
      mayHaveMoved && `${held('moves')} IS NULL`,
      isCascadedTo && `${was} <> ${now}`,
      // A change from before a load may rank above it as text.
      `(${held('state')} <> 's' OR ${isLater} OR ${held('committed_at')} = 0 OR ${was} = ${now})`,
    ),
    isStale: mustWin
      ? 'FALSE'
      : all(
          `${base(held)} > ${now}`,
          `${held('state')} IN ('w', 'd') AND ${held('moves')} IS NULL`,
          `(${mine('state')} <> 's' OR (${held('state')} = 'd' AND NOT ${hasWitnesses(now)}))`,
          `(${held('committed_at')} = 0 OR NOT ${isLater})`,
          [...rules].some(Boolean) && `${hasWitnesses(base(held))} AND POSITION('zzz' IN ${base(mine)}) = 0`,
        ),
    /** A winning claim of partial images adds to what the ledger holds; any other replaces it. */
    merged: (addPatches: string) => ({
      patches: `CASE WHEN ${mine('state')} = 'p' THEN ${addPatches} ELSE ${mine('patches')} END`,
      base: `CASE WHEN ${mine('state')} = 'p' THEN ${base(held)} ELSE ${mine('base')} END`,
      state: `CASE WHEN ${mine('state')} = 'p' AND ${held('state')} <> 'p' THEN 'w' ELSE ${mine('state')} END`,
      committed_at: `GREATEST(${held('committed_at')}, ${mine('committed_at')})`,
    }),
  };
}

export const ENTRY_COLUMNS = ['state', 'newest', 'base', 'patches', 'moves', 'committed_at', 'origin'];

/** For the `moves` column. ASCII only, so that a beginning which several share never ends inside a character. */
export function encodeNotes({ notes }: Entry): string | null {
  const text = JSON.stringify(notes ?? {});
  return text === '{}' ? null : Buffer.from(text).toString('base64');
}

/** Reads back the ledger's `ENTRY_COLUMNS`. */
export function parseEntry([state, newest, base, patches, notes, committedAt, origin]: readonly (
  | string
  | null
)[]): Entry {
  const patched = patches ? Object.entries<string>(JSON.parse(patches)) : [];
  const noted = notes ? JSON.parse(Buffer.from(notes, 'base64').toString()) : undefined;
  return {
    state: state as KeyState,
    newest: newest ?? '',
    base: base ?? newest ?? '',
    patches: patched.length ? new Map(patched) : undefined,
    // Format 1 noted only moves.
    notes: Array.isArray(noted) ? { moves: noted } : noted,
    committedAt: Number(committedAt),
    origin: Number(origin),
  };
}
