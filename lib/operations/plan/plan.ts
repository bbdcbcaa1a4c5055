import type { Store } from '../../files/store.js';
import type { Mapping } from '../../mapping/settings.js';
import { routeEvents } from '../../pipeline/routing.js';
import type { Rejection, Route, Sink } from '../../sinks/sink.js';
import type { Engine, Session } from '../../sinks/sql/database.js';
import type { Sample } from '../sample.js';
import { type Calls, planCalls } from './calls.js';
import { nearMisses, unnamedStreams, untakenTables } from './coverage.js';
import type { PrefixPlan } from './lake.js';
import { countReasons, problemOf, type Reason } from './reasons.js';
import { SqlPlan, type SqlPlanOptions, type TablePlan } from './sql.js';

export interface PlanOptions extends SqlPlanOptions {
  readonly session: Session;
  readonly lake?: Store;
  readonly batchSize: number;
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
  readonly bad: readonly (Reason & { readonly sink: Sink['name'] })[];
  /** Wrong set-ups, each of which would hold the whole batch. */
  readonly problems: readonly string[];
  readonly notes: readonly string[];
}

/** What a run of the sample would do. It only reads. */
export async function makePlan(
  sample: Sample,
  mappings: readonly Mapping[],
  options: PlanOptions,
): Promise<Plan> {
  const { records, markers, cutShort, events } = sample;
  const problems = unnamedStreams(sample, mappings);
  const notes = [...untakenTables(sample, mappings), ...nearMisses(sample, mappings)];
  const bad: Plan['bad'][number][] = [];

  async function through<T extends { rejected: Rejection[]; problems: string[]; notes: string[] }>(
    sink: Sink['name'],
    plan: (routes: Route[]) => Promise<T>,
  ): Promise<T | undefined> {
    if (!mappings.some((mapping) => mapping[sink])) return undefined;
    const { routes, setAside } = routeEvents(events, mappings, sink);
    const result = await plan(routes);
    const refused = [...setAside, ...result.rejected].map(problemOf);
    const reasons = countReasons([...sample.undecodable.map((reason) => ({ reason })), ...refused]);
    bad.push(...reasons.map((reason) => ({ sink, ...reason })));
    problems.push(...result.problems);
    notes.push(...result.notes);
    return result;
  }

  const { session, lake, batchSize } = options;
  const { engine } = session;
  const sql = await through('sql', (routes) => new SqlPlan(session, options).add(routes));
  const parquet = await through('parquet', async (routes) =>
    (await import('./lake.js')).planLake(routes, lake),
  );
  return {
    records,
    markers,
    cutShort,
    sql: sql && {
      engine,
      tables: sql.tables,
      ddl: sql.ddl(),
      grants: await sql.grants(),
      ...(await planCalls(engine, sql.batches, events, batchSize)),
    },
    parquet: parquet?.prefixes,
    bad,
    problems: [...new Set(problems)],
    notes: [...new Set(notes)],
  };
}
