import pMap from 'p-map';
import { groupBy, sum } from '../../event/collections.js';
import type { Diagnosis } from '../../event/errors.js';
import { Outage, SetupError } from '../../event/errors.js';
import { memoizeWeakly } from '../../event/memoize.js';
import type { Schema } from '../../event/schema.js';
import { qualifiedName } from '../../event/wa-event.js';
import { parquetBytes } from '../../files/parquet/writer.js';
import type { Store } from '../../files/store.js';
import type { Tally } from '../../mapping/map-routes.js';
import { laterTruncate, mapRoutes } from '../../mapping/map-routes.js';
import { Projection } from '../../mapping/projection.js';
import type { Route } from '../../mapping/route.js';
import { expandName, inMapping } from '../../mapping/route.js';
import type { RowChange } from '../../mapping/row-change.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import type { NoticeListener, Sink } from '../sink.js';
import { withoutRepeats } from '../sink.js';
import { LakeBinding, updatesArePartial } from './binding.js';
import type { Catalog } from './catalog.js';
import { ChangeRows } from './change-rows.js';
import { fileSchema } from './columns.js';
import { batchKey, checkedPrefix, segmentOf } from './layout.js';
import { covering, type LakeTable, noKeyNotice, sourceName, TableCache, withTruncate } from './table.js';

export interface LakeSinkOptions {
  readonly catalog?: Catalog;
  readonly onNotice?: NoticeListener;
  readonly hashKeyOf?: typeof loadHashKey;
  /** Hears what became of each route, and of the columns that it was fitted to. */
  readonly onRoute?: (route: Route, binding: LakeBinding, tally: Tally) => void;
}

const PREFIXES_AT_ONCE = 16;
const MAX_SCHEMA_RACES = 50;

/** Appends changes to the lake: one Parquet file for each source table and day in a batch. */
export function lakeSink(
  store: Store,
  { catalog, onNotice, onRoute, hashKeyOf = loadHashKey }: LakeSinkOptions = {},
): Sink {
  const tables = new TableCache(store);
  const announced = new Map<string, number>();
  const notice = withoutRepeats(onNotice);
  const projectionsOf = memoizeWeakly(
    (_: Mapping) => new Map<string, { schema: string; projection: Projection }>(),
  );

  /** A view must know of a kind of row before any file holds one. */
  async function announce(table: LakeTable): Promise<void> {
    if (announced.get(table.prefix) === table.revision) return;
    for (const each of noticesOf(table)) notice(each);
    for (const problem of (await catalog?.publish(table, store.location)) ?? []) notice({ problem });
    announced.set(table.prefix, table.revision);
  }

  /** A snapshot ranks by the last truncate, so it needs the newest table, with every truncate noted in it. */
  async function readTable(prefix: string, route: Route) {
    const needsTruncates = route.events.some(({ op }) => op === 'snapshot' || op === 'truncate');
    const stored = await tables.read(prefix, needsTruncates);
    const { table } = stored;
    if (!needsTruncates || table.truncates || !table.features.includes('truncates')) return { stored, table };
    const { withTruncatesInFiles } = await import('./unrecorded-truncates.js');
    return { stored, table: await withTruncatesInFiles(store, table) };
  }

  async function writeRoute(prefix: string, route: Route): Promise<Tally> {
    const { mapping } = route;
    const hashKey = await hashKeyOf(mapping);
    function projectionFor(schema: Schema): Projection {
      const text = JSON.stringify(schema);
      const known = projectionsOf(mapping).get(prefix);
      const projection =
        known?.schema === text ? known.projection : new Projection(mapping, schema, { hashKey, grows: true });
      projectionsOf(mapping).set(prefix, { schema: text, projection });
      return projection;
    }

    for (let race = 0; race < MAX_SCHEMA_RACES; race++) {
      const { stored, table: known } = await readTable(prefix, route);
      const binding = new LakeBinding(known, route, projectionFor);
      const { rows, tally, table: grown } = gather(binding, route);
      const { days, source, features } = rows;
      if (days.size > 0) {
        const wanted = covering(grown, { source, mapping: mapping.name, features, days: days.keys() });
        const table = wanted === stored.table ? wanted : await tables.save({ ...stored, table: wanted });
        if (!table) continue;
        await announce(table);
        const schema = fileSchema(table.columns);
        for (const [day, file] of days)
          await store.put(batchKey(prefix, day, file.eventIds), parquetBytes(schema, file.rows));
      }
      onRoute?.(route, binding, tally);
      return tally;
    }
    throw new Outage(`other writers keep changing the schema of "${prefix}"`, 'the batch can be tried again');
  }

  return {
    name: 'parquet',
    async write(routes) {
      const byPrefix = groupBy(routes, prefixOf);
      for (const [prefix, sharing] of byPrefix) checkSharing(prefix, sharing);
      const tallies: Tally[] = [];
      await pMap(
        byPrefix,
        async ([prefix, sharing]) => {
          for (const route of sharing)
            tallies.push(await inMapping(route.mapping, () => writeRoute(prefix, route)));
        },
        { concurrency: PREFIXES_AT_ONCE },
      );
      return {
        applied: sum(tallies, ({ applied }) => applied),
        stale: sum(tallies, ({ stale }) => stale),
        leftOut: sum(tallies, ({ leftOut }) => leftOut),
        rejected: tallies.flatMap(({ rejected }) => rejected),
      };
    },
  };
}

export function prefixOf({ mapping, table }: Route): string {
  const names = { name: segmentOf(table.name), schema: segmentOf(table.schema ?? '') };
  return checkedPrefix(expandName(mapping.parquet?.prefix ?? '', names));
}

/** Two rows for one event would have one id, and be taken for repeats. */
function checkSharing(prefix: string, routes: readonly Route[]): void {
  for (const [table, sharing] of groupBy(routes, (route) => qualifiedName(route.table))) {
    const [first, second] = new Set(sharing.map(({ mapping }) => mapping.name));
    if (second === undefined) continue;
    throw new SetupError(
      `mappings "${first}" and "${second}" both write ${table} to the prefix "${prefix}"`,
      'give each its own parquet.prefix',
    );
  }
}

function gather(binding: LakeBinding, route: Route) {
  let { table } = binding;
  const source = sourceName(table, route.table);
  const rows = new ChangeRows(table, source, {
    explodes: route.mapping.explode !== undefined,
    updatesArePartial: updatesArePartial(route),
  });
  const lastTruncate = () => table.truncates?.find((each) => each.source === source);
  function add(change: RowChange) {
    binding.check(change);
    if (change.op === 'truncate') table = withTruncate(table, source, laterTruncate(lastTruncate(), change));
    return rows.add(change) ? 'applied' : 'stale';
  }
  const tally = mapRoutes([{ route, projection: binding.projection, lastTruncate, add }]);
  return { rows, tally, table };
}

function* noticesOf(table: LakeTable): Iterable<Diagnosis> {
  if (!table.key) yield noKeyNotice(table);
  for (const { name, field } of table.columns) {
    if (name === field) continue;
    yield {
      problem: `column ${JSON.stringify(name)} is stored as "${field}" in "${table.prefix}", since query engines could not tell its name from another`,
    };
  }
}
