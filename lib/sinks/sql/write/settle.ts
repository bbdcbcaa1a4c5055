import { groupBy } from '../../../event/collections.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { readCells, readEntries } from '../read/rows.js';
import type { Cells, KeyChange, TableLayout } from './edit.js';
import { Reduction } from './reduction.js';

/** Locks the units' keys, and reduces the units against what the ledger holds for them. */
export async function settle(transaction: Session, units: readonly KeyChange[]): Promise<Reduction[]> {
  const byLayout = groupBy(units, (unit) => unit.layout);
  const rowKeys = units.flatMap((unit) => keysOf(unit).map((key) => unit.layout.target.tag + key));
  if (rowKeys.length) await dialectOf(transaction).lock(transaction, [...new Set(rowKeys)].sort());
  const reductions: Reduction[] = [];
  for (const [layout, own] of byLayout) {
    reductions.push(
      layout.mode === 'log' ? new Reduction(layout, own) : await settleLayout(transaction, layout, own),
    );
  }
  return reductions;
}

function keysOf({ layout, edit, vacates }: KeyChange): string[] {
  if (layout.mode === 'log') return [];
  return vacates ? [edit.key, vacates.key] : [edit.key];
}

async function settleLayout(
  transaction: Session,
  layout: TableLayout,
  units: readonly KeyChange[],
): Promise<Reduction> {
  const entries = await readEntries(transaction, layout.target, [...new Set(units.flatMap(keysOf))]);
  // A late change follows its row through key changes, so the keys on that way are needed too.
  for (;;) {
    const onward = new Set([...entries.values()].flatMap(({ moves = [] }) => moves.map((move) => move.to)));
    const missing = [...onward].filter((key) => !entries.has(key)).sort();
    if (!missing.length) break;
    await dialectOf(transaction).lock(
      transaction,
      missing.map((key) => layout.target.tag + key),
    );
    for (const [key, entry] of await readEntries(transaction, layout.target, missing))
      entries.set(key, entry);
  }

  const moving = units.flatMap(({ vacates, carries }) => (vacates && carries ? [vacates] : []));
  const carried = [...new Set(units.flatMap((unit) => unit.carries?.columns ?? []))];
  const stored = await readCells(
    transaction,
    layout,
    moving.map((edit) => edit.cells),
    carried,
  );
  const rows = new Map<string, Cells>(moving.map((edit, index) => [edit.key, stored[index] ?? []]));
  // In source order, an old key's values are taken before a later row can overwrite them.
  const ordered = moving.length ? units.toSorted(byPosition) : units;
  return new Reduction(layout, ordered, { entries, rows });
}

export function byPosition({ edit: a }: KeyChange, { edit: b }: KeyChange): number {
  return Number(a.position > b.position) - Number(a.position < b.position);
}
