import { readTimeOf } from '../../event/position.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { Steps } from './steps.js';

/*
 * A row's `tailrace_owner` names the source row that wrote it: a letter, then a digest. The letters are
 * stored. They are in order of trust, and among one key's rows a less trusted owner gives way to a better.
 */

/** The source's key, as a feed names it. */
export const NAMED = 'a';
/** What the lake's key has lost of the source's, which is mostly nothing. */
const LOSS = 'b';
/** The source's key, as read from a SQL table, which the feed may name differently or not at all. */
export const BACKFILLED = 'c';

/** The owner of a row whose key says it all. */
export const PLAIN_OWNER = LOSS;

export interface Owners {
  readonly after: string;
  readonly before: string;
}

export function ownersOf(change: RowChange): Owners {
  const { owner, ownerBefore, needsLookup, event } = change;
  const key = needsLookup || owner ? change.sourceKey() : undefined;
  if (key === undefined || !(needsLookup || owner === key))
    return { after: LOSS + owner, before: LOSS + ownerBefore };
  const kind = !event.table.format.hasItems && readTimeOf(event.position) !== undefined ? BACKFILLED : NAMED;
  return { after: kind + key, before: kind + (event.beforeImage ? change.sourceKey('before') : key) };
}

/**
 * Settles each row's owner, and gives the partition that holds one source row's changes. Where the source's
 * key is known, that is the owner alone, since the lake's key may have changed with no word of what it was.
 */
export function partitionByOwner(steps: Steps, key: readonly string[]): string {
  const kind = (owner: string) => `substr(${owner}, 1, 1)`;
  const window = `OVER (PARTITION BY ${['_source_table', ...key].join(', ')})`;
  const best = `min_by(tailrace_known_owner, ${kind('tailrace_known_owner')} || _position) ${window}`;
  steps.extend('tailrace_owners', {
    tailrace_row_owner: `CASE WHEN _op = 'truncate' THEN NULL
    WHEN ${kind('tailrace_known_owner')} = ${kind(best)} THEN tailrace_known_owner
    ELSE ${best} END`,
  });
  const isNamed = `${kind('tailrace_row_owner')} <> '${LOSS}'`;
  const unlessNamed = key.map((field) => `CASE WHEN ${isNamed} THEN NULL ELSE ${field} END`);
  return ['_source_table', ...unlessNamed, 'substr(tailrace_row_owner, 2)'].join(', ');
}
