import { hash } from 'node:crypto';
import { digest } from '../../../event/digest.js';
import { BadRecord } from '../../../event/errors.js';
import { qualifiedName, type SourceTable } from '../../../event/wa-event.js';
import type { RowChange } from '../../../mapping/row-change.js';
import type { MappedRow } from '../../../mapping/row-reader.js';
import type { Target } from '../table.js';
import type { Cells, Edit, KeyChange } from '../write/edit.js';
import type { Binding } from './binding.js';
import type { Stamp } from './cells.js';
import { CellWriter } from './cells.js';
import { sqlSettings } from './columns.js';

/** Turns changes into edits of a replicated table. */
export class ReplicaChanges {
  readonly origin: number;
  readonly #cells: CellWriter;
  readonly #isSoft: boolean;

  constructor(
    readonly binding: Binding,
    source: SourceTable,
    readonly filled?: Target['filled'],
  ) {
    this.#cells = new CellWriter(binding, filled);
    this.#isSoft = Boolean(sqlSettings(binding.mapping).softDelete);
    // After a restart, the same rows may come from a table of another name.
    this.origin = binding.mapping.restartedAt.length || source.anonymous ? 0 : originOf(source);
  }

  /** Undefined when it changes nothing in this table. */
  of(change: RowChange): KeyChange | undefined {
    if (change.op === 'delete') return this.keyChange(change, this.#deletion(change));
    const { fillable, key, childKey } = this.binding;
    const kept = change.unchanged?.filter((index) => fillable.has(index) && !key.includes(index));
    const edit = childKey ? this.#children(change, kept) : this.#row(change, kept);
    const vacates = change.op === 'update' ? this.#vacated(change) : undefined;
    if (vacates && childKey && !edit?.rows) {
      throw new BadRecord(
        'the key changed and the list was left out, so its rows cannot follow',
        'have the source send whole rows',
      );
    }
    if (!edit) return undefined;
    if (!vacates || !kept?.length || childKey) return this.keyChange(change, edit, vacates);
    return this.keyChange(change, { ...edit, kind: 'put' }, vacates, { columns: kept, id: change.id() });
  }

  keyChange(
    { event }: Pick<Stamp, 'event'>,
    edit: Edit,
    vacates?: Edit,
    carries?: KeyChange['carries'],
  ): KeyChange {
    const { binding: layout } = this;
    const committedAt = event.fields.timeIsCommit ? (event.time?.seconds ?? 0) : 0;
    const origin = event.op === 'snapshot' ? 0 : this.origin;
    return { event, mapping: layout.mapping.name, layout, edit, vacates, carries, committedAt, origin };
  }

  /** Removes the row whose key `row` holds, or marks it. */
  removal(cause: Omit<Stamp, 'op'>, row: MappedRow, cells: Cells = this.#cells.key(row)): Edit {
    const { event, position } = cause;
    const key = this.#cells.digest(row, cells);
    if (!this.#isSoft) return { key, kind: 'delete', position, cells, rows: undefined };
    // As a patch, the mark lets a late image still fill in the row.
    this.#cells.stamp(cells, { op: 'delete', event, position, id: () => cause.id() });
    return { key, kind: 'patch', position, cells, rows: undefined };
  }

  #keyCells(change: RowChange, row: MappedRow, when?: 'before'): Cells {
    return this.#cells.number(this.#cells.key(row), change, row, when);
  }

  #deletion(change: RowChange): Edit {
    const { row, event, wasFilteredOut } = change;
    const cells = this.#keyCells(change, row);
    if (this.#isSoft && wasFilteredOut) return { ...this.removal(change, row, cells), ifKnown: true };
    if (this.#isSoft && event.op === 'delete' && event.table.format.wholeBeforeImages) {
      // The old values let the marked row be inserted if it is missing.
      row.forEach((value, index) => {
        if (value !== undefined && value !== null) cells[index] = this.binding.encoders[index]?.(value);
      });
    }
    return this.removal(change, row, cells);
  }

  #row(change: RowChange, kept: readonly number[] | undefined): Edit {
    const { row, position } = change;
    const cells = this.#full(change, row, kept?.length ? new Set(kept) : undefined);
    return {
      key: this.#cells.digest(row, cells),
      kind: kept?.length ? 'patch' : 'put',
      position,
      cells,
      rows: undefined,
    };
  }

  #full(change: RowChange, row: MappedRow, skipped?: ReadonlySet<number>): Cells {
    const cells = this.#cells.whole(row, skipped);
    return this.binding.own.length
      ? this.#cells.number(this.#cells.stamp(cells, change), change, row)
      : cells;
  }

  #children(change: RowChange, kept: readonly number[] = []): Edit | undefined {
    const { projection, rowKey, fillable } = this.binding;
    const { row, children, position } = change;
    const keyCells = this.#keyCells(change, row);
    const key = this.#cells.digest(row, keyCells);
    if (!children) {
      if (!row.some((value, index) => value !== undefined && !rowKey.includes(index))) return undefined;
      const skipped = new Set([...kept, ...[...fillable].filter((index) => projection.isElement(index))]);
      return { key, kind: 'patch', position, cells: this.#full(change, row, skipped), rows: undefined };
    }
    if (kept.some((index) => !projection.isElement(index) && this.filled?.has(this.binding.nameOf(index)))) {
      throw new BadRecord(
        "the list's rows copy a column that the record leaves out",
        'have the source send whole rows',
      );
    }
    const rows = children.map((child) => this.#full(change, child));
    const keys = new Set(
      children.map((child, place) => this.#cells.digest(child, rows[place] as Cells, rowKey)),
    );
    if (keys.size < rows.length) {
      throw new BadRecord("two of the list's elements have the same key", 'key the table by their index');
    }
    return { key, kind: 'put', position, cells: keyCells, rows };
  }

  /** The removal of the old key, when an update has changed it. A row index changes with the source's key. */
  #vacated(change: RowChange): Edit | undefined {
    const { row, oldKey, event } = change;
    if (!oldKey && (this.binding.keyedRowIndex === undefined || !event.beforeImage)) return undefined;
    const edit = this.removal(change, oldKey ?? row, this.#keyCells(change, oldKey ?? row, 'before'));
    return edit.key === this.#cells.digest(row, this.#keyCells(change, row)) ? undefined : edit;
  }
}

function originOf(source: SourceTable): number {
  return hash('sha256', qualifiedName(source).toLowerCase(), 'buffer').readUInt32BE() >>> 1 || 1;
}

/** Turns a change into rows of a log table. Undefined when it has none. */
export function logChange(writer: CellWriter, change: RowChange): KeyChange | undefined {
  const { binding } = writer;
  const { mapping } = binding;
  const { event, op, position, row } = change;
  const logRow = (operation: string) => (values: MappedRow) =>
    writer.number(writer.stamp(writer.whole(values), change, operation), change, row);
  const logsOld = op === 'update' && sqlSettings(mapping).logPreviousValues;
  const before =
    logsOld &&
    (mapping.explode ? change.childrenBefore : change.before && [withKey(binding, change.before, row)]);
  const after = change.children ?? (mapping.explode && op !== 'delete' ? [] : [row]);
  const rows = [
    ...(before || []).map(logRow('ModifiedOld')),
    ...after.map(logRow(op === 'delete' ? 'Removed' : op === 'update' ? 'ModifiedNew' : 'Added')),
  ];
  if (!rows[0]) return undefined;
  // Two mappings may log different things about one change to one table.
  const key = digest(`${mapping.name} ${change.id()}`);
  return {
    event,
    mapping: mapping.name,
    layout: binding,
    edit: { key, kind: 'log', position, cells: binding.rowIndex === undefined ? [] : rows[0], rows },
    vacates: undefined,
    carries: undefined,
    committedAt: event.time?.seconds ?? 0,
    origin: 0,
  };
}

/** A before image of just the changed columns still has to say which row it was. */
function withKey({ projection }: Binding, before: MappedRow, after: MappedRow): MappedRow {
  const missing = projection.key.filter((index) => before[index] === undefined);
  return missing.length
    ? after.map((value, index) => (missing.includes(index) ? value : before[index]))
    : before;
}
