import { type Held, idOf, type Problem } from '../../pipeline/quarantine.js';
import type { HeldFilter, Stored } from './objects.js';
import { isSelected } from './objects.js';

export interface HeldRecord extends Held {
  readonly id: string;
  readonly sink: string;
}

export interface HeldGroup extends Problem {
  readonly sink: string;
  records: number;
  first: string;
  last: string;
}

/** Each selected record once for each sink, however often it was delivered. */
export async function* heldRecords(
  objects: AsyncIterable<Stored>,
  filter: HeldFilter,
): AsyncIterable<HeldRecord> {
  const seen = new Set<string>();
  for await (const { sink = 'any', entries } of objects) {
    for (const entry of entries.filter((each) => isSelected(each, filter))) {
      const id = Buffer.from(idOf(entry), 'base64url').toString('hex', 0, 8);
      if (seen.size < seen.add(sink + id).size) yield { id, sink, ...entry };
    }
  }
}

/** By table and reason, the largest group first. */
export async function groupHeld(records: AsyncIterable<HeldRecord>): Promise<HeldGroup[]> {
  const groups = new Map<string, HeldGroup>();
  for await (const { sink, since, problems } of records) {
    for (const problem of problems) {
      const name = JSON.stringify([sink, problem.table, problem.mapping, problem.reason]);
      const group = groups.get(name) ?? { sink, ...problem, records: 0, first: since, last: since };
      groups.set(name, group);
      group.records++;
      if (since < group.first) group.first = since;
      if (since > group.last) group.last = since;
    }
  }
  return [...groups.values()].sort((a, b) => b.records - a.records);
}
