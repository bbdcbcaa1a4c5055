import { slices } from '../../../event/collections.js';
import { isBefore } from '../../../event/order.js';
import { nowSeconds } from '../../../event/temporal.js';
import type { Entry, Move } from '../../state/entry.js';
import { isGone } from '../../state/entry.js';
import { type Database, inTransaction, type Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { bigint } from '../fragments.js';
import { readEntries } from '../read/rows.js';
import { join, raw, sql } from '../statement.js';
import { encodeNotes } from './ledger.js';

/** Below every change. The erasure keeps the earlier ones out, and any later one must win, even a scan. */
const FORGOTTEN = '0000';
const KEYS_A_STATEMENT = 500;

/** Locks these keys until the transaction ends, and gives their entries. */
export async function lockEntries(transaction: Session, tag: string, keys: readonly string[]) {
  const sorted = [...new Set(keys)].sort();
  for (const some of slices(sorted, KEYS_A_STATEMENT))
    await dialectOf(transaction).lock(
      transaction,
      some.map((key) => tag + key),
    );
  return readEntries(transaction, tag, sorted);
}

/** Leaves each key free, as if its row had been deleted at `seconds`. Its notes are for `sweepNotes`. */
export async function forgetKeys(session: Session, tag: string, keys: readonly string[], seconds: number) {
  const dialect = dialectOf(session);
  for (const some of slices(keys, KEYS_A_STATEMENT)) {
    await session.query(sql`UPDATE ${raw(dialect.own('ledger'))} SET state = 'd', newest = ${FORGOTTEN}, base = NULL,
      patches = NULL, committed_at = ${bigint(dialect, seconds)}, written_at = ${bigint(dialect, nowSeconds())}
      WHERE row_key IN (${join(some.map((key) => tag + key))})`);
  }
}

/**
 * A note of a key change holds the new key in the clear, and outlives its row. Once the row is gone
 * nothing can follow it, so this drops every such note, whether the row was erased or the source deleted it.
 */
export async function sweepNotes(database: Database, tag: string): Promise<void> {
  for await (const keys of notedKeys(database, tag)) {
    const doubted = [...(await sweptAmong(database, tag, await readEntries(database, tag, keys))).keys()];
    if (!doubted.length) continue;
    await inTransaction(database, async (session) => {
      const ledger = raw(dialectOf(session).own('ledger'));
      for (const [key, entry] of await sweptAmong(session, tag, await lockEntries(session, tag, doubted)))
        await session.query(
          sql`UPDATE ${ledger} SET moves = ${encodeNotes(entry) ?? raw('NULL')} WHERE row_key = ${tag + key}`,
        );
    });
  }
}

async function* notedKeys(session: Session, tag: string): AsyncIterable<string[]> {
  const ledger = raw(dialectOf(session).own('ledger'));
  for (let last = tag; ; ) {
    const rows =
      await session.query(sql`SELECT row_key FROM ${ledger} WHERE row_key > ${last} AND row_key < ${`${tag}~`}
      AND moves IS NOT NULL ORDER BY row_key LIMIT ${raw(String(4 * KEYS_A_STATEMENT))}`);
    if (!rows.length) return;
    yield rows.map(([key]) => (key as string).slice(tag.length));
    last = rows.at(-1)?.[0] as string;
  }
}

/** Those of the entries that have notes to drop, without them. */
async function sweptAmong(session: Session, tag: string, entries: ReadonlyMap<string, Entry>) {
  const known = new Map<string, Entry | undefined>(entries);
  const movesOf = (entry?: Entry) => [
    ...(entry?.notes?.moves ?? []),
    ...(entry?.notes?.where ? [entry.notes.where] : []),
  ];
  for (let fresh = [...entries.values()]; fresh.length; ) {
    const wanted = [...new Set(fresh.flatMap(movesOf).map(({ to }) => to))].filter((key) => !known.has(key));
    const read = await readEntries(session, tag, wanted);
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
