import { SECONDS_PER_DAY } from '../../../event/temporal.js';
import { isGone } from '../../state/entry.js';
import type { Draft, SortedRows } from './draft.js';
import { parseEntry } from './entries.js';
import type { Row } from './shape.js';

const DAY_MS = SECONDS_PER_DAY * 1000;
/** As long as a replica keeps its own by default. */
const TOMBSTONE_MS = 30 * DAY_MS;
/** A file is rewritten for a week's tombstones at once. */
const GRACE_MS = 7 * DAY_MS;

/** Writes rows of the ledger, which come in key order. Of each key it keeps the last, unless that is an old tombstone. */
export async function writeLedger(draft: Draft, sorted: SortedRows): Promise<void> {
  const { shape } = draft;
  const [digestAt, writtenAt] = [shape.entryAt + 1, shape.entryAt + 2];
  const now = Date.now();
  let expires: number | undefined;

  function isNeeded(row: Row): boolean {
    if (!isGone(parseEntry(row[shape.entryAt], shape))) return true;
    const until = (row[writtenAt] as number) + TOMBSTONE_MS;
    if (until > now) expires = Math.min(expires ?? Number.POSITIVE_INFINITY, until + GRACE_MS);
    return until > now;
  }

  async function* latest() {
    let last: Row | undefined;
    for await (const rows of sorted) {
      const settled: Row[] = [];
      for (const row of rows) {
        if (last && last[digestAt] !== row[digestAt]) settled.push(last);
        else if (last && (last[writtenAt] as number) > (row[writtenAt] as number)) continue;
        last = row;
      }
      yield settled.filter(isNeeded);
    }
    if (last && isNeeded(last)) yield [last];
  }

  await draft.addToLedger(latest(), () => expires);
}
