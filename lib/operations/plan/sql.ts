import { groupBy } from '../../event/collections.js';
import { SetupError } from '../../event/errors.js';
import { qualifiedName } from '../../event/wa-event.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Rejection, Route } from '../../sinks/sink.js';
import { hasBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import { DatabaseFailure, type Session } from '../../sinks/sql/database.js';
import { blankTarget, findTarget, missingTable } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { explain, meaningOf } from '../../sinks/sql/failure.js';
import { inspectorOf } from '../../sinks/sql/inspect/inspector.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
import { Batch, type BoundRoute } from '../../sinks/sql/target/batch.js';
import { Binding } from '../../sinks/sql/target/binding.js';
import { inMapping } from '../../sinks/sql/target/bindings.js';
import { sqlSettings } from '../../sinks/sql/target/own-columns.js';
import { DEFAULT, type KeyChange, type TableLayout } from '../../sinks/sql/write/edit.js';
import { type ColumnFate, planColumns } from './columns.js';
import { type Draft, Drafter, STAND_IN_KEY } from './draft.js';
import { needsOf } from './grants.js';
import { type PlannedRow, planRows, type Stored } from './rows.js';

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

export interface SqlPlanOptions {
  /** There is no database, so a missing table is no fault. */
  readonly offline: boolean;
  readonly reveal?: boolean;
}

/** What the SQL sink would do with some routes. */
export class SqlPlan {
  readonly tables: TablePlan[] = [];
  readonly batches: Batch[] = [];
  readonly rejected: Rejection[] = [];
  /** Wrong set-ups, each of which would hold the whole batch. */
  readonly problems: string[] = [];
  readonly notes: string[] = [];
  readonly #drafts: Draft[] = [];
  readonly #drafter: Drafter;
  #hasBookkeeping: boolean | undefined;

  constructor(
    readonly session: Session,
    readonly options: SqlPlanOptions,
  ) {
    this.#drafter = new Drafter(session);
  }

  async add(routes: readonly Route[]): Promise<this> {
    for (const route of routes) {
      await inMapping(route, () => this.#addRoute(route)).catch((error) => {
        if (!(error instanceof SetupError)) throw error;
        this.problems.push(error.message);
      });
    }
    return this;
  }

  ddl(): string[] {
    return [...new Set(this.#drafts.flatMap((draft) => draft.ddl))];
  }

  async grants(): Promise<string[]> {
    const inspector = inspectorOf(this.session);
    const login = await inspector.login(this.session);
    return (await needsOf(this.session, this.#drafts)).flatMap((need) =>
      inspector.grantStatements(need, login),
    );
  }

  async #addRoute(route: Route): Promise<void> {
    const { mapping } = route;
    const settings = sqlSettings(mapping);
    const draft = await this.#drafter.draft(route);
    this.#drafts.push(draft);
    if (!draft.found && !settings.create && !this.options.offline) {
      this.problems.push(`mapping "${mapping.name}": ${missingTable(draft.name).message}`);
    }
    if (!draft.isKeyless) return draft.table && this.#addTable(draft, draft.table);

    this.#note(
      route,
      `the key of "${displayName(draft.name)}" is not known, so each change is counted as a row; set keyColumns, or give a --db that has the table`,
    );
    // A log needs no key, and refuses the same values.
    const sql = { ...settings, mode: 'log', logPreviousValues: false } as const;
    const asLog = await new Drafter(this.session).draft({ ...route, mapping: { ...mapping, sql } });
    return asLog.table && this.#addTable({ ...asLog, isKeyless: true }, asLog.table);
  }

  async #addTable({ route, found, refused, isKeyless }: Draft, table: Table): Promise<void> {
    const { session, options } = this;
    const { mapping } = route;
    const known =
      found &&
      (await this.#unlessDenied('the bookkeeping', async () => {
        this.#hasBookkeeping ??= await hasBookkeeping(session);
        return this.#hasBookkeeping ? findTarget(session, table) : undefined;
      }));
    // Tokens must be the real ones to be found in the table and the ledger.
    const hashKey = found ? await loadHashKey(mapping) : STAND_IN_KEY;
    if (!found && options.reveal && mapping.hashKeySecret)
      this.#note(route, 'its tokens are made with a stand-in key');
    const binding = new Binding(route, table, dialectOf(session), hashKey);
    const batch = new Batch([
      this.#truncated({ route, binding, refused, target: known ?? blankTarget(table) }),
    ]);
    const [layout] = [...batch.layouts.keys()] as [TableLayout];
    const over = (stored: Omit<Stored, 'session'>) => planRows({ session, ...stored }, layout, batch.units);
    const plan =
      (await this.#unlessDenied(`"${displayName(table)}"`, () =>
        over({ found, hasLedger: Boolean(known) }),
      )) ?? (await over({ hasLedger: false }));
    const rows = isKeyless ? batch.units.flatMap(changeAsRows) : plan.rows;

    this.batches.push(batch);
    for (const each of batch.rejected) this.rejected.push(each);
    for (const { unit, ...why } of plan.refusals)
      this.rejected.push({ event: unit.event, mapping: mapping.name, ...why });
    const byKind = groupBy(rows, ({ kind }) => kind);
    const counted = (kind: PlannedRow['kind']) => byKind.get(kind)?.length ?? 0;
    this.tables.push({
      mapping: mapping.name,
      source: qualifiedName(route.table),
      table: displayName(table),
      mode: isKeyless ? 'replicate' : layout.mode,
      insert: counted('insert'),
      update: counted('update'),
      delete: counted('delete') + plan.trimmed,
      stale: plan.stale + batch.stale,
      leftOut: batch.leftOut,
      columns: planColumns(route, binding.projection, binding.columns),
      rows: options.reveal ? rows.map((row) => revealed(layout, row)) : undefined,
    });
  }

  /** A truncate is applied first, so the changes below it are stale. */
  #truncated(bound: BoundRoute): BoundRoute {
    const { route, binding, target } = bound;
    let { truncatedTo, truncatedAt } = target;
    for (const event of route.events.filter(({ op }) => op === 'truncate')) {
      const position = binding.projection.apply(event)?.position ?? '';
      if (position <= truncatedTo || sqlSettings(route.mapping).mode === 'log') continue;
      [truncatedTo, truncatedAt] = [position, event.time?.seconds ?? 0];
      this.#note(
        route,
        `a truncate also deletes the older rows of "${displayName(target)}", which are not counted`,
      );
    }
    return { ...bound, target: { ...target, truncatedTo, truncatedAt } };
  }

  /** A plan is also how a user who has no grants yet learns which to ask for. */
  async #unlessDenied<T>(what: string, read: () => Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof DatabaseFailure) || meaningOf(error) !== 'setup') throw error;
      this.notes.push(`${what} cannot be read, so it is taken to be empty: ${explain(error)}`);
      return undefined;
    }
  }

  #note({ mapping }: Route, note: string): void {
    this.notes.push(`mapping "${mapping.name}": ${note}`);
  }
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
