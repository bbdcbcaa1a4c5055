import { Outage } from '../../../event/errors.js';
import type { MappedRow, RowChange } from '../../../mapping/row-change.js';
import type { Database } from '../database.js';
import { recordTruncate } from '../describe.js';
import { nowSeconds } from '../fragments.js';
import { scanTable } from '../read/table.js';
import { pick, type Refusal, type TableLayout } from '../write/edit.js';
import { writeChanges } from '../write/write.js';
import type { Binding } from './binding.js';
import { sqlSettings } from './own-columns.js';
import { ReplicaUnits } from './replica-units.js';

/** The mapped key of each row in the table, a page at a time, each at its place in a `MappedRow`. */
export async function* keysInTable(
  database: Database,
  { target, columns }: TableLayout,
  key: readonly number[],
): AsyncIterable<MappedRow[]> {
  for await (const { rows } of scanTable(database, target, pick(columns, key))) {
    yield rows.map((values) => {
      const row: MappedRow = [];
      for (const [place, index] of key.entries()) {
        const value = values[place];
        row[index] = columns[index]?.padded && typeof value === 'string' ? value.trimEnd() : value;
      }
      return row;
    });
  }
}

function whyNotTruncated({ mapping, mappedCount }: Binding, layout: TableLayout): string | undefined {
  if (layout.mode === 'log')
    return 'a log has no row for a truncate; the source table was emptied at this point';
  if (layout.key.some((index) => index >= mappedCount)) {
    return 'a table keyed by its row index cannot be truncated by position; run verify --repair';
  }
  if (/[*?]/.test(mapping.source) && !sqlSettings(mapping).table.includes('${table}')) {
    return "other source tables share this target, so a truncate would remove their rows too; delete this one's rows yourself";
  }
  return undefined;
}

/**
 * Deletes each row through the ledger, so that rows written after the truncate stay, whenever they
 * arrived. Gives the reason if it cannot.
 */
export async function applyTruncate(
  database: Database,
  binding: Binding,
  layout: TableLayout,
  change: RowChange,
  deadline: number,
): Promise<Omit<Refusal, 'unit'> | undefined> {
  const reason = whyNotTruncated(binding, layout);
  if (reason) return { reason, waiting: false };
  await recordTruncate(database, layout.target, change.position, change.event.time?.seconds ?? nowSeconds());
  const replica = new ReplicaUnits(binding, layout, change.event.table);
  let refusal: Refusal | undefined;
  for await (const rows of keysInTable(database, layout, layout.key)) {
    if (Date.now() >= deadline)
      throw new Outage('the truncate is not finished', 'the next try goes on with it');
    const units = rows.map((row) => replica.unit(change, replica.removal(change, row)));
    const { refusals, unfinished } = await writeChanges(database, units, {
      targets: [],
      timeouts: 0,
      deadline,
    });
    if (unfinished.length) throw new Outage('the truncate is not finished', 'the next try goes on with it');
    refusal ??= refusals[0];
  }
  return refusal && { reason: refusal.reason, waiting: refusal.waiting };
}
