import { BadRecord } from '../../event/errors.js';
import { RESTARTED } from '../../event/order.js';
import type { Schema } from '../../event/schema.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Erasures } from '../../mapping/erasures.js';
import type { Tally } from '../../mapping/map-routes.js';
import { laterTruncate, mapRoutes } from '../../mapping/map-routes.js';
import { type Projection, tellsLeftOut } from '../../mapping/projection.js';
import type { Route } from '../../mapping/route.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { Mapping } from '../../mapping/settings.js';
import { needsTimelines, type Verdict } from './admission.js';
import { LakeBinding } from './binding.js';
import type { ChangeRows } from './change-rows.js';
import { inEra, restartsIn } from './eras.js';
import type { Withdrawal } from './erasures.js';
import type { KeyNotes } from './key-notes.js';
import { type LakeTable, timelinesSince, withTruncate } from './table.js';

export type Count = 'applied' | 'stale' | 'leftOut';

/** Rows that the filter leaves out propose no column, yet their keys must be noted from the first batch. */
export function bind(table: LakeTable, route: Route, project: (schema: Schema) => Projection): LakeBinding {
  const { mapping } = route;
  const binding = new LakeBinding(table, route, project);
  if (binding.table.key || mapping.where === undefined || !route.events.some(tellsLeftOut)) return binding;
  const unfiltered = new LakeBinding(table, { ...route, mapping: { ...mapping, where: undefined } }, project);
  return unfiltered.table.key ? unfiltered : binding;
}

/** The route's changes in the order of their events, and the table with their truncates. They are not yet counted. */
export function changesOf(
  binding: LakeBinding,
  bound: LakeTable,
  route: Route,
  source: string,
  erasures: Erasures,
  restarted?: ReadonlySet<WAEvent>,
) {
  let table = bound;
  let changes: RowChange[] = [];
  function lastTruncate() {
    const truncate = table.truncates?.find((each) => each.source === source);
    return truncate && inEra(truncate, restartsIn(table, source));
  }
  function add(change: RowChange) {
    if (restarted?.has(change.event)) throw new BadRecord(RESTARTED);
    binding.check(change);
    if (change.op === 'truncate') table = withTruncate(table, source, laterTruncate(lastTruncate(), change));
    changes.push(change);
    return 'applied' as const;
  }
  const tally = mapRoutes([{ route, projection: binding.projection, erasures, lastTruncate, add }]);
  if (changes[0]?.op === 'truncate') {
    const byEvent = new Map(changes.map((change) => [change.event, change]));
    changes = route.events.flatMap((event) => byEvent.get(event) ?? []);
  }
  return { changes, tally: { ...tally, applied: 0 }, table, truncate: lastTruncate() };
}

/** Once a source has timelines, all its changes add to them, for as long as it has a filter. */
export async function timelinesWanted(
  table: LakeTable,
  source: string,
  changes: readonly RowChange[],
  notes: KeyNotes,
) {
  const since = timelinesSince(table, source);
  if (since !== undefined) return since;
  if (table.sources.includes(source)) return changes.some(needsTimelines) ? Date.now() : undefined;
  // There is no table to say so until a row has been let in.
  return changes.some(needsTimelines) || (await notes.exist()) ? 0 : undefined;
}

export function gather(verdicts: readonly Verdict[], rows: ChangeRows, tally: Tally, { name }: Mapping) {
  const showingStrays = new Map<RowChange, Count | undefined>();
  for (const { change, writes, refusal, showsStrays } of verdicts) {
    const isNew = writes[0] && rows.add(writes[0]);
    for (let at = 1; at < writes.length; at++) rows.add(writes[at] as RowChange);
    const count = isNew === undefined ? 'leftOut' : isNew ? 'applied' : 'stale';
    if (refusal) tally.rejected.push({ event: change.event, mapping: name, ...refusal });
    else tally[count]++;
    if (showsStrays) showingStrays.set(change, refusal ? undefined : count);
  }
  return showingStrays;
}

/** The withdrawals whose changes are written with their values after all. */
export function reinstatedBy(verdicts: readonly Verdict[], withdrawals: readonly Withdrawal[]): Withdrawal[] {
  if (withdrawals.length === 0) return [];
  const written = new Set(
    verdicts.flatMap(({ change, writes }) => (writes[0] === change ? change.id() : [])),
  );
  return withdrawals.filter(({ id }) => written.has(id.split('.')[0] as string));
}
