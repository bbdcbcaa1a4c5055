import { type Diagnosis, messageOf } from '../../event/errors.js';
import { emptyTally } from '../../mapping/map-routes.js';
import { type Route, type SinkName, sinksOf, unnamedStreams } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { unmappedAmong, unmappedNotes } from '../../mapping/unmapped.js';
import type { Problem } from '../../pipeline/quarantine.js';
import { routeEvents } from '../../pipeline/routing.js';
import type { Database, Engine } from '../../sinks/sql/database.js';
import { emptyDatabase } from '../../sinks/sql/transports/driver.js';
import { reading } from '../destinations.js';
import type { Locations } from '../locations.js';
import { countReasons, coverageNotes, type Sample } from '../sample.js';
import { type Calls, planCalls } from './calls.js';
import type { PrefixPlan } from './lake.js';
import { leaksIn } from './leaks.js';
import { SinkPreview, type Written } from './preview.js';
import { planSql, type TablePlan } from './sql.js';

export interface PlanOptions extends Locations {
  /** Without a database, the engine to plan for. */
  readonly engine: Engine;
  readonly batchSize: number;
  readonly reveal?: boolean;
}

export interface Plan {
  readonly records: number;
  readonly markers: number;
  /** The inputs that hold more than was read. */
  readonly cutShort: readonly string[];
  readonly sql?: Calls & {
    readonly engine: Engine;
    readonly tables: readonly TablePlan[];
    readonly ddl: readonly string[];
    readonly grants: readonly string[];
  };
  readonly parquet?: readonly PrefixPlan[];
  /** What would go to quarantine. */
  readonly bad: readonly (Problem & { readonly sink: SinkName; readonly records: number })[];
  /** Wrong set-ups, each of which would hold the whole batch, and types that a target cannot follow. */
  readonly problems: readonly string[];
  readonly notes: readonly string[];
}

/** What a run of the sample would do. It only reads. */
export async function makePlan(
  sample: Sample,
  mappings: readonly Mapping[],
  options: PlanOptions,
): Promise<Plan> {
  const { records, markers, cutShort, events, undecodable } = sample;
  const problems = unnamedStreams(sample.streamedTables, mappings);
  const notes = [...coverageNotes(sample, mappings), ...unmappedNotes(unmappedAmong(events, mappings))];
  const written: Written[] = [];
  const bad: Plan['bad'][number][] = [];

  async function through<T>(sink: SinkName, plan: (routes: Route[], preview: SinkPreview) => Promise<T>) {
    if (!sinksOf(mappings).includes(sink)) return undefined;
    const preview = new SinkPreview();
    const result = await plan(
      routeEvents(events, mappings, sink, { ...emptyTally(), rejected: preview.rejected }),
      preview,
    );
    const reasons = countReasons([...undecodable.map((reason) => ({ reason })), ...preview.rejected]);
    bad.push(...reasons.map((each) => ({ sink, ...each, reason: messageOf(each.reason) })));
    problems.push(...preview.problems);
    notes.push(...preview.notes);
    written.push(...preview.written);
    return result;
  }

  const { db, lake, batchSize } = options;
  const sql = await through('sql', (routes, preview) => {
    async function over(database: Database) {
      const { engine } = database;
      const { batches, ...plan } = await planSql(database, routes, options, preview);
      return { engine, ...plan, ...(await planCalls(engine, batches, events, batchSize)) };
    }
    return db === undefined ? over(emptyDatabase(options.engine)) : reading(db, over);
  });
  const parquet = await through('parquet', async (routes, preview) =>
    (await import('./lake.js')).planLake(routes, lake, preview),
  );
  if (parquet && lake !== undefined)
    problems.push(...(await (await import('../change/refusals.js')).lakeTypeConflicts(mappings, lake)));
  notes.push(...leaksIn(written));
  const lines = (all: readonly Diagnosis[]) => [...new Set(all.map(messageOf))];
  return { records, markers, cutShort, sql, parquet, bad, problems: lines(problems), notes: lines(notes) };
}
