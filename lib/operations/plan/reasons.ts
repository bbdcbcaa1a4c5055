import { groupBy } from '../../event/collections.js';
import { qualifiedName } from '../../event/wa-event.js';
import type { Problem } from '../../pipeline/quarantine.js';
import type { Rejection } from '../../sinks/sink.js';

export interface Reason extends Problem {
  readonly records: number;
}

export function problemOf({ event, ...why }: Rejection): Problem {
  return { table: qualifiedName(event.table), ...why };
}

/** Counts equal problems, the commonest first. */
export function countReasons(problems: readonly Problem[]): Reason[] {
  const groups = groupBy(problems, ({ table, mapping, reason }) => `${table}\0${mapping}\0${reason}`);
  return Array.from(groups.values(), (same) => ({ ...(same[0] as Problem), records: same.length })).sort(
    (a, b) => b.records - a.records,
  );
}

export function quarantineWarnings(rejected: readonly Rejection[]): string[] {
  return countReasons(rejected.map(problemOf)).map(
    ({ table, reason, records }) => `${records} of the changes to "${table}" would be quarantined: ${reason}`,
  );
}
