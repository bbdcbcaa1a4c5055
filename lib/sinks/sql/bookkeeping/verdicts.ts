import { RULES, SHARD_LETTERS } from '../../../event/order.js';
import { positionOf } from '../../../event/position.js';
import type { Syntax } from '../dialect.js';
import { raw } from '../statement.js';
import { LOW_BITS, lacksNotes, packPosition } from './packing.js';
import { trailVerdicts } from './trails.js';

/** What the claims of one statement leave the database to allow for. */
export interface Doubts {
  /** The rules of their positions; see `RULES`. */
  readonly rules: ReadonlySet<string | undefined>;
  /** The latest of their mappings' restarts, in epoch milliseconds. */
  readonly restart: number;
  /** Some have notes, which only `Reduction` can add to an entry's own. */
  readonly hasNotes: boolean;
  /** Some have trails. `unlinked` if, in one of those, a change does not start from the one before it. */
  readonly trails?: 'linked' | 'unlinked';
  /** Some are of partial images alone. */
  readonly hasPartial: boolean;
  /** Their rows can change key, so a change that a later one has hidden may belong to a row that has left. */
  readonly mayHaveMoved: boolean;
  /** A change that comes again must not simply be written again; see `undoesCascade`. */
  readonly isCascadedTo: boolean;
  /** A stale claim is contested too. */
  readonly mustWin?: boolean;
}

/** Gives SQL for a column of one of the two rows. */
type Row = (column: string) => string;

/**
 * The two verdicts that the database can reach alone on a claim (`mine`) against the ledger's row
 * (`held`), by comparing positions byte by byte. Each holds only where `Reduction` would surely agree. Any
 * other case is contested, and `Reduction` decides it with the row in hand.
 */
export function verdicts(syntax: Syntax, held: Row, mine: Row, doubts: Doubts) {
  const { rules, restart, hasNotes, trails, hasPartial, mayHaveMoved, isCascadedTo, mustWin } = doubts;
  const packed = (text: string) => syntax.fromHex(raw(`'${packPosition(text)}'`)).text(String);
  const base = (row: Row) => `COALESCE(${row('base')}, ${row('newest')})`;
  const committedAt = (row: Row) => `(${row('times')} & ${LOW_BITS})`;
  const [was, now] = [held('newest'), mine('newest')];
  const find = (text: string, position: string) => `POSITION(${packed(text)} IN ${position})`;
  const hasWitnesses = (position: string) => `${find('zz', position)} > 0`;
  const place = (position: string) => `SUBSTR(${position}, 1, ${find('zz', now)})`;
  const shard = (position: string) => `SUBSTR(${position}, LENGTH(${position}) - ${SHARD_LETTERS - 1})`;
  const isComparable = [
    `(${held('origin')} IN (0, ${mine('origin')}, -${mine('origin')}) OR ${mine('origin')} = 0)`,
    rules.has(RULES.arrival) &&
      `(${shard(was)} = ${shard(now)} OR ${find('0000', was)} = 1 OR LENGTH(${was}) = 0)`,
    hasNotes && lacksNotes(mine('notes')),
    rules.has(RULES.images) && `(${place(was)} <> ${place(now)} OR ${was} = ${now})`,
    restart > 0 &&
      `(${was} >= ${packed(positionOf(restart, ''))} OR ${committedAt(held)} < ${Math.floor(restart / 1000)})`,
  ];
  const all = (...tests: (string | false)[]) => [...isComparable, ...tests].filter(Boolean).join(' AND ');
  const isLater = `${committedAt(mine)} > ${committedAt(held)}`;
  const trail =
    trails && trailVerdicts(held('notes'), mine('notes'), `${was} = ${now}`, trails === 'linked' && isLater);
  const ifPartial = (column: string, value: string) =>
    hasPartial ? `CASE WHEN ${mine('state')} = 'p' THEN ${value} ELSE ${mine(column)} END` : mine(column);
  return {
    wins: all(
      `${was} <= ${base(mine)}`,
      mayHaveMoved && lacksNotes(held('notes')),
      trail?.isInTime ?? false,
      isCascadedTo && `${was} <> ${now}`,
      // A change from before a load may rank above it as text.
      `(${held('state')} <> 's' OR ${isLater} OR ${committedAt(held)} = 0 OR ${was} = ${now})`,
    ),
    isStale: mustWin
      ? 'FALSE'
      : all(
          `${base(held)} > ${now}`,
          `${held('state')} IN ('w', 'd') AND ${lacksNotes(held('notes'))}`,
          `(${mine('state')} <> 's' OR (${held('state')} = 'd' AND NOT ${hasWitnesses(now)}))`,
          `(${committedAt(held)} = 0 OR NOT ${isLater})`,
          [...rules].some(Boolean) && `${hasWitnesses(base(held))} AND ${find('zzz', base(mine))} = 0`,
        ),
    /**
     * The entry after a win. A claim of partial images adds to what the ledger holds, and any other replaces it.
     * No value reads a column that comes before it here, since MySQL assigns them one by one.
     */
    won: (addPatches: string) => ({
      ...(trail && { notes: trail.joined }),
      patches: ifPartial('patches', addPatches),
      base: ifPartial('base', base(held)),
      state: ifPartial('state', `CASE WHEN ${held('state')} = 'p' THEN 'p' ELSE 'w' END`),
      newest: now,
      origin: mine('origin'),
      times: `${mine('times')} - ${committedAt(mine)} + GREATEST(${committedAt(held)}, ${committedAt(mine)})`,
    }),
  };
}
