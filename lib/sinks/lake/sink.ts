import { groupBy, sum } from '../../event/collections.js';
import type { Diagnosis } from '../../event/errors.js';
import { Outage, SetupError } from '../../event/errors.js';
import { memoizeWeakly } from '../../event/memoize.js';
import { mapAtOnce } from '../../event/promises.js';
import type { Schema } from '../../event/schema.js';
import { qualifiedName } from '../../event/wa-event.js';
import { parquetBytes } from '../../files/parquet/writer.js';
import type { Store } from '../../files/store.js';
import type { Erasures } from '../../mapping/erasures.js';
import type { Tally } from '../../mapping/map-routes.js';
import { snakeCase } from '../../mapping/names.js';
import { Projection } from '../../mapping/projection.js';
import type { Route } from '../../mapping/route.js';
import { expandName, inMapping } from '../../mapping/route.js';
import { type RowChange, restartsOf } from '../../mapping/row-change.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import type { NoticeListener, Sink } from '../sink.js';
import { withoutRepeats } from '../sink.js';
import { admit, admitAlone } from './admission.js';
import { type LakeBinding, updatesArePartial } from './binding.js';
import type { Catalog } from './catalog.js';
import { ChangeRows } from './change-rows.js';
import { fileSchema } from './columns.js';
import { withRestarts } from './eras.js';
import { eventErasures, type LakeErasure, lakeErasures, type Withdrawal, withdrawalsOf } from './erasures.js';
import { HighWater, isLogged } from './high-water.js';
import { inboxKey } from './iceberg/layout.js';
import { feedsInbox, withIceberg } from './iceberg/setting.js';
import { KeyNotes } from './key-notes.js';
import { batchKey, checkedPrefix, notesFolder, segmentOf } from './layout.js';
import { MAX_RACES } from './notes.js';
import { bind, type Count, changesOf, gather, reinstatedBy, timelinesWanted } from './route-changes.js';
import {
  covering,
  type LakeTable,
  noKeyNotice,
  sourceName,
  TableCache,
  timelinesSince,
  withTimelines,
} from './table.js';
import { waitingList } from './waiting.js';

export interface LakeSinkOptions {
  readonly catalog?: Catalog;
  readonly onNotice?: NoticeListener;
  /** The store keeps nothing, so no file can be rewritten. */
  readonly isPreview?: boolean;
  readonly hashKeyOf?: typeof loadHashKey;
  /** Hears what became of each route, and of the columns that it was fitted to. */
  readonly onRoute?: (route: Route, binding: LakeBinding, tally: Tally) => void;
}

interface RouteResult extends Tally {
  readonly mayFreeWaiting: boolean;
  readonly files: readonly { readonly key: string; readonly schema: Schema }[];
  readonly table: LakeTable;
  readonly source: string;
  readonly mapping: Mapping;
  /** The changes that show strays, each with how it is counted, unless it has been refused. */
  readonly showingStrays: ReadonlyMap<RowChange, Count | undefined>;
  readonly reinstated: readonly Withdrawal[];
}

const PREFIXES_AT_ONCE = 16;

/** Appends changes to the lake: one Parquet file for each source table and day in a batch. */
export function lakeSink(
  store: Store,
  { catalog, onNotice, onRoute, isPreview, hashKeyOf = loadHashKey }: LakeSinkOptions = {},
): Sink {
  const tables = new TableCache(store);
  const announced = new Map<string, number>();
  const caughtUp = new Map<string, number>();
  const waiting = waitingList(store);
  const erasureFile = lakeErasures(store);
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

  /** Maps a route's events, and sets aside those that a restart of the source's positions has put too low. */
  async function mapRoute(binding: LakeBinding, route: Route, source: string, erasures: Erasures) {
    const table = withRestarts(binding.table, source, restartsOf(route.mapping));
    const mapped = changesOf(binding, table, route, source, erasures);
    // With no key there is no row to outrank.
    const logged = table.key ? mapped.changes.filter(isLogged) : [];
    if (logged.length === 0) return { ...mapped, highWater: undefined };
    const highWater = new HighWater(store, table, source);
    const restarted = new Set((await highWater.restartedAmong(logged)).map(({ event }) => event));
    return {
      ...(restarted.size > 0 ? changesOf(binding, table, route, source, erasures, restarted) : mapped),
      highWater,
    };
  }

  /** Makes sure that the source's timelines know of every row in the files. */
  async function catchUp(notes: KeyNotes, table: LakeTable, source: string, deadline?: number) {
    const since = timelinesSince(table, source);
    if (!since || caughtUp.get(notes.folder) === since) return;
    const { noteRowsInFiles } = await import('./unrecorded-rows.js');
    if (await noteRowsInFiles(store, notes, { table, source, since }, deadline))
      caughtUp.set(notes.folder, since);
  }

  async function writeRoute(
    prefix: string,
    route: Route,
    { erasures, revision }: { erasures: readonly LakeErasure[]; revision: string },
    deadline?: number,
  ): Promise<RouteResult> {
    const { mapping } = route;
    const hashKey = await hashKeyOf(mapping);
    function projectionFor(schema: Schema, source: string): Projection {
      const text = JSON.stringify([schema, source]);
      const known = projectionsOf(mapping).get(prefix);
      const projection =
        known?.schema === text
          ? known.projection
          : new Projection(mapping, schema, { hashKey, grows: true, source });
      projectionsOf(mapping).set(prefix, { schema: text, projection });
      return projection;
    }

    for (let race = 0; race < MAX_RACES; race++) {
      const { stored, table: known } = await readTable(prefix, route);
      const source = sourceName(known, route.table);
      const binding = bind(known, route, (schema) => projectionFor(schema, source));
      const {
        changes,
        tally,
        table: grown,
        truncate,
        highWater,
      } = await mapRoute(binding, route, source, eventErasures(erasures));
      const notes = new KeyNotes(store, notesFolder(prefix, source));
      const isFiltered = mapping.where !== undefined && grown.key !== undefined;
      const since = isFiltered ? await timelinesWanted(grown, source, changes, notes) : undefined;
      // Other writers must hear of these now, even if this batch comes to no file.
      const noted = withTimelines(withRestarts(known, source, restartsOf(mapping)), source, since);
      if (known.revision > 0 && noted !== known) {
        await tables.save({ ...stored, table: noted });
        continue;
      }

      await catchUp(notes, grown, source, deadline);
      const options = {
        explodes: mapping.explode !== undefined,
        updatesArePartial: updatesArePartial(route),
      };
      const admission = { ...options, table: grown, source, mapping, truncate };
      const verdicts =
        since === undefined
          ? changes.map((change) => admitAlone(grown, change))
          : await admit(notes, changes, admission);
      const rows = new ChangeRows(grown, source, options);
      const showingStrays = gather(verdicts, rows, tally, mapping);

      const { days, features } = rows;
      const files = [];
      if (days.size > 0) {
        const covered = { source, mapping: mapping.name, features, days: days.keys() };
        const wanted = withIceberg(
          covering(withTimelines(grown, source, since), covered),
          mapping,
          catalog?.database,
        );
        const table = wanted === stored.table ? wanted : await tables.save({ ...stored, table: wanted });
        if (!table) continue;
        await announce(table);
        const schema = fileSchema(table.columns);
        for (const [day, file] of days) {
          const [key, bytes] = [
            batchKey(prefix, day, file.eventIds, revision),
            parquetBytes(schema, file.rows),
          ];
          // The inbox comes second, so that a table which is built from the files lacks nothing that was merged.
          for (const each of feedsInbox(table) ? [key, inboxKey(prefix, key)] : [key]) {
            await store.put(each, bytes);
            files.push({ key: each, schema });
          }
        }
      } else if (known.restarts) await announce(known);
      await highWater?.save();
      onRoute?.(route, binding, tally);
      return {
        ...tally,
        mayFreeWaiting: since !== undefined,
        files,
        table: grown,
        source,
        mapping,
        showingStrays,
        reinstated: reinstatedBy(verdicts, withdrawalsOf(erasures, prefix)),
      };
    }
    throw new Outage(`other writers keep changing the schema of "${prefix}"`, 'the batch can be tried again');
  }

  /** An erasure that comes meanwhile may have missed the new files, so they are written again without its rows. */
  async function writeRoutes(routes: readonly Route[], deadline?: number): Promise<RouteResult[]> {
    const byPrefix = groupBy(routes, prefixOf);
    for (const [prefix, sharing] of byPrefix) checkSharing(prefix, sharing);
    for (let known = await erasureFile.read(), earlier: RouteResult['files'] = []; ; ) {
      const erasures = { erasures: known, revision: erasureFile.revision };
      const results: RouteResult[] = [];
      await mapAtOnce(byPrefix, PREFIXES_AT_ONCE, async ([prefix, sharing]) => {
        for (const route of sharing)
          results.push(await inMapping(route.mapping, () => writeRoute(prefix, route, erasures, deadline)));
      });
      const files = results.flatMap((result) => result.files);
      // A writer may not delete, so it empties the files that now have another name.
      for (const { key, schema } of earlier)
        if (!files.some((file) => file.key === key)) await store.put(key, parquetBytes(schema, []));
      // This changes the erasures too, so the rows are written again where no compactor takes them for strays.
      const reinstated = new Set(
        results.flatMap((result) => result.reinstated.map(({ prefix, id }) => prefix + id)),
      );
      if (reinstated.size > 0)
        await erasureFile.add([], (each) => 'id' in each && reinstated.has(each.prefix + each.id));
      const latest = files.length > 0 ? await erasureFile.read() : known;
      if (latest === known) return results;
      [known, earlier] = [latest, files];
    }
  }

  /** This adds to the erasures, so it must wait until the batch's own files are settled. */
  async function withdrawStraysOf(result: RouteResult, deadline?: number): Promise<void> {
    const { showingStrays, mapping } = result;
    if (showingStrays.size === 0 || isPreview) return;
    const { STRAYS_LEFT, withdrawStrays } = await import('./strays.js');
    if (await withdrawStrays(store, result, [...showingStrays.keys()], deadline)) return;
    for (const [{ event }, count] of showingStrays) {
      if (!count) continue;
      result[count]--;
      result.rejected.push({ event, mapping: mapping.name, reason: STRAYS_LEFT });
    }
  }

  return {
    name: 'parquet',
    waitingList: waiting,
    async write(routes, deadline) {
      const tallies = await writeRoutes(routes, deadline);
      for (const result of tallies) await withdrawStraysOf(result, deadline);
      return {
        applied: sum(tallies, ({ applied }) => applied),
        stale: sum(tallies, ({ stale }) => stale),
        leftOut: sum(tallies, ({ leftOut }) => leftOut),
        rejected: tallies.flatMap(({ rejected }) => rejected),
        waitingDue: tallies.some(({ mayFreeWaiting }) => mayFreeWaiting) && (await waiting.isDue()),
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

function* noticesOf(table: LakeTable): Iterable<Diagnosis> {
  if (!table.key) yield noKeyNotice(table);
  for (const { name, field } of table.columns) {
    if (field === name || field === snakeCase(name)) continue;
    yield {
      problem: `column ${JSON.stringify(name)} is stored as "${field}" in "${table.prefix}", since query engines could not tell its name from another`,
    };
  }
}
