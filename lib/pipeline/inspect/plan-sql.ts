import { groupBy } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import { loadHashKey } from '../../mapping/secrets.js';
import { hasBookkeeping } from '../../sql/bookkeeping.js';
import type { Session } from '../../sql/database.js';
import { blankTarget, findTarget, missingTable } from '../../sql/describe.js';
import { dialectOf } from '../../sql/dialects.js';
import { DEFAULT, type Layout } from '../../sql/edit.js';
import { inspectorOf } from '../../sql/inspect/inspector.js';
import { displayName } from '../../sql/target.js';
import type { Rejection, Route } from '../sink.js';
import { Batch, type BoundRoute } from '../sql/batch.js';
import { Binding } from '../sql/binding.js';
import { inMapping } from '../sql/bindings.js';
import { sqlSettings } from '../sql/own-columns.js';
import { type Draft, Drafter, STAND_IN_KEY } from './draft.js';
import { needsOf } from './grants.js';
import { type ColumnFate, planColumns } from './plan-columns.js';
import { type PlannedRow, planRows } from './plan-rows.js';

export interface TablePlan {
  readonly mapping: string;
  readonly source: string;
  readonly table: string;
  readonly mode: Layout['mode'];
  readonly insert: number;
  readonly update: number;
  readonly delete: number;
  readonly stale: number;
  readonly columns: readonly ColumnFate[];
  /** Only when they are to be revealed. */
  readonly rows?: readonly { kind: PlannedRow['kind']; values: Record<string, string | null> }[];
}

export interface SqlPlanOptions {
  /** There is no database, so a missing table is no fault. */
  readonly offline: boolean;
  readonly reveal?: boolean;
}

/** What the SQL sink would do with the routes. `problems` would each hold the whole batch. */
export async function planSql(
  session: Session,
  routes: readonly Route[],
  { offline, reveal }: SqlPlanOptions,
) {
  const drafter = new Drafter(session);
  const isKept = await hasBookkeeping(session);
  const drafts: Draft[] = [];
  const tables: TablePlan[] = [];
  const batches: Batch[] = [];
  const rejected: Rejection[] = [];
  const problems: string[] = [];
  const notes: string[] = [];

  async function planRoute(route: Route): Promise<void> {
    const { mapping } = route;
    const draft = await drafter.draft(route);
    const { name, found, table, refused } = draft;
    drafts.push(draft);
    if (!found && !offline && !sqlSettings(mapping).create) {
      problems.push(`mapping "${mapping.name}": ${missingTable(name).message}`);
    }
    if (!table) return;
    const known = found && isKept ? await findTarget(session, table) : undefined;
    // Tokens must be the real ones to be found in the ledger.
    const hashKey = known ? await loadHashKey(mapping) : STAND_IN_KEY;
    if (!known && reveal && mapping.hashKeySecret)
      notes.push(`mapping "${mapping.name}": its tokens are made with a stand-in key`);
    const binding = new Binding(route, table, dialectOf(session), hashKey);
    const bound = truncated({ route, binding, refused, target: known ?? blankTarget(table) });
    if (bound.target.truncatedTo !== (known?.truncatedTo ?? '')) {
      notes.push(
        `mapping "${mapping.name}": a truncate also deletes the older rows of "${displayName(table)}", which are not counted`,
      );
    }
    const batch = new Batch([bound]);
    const layout = [...batch.layouts.keys()][0] as Layout;
    const { rows, trimmed, stale, refusals } = await planRows(
      { session, found, hasLedger: Boolean(known) },
      layout,
      batch.units,
    );
    batches.push(batch);
    for (const each of batch.rejected) rejected.push(each);
    for (const { unit, ...why } of refusals)
      rejected.push({ event: unit.event, mapping: mapping.name, ...why });
    const byKind = groupBy(rows, ({ kind }) => kind);
    const counted = (kind: PlannedRow['kind']) => byKind.get(kind)?.length ?? 0;
    tables.push({
      mapping: mapping.name,
      source: qualifiedName(route.table),
      table: displayName(table),
      mode: layout.mode,
      insert: counted('insert'),
      update: counted('update'),
      delete: counted('delete') + trimmed,
      stale: stale + batch.stale,
      columns: planColumns(route, binding.projection, binding.columns),
      rows: reveal ? rows.map((row) => revealed(layout, row)) : undefined,
    });
  }

  for (const route of routes) {
    await inMapping(route, () => planRoute(route)).catch((error) => {
      if (!(error instanceof SetupError)) throw error;
      problems.push(error.message);
    });
  }
  const inspector = inspectorOf(session);
  const login = await inspector.login(session);
  const grants = (await needsOf(session, drafts)).flatMap((need) => inspector.grantStatements(need, login));
  const ddl = [...new Set(drafts.flatMap((draft) => draft.ddl))];
  return { tables, batches, rejected, ddl, grants, problems, notes };
}

/** A truncate is applied first, so the changes below it are stale. */
function truncated(bound: BoundRoute): BoundRoute {
  let { truncatedTo, truncatedAt } = bound.target;
  for (const event of bound.route.events.filter(({ op }) => op === 'truncate')) {
    const position = bound.binding.projection.apply(event)?.position ?? '';
    if (position > truncatedTo) [truncatedTo, truncatedAt] = [position, event.time?.seconds ?? 0];
  }
  return { ...bound, target: { ...bound.target, truncatedTo, truncatedAt } };
}

function revealed({ columns }: Layout, { kind, cells }: PlannedRow) {
  const values = columns.flatMap(({ name, isRowIndex }, index) => {
    const cell = cells[index];
    return cell === undefined || cell === DEFAULT || isRowIndex ? [] : [[name, cell] as const];
  });
  return { kind, values: Object.fromEntries(values) };
}
