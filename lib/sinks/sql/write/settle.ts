import { groupBy } from '../../../event/collections.js';
import { isBefore } from '../../../event/order.js';
import type { Entry } from '../bookkeeping/ledger.js';
import { isGone } from '../bookkeeping/ledger.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { countChildren, findLogged, readCells, readEntries } from '../read/rows.js';
import { undoesCascade } from './cascades.js';
import type { Cells, KeyChange, TableLayout } from './edit.js';
import { byPosition, needsLedger } from './edit.js';
import { admitToLog } from './log-admission.js';
import { outranks } from './outcome.js';
import type { Reduced } from './reduction.js';
import { Reduction } from './reduction.js';

type Lock = (rowKeys: readonly string[]) => Promise<void>;

/** Locks the changes' keys, and reduces the changes against what the ledger holds for them. */
export async function settle(transaction: Session, changes: readonly KeyChange[]): Promise<Reduced[]> {
  const lock: Lock = (rowKeys) => dialectOf(transaction).lock(transaction, [...new Set(rowKeys)].sort());
  const rowKeys = changes.flatMap((change) => keysOf(change).map((key) => change.layout.target.tag + key));
  if (rowKeys.length) await lock(rowKeys);
  const reductions: Reduced[] = [];
  const unwritten = new Map<string, Entry>();
  for (const [layout, own] of groupBy(changes, (change) => change.layout)) {
    for (const reduced of await reduceStored(transaction, layout, own, lock, unwritten)) {
      reductions.push(reduced);
      for (const { tag, key, entry, change } of reduced.outcomes.values())
        if (change) unwritten.set(tag + key, structuredClone(entry));
    }
  }
  return reductions;
}

function keysOf({ layout, edit, vacates, lookup, admission }: KeyChange): string[] {
  const rows = layout.mode === 'log' ? [] : [edit.key, vacates?.key];
  return [...rows, lookup?.row, lookup?.before, admission?.row, admission?.before].filter(
    Boolean,
  ) as string[];
}

/**
 * Reads all that is needed of the ledger and the table, and reduces. The first result is for the table's
 * own rows. A preview gives no `lock`. `unwritten` is what the table's other sources have come to in this batch.
 */
export async function reduceStored(
  session: Session,
  layout: TableLayout,
  changes: readonly KeyChange[],
  lock?: Lock,
  unwritten: ReadonlyMap<string, Entry> = new Map(),
): Promise<[Reduced, ...Reduced[]]> {
  const entries = await readOnward(session, layout, changes, lock);
  for (const key of unwritten.size ? changes.flatMap(keysOf) : []) {
    const entry = unwritten.get(layout.target.tag + key);
    if (entry) entries.set(key, entry);
  }
  if (layout.mode === 'log') {
    const formerKeys = changes.flatMap(({ formerKey }) => formerKey ?? []);
    const logged = await findLogged(session, layout.target.tag, formerKeys);
    const fresh = changes.filter(({ formerKey = '' }) => !logged.has(formerKey));
    if (!fresh.some(({ admission }) => admission)) return [new Reduction(layout, fresh)];
    const { admitted, rows } = admitToLog(layout, fresh, { entries, rows: new Map() });
    return [new Reduction(layout, admitted), rows];
  }
  // In source order, an old key's values are taken before a later row can overwrite them.
  const ordered = changes.some(needsLedger) ? changes.toSorted(byPosition) : changes;
  return [
    new Reduction(layout, ordered, {
      entries,
      rows: await readRowsAtStake(session, layout, changes, entries),
    }),
  ];
}

/** The changes' entries, and those of the keys that their rows are known to have gone to since. */
async function readOnward(
  session: Session,
  { target: { tag } }: TableLayout,
  changes: readonly KeyChange[],
  lock?: Lock,
) {
  const entries = await readEntries(session, tag, [...new Set(changes.flatMap(keysOf))]);
  const earliest = changes.reduce(
    (least, { edit }) => (isBefore(edit.position, least) ? edit.position : least),
    changes[0]?.edit.position ?? '',
  );
  for (let found = entries; found.size; ) {
    const onward = [...found.values()].flatMap(({ notes: { moves = [], where } = {} }) =>
      moves.filter(({ at }) => isBefore(earliest, at)).concat(where ?? []),
    );
    const unread = [...new Set(onward.map(({ to }) => to))].filter((key) => !entries.has(key));
    if (unread.length) await lock?.(unread.map((key) => tag + key));
    found = await readEntries(session, tag, unread);
    for (const [key, entry] of found) entries.set(key, entry);
  }
  return entries;
}

/** What the table has under the keys that rows may leave, that a snapshot or a replay may refill, or that may be marked as deleted. */
async function readRowsAtStake(
  session: Session,
  layout: TableLayout,
  changes: readonly KeyChange[],
  entries: ReadonlyMap<string, Entry>,
) {
  const { key, childKey, markColumn } = layout;
  const keys = new Map<string, Cells>();
  for (const { edit, vacates, lookup, event } of changes) {
    const entry = entries.get(edit.key);
    const mayRefill =
      event.op === 'snapshot' && !childKey && entry && !isGone(entry) && outranks(entry, edit.position);
    const isRepeat = entry?.newest === edit.position && undoesCascade(layout, edit);
    if (mayRefill || isRepeat || (markColumn !== undefined && entry?.newest)) keys.set(edit.key, edit.cells);
    if (vacates) keys.set(vacates.key, vacates.cells);
    const where = lookup && entries.get(lookup.before)?.notes?.where;
    if (where && where.to !== edit.key)
      keys.set(
        where.to,
        layout.columns.map((_, index) => where.toKey[key.indexOf(index)]),
      );
  }
  const cells = [...keys.values()];
  const wanted = [...new Set(changes.flatMap(({ carries }) => carries?.columns ?? []))].concat(
    markColumn ?? [],
  );
  const stored = childKey
    ? (await countChildren(session, layout, cells)).map((count) => (count ? [] : undefined))
    : await readCells(session, layout, cells, wanted.length ? wanted : key);
  const withKey = (row: Cells, given: Cells) =>
    layout.columns.map((_, index) => (key.includes(index) ? given : row)[index]);
  return new Map(
    [...keys].map(([digest, given], place) => [digest, stored[place] && withKey(stored[place], given)]),
  );
}
