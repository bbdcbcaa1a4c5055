import { messageOf } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import type { Position } from '../../event/position.js';
import type { SourceTable, WAEvent } from '../../event/wa-event.js';
import { inMapping, type Route } from '../../mapping/route.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import type { Mapping } from '../../mapping/settings.js';
import { readEntries } from '../../sinks/sql/bookkeeping/ledger.js';
import { formatOf } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { missingTable, recordTagged } from '../../sinks/sql/describe.js';
import { retrying } from '../../sinks/sql/failure.js';
import { displayName, withFilled } from '../../sinks/sql/table.js';
import { SqlBatch } from '../../sinks/sql/target/batch.js';
import type { Binding } from '../../sinks/sql/target/binding.js';
import { CellWriter } from '../../sinks/sql/target/cells.js';
import { sqlSettings } from '../../sinks/sql/target/columns.js';
import { frozenColumns } from '../../sinks/sql/target/frozen.js';
import type { OpenTarget, Targets } from '../../sinks/sql/target/targets.js';
import type { KeyChange } from '../../sinks/sql/write/edit.js';
import type { Entry } from '../../sinks/state/entry.js';
import { addDifference, type Difference, emptyReport, type Report } from './report.js';

/** The change that would make the replica hold a source row, and the mapped row that it came from. */
export type Expected = KeyChange & { readonly change: RowChange };

/** What the bookkeeping held for some keys at one moment. */
export interface LedgerView {
  readonly entries: ReadonlyMap<string, Entry>;
  readonly truncatedTo: Position;
}

/** `absent` are the columns that `create` has yet to add, and `narrow` those that it has yet to widen. */
type Compared = OpenTarget & { readonly absent: string[]; readonly narrow: string[] };

/** One mapping's table. Unless `targets` may write, it leaves the database as it is, bookkeeping included. */
export class Replica {
  readonly database: Database;
  readonly mapping: Mapping;
  readonly source: SourceTable;
  readonly report: Report;
  /** Columns that the source has been seen to fill, which the bookkeeping learns of only from a repair. */
  #filled: Iterable<string> = [];

  private constructor(
    readonly targets: Targets,
    private opened: Compared,
  ) {
    this.database = targets.database;
    this.mapping = opened.route.mapping;
    this.source = opened.route.table;
    this.report = emptyReport(this.mapping.name, displayName(opened.target));
  }

  /** Undefined when the table is yet to be created and these events tell nothing of its columns. */
  static async open(targets: Targets, route: Route): Promise<Replica | undefined> {
    const opened = await targets.retrying(() => openAsItIs(targets, route));
    return opened && new Replica(targets, opened);
  }

  get binding(): Binding {
    return this.opened.binding;
  }

  /** False while nothing has ever been written to the table. */
  get hasLedger(): boolean {
    return this.opened.hasLedger;
  }

  /** The mapped columns that a row read from its table can answer for. */
  get compared(): number[] {
    const { fillable, projection } = this.binding;
    const { cleared } = new CellWriter(this.binding, this.opened.target.filled);
    return [...new Set([...fillable, ...cleared])].filter(
      (index) => !projection.reading('change').includes(index),
    );
  }

  /** See `frozenColumns`. */
  frozenAmong(mappings: readonly Mapping[]): string[] {
    return frozenColumns(this.opened.target, this.mapping, mappings);
  }

  /** The column that marks a row as deleted, if there is one. */
  get marks(): number[] {
    return [this.binding.markColumn ?? []].flat();
  }

  isMarkedDeleted(stored: MappedRow): boolean {
    return this.marks.some((index) => Boolean(stored[index]));
  }

  /** Reports a difference under the row's key, as the replica holds it. */
  note(difference: Difference, row: MappedRow): void {
    const { binding } = this;
    const key = binding.key.map((at) => [binding.nameOf(at), row[at] == null ? null : toText(row[at])]);
    addDifference(this.report, difference, Object.fromEntries(key));
  }

  /** The table as it now stands, grown for these events if that may be done. */
  async reopen(events: readonly WAEvent[] = []): Promise<Compared> {
    this.opened = (await openAsItIs(this.targets, { ...this.opened.route, events })) ?? this.opened;
    return { ...this.opened, target: withFilled(this.opened.target, this.#filled) };
  }

  /** `unfit` are the rows that the table cannot take, each with its `removal` where at least its key fits. */
  async expect(events: readonly WAEvent[]) {
    const opened = await this.targets.retrying(() => this.reopen(events));
    this.report.absentColumns = opened.absent;
    this.report.narrowColumns = opened.narrow;
    const batch = SqlBatch.of([opened], true);
    this.#filled = batch.targets.get(opened.target.tag)?.filled ?? [];
    const unfit = batch.tally.rejected.map(({ event, reason }) => {
      // A delete needs only the key to fit.
      const route = { ...opened.route, events: [event.with({ op: 'delete' })] };
      return { reason: messageOf(reason), removal: expectedOf(SqlBatch.of([{ ...opened, route }], true))[0] };
    });
    return { expected: expectedOf(batch).filter(({ removal }) => !removal), unfit };
  }

  /** Takes in what other writers have recorded since the table was opened. */
  async readLedger(keys: readonly string[]): Promise<LedgerView> {
    const { database, opened } = this;
    return retrying(async () => {
      const format = await formatOf(database);
      const target = format && (await recordTagged(database, opened.target.tag, format));
      if (!target) return { entries: new Map(), truncatedTo: '' };
      const entries = await readEntries(database, target, keys);
      return { entries, truncatedTo: target.truncate?.position ?? '' };
    });
  }
}

function expectedOf({ changes, rows }: SqlBatch): Expected[] {
  return changes.map((each, place) => Object.assign(each, { change: rows[place] as RowChange }));
}

/** A preview's table is compared as it is, without the columns that `create` would add. */
function openAsItIs(targets: Targets, route: Route) {
  return inMapping(route.mapping, async () => {
    const located = await targets.locate(route);
    const { found, target = found, name } = located;
    if (!found && (target || !sqlSettings(route.mapping).create)) throw missingTable(name);
    const absent = target?.columns.slice(found?.columns.length).map((column) => column.name) ?? [];
    const narrow = found?.columns.filter(({ type }, at) => type !== target?.columns[at]?.type) ?? [];
    return (
      found && { ...(await targets.bind(located, found)), absent, narrow: narrow.map(({ name }) => name) }
    );
  });
}
