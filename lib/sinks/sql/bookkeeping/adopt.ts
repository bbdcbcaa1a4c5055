import { chunk } from '../../../event/collections.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { join, raw, sql } from '../statement.js';
import { TAG_LENGTH } from '../table.js';
import { type KeyedEntry, ledgerRows } from './entry-rows.js';
import {
  ENTRIES_A_PAGE,
  findEntries,
  formerLedger,
  type LedgerOwner,
  lookUpEntries,
  type Search,
  within,
} from './ledger.js';
import { packNotes } from './packing.js';

/*
 * An upgrade only renames format 1's ledger, since rewriting a large one would hold every writer. Each key's
 * entry is copied before that key is next written, and the daily pruning moves the rest. Nothing changes the
 * old table's entries, and a copy never replaces an entry, so any of this may be repeated or run at once.
 */

const BYTES_A_CALL = 1_000_000;

/** Must come before these keys are claimed or locked. */
export async function adoptEntries(
  session: Session,
  owner: LedgerOwner,
  keys: readonly string[],
): Promise<void> {
  if (owner.formerLedger !== 'ledger_1') return;
  const rowKeys = [...new Set(keys)].map((key) => owner.tag + key).sort();
  const found = await lookUpEntries(session, formerLedger(dialectOf(session), 'ledger_1'), '', rowKeys);
  await copy(
    session,
    found.map(({ key, ...rest }) => ({ ...rest, tag: key.slice(0, TAG_LENGTH), key: key.slice(TAG_LENGTH) })),
  );
}

/** Moves the first page of the entries that a search is about. Gives where to go on from, unless there were none. */
export async function moveEntries(
  session: Session,
  search: Omit<Search, 'limit'>,
): Promise<string | undefined> {
  const dialect = dialectOf(session);
  const former = formerLedger(dialect, 'ledger_1');
  const found = await findEntries(session, former, { ...search, limit: ENTRIES_A_PAGE });
  const last = found.at(-1);
  if (!last) return undefined;
  await copy(session, found);
  await session.query(
    sql`${raw(dialect.deleteFrom(former.name))} WHERE ${within(former, search)} AND t.row_key <= ${last.tag + last.key}`,
  );
  return last.tag + last.key;
}

async function copy(session: Session, entries: readonly KeyedEntry[]): Promise<void> {
  const dialect = dialectOf(session);
  const bytesOf = ({ entry }: KeyedEntry) =>
    (entry.newest.length + 100) * (2 + (entry.patches?.size ?? 0)) + (packNotes(entry)?.length ?? 0);
  for (const some of chunk(entries, bytesOf, BYTES_A_CALL)) {
    const { rows, values } = ledgerRows(dialect, some);
    await session.query(sql`INSERT INTO ${raw(`${dialect.own('ledger')} (${Object.keys(values).join(', ')})`)}
      SELECT ${join(Object.values(values))} FROM ${rows} ${raw(dialect.orSkip('origin'))}`);
  }
}
