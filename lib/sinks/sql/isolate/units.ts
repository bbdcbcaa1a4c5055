import { groupBy } from '../../../event/collections.js';
import { byPosition } from '../../state/change.js';
import type { KeyChange } from '../write/edit.js';
import { rowKeyOf, rowKeysOf } from '../write/edit.js';
import { parentsFirst } from '../write/plan.js';
import type { Reduced } from '../write/reduced.js';
import { DisjointSets, inDependencyOrder } from './graph.js';
import type { Need } from './needs.js';
import { pendingRows } from './needs.js';

/** Changes that are best tried together, in the source's order: those of one row, or of rows that need each other. */
export type Unit = readonly KeyChange[];

/** How the rows of some changes depend on each other. */
export interface Dependencies {
  /** In the order of their arrival, except that each comes after those that it needs. */
  readonly units: readonly Unit[];
  /** By the row that has them. */
  readonly needs: ReadonlyMap<string, readonly Need[]>;
  /** A row's place in that order. */
  rankOf(row: string): number;
}

/** Every ledger key that these changes name or, as they were reduced, touch. */
export function touchedKeys(changes: readonly KeyChange[], reductions: readonly Reduced[]): string[] {
  const reached = reductions.flatMap(({ outcomes }) =>
    Array.from(outcomes.values(), ({ tag, key }) => tag + key),
  );
  return [...changes.flatMap(rowKeysOf), ...reached];
}

export function dependenciesOf(
  changes: readonly KeyChange[],
  reductions: readonly Reduced[],
  needs: readonly Need[],
): Dependencies {
  const rows = new DisjointSets<string>();
  const anyKeyOf = (change: KeyChange) =>
    change.edit.key ? rowKeyOf(change) : (rowKeysOf(change)[0] as string);
  for (const change of changes) rows.join([anyKeyOf(change), ...rowKeysOf(change)]);
  for (const { id, outcome } of pendingRows(reductions))
    rows.join([anyKeyOf(outcome.change as KeyChange), id]);

  const byArrival = changes.toSorted((a, b) => a.event.ordinal - b.event.ordinal);
  const nodes = groupBy(byArrival, (change) => rows.find(anyKeyOf(change)));
  const edges = groupBy(needs, ({ row }) => rows.find(row));
  const components = inDependencyOrder(
    nodes.keys(),
    (node) => edges.get(node)?.map(({ on }) => rows.find(on)) ?? [],
  );
  const ranks = new Map(components.flat().map((node, rank) => [node, rank]));
  return {
    units: components.map((members) => members.flatMap((node) => nodes.get(node) ?? []).sort(byPosition)),
    needs: groupBy(needs, ({ row }) => row),
    rankOf: (row) => ranks.get(rows.find(row)) ?? 0,
  };
}

/** A unit's smaller parts: its events, or else one event's changes, parents first. */
export function partsOf(unit: Unit): Unit[] {
  const events = [...groupBy(unit, ({ event }) => event.ordinal).values()];
  return events.length > 1
    ? events
    : parentsFirst(unit, ({ layout }) => layout.target).map((change) => [change]);
}
