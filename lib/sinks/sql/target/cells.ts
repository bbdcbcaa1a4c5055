import { digest, keyPart, keyText } from '../../../event/digest.js';
import { BadRecord, located, SetupError, within } from '../../../event/errors.js';
import { Temporal } from '../../../event/temporal.js';
import type { Value } from '../../../event/value.js';
import { qualifiedName } from '../../../event/wa-event.js';
import type { RowChange } from '../../../mapping/row-change.js';
import { missingKey } from '../../../mapping/row-change.js';
import type { MappedRow } from '../../../mapping/row-reader.js';
import type { Cell, Cells } from '../../state/change.js';
import { DEFAULT, pick } from '../../state/change.js';
import type { Target, TargetColumn } from '../table.js';
import type { Binding } from './binding.js';
import type { OwnRole } from './columns.js';

/** What Tailrace's own columns are filled from. */
export type Stamp = Pick<RowChange, 'op' | 'event' | 'position' | 'id'>;

/** Turns a binding's rows into the cells that the database reads. */
export class CellWriter {
  /**
   * For each mapped column, whether a row that lacks it means null. A record without a schema cannot
   * say whether such a column is null or is the target's own, so it is left to the database until
   * some record has filled it.
   */
  readonly #meansNull: readonly boolean[];
  /** The columns that a mask drops, and that may hold values from before it. Every write empties them. */
  readonly cleared: ReadonlySet<number>;

  constructor(
    readonly binding: Binding,
    filled: Target['filled'] = new Set(),
  ) {
    const { columns, fillable, projection } = binding;
    this.cleared = new Set([...binding.dropped].filter((index) => filled.has(binding.nameOf(index))));
    this.#meansNull = columns.map(
      ({ name }, index) =>
        fillable.has(index) && (filled.has(name) || Boolean(projection.slots.get(index)?.declared)),
    );
  }

  /** A whole row, but for the columns in `skipped`. */
  whole(row: MappedRow, skipped?: ReadonlySet<number>): Cells {
    const { columns, mappedCount } = this.binding;
    const cells: Cells = new Array(columns.length);
    for (let index = 0; index < mappedCount; index++) {
      const value = row[index];
      if (value !== undefined) cells[index] = this.#cell(index, value);
      else if ((!this.#meansNull[index] || skipped?.has(index)) && !this.cleared.has(index))
        cells[index] = undefined;
      else
        cells[index] =
          columns[index]?.notNull && columns[index]?.hasDefault ? DEFAULT : this.#cell(index, null);
    }
    return cells;
  }

  /** Just the mapped columns of the ledger's key. */
  key(row: MappedRow): Cells {
    const cells: Cells = new Array(this.binding.columns.length).fill(undefined);
    for (const index of this.binding.key) {
      const value = row[index];
      if (value !== undefined && value !== null) cells[index] = this.#cell(index, value);
    }
    return cells;
  }

  /** Fills in Tailrace's own columns, bar the row index. */
  stamp(cells: Cells, change: Stamp, operation?: string): Cells {
    for (const { role, index, fit } of this.binding.own) {
      if (role === 'rowIndex') continue;
      try {
        cells[index] = this.#cell(index, fit(ownValue(role, change, operation)));
      } catch (error) {
        if (role === 'eventTime' && !change.event.time) throw error;
        // These values are ours, so a misfit is the column's fault.
        const { name } = this.binding.columns[index] as TargetColumn;
        throw error instanceof BadRecord
          ? new SetupError(within(`column "${name}" cannot hold the ${role}`, error))
          : error;
      }
    }
    return cells;
  }

  /** Puts in what the database turns into the row index: a digest of the source's key, else of `row`'s. */
  number(cells: Cells, change: RowChange, row: MappedRow, when?: 'before'): Cells {
    const { rowIndex, projection, target } = this.binding;
    if (rowIndex === undefined) return cells;
    const sourceRow =
      change.sourceKey(when) ??
      (projection.key.length &&
        digest(keyText([qualifiedName(change.event.table), ...pick(row, projection.key)])));
    if (!sourceRow) {
      throw new SetupError(
        "rowIndexColumn needs the source's key, which these records do not name",
        'set keyColumns to mapped columns',
      );
    }
    cells[rowIndex] = target.tag + sourceRow;
    return cells;
  }

  /** The digest of the columns `indexes`, or a bad record if one has no value. */
  digest(row: MappedRow, cells: Cells, indexes = this.binding.key): string {
    let text = '';
    for (const index of indexes) {
      const column = this.binding.columns[index] as TargetColumn;
      const value = index < this.binding.mappedCount ? row[index] : (cells[index] as string);
      if (value === undefined || value === null) throw missingKey(column.name);
      text += keyPart(column.padded && typeof value === 'string' ? unpadded(column, value) : value);
    }
    return digest(text);
  }

  #cell(index: number, value: Value): Cell {
    const column = this.binding.columns[index] as TargetColumn;
    try {
      if (value !== null) return this.binding.encoders[index]?.(value);
      if (column.notNull)
        throw new BadRecord('it is required and the record has no value', 'give it a default or allow null');
      return null;
    } catch (error) {
      throw located(`column "${column.name}"`, error);
    }
  }
}

function ownValue(role: OwnRole, change: Stamp, operation?: string): Value {
  switch (role) {
    case 'position':
      return change.position;
    case 'eventId':
      return change.id();
    case 'eventTime':
      return change.event.time ?? null;
    case 'deleted':
      return change.op === 'delete';
    case 'deletedAt':
      return change.op === 'delete'
        ? (change.event.time ?? Temporal.fromEpoch('timestamp', Date.now(), 'milliseconds'))
        : null;
    default:
      return operation ?? null;
  }
}

/** `char(n)` cannot tell a key from the same key with spaces after it, unless they are its padding. */
function unpadded({ name, type }: TargetColumn, key: string): string {
  if (!key.endsWith(' ')) return key;
  if (type.kind === 'string' && [...key].length === type.maxLength) return key.replace(/(?<! ) +$/, '');
  throw new BadRecord(`the key column "${name}" would drop the value's trailing spaces`, 'use varchar');
}
