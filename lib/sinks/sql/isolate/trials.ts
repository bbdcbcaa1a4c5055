import type { Trial } from '../dialect.js';
import type { KeyChange } from '../write/edit.js';
import { needsLedger, takesValuesAlong } from '../write/edit.js';
import type { Limits } from '../write/plan.js';
import { planRequests, planWrites } from '../write/plan.js';
import type { Reduced } from '../write/reduced.js';
import { reduce } from '../write/reduced.js';
import type { Ledger } from '../write/settle.js';
import { DisjointSets } from './graph.js';
import { inStages } from './stages.js';
import type { Dependencies, Unit } from './units.js';
import { touchedKeys } from './units.js';

/** Changes that are written whole or not at all. */
export interface Group {
  readonly units: readonly Unit[];
  /** Lets rows that need each other be written together. */
  readonly dependencies?: Dependencies;
  /** Reduce against the ledger's own entries. */
  readonly settled?: boolean;
  /** Its units are runs, each of which is written by itself and only after those before it. */
  readonly isSequence?: boolean;
  /** How far the search for its faults has come: it has been examined, and then cut into slices. */
  readonly search?: 'examined' | 'sliced';
}

export interface PlannedTrial extends Trial {
  readonly group: Group;
  readonly reductions: readonly Reduced[];
  /** The ledger keys that it may change. */
  readonly keys: readonly string[];
}

export const changesIn = ({ units }: Group) => units.flat();

export const settles = (group: Group) =>
  Boolean(group.settled) || group.units.some((unit) => unit.some(needsLedger));

/** Runs that need no entries share a group. Any other must be reduced against what those before it have written. */
export function inSequences(runs: readonly Unit[]): Group[] {
  const sequences: Unit[][] = [];
  let open: Unit[] | undefined;
  for (const run of runs) {
    const goesAlone = run.some(needsLedger);
    if (open && !goesAlone) open.push(run);
    else sequences.push([run]);
    open = goesAlone ? undefined : sequences.at(-1);
  }
  return sequences.map((units) => ({ units, isSequence: true }));
}

/** Plans groups that are to be tried in one call, in order. Leaves out those that must wait for an earlier one's reply. */
export async function planTrials(
  groups: readonly Group[],
  ledger: Ledger,
  limits: Limits,
): Promise<PlannedTrial[]> {
  const reduceSettled = await ledger.load(groups.filter(settles).flatMap(changesIn));
  const sharing = new DisjointSets<Group | string>();
  const planned = groups.map((group) => {
    const changes = changesIn(group);
    const runs = (group.isSequence ? group.units : [changes]).map(settles(group) ? reduceSettled : reduce);
    const reductions = runs.flat();
    const keys = touchedKeys(changes, reductions);
    sharing.join([group, ...keys]);
    return { group, runs, reductions, keys };
  });

  // All were reduced against the same entries, so of those that share a key only one may pass.
  const exclusive = new Set(groups.filter(settles).map((group) => sharing.find(group)));
  const lanes = new Map<Group | string, number>();
  const closed = new Set<Group | string>();
  return planned.flatMap(({ group, runs, reductions, keys }) => {
    const shared = sharing.find(group);
    if (closed.has(shared)) return [];
    if (changesIn(group).some(takesValuesAlong)) closed.add(shared);
    const lane = exclusive.has(shared) ? shared : group;
    if (!lanes.has(lane)) lanes.set(lane, lanes.size + 1);
    const stages = group.dependencies ? inStages(reductions, group.dependencies) : runs;
    const writes = stages.flatMap((some, stage) =>
      planWrites(some, limits).map((write) => ({ ...write, stage })),
    );
    return {
      group,
      reductions,
      keys,
      lane: lanes.get(lane) as number,
      requests: planRequests(writes, [], limits),
    };
  });
}

/** The group without these changes, unless nothing is left of it. */
export function without(group: Group, changes: Pick<ReadonlySet<KeyChange>, 'has'>): Group[] {
  const units = group.units
    .map((unit) => unit.filter((change) => !changes.has(change)))
    .filter((unit) => unit.length);
  return units.length ? [{ ...group, units }] : [];
}
