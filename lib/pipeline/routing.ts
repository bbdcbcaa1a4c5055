import { groupBy } from '../event/collections.js';
import { SetupError } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import { router } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import type { Rejection, Route, Sink, SinkResult } from '../sinks/sink.js';

const identityOf = memoizeWeakly(({ format, schema, name, key, positional }: SourceTable) => ({
  text: JSON.stringify([format.name, schema, name, key, positional]),
}));

const routersOf = memoizeWeakly((mappings: readonly Mapping[]) => ({
  sql: router(mappings, 'sql'),
  parquet: router(mappings, 'parquet'),
}));

export interface Routed {
  readonly routes: Route[];
  /** What a mapping's own settings keep from its sink. */
  readonly setAside: Rejection[];
  /** Events that no mapping takes to this sink. */
  readonly leftOut: number;
}

export function routeEvents(
  events: readonly WAEvent[],
  mappings: readonly Mapping[],
  sink: Sink['name'],
): Routed {
  if (!mappings.length) throw new SetupError('there are no mappings', 'add one for each source table');
  const routes: Route[] = [];
  const setAside: Rejection[] = [];
  let leftOut = 0;
  for (const own of groupBy(events, (event) => identityOf(event.table).text).values()) {
    const { table } = own[0] as WAEvent;
    const takers = routersOf(mappings)[sink](table);
    if (!takers.length) leftOut += own.length;
    for (const mapping of takers) {
      const passed = own.filter((event) => {
        const reason = reasonToSetAside(mapping, event);
        if (reason) setAside.push({ event, mapping: mapping.name, reason });
        return !reason;
      });
      if (passed.length) routes.push({ mapping, table, events: passed });
    }
  }
  return { routes, setAside, leftOut };
}

function reasonToSetAside({ paused, onTruncate }: Mapping, { op, table }: WAEvent): string | undefined {
  if (paused) return 'the mapping is paused; remove paused, then redrive';
  if (op !== 'truncate' || onTruncate === 'apply') return undefined;
  return `the source table "${qualifiedName(table)}" was truncated; to empty the target too, set onTruncate: apply, then redrive`;
}

/** Takes events through the mappings to one sink. */
export async function writeEvents(
  events: readonly WAEvent[],
  mappings: readonly Mapping[],
  sink: Sink,
  deadline?: number,
): Promise<SinkResult> {
  const { routes, setAside, leftOut } = routeEvents(events, mappings, sink.name);
  const result = routes.length
    ? await sink.write(routes, deadline)
    : { applied: 0, stale: 0, leftOut: 0, rejected: [] };
  return { ...result, leftOut: result.leftOut + leftOut, rejected: [...setAside, ...result.rejected] };
}
