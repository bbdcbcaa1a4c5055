import { BadRecord } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import type { SourceTable, WAEvent } from '../../event/wa-event.js';
import type { MappedRow, RowChange } from '../../mapping/row-change.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Route } from '../../sinks/sink.js';
import type { Entry } from '../../sinks/sql/bookkeeping/ledger.js';
import { hasBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { blankTarget, describe, findTarget, missingTable } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { retrying } from '../../sinks/sql/failure.js';
import { readEntries } from '../../sinks/sql/read/rows.js';
import { displayName, type Target } from '../../sinks/sql/table.js';
import { Binding } from '../../sinks/sql/target/binding.js';
import { checkFeeding, withFilled } from '../../sinks/sql/target/feeding.js';
import { planGrowth } from '../../sinks/sql/target/growth.js';
import { sqlSettings, tableNameOf } from '../../sinks/sql/target/own-columns.js';
import { ReplicaUnits } from '../../sinks/sql/target/replica-units.js';
import { Targets } from '../../sinks/sql/target/targets.js';
import type { KeyChange, TableLayout } from '../../sinks/sql/write/edit.js';
import { emptyReport, type Report } from './report.js';

/** What a source row should be in the replica: `unit` is the write that would make it so. */
export interface Expected {
  readonly change: RowChange;
  readonly unit: KeyChange;
}

/** A source row that the replica cannot take. `place` holds its key, where that much fits. */
export interface Unfit {
  readonly reason: string;
  readonly place?: Expected;
}

/** What the bookkeeping held for some keys at one moment. */
export interface LedgerView {
  readonly entries: ReadonlyMap<string, Entry>;
  readonly truncatedTo: string;
}

interface Fitted {
  readonly binding: Binding;
  readonly target: Target;
  /** False while nothing has ever been written to the database. */
  readonly hasLedger: boolean;
}

/** One mapping's table. Unless it may write, it leaves the database as it is, bookkeeping included. */
export class Replica {
  readonly report: Report;
  #fitted: Fitted;

  private constructor(
    readonly database: Database,
    readonly mapping: Mapping,
    readonly source: SourceTable,
    readonly mayWrite: boolean,
    fitted: Fitted,
  ) {
    this.#fitted = fitted;
    this.report = emptyReport(mapping.name, displayName(fitted.target));
  }

  /** Undefined when the table is yet to be created and these events tell nothing of its columns. */
  static async open(database: Database, route: Route, mayWrite: boolean): Promise<Replica | undefined> {
    const fitted = await retrying(() => fit(database, route, mayWrite));
    return fitted && new Replica(database, route.mapping, route.table, mayWrite, fitted);
  }

  get binding(): Binding {
    return this.#fitted.binding;
  }

  get hasLedger(): boolean {
    return this.#fitted.hasLedger;
  }

  get layout(): TableLayout {
    return this.binding.layoutOver(this.#fitted.target);
  }

  /** The columns that mark a row as deleted. */
  get marks(): number[] {
    const mark = this.binding.own.find(({ role }) => role === 'deleted' || role === 'deletedAt');
    return mark ? [mark.index] : [];
  }

  isMarkedDeleted(stored: MappedRow): boolean {
    return this.marks.some((index) => Boolean(stored[index]));
  }

  /** The place of the row index, if it is part of the key. */
  get keyedRowIndex(): number | undefined {
    return this.binding.key.find((index) => index >= this.binding.mappedCount);
  }

  /** The ledger key's columns, as the replica holds them. */
  keyOf(row: MappedRow): Record<string, string | null> {
    const { key, columns } = this.binding;
    return Object.fromEntries(
      key.map((index) => [columns[index]?.name, row[index] == null ? null : toText(row[index])]),
    );
  }

  async expect(events: readonly WAEvent[]): Promise<{ expected: Expected[]; unfit: Unfit[] }> {
    if (sqlSettings(this.mapping).create) await this.#grow(events);
    const { binding } = this;
    const changes: RowChange[] = [];
    const expected: Expected[] = [];
    const unfit: Unfit[] = [];
    const noteUnfit = (event: WAEvent, error: unknown) =>
      unfit.push({ reason: reasonOf(error), place: this.#placeOf(event) });
    for (const event of events) {
      try {
        const change = binding.projection.apply(event);
        if (change) changes.push(change);
      } catch (error) {
        noteUnfit(event, error);
      }
    }
    this.#fitted = { ...this.#fitted, target: withFilled(this.#fitted.target, binding, changes) };
    checkFeeding(binding, this.#fitted.target, changes);
    const maker = this.unitMaker();
    for (const change of changes) {
      try {
        const unit = maker.unitOf(change);
        if (typeof unit === 'object') expected.push({ change, unit });
      } catch (error) {
        noteUnfit(change.event, error);
      }
    }
    return { expected, unfit };
  }

  unitMaker(layout = this.layout): ReplicaUnits {
    return new ReplicaUnits(this.binding, layout, this.source);
  }

  async readLedger(keys: readonly string[]): Promise<LedgerView> {
    const { truncatedTo } = await this.refresh();
    const read = () => readEntries(this.database, this.#fitted.target, keys);
    return { truncatedTo, entries: this.hasLedger ? await retrying(read) : new Map() };
  }

  /** Takes in what other writers have recorded since the table was opened. */
  async refresh(): Promise<Target> {
    const { target: known } = this.#fitted;
    const hasLedger = this.hasLedger || (await retrying(() => hasBookkeeping(this.database)));
    const stored = hasLedger ? await retrying(() => findTarget(this.database, known)) : undefined;
    const recorded = stored ?? blankTarget(known);
    const newlyFilled = known.newlyFilled.filter((name) => !recorded.filled.has(name));
    const target = { ...recorded, newlyFilled, filled: new Set([...recorded.filled, ...newlyFilled]) };
    this.#fitted = { ...this.#fitted, target, hasLedger };
    return target;
  }

  async #grow(events: readonly WAEvent[]): Promise<void> {
    const route = { mapping: this.mapping, table: this.source, events };
    const { added, widened } = planGrowth(this.database, route, this.#fitted.target);
    if (added.length + widened.length === 0) return;
    if (this.mayWrite) this.#fitted = (await retrying(() => fit(this.database, route, true))) as Fitted;
    else {
      const names = [...this.report.absentColumns, ...added.map(({ name }) => name)];
      this.report.absentColumns = [...new Set(names)];
    }
  }

  /** A delete needs only the key to fit. */
  #placeOf(event: WAEvent): Expected | undefined {
    try {
      const change = this.binding.projection.apply(event.with({ op: 'delete' }));
      const unit = change && this.unitMaker().unitOf(change);
      return change && typeof unit === 'object' ? { change, unit } : undefined;
    } catch (error) {
      return void reasonOf(error);
    }
  }
}

/** A bad record's reason. Any other error goes on its way. */
export function reasonOf(error: unknown): string {
  if (error instanceof BadRecord) return error.message;
  throw error;
}

async function fit(database: Database, route: Route, mayWrite: boolean): Promise<Fitted | undefined> {
  let target: Target | undefined;
  if (mayWrite) {
    const targets = new Targets(database);
    await targets.prepare();
    target = (await targets.open(route))?.target;
  } else target = await findWithoutWriting(database, route);
  if (!target) return undefined;
  const binding = new Binding(route, target, dialectOf(database), await loadHashKey(route.mapping));
  return { binding, target, hasLedger: await hasBookkeeping(database) };
}

async function findWithoutWriting(database: Database, route: Route): Promise<Target | undefined> {
  const settings = sqlSettings(route.mapping);
  const name = tableNameOf(settings.table, route.table);
  const table = await describe(database, name);
  if (!table && settings.create && planGrowth(database, route, undefined).added.length === 0)
    return undefined;
  if (!table) throw missingTable(name);
  return ((await hasBookkeeping(database)) && (await findTarget(database, table))) || blankTarget(table);
}
