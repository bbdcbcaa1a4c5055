import { slices } from '../../../event/collections.js';
import { isBefore } from '../../../event/order.js';
import { nowSeconds } from '../../../event/temporal.js';
import type { Entry, Move } from '../../state/entry.js';
import { isGone } from '../../state/entry.js';
import { type Database, inTransaction, type Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { bigint } from '../fragments.js';
import { join, raw, sql } from '../statement.js';
import { adoptEntries, moveEntries } from './adopt.js';
import { currentLedger, findEntries, keyOf, type LedgerOwner, readEntries } from './ledger.js';
import { lacksNotes, packNotes, packPosition, TRAIL_SIGN, timesAt } from './packing.js';

/** Below every change. The erasure keeps the earlier ones out, and any later one must win, even a scan. */
const FORGOTTEN = '0000';
const KEYS_A_STATEMENT = 500;
const WITHOUT_TRAIL = `NULLIF(LEFT(notes, POSITION('${TRAIL_SIGN}' IN CONCAT(notes, '${TRAIL_SIGN}')) - 1), '')`;

/** Locks these keys until the transaction ends, and gives their entries. */
export async function lockEntries(transaction: Session, owner: LedgerOwner, keys: readonly string[]) {
  const sorted = [...new Set(keys)].sort();
  await adoptEntries(transaction, owner, sorted);
  for (const some of slices(sorted, KEYS_A_STATEMENT))
    await dialectOf(transaction).lock(
      transaction,
      some.map((key) => owner.tag + key),
    );
  return readEntries(transaction, { tag: owner.tag }, sorted);
}

/** Leaves each key free, as if its row had been deleted at `seconds`. Its notes are for `sweepNotes`. */
export async function forgetKeys(session: Session, tag: string, keys: readonly string[], seconds: number) {
  const dialect = dialectOf(session);
  const ledger = currentLedger(dialect);
  const times = sql`${bigint(dialect, timesAt(nowSeconds()))} + ${bigint(dialect, seconds)}`;
  for (const some of slices(keys, KEYS_A_STATEMENT)) {
    await session.query(sql`UPDATE ${raw(ledger.name)} SET state = 'd', newest = ${dialect.fromHex(sql`${packPosition(FORGOTTEN)}`)},
      base = NULL, patches = NULL, notes = ${raw(WITHOUT_TRAIL)}, times = ${times}
      WHERE row_key IN (${join(some.map((key) => keyOf(ledger, tag + key)))})`);
  }
}

/**
 * A note of a key change holds the new key in the clear, and outlives its row. Once the row is gone
 * nothing can follow it, so this drops every such note, whether the row was erased or the source deleted it.
 */
export async function sweepNotes(database: Database, owner: LedgerOwner): Promise<void> {
  const { tag } = owner;
  const ledger = currentLedger(dialectOf(database));
  for (let after = owner.formerLedger ? '' : undefined; after !== undefined; )
    after = await moveEntries(database, { tag, after, where: 't.moves IS NOT NULL' });
  for (let after = ''; ; ) {
    const search = { tag, after, where: `NOT ${lacksNotes('t.notes')}`, limit: 4 * KEYS_A_STATEMENT };
    const noted = await findEntries(database, ledger, search);
    if (!noted.length) return;
    after = tag + noted.at(-1)?.key;
    const doubted = await sweptAmong(database, owner, new Map(noted.map(({ key, entry }) => [key, entry])));
    if (!doubted.size) continue;
    await inTransaction(database, async (session) => {
      const locked = await lockEntries(session, { tag }, [...doubted.keys()]);
      for (const [key, entry] of await sweptAmong(session, owner, locked))
        await session.query(
          sql`UPDATE ${raw(ledger.name)} SET notes = ${packNotes(entry) ?? raw('NULL')} WHERE row_key = ${keyOf(ledger, tag + key)}`,
        );
    });
  }
}

/** Those of the entries that have notes to drop, without them. */
async function sweptAmong(session: Session, owner: LedgerOwner, entries: ReadonlyMap<string, Entry>) {
  const known = new Map<string, Entry | undefined>(entries);
  const movesOf = (entry?: Entry) => [
    ...(entry?.notes?.moves ?? []),
    ...(entry?.notes?.where ? [entry.notes.where] : []),
  ];
  for (let fresh = [...entries.values()]; fresh.length; ) {
    const wanted = [...new Set(fresh.flatMap(movesOf).map(({ to }) => to))].filter((key) => !known.has(key));
    const read = await readEntries(session, owner, wanted);
    for (const key of wanted) known.set(key, read.get(key));
    fresh = [...read.values()];
  }

  function leadsToRow({ to, at }: Move): boolean {
    const entry = known.get(to);
    const onward = entry?.notes?.moves?.find((move) => isBefore(at, move.at));
    return onward ? leadsToRow(onward) : holdsRow(to);
  }

  function holdsRow(key: string): boolean {
    const entry = known.get(key);
    return entry !== undefined && !isGone(entry);
  }

  const swept = new Map<string, Entry>();
  for (const [key, entry] of entries) {
    const { moves = [], where, mark, ...others } = entry.notes ?? {};
    const isForgotten = entry.newest === FORGOTTEN;
    const live = moves.filter(leadsToRow);
    const keepsWhere = where && !isForgotten && (holdsRow(where.to) || leadsToRow(where));
    const keepsMark = mark && !isForgotten;
    if (
      live.length === moves.length &&
      Boolean(where) === Boolean(keepsWhere) &&
      Boolean(mark) === Boolean(keepsMark)
    )
      continue;
    const notes = {
      ...others,
      ...(live.length > 0 && { moves: live }),
      ...(keepsWhere && { where }),
      ...(keepsMark && { mark }),
    };
    swept.set(key, { ...entry, notes });
  }
  return swept;
}
