import { digest } from '../../../event/digest.js';
import type { MappedRow, RowChange } from '../../../mapping/row-change.js';
import type { Cells, KeyChange, TableLayout } from '../write/edit.js';
import type { Binding } from './binding.js';
import { CellWriter } from './cells.js';
import { sqlSettings } from './own-columns.js';

/** Turns changes into rows of a log table. */
export class LogUnits {
  readonly #cells: CellWriter;
  readonly #logsPrevious: boolean;

  constructor(
    readonly binding: Binding,
    readonly layout: TableLayout,
  ) {
    this.#cells = new CellWriter(binding, layout.target);
    this.#logsPrevious = sqlSettings(binding.mapping).logPreviousValues;
  }

  unitOf(change: RowChange): KeyChange | undefined {
    const { event, op, position } = change;
    const rows: Cells[] = [];
    if (op === 'update' && this.#logsPrevious) {
      const before = this.binding.mapping.explode
        ? change.childrenBefore
        : change.before && [this.#withKey(change.before, change.row)];
      for (const row of before ?? []) rows.push(this.#logRow(change, row, 'ModifiedOld'));
    }
    const operation = op === 'delete' ? 'Removed' : op === 'update' ? 'ModifiedNew' : 'Added';
    const after = change.children ?? (this.binding.mapping.explode && op !== 'delete' ? [] : [change.row]);
    for (const row of after) rows.push(this.#logRow(change, row, operation));
    if (!rows[0]) return undefined;
    // Two mappings may log different things about one change to one table.
    const key = digest(`${this.layout.mapping} ${change.id()}`);
    const cells = this.binding.own[0]?.role === 'rowIndex' ? rows[0] : [];
    return {
      event,
      layout: this.layout,
      edit: { key, kind: 'log', position, cells, rows },
      vacates: undefined,
      carries: undefined,
      committedAt: event.time?.seconds ?? 0,
      origin: 0,
    };
  }

  /** A before image of just the changed columns still has to say which row it was. */
  #withKey(before: MappedRow, after: MappedRow): MappedRow {
    const missing = this.binding.mappedKey.filter((index) => before[index] === undefined);
    return missing.length
      ? after.map((value, index) => (missing.includes(index) ? value : before[index]))
      : before;
  }

  #logRow(change: RowChange, row: MappedRow, operation: string): Cells {
    return this.#cells.number(
      this.#cells.stamp(this.#cells.whole(row), change, operation),
      change,
      change.row,
    );
  }
}
