import { within } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import { inMapping, type Route } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Database, DatabaseFailure } from '../../sinks/sql/database.js';
import { missingTable } from '../../sinks/sql/describe.js';
import { explain, meaningOf } from '../../sinks/sql/failure.js';
import { displayName, type Target } from '../../sinks/sql/table.js';
import { SqlBatch } from '../../sinks/sql/target/batch.js';
import { sqlSettings } from '../../sinks/sql/target/columns.js';
import { withoutLoggedRows } from '../../sinks/sql/target/logged-rows.js';
import { typeConflicts } from '../../sinks/sql/target/retype.js';
import { type LocatedTarget, type Preview, Targets } from '../../sinks/sql/target/targets.js';
import { type KeyChange, rejectionOf, type TableLayout } from '../../sinks/sql/write/edit.js';
import { DEFAULT } from '../../sinks/state/change.js';
import { inspectorOf, lackingNeeds, needsOf } from './grants.js';
import { type ColumnFate, planColumns, type SinkPreview, STAND_IN_KEY } from './preview.js';
import { type PlannedRow, planRows } from './rows.js';

export interface TablePlan {
  readonly mapping: string;
  readonly source: string;
  readonly table: string;
  readonly mode: TableLayout['mode'];
  readonly insert: number;
  readonly update: number;
  readonly delete: number;
  /** These two count changes, not rows. */
  readonly stale: number;
  readonly leftOut: number;
  readonly columns: readonly ColumnFate[];
  /** Only when they are to be revealed. */
  readonly rows?: readonly { kind: PlannedRow['kind']; values: Record<string, string | null> }[];
}

/** What the SQL sink would do with some routes. Without `db` there is no database, so a missing table is no fault. */
export async function planSql(
  database: Database,
  routes: readonly Route[],
  { db, reveal }: { readonly db?: string; readonly reveal?: boolean },
  preview: SinkPreview,
) {
  const tables: TablePlan[] = [];
  const batches: SqlBatch[] = [];
  const located: LocatedTarget[] = [];
  // A plan is also how a user who has no grants yet learns which to ask for.
  const denied = (what: string) => (failure: DatabaseFailure) =>
    void preview.notes.push(within(`${what} cannot be read, so it is taken to be empty`, explain(failure)));
  const asPreview: Preview = {
    onDenied: denied('the bookkeeping'),
    // Tokens must be the real ones to be found in the table and the ledger.
    hashKeyOf: async (mapping, found) => (found ? loadHashKey(mapping) : STAND_IN_KEY),
  };
  const targets = new Targets(database, asPreview);

  async function planRoute(route: Route): Promise<void> {
    const { mapping } = route;
    const settings = sqlSettings(mapping);
    const note = (problem: string, remedy?: string) =>
      preview.notes.push(within(`mapping "${mapping.name}"`, { problem, remedy }));
    let place = await targets.locate(route);
    located.push(place);
    const name = displayName(place.target ?? place.name);
    if (!place.found && !settings.create && db !== undefined) {
      preview.problems.push(within(`mapping "${mapping.name}"`, missingTable(place.name)));
    }
    const isKeyless = !place.target && !settings.create;
    if (isKeyless) {
      // A log needs no key, and refuses the same values.
      const sql = { ...settings, mode: 'log', logPreviousValues: false } as const;
      place = await new Targets(database, asPreview).locate({ ...route, mapping: { ...mapping, sql } });
    }
    if (!place.target) return;
    if (isKeyless) {
      const problem = `the key of "${name}" is not known, so each change is counted as a row`;
      note(problem, 'set keyColumns, or give a --db that has the table');
    }
    if (!place.found && reveal && mapping.hashKeySecret) note('its tokens are made with a stand-in key');
    for (const conflict of place.found ? await typeConflicts(database, mapping, place.found) : [])
      (conflict.isRefused ? preview.problems : preview.notes).push(
        within(`mapping "${mapping.name}"`, conflict),
      );
    const opened = await targets.bind(place, place.target);
    preview.written.push({ route, projection: opened.binding.projection });
    const batch = SqlBatch.of([opened]);
    const { changes, tally } = batch;
    if (batch.truncates.length)
      note(`a truncate also deletes the older rows of "${name}", which are not counted`);
    targets.update(batch.targets.get(opened.target.tag) as Target);
    const hasKey = opened.binding.key.every((at) =>
      place.found?.columns.some(({ name }) => name === opened.binding.nameOf(at)),
    );
    const fresh = await withoutLoggedRows(database, hasKey ? [opened] : [], changes, (each) =>
      preview.notes.push(each),
    );
    const plan = await planRows(database, opened, fresh).catch((error) => {
      if (meaningOf(error) !== 'setup') throw error;
      denied(`"${name}"`)(error);
      return planRows(database, { ...opened, found: undefined, hasLedger: false }, fresh);
    });
    const rows = isKeyless ? changes.flatMap(changeAsRows) : plan.rows;
    const counted = (kind: PlannedRow['kind']) => rows.filter((row) => row.kind === kind).length;
    batches.push(batch);
    for (const each of [...tally.rejected, ...plan.refusals.map(rejectionOf)]) preview.rejected.push(each);
    tables.push({
      mapping: mapping.name,
      source: qualifiedName(route.table),
      table: name,
      mode: settings.mode,
      insert: counted('insert'),
      update: counted('update'),
      delete: counted('delete') + plan.trimmed,
      stale: plan.stale + tally.stale + changes.length - fresh.length,
      leftOut: tally.leftOut,
      columns: planColumns(route, opened.binding.projection),
      rows: reveal ? rows.map((row) => revealed(opened.binding, row)) : undefined,
    });
  }

  for (const route of routes) await preview.noting(() => inMapping(route.mapping, () => planRoute(route)));
  const inspector = inspectorOf(database);
  const user = await inspector.login(database);
  const needs =
    db === undefined ? await needsOf(database, located) : await lackingNeeds(database, located, user);
  const grants = needs.flatMap((need) => inspector.grantStatements(need, user));
  return { tables, batches, grants, ddl: [...new Set(located.flatMap(({ ddl }) => ddl))] };
}

function changeAsRows({ event: { op }, edit: { rows = [] } }: KeyChange): PlannedRow[] {
  return rows.map((cells) => ({ kind: op === 'update' || op === 'delete' ? op : 'insert', cells }));
}

function revealed({ columns }: TableLayout, { kind, cells }: PlannedRow) {
  const values = columns.flatMap(({ name, isRowIndex }, index) => {
    const cell = cells[index];
    return cell === undefined || cell === DEFAULT || isRowIndex ? [] : [[name, cell] as const];
  });
  return { kind, values: Object.fromEntries(values) };
}
