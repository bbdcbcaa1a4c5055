import pMap from 'p-map';
import { groupBy, sum } from '../../event/collections.js';
import { BadRecord, SetupError } from '../../event/errors.js';
import { memoizeWeakly } from '../../event/memoize.js';
import type { Schema } from '../../event/schema.js';
import { qualifiedName } from '../../event/wa-event.js';
import { parquetBytes } from '../../files/parquet/writer.js';
import type { Store } from '../../files/store.js';
import { compile, type Projection } from '../../mapping/compile.js';
import { expandName } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Rejection, Route, Sink, SinkResult } from '../sink.js';
import type { Catalog } from './catalog.js';
import { ChangeRows } from './change-rows.js';
import { fileSchema } from './columns.js';
import { batchKey, checkedPrefix, segmentOf } from './layout.js';
import { LakePlan } from './plan.js';
import { updatesArePartial } from './proposal.js';
import { covering, type LakeTable, noKeyNotice, sourceName, type TableStore } from './table.js';
import { TableCache } from './table-cache.js';

export type LakeStore = TableStore & Pick<Store, 'put'>;

export interface LakeSinkOptions {
  readonly catalog?: Catalog;
  /** Told once of each thing that the user should know, and that stops nothing. */
  readonly onNotice?: (message: string) => void;
  readonly hashKeyOf?: typeof loadHashKey;
}

const PREFIXES_AT_ONCE = 16;
const MAX_SCHEMA_RACES = 50;

/** Appends changes to the lake: one Parquet file for each source table and day in a batch. */
export function lakeSink(
  store: LakeStore,
  { catalog, onNotice, hashKeyOf = loadHashKey }: LakeSinkOptions = {},
): Sink {
  const tables = new TableCache(store);
  const announced = new Map<string, number>();
  const told = new Set<string>();
  const projectionsOf = memoizeWeakly(
    (_: Mapping) => new Map<string, { schema: string; projection: Projection }>(),
  );

  /** A view must know of a kind of row before any file holds one. */
  async function announce(table: LakeTable): Promise<void> {
    if (announced.get(table.prefix) === table.revision) return;
    const notices = [...noticesOf(table), ...((await catalog?.publish(table, store.location)) ?? [])];
    for (const notice of notices) if (told.size < told.add(notice).size) onNotice?.(notice);
    announced.set(table.prefix, table.revision);
  }

  async function writeRoute(prefix: string, route: Route): Promise<SinkResult> {
    const { mapping } = route;
    const hashKey = await hashKeyOf(mapping);
    function projectionFor(schema: Schema): Projection {
      const text = JSON.stringify(schema);
      const known = projectionsOf(mapping).get(prefix);
      const projection = known?.schema === text ? known.projection : compile(mapping, schema, { hashKey });
      projectionsOf(mapping).set(prefix, { schema: text, projection });
      return projection;
    }

    for (let race = 0; race < MAX_SCHEMA_RACES; race++) {
      const stored = await tables.read(prefix);
      const plan = new LakePlan(stored.table, route, projectionFor);
      const { rows, result } = gather(plan, route);
      const { days, source, features } = rows;
      if (days.size === 0) return result;
      const wanted = covering(plan.table, { source, mapping: mapping.name, features, days: days.keys() });
      const table = wanted === stored.table ? wanted : await tables.save({ ...stored, table: wanted });
      if (!table) continue;
      await announce(table);
      const schema = fileSchema(table.columns);
      for (const [day, file] of days) {
        await store.put(batchKey(prefix, day, file.eventIds), parquetBytes(schema, file.rows));
      }
      return result;
    }
    throw new Error(`other writers keep changing the schema of "${prefix}"; the batch can be tried again`);
  }

  return {
    name: 'parquet',
    async write(routes) {
      const byPrefix = groupBy(routes, prefixOf);
      for (const [prefix, sharing] of byPrefix) checkSharing(prefix, sharing);
      const results: SinkResult[] = [];
      await pMap(
        byPrefix,
        async ([prefix, sharing]) => {
          for (const route of sharing) results.push(await writeRoute(prefix, route));
        },
        { concurrency: PREFIXES_AT_ONCE },
      );
      return {
        applied: sum(results, ({ applied }) => applied),
        stale: sum(results, ({ stale }) => stale),
        leftOut: sum(results, ({ leftOut }) => leftOut),
        rejected: results.flatMap(({ rejected }) => rejected),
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

function gather(plan: LakePlan, route: Route) {
  const { mapping, table, events } = route;
  const rows = new ChangeRows(plan.table, sourceName(plan.table, table), {
    explodes: mapping.explode !== undefined,
    updatesArePartial: updatesArePartial(route),
  });
  const result = { applied: 0, stale: 0, leftOut: 0, rejected: [] as Rejection[] };
  for (const event of events) {
    try {
      const change = plan.changeOf(event);
      if (!change) result.leftOut++;
      else if (rows.add(change, plan.oldKeyOf(change))) result.applied++;
      else result.stale++;
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      result.rejected.push({ event, mapping: mapping.name, reason: error.message });
    }
  }
  return { rows, result };
}

function* noticesOf(table: LakeTable): Iterable<string> {
  if (!table.key) yield noKeyNotice(table);
  for (const { name, field } of table.columns) {
    if (name === field) continue;
    yield `column ${JSON.stringify(name)} is stored as "${field}" in "${table.prefix}", since query engines could not tell its name from another`;
  }
}
