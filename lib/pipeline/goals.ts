import { distinct } from '../event/collections.js';
import { digest } from '../event/digest.js';
import { unlessBad } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import type { Rejection } from '../mapping/map-routes.js';
import { expandName, type Route, type SinkName } from '../mapping/route.js';
import { selectorOf } from '../mapping/select.js';
import type { Mapping } from '../mapping/settings.js';
import type { Goal, Problem, QuarantineEntry, Wait } from './quarantine.js';

const filterOf = memoizeWeakly(({ where, keyTemplates, onExpire }: Mapping) => ({
  digest: digest(JSON.stringify([where, keyTemplates, onExpire])),
}));

function goalOf(mapping: Mapping, table: SourceTable, sink: SinkName): Goal {
  const target = sink === 'sql' ? `${mapping.sql?.mode} ${mapping.sql?.table}` : `${mapping.parquet?.prefix}`;
  return {
    table: qualifiedName(table),
    mapping: mapping.name,
    target: expandName(target, table),
    filter: filterOf(mapping).digest,
  };
}

/** What to remember of a record whose events these are. */
export function waitOf(rejections: readonly Rejection[], routes: readonly Route[], sink: SinkName): Wait {
  const goals = rejections.flatMap(({ event, mapping: name }) => {
    const route = routes.find(({ mapping }) => mapping.name === name);
    return route ? goalOf(route.mapping, event.table, sink) : [];
  });
  return joinWaits([{ goals, awaits: [] }, ...rejections.map(({ awaits }) => ({ goals: [], awaits }))]);
}

export function joinWaits(waits: readonly Wait[]): Wait {
  const goals = distinct(waits.flatMap((wait) => wait.goals));
  if (waits.some(({ awaits }) => !awaits)) return { goals };
  return { goals, awaits: [...new Set(waits.flatMap(({ awaits = [] }) => awaits))] };
}

export function isAbout(
  a: Pick<Problem, 'table' | 'mapping'>,
  b: Pick<Problem, 'table' | 'mapping'>,
): boolean {
  return a.table === b.table && a.mapping === b.mapping;
}

/** Whether this mapping would make the write that an entry waits for, so that the outcome is that write's. */
export function isGoal(
  { problems, wait }: QuarantineEntry,
  event: WAEvent,
  mapping: Mapping,
  sink: SinkName,
): boolean {
  const present = goalOf(mapping, event.table, sink);
  if (!problems.some((problem) => problem.waiting && isAbout(problem, present))) return false;
  const { target, filter } = wait?.goals.find((goal) => isAbout(goal, present)) ?? present;
  if (target !== present.target) return false;
  // Another filter must not be what rids the room of a record.
  return filter === present.filter || unlessBad(() => selectorOf(mapping).select(event))?.op === event.op;
}
