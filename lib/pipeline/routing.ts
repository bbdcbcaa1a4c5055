import { groupBy } from '../event/collections.js';
import { type Diagnosis, SetupError } from '../event/errors.js';
import { memoize, memoizeWeakly } from '../event/memoize.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import { emptyTally } from '../mapping/map-routes.js';
import { mappingsFor, mergesSources, type Route, type SinkName } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';

/** Decoders may make a new table object for each record, so tables are told apart by this text. */
const identityOf = memoizeWeakly(({ format, schema, name, key, positional }: SourceTable) => ({
  text: JSON.stringify([format.name, schema, name, key, positional]),
}));

/** Neighbouring events mostly share their table's object. */
function tableIdentities(): (event: WAEvent) => string {
  let [last, text]: [SourceTable | undefined, string] = [undefined, ''];
  return ({ table }) => {
    if (table !== last) [last, text] = [table, identityOf(table).text];
    return text;
  };
}

const knownTakers = memoizeWeakly((_: readonly Mapping[]) =>
  memoize((_identity): Partial<Record<SinkName, Mapping[]>> => ({})),
);

/** By the mapping's name, who else writes to its SQL table. */
const sharingOf = memoizeWeakly((mappings: readonly Mapping[]) => {
  const byTable = groupBy(mappings, ({ sql }) => sql?.table.toLowerCase());
  return new Map(
    mappings.map((mapping): [string, Pick<Route, 'isShared' | 'hasPeers'>] => {
      const { name, source, sql } = mapping;
      const peers = (byTable.get(sql?.table.toLowerCase()) ?? []).filter(
        (each) => each !== mapping && (each.source === source || !sql?.table.includes('${table}')),
      );
      const isShared = mergesSources(mapping) || peers.some((each) => each.source !== source);
      return [name, { isShared, hasPeers: peers.length > 0 }];
    }),
  );
});

/** Gives the routes to a sink. `tally` gains what no mapping takes, and what their own settings keep back. */
export function routeEvents(
  events: readonly WAEvent[],
  mappings: readonly Mapping[],
  sink: SinkName,
  tally = emptyTally(),
): Route[] {
  if (!mappings.length) throw new SetupError('there are no mappings', 'add one for each source table');
  const routes: Route[] = [];
  for (const [identity, own] of groupBy(events, tableIdentities())) {
    const { table } = own[0] as WAEvent;
    const takers = knownTakers(mappings)(identity);
    takers[sink] ??= mappingsFor(table, mappings, sink);
    if (!takers[sink].length) tally.leftOut += own.length;
    for (const mapping of takers[sink]) {
      const passed = own.filter((event) => {
        const reason = reasonToSetAside(mapping, event);
        if (reason) tally.rejected.push({ event, mapping: mapping.name, reason });
        return !reason;
      });
      if (passed.length)
        routes.push({ mapping, table, events: passed, ...sharingOf(mappings).get(mapping.name) });
    }
  }
  // A truncate decides what the other changes of its table come to, and they may be in another route.
  const truncating = new Set(routes.filter((route) => route.events.some(({ op }) => op === 'truncate')));
  return [...truncating, ...routes.filter((route) => !truncating.has(route))];
}

function reasonToSetAside({ paused, onTruncate }: Mapping, { op, table }: WAEvent): Diagnosis | undefined {
  if (paused) return { problem: 'the mapping is paused', remedy: 'remove paused, then redrive' };
  if (op !== 'truncate' || onTruncate === 'apply') return undefined;
  return {
    problem: `the source table "${qualifiedName(table)}" was truncated`,
    remedy: 'to empty the target too, set onTruncate: apply, then redrive',
  };
}
