import { groupBy } from '../../../event/collections.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { readCells, readEntries } from '../read/rows.js';
import type { Cells, Edit, KeyChange, TableLayout } from './edit.js';
import { Reduction } from './reduction.js';

/** Locks the changes' keys, and reduces the changes against what the ledger holds for them. */
export async function settle(transaction: Session, changes: readonly KeyChange[]): Promise<Reduction[]> {
  const lock = (rowKeys: readonly string[]) =>
    dialectOf(transaction).lock(transaction, [...new Set(rowKeys)].sort());
  const rowKeys = changes.flatMap((change) => keysOf(change).map((key) => change.layout.target.tag + key));
  if (rowKeys.length) await lock(rowKeys);
  const reductions: Reduction[] = [];
  for (const [layout, own] of groupBy(changes, (change) => change.layout)) {
    const isLog = layout.mode === 'log';
    reductions.push(isLog ? new Reduction(layout, own) : await reduceStored(transaction, layout, own, lock));
  }
  return reductions;
}

function keysOf({ layout, edit, vacates }: KeyChange): string[] {
  if (layout.mode === 'log') return [];
  return vacates ? [edit.key, vacates.key] : [edit.key];
}

/** Reads all that `Reduction` needs to know of the ledger and the table. A preview gives no `lock`. */
export async function reduceStored(
  session: Session,
  layout: TableLayout,
  changes: readonly KeyChange[],
  lock?: (rowKeys: readonly string[]) => Promise<void>,
): Promise<Reduction> {
  const { tag } = layout.target;
  const entries = await readEntries(session, tag, [...new Set(changes.flatMap(keysOf))]);
  // A late change follows its row through key changes, so the keys on that way are needed too.
  for (let found = entries; found.size; ) {
    const onward = new Set([...found.values()].flatMap(({ moves = [] }) => moves.map((move) => move.to)));
    const unread = [...onward].filter((key) => !entries.has(key));
    if (unread.length) await lock?.(unread.map((key) => tag + key));
    found = await readEntries(session, tag, unread);
    for (const [key, entry] of found) entries.set(key, entry);
  }
  const read = (edits: readonly Edit[], columns: readonly number[]) =>
    readCells(
      session,
      layout,
      edits.map(({ cells }) => cells),
      columns,
    );

  const moving = changes.flatMap(({ vacates, carries }) => (vacates && carries ? [vacates] : []));
  const stored = await read(moving, [...new Set(changes.flatMap(({ carries }) => carries?.columns ?? []))]);
  const rows = new Map<string, Cells>(moving.map((edit, index) => [edit.key, stored[index] ?? []]));

  const outranked = changes.flatMap(({ event, edit }) => {
    const entry = event.op === 'snapshot' && !layout.childKey ? entries.get(edit.key) : undefined;
    return entry && entry.state !== 'd' && edit.position < entry.base ? [edit] : [];
  });
  const present = await read(outranked, layout.key);
  const missing = new Set(outranked.filter((_, index) => !present[index]).map(({ key }) => key));
  // In source order, an old key's values are taken before a later row can overwrite them.
  return new Reduction(layout, moving.length ? changes.toSorted(byPosition) : changes, {
    entries,
    rows,
    missing,
  });
}

export function byPosition({ edit: a }: KeyChange, { edit: b }: KeyChange): number {
  return Number(a.position > b.position) - Number(a.position < b.position);
}
