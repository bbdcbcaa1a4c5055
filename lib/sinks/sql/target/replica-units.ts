import { hash } from 'node:crypto';
import { BadRecord } from '../../../event/errors.js';
import { justAfter } from '../../../event/position.js';
import { qualifiedName, type SourceTable } from '../../../event/wa-event.js';
import type { MappedRow, RowChange } from '../../../mapping/row-change.js';
import { selectorOf } from '../../../mapping/select.js';
import type { Cells, Edit, KeyChange, TableLayout } from '../write/edit.js';
import type { Binding } from './binding.js';
import { CellWriter } from './cells.js';
import { isFillable } from './feeding.js';
import { sqlSettings } from './own-columns.js';

export type Removal = Pick<RowChange, 'event' | 'position' | 'id'>;

const READS_MORE_THAN_THE_ROW = /\b(?:META|BEFORE|IS_PRESENT)\b/i;

/** Turns changes into edits of a replicated table. */
export class ReplicaUnits {
  readonly #cells: CellWriter;
  readonly origin: number;
  readonly #isSoft: boolean;
  readonly #keyIsRowIndex: boolean;

  constructor(
    readonly binding: Binding,
    readonly layout: TableLayout,
    source: SourceTable,
  ) {
    this.#cells = new CellWriter(binding, layout.target);
    this.#isSoft = Boolean(sqlSettings(binding.mapping).softDelete);
    this.#keyIsRowIndex = layout.key.some((index) => index >= binding.mappedCount);
    // After a restart, the same rows may come from a table of another name.
    this.origin = binding.mapping.restartedAt.length || source.anonymous ? 0 : originOf(source);
  }

  /** `stale` when a truncate has since removed it; undefined when it changes nothing in this table. */
  unitOf(change: RowChange): KeyChange | 'stale' | undefined {
    const { event } = change;
    const { truncatedTo, truncatedAt } = this.layout.target;
    let { position } = change;
    if (position < truncatedTo) {
      // A snapshot has no place in the log, so its time says which side of the truncate it is on.
      if (event.op !== 'snapshot' || (event.time?.seconds ?? 0) < truncatedAt) return 'stale';
      position = justAfter(truncatedTo, position);
    }
    if (change.op === 'delete') return this.unit(change, this.#deletion(change, position));
    const kept = change.unchanged?.filter(
      (index) => isFillable(this.binding, index) && !this.layout.key.includes(index),
    );
    const edit = this.layout.childKey
      ? this.#children(change, position, kept)
      : this.#row(change, position, kept);
    const vacates = event.op === 'update' ? this.#vacated(change, position, edit?.key) : undefined;
    if (vacates && this.layout.childKey && !edit?.rows) {
      throw new BadRecord(
        'the key changed and the list was left out, so its rows cannot follow',
        'have the source send whole rows',
      );
    }
    if (!edit) return undefined;
    if (!vacates || !kept?.length || this.layout.childKey) return this.unit(change, edit, vacates);
    return this.unit(change, { ...edit, kind: 'put' }, vacates, { columns: kept, id: change.id() });
  }

  unit({ event }: Removal, edit: Edit, vacates?: Edit, carries?: KeyChange['carries']): KeyChange {
    const committedAt = event.fields.timeIsCommit ? (event.time?.seconds ?? 0) : 0;
    const origin = event.op === 'snapshot' ? 0 : this.origin;
    return { event, layout: this.layout, edit, vacates, carries, committedAt, origin };
  }

  /** Removes the row whose key `row` holds, or marks it. */
  removal(cause: Removal, row: MappedRow, cells: Cells = this.#cells.key(row)): Edit {
    const { event, position } = cause;
    const key = this.#cells.digest(row, cells, this.layout.key);
    if (!this.#isSoft) return { key, kind: 'delete', position, cells, rows: undefined };
    // As a patch, the mark lets a late image still fill in the row.
    this.#cells.stamp(cells, { op: 'delete', event, position, id: () => cause.id() });
    return { key, kind: 'patch', position, cells, rows: undefined };
  }

  #deletion(change: RowChange, position: string, row = change.row): Edit {
    const cells = this.#cells.number(this.#cells.key(row), change, row);
    const cause = { event: change.event, position, id: () => change.id() };
    if (this.#isSoft && change.event.op === 'delete' && change.event.table.format.wholeBeforeImages) {
      if (this.#isFilteredOut(change)) return { ...this.removal(cause, row, cells), ifKnown: true };
      // The old values let the marked row be inserted if it is missing.
      row.forEach((value, index) => {
        if (value !== undefined && value !== null) cells[index] = this.binding.encoders[index]?.(value);
      });
    }
    return this.removal(cause, row, cells);
  }

  /** Whether a deleted row's values fail `where`. If it ever passed, the update that took it out marks it. */
  #isFilteredOut({ event }: RowChange): boolean {
    const { mapping } = this.binding;
    if (mapping.where === undefined || READS_MORE_THAN_THE_ROW.test(mapping.where)) return false;
    const { key = [] } = event.table;
    if (Object.keys(event.image).every((name) => key.includes(name))) return false;
    try {
      return !selectorOf(mapping).select(event.with({ op: 'insert', beforeImage: undefined }));
    } catch (error) {
      if (error instanceof BadRecord) return false;
      throw error;
    }
  }

  #row(change: RowChange, position: string, kept: readonly number[] | undefined): Edit {
    const cells = this.#full(change, change.row, kept?.length ? new Set(kept) : undefined);
    const key = this.#cells.digest(change.row, cells, this.layout.key);
    return { key, kind: kept?.length ? 'patch' : 'put', position, cells, rows: undefined };
  }

  #full(change: RowChange, row: MappedRow, skipped?: ReadonlySet<number>): Cells {
    const cells = this.#cells.whole(row, skipped);
    return this.binding.own.length
      ? this.#cells.number(this.#cells.stamp(cells, change), change, row)
      : cells;
  }

  #children(change: RowChange, position: string, kept: readonly number[] = []): Edit | undefined {
    const { projection, rowKey } = this.binding;
    const { row, children } = change;
    const keyCells = this.#cells.number(this.#cells.key(row), change, row);
    const key = this.#cells.digest(row, keyCells, this.layout.key);
    if (!children) {
      if (!row.some((value, index) => value !== undefined && !rowKey.includes(index))) return undefined;
      const cells = this.#full(change, row, new Set([...kept, ...projection.elementColumns]));
      return { key, kind: 'patch', position, cells, rows: undefined };
    }
    if (
      kept.some(
        (index) =>
          !projection.elementColumns.has(index) &&
          this.layout.target.filled.has(this.layout.columns[index]?.name ?? ''),
      )
    ) {
      throw new BadRecord(
        "the list's rows copy a column that the record leaves out",
        'have the source send whole rows',
      );
    }
    const rows = children.map((child) => this.#full(change, child));
    const keys = new Set(
      children.map((child, place) => this.#cells.digest(child, rows[place] as Cells, rowKey)),
    );
    if (keys.size < rows.length)
      throw new BadRecord("two of the list's elements have the same key", 'key the table by their index');
    return { key, kind: 'put', position, cells: keyCells, rows };
  }

  /** The removal of the old key, when an update has changed it. */
  #vacated(change: RowChange, position: string, newKey: string | undefined): Edit | undefined {
    const { event } = change;
    if (!event.beforeImage) return undefined;
    const { projection, mappedKey } = this.binding;
    let edit: Edit | undefined;
    if (this.#keyIsRowIndex) {
      const old = projection.apply(
        event.with({ op: 'delete', image: { ...event.image, ...event.beforeImage }, beforeImage: undefined }),
      );
      edit = old && this.#deletion(old, position);
    } else {
      const values = projection.keyBefore(change);
      if (!values || values.every((value, place) => value === change.row[mappedKey[place] as number]))
        return undefined;
      const row: MappedRow = [];
      for (const [place, index] of mappedKey.entries()) row[index] = values[place];
      if (this.layout.key.some((index) => (row[index] ?? null) === null)) return undefined;
      edit = this.removal({ event, position, id: () => change.id() }, row);
    }
    const key =
      newKey ?? this.#cells.digest(change.row, this.#cells.number([], change, change.row), this.layout.key);
    return edit?.key === key ? undefined : edit;
  }
}

function originOf(source: SourceTable): number {
  return hash('sha256', qualifiedName(source).toLowerCase(), 'buffer').readUInt32BE() >>> 1 || 1;
}
