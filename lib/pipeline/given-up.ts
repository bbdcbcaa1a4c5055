import type { StreamRecord } from '../decode/record.js';
import { orError, SetupError } from '../event/errors.js';
import { qualifiedName } from '../event/wa-event.js';
import { DecodedBatch } from './deliver.js';
import type { QuarantineEntry } from './quarantine.js';

/** The entries for a batch that was given up whole, under their tables as far as those can be read. */
export function givenUp(records: readonly StreamRecord[], reason: string, since: string): QuarantineEntry[] {
  return records.map((record) => {
    const problems = tablesIn(record).map((table) => ({ table, reason }));
    return { record, since, problems: problems.length ? problems : [{ reason }] };
  });
}

function tablesIn(record: StreamRecord): string[] {
  const batch = orError(SetupError, () => new DecodedBatch([record]));
  return batch instanceof SetupError
    ? []
    : [...new Set(batch.events.map(({ table }) => qualifiedName(table)))];
}
