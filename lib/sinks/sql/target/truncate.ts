import { BadRecord, Outage } from '../../../event/errors.js';
import { laterTruncate } from '../../../mapping/map-routes.js';
import type { Route } from '../../../mapping/route.js';
import { mergesSources } from '../../../mapping/route.js';
import type { RowChange } from '../../../mapping/row-change.js';
import type { MappedRow } from '../../../mapping/row-reader.js';
import { pick } from '../../state/change.js';
import type { Database } from '../database.js';
import { recordTruncate } from '../describe.js';
import { scanTable } from '../read/table.js';
import type { Refusal } from '../write/edit.js';
import { writeChanges } from '../write/write.js';
import type { Binding } from './binding.js';
import { ReplicaChanges } from './key-changes.js';
import type { OpenTarget } from './targets.js';

/** The given columns of each row in the table, a page at a time, each at its place in a row. */
export async function* keysInTable(
  database: Database,
  { target, columns, rowKey }: Binding,
  wanted: readonly number[],
): AsyncIterable<MappedRow[]> {
  const key = target.key ?? pick(columns, rowKey).map(({ name }) => name);
  for await (const { rows } of scanTable(database, { ...target, key }, pick(columns, wanted))) {
    yield rows.map((values) => {
      const row: MappedRow = [];
      for (const [place, index] of wanted.entries()) {
        const value = values[place];
        row[index] = columns[index]?.padded && typeof value === 'string' ? value.trimEnd() : value;
      }
      return row;
    });
  }
}

export function checkTruncatable({ mapping, mode, keyedRowIndex }: Binding, { isShared }: Route): void {
  if (mode === 'log') {
    throw new BadRecord('a log has no row for a truncate', 'the source table was emptied at this point');
  }
  if (keyedRowIndex !== undefined) {
    throw new BadRecord(
      'a table keyed by its row index cannot be truncated by position',
      'run verify --repair',
    );
  }
  if (isShared || mergesSources(mapping)) {
    throw new BadRecord(
      'other source tables share this target, so a truncate would remove their rows too',
      "delete this one's rows yourself",
    );
  }
}

/**
 * Deletes each row through the ledger, so that rows written after the truncate stay, whenever they
 * arrived. Gives the first refusal, if there is one.
 */
export async function applyTruncate(
  database: Database,
  { binding, target, route }: OpenTarget,
  change: RowChange,
  deadline: number,
): Promise<Refusal | undefined> {
  await recordTruncate(database, target, laterTruncate(undefined, change));
  const replica = new ReplicaChanges(binding, route);
  let refusal: Refusal | undefined;
  for await (const rows of keysInTable(database, binding, binding.key)) {
    const removals = rows.map((row) => replica.removalOf(change, row));
    const written =
      Date.now() < deadline && (await writeChanges(database, removals, { targets: [], deadline }));
    if (!written || written.unfinished.length) {
      throw new Outage('the truncate is not finished', 'the next try goes on with it');
    }
    refusal ??= written.refusals[0];
  }
  return refusal;
}
