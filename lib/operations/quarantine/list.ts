import { idOf, type Problem, type QuarantineEntry } from '../../pipeline/quarantine.js';
import type { EntryFilter, KeptObject } from './objects.js';
import { isSelected } from './objects.js';

export interface ListedEntry extends QuarantineEntry {
  readonly id: string;
  readonly sink: string;
}

export interface EntryGroup extends Problem {
  readonly sink: string;
  records: number;
  first: string;
  last: string;
}

/** Each selected record once for each sink, however often it was delivered. */
export async function* listEntries(
  objects: AsyncIterable<KeptObject>,
  filter: EntryFilter,
): AsyncIterable<ListedEntry> {
  const seen = new Set<string>();
  for await (const { sink = 'any', entries } of objects) {
    for (const entry of entries.filter((each) => isSelected(each, filter))) {
      const id = Buffer.from(idOf(entry), 'base64url').toString('hex', 0, 8);
      if (seen.size < seen.add(sink + id).size) yield { id, sink, ...entry };
    }
  }
}

/** By table and reason, the largest group first. */
export async function groupEntries(records: AsyncIterable<ListedEntry>): Promise<EntryGroup[]> {
  const groups = new Map<string, EntryGroup>();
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
