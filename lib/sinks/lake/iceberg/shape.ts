import { keyText } from '../../../event/digest.js';
import type { Column, Type } from '../../../event/schema.js';
import type { Value } from '../../../event/value.js';
import type { Cells, Layout } from '../../state/change.js';
import { athenaCanRead } from '../athena.js';
import { fileType, type LakeColumn } from '../columns.js';
import type { LakeTable } from '../table.js';
import { type Codec, codecOf } from './cells.js';

export type Row = Value[];

/** A column as Iceberg declares it. */
export interface Field {
  readonly id: number;
  readonly name: string;
  readonly required: boolean;
  readonly type: unknown;
}

export interface FileColumn extends Column {
  readonly field: Field;
  /** Its field id, and then those of its parts, depth first. */
  readonly ids: readonly number[];
  readonly codec: Codec;
}

/** The columns of a file, and the places of those that its rows are sorted by. */
export interface FileShape {
  readonly columns: readonly FileColumn[];
  readonly key: readonly number[];
}

const STRING: Type = { kind: 'string' };
const SOURCE = fileColumn({ name: '_source_table', type: STRING }, 1);
const ENTRY = fileColumn({ name: 'tailrace_entry', type: STRING }, 2);
const DIGEST = fileColumn({ name: 'tailrace_key', type: STRING }, 3);
const WRITTEN_AT = fileColumn({ name: 'tailrace_written_at', type: { kind: 'double' } }, 4);
/** A prefix's columns are only added to, so counting from here always gives each the same id. */
const FIRST_MAPPED_ID = 10;

/**
 * How a prefix's rows are laid out: as rows of the table, of the ledger, and as the cells of one key.
 * All three begin with the mapped columns and the source table.
 */
export class Shape implements Layout {
  readonly data: FileShape;
  /** A row of the table, then a digest of its key and when it was written. */
  readonly ledger: FileShape;
  readonly sourceAt: number;
  readonly entryAt: number;
  readonly lastColumnId: number;
  /**
   * An exploded list is reduced as one row. Each of its cells holds a column's values for all the
   * elements, and one more holds their number. So a list and its parent's columns each have their own position.
   */
  readonly explodes: boolean;

  readonly target = { tag: '' };
  /** Named by their ids, which entries then hold. */
  readonly columns: Layout['columns'];
  readonly key: readonly number[];
  readonly restarts: readonly number[];
  /** The delete of a row that was never written is noted, and not waited on. */
  readonly isFiltered = true;

  constructor(readonly table: LakeTable) {
    let nextId = FIRST_MAPPED_ID;
    const mapped = table.columns.map((each) => {
      const column = fileColumn({ name: each.field, type: storedType(each) }, nextId);
      nextId += column.ids.length;
      return column;
    });
    this.lastColumnId = nextId - 1;
    this.sourceAt = mapped.length;
    this.entryAt = mapped.length + 1;
    const placeOf = (name: string) => table.columns.findIndex((column) => column.name === name);
    this.key = [...(table.key ?? []).map(placeOf), this.sourceAt];
    this.data = { columns: [...mapped, SOURCE, ENTRY], key: this.key };
    this.ledger = { columns: [...this.data.columns, DIGEST, WRITTEN_AT], key: [this.entryAt + 1] };
    this.explodes = table.features.includes('elements');
    const names = [...mapped, SOURCE].map(({ field }) => String(field.id));
    this.columns = (this.explodes ? [...names, 'length'] : names).map((name) => ({ name }));
    this.restarts = table.restarts?.map(({ at }) => at) ?? [];
  }

  /** Empty when the cells lack part of the key. */
  keyOf(cells: Cells): string {
    const key = this.key.map((index) => cells[index] as string);
    return key.every((cell) => typeof cell === 'string') ? keyText(key) : '';
  }

  /** Cells that hold a key alone, given in its own order. */
  keyCells(key: readonly (string | null | undefined)[]): Cells {
    const cells: Cells = new Array(this.columns.length).fill(undefined);
    for (const [place, index] of this.key.entries()) cells[index] = key[place] ?? undefined;
    return cells;
  }

  keyCellsOf(row: Row): Cells {
    return this.keyCells(this.key.map((index) => this.#codec(index).toCell(row[index])));
  }

  /** For one key's rows. A list with no elements has one row all the same, which holds its parent's values. */
  cellsOf(rows: readonly Row[], length = rows.length): Cells {
    const cells: Cells = new Array(this.columns.length);
    for (let index = 0; index <= this.sourceAt; index++) {
      const { toCell } = this.#codec(index);
      cells[index] = this.#isList(index)
        ? JSON.stringify(rows.map((row) => toCell(row[index])))
        : toCell(rows[0]?.[index]);
    }
    if (this.explodes) cells[this.sourceAt + 1] = String(length);
    return cells;
  }

  /** How many rows of the table the cells stand for. */
  lengthOf(cells: Cells): number {
    return this.explodes ? Number(cells[this.sourceAt + 1] ?? 0) : 1;
  }

  /** The rows, up to their entry. There is at least one, as for `cellsOf`. */
  rowsOf(cells: Cells): Row[] {
    const rows: Row[] = [[]];
    for (const length = this.lengthOf(cells); rows.length < length; ) rows.push([]);
    for (let index = 0; index <= this.sourceAt; index++) {
      const cell = cells[index] as string | null | undefined;
      const values: (string | null)[] | undefined =
        cell && this.#isList(index) ? JSON.parse(cell) : undefined;
      // A column whose values came with another list is the parent's, so they are all the same.
      for (let at = 0; at < rows.length; at++)
        rows[at]?.push(this.#codec(index).toValue(values ? values[at < values.length ? at : 0] : cell));
    }
    return rows;
  }

  #isList(index: number): boolean {
    return this.explodes && !this.key.includes(index);
  }

  #codec(index: number): Codec {
    return (this.data.columns[index] as FileColumn).codec;
  }
}

/** A struct whose field names an engine would refuse is kept as JSON. */
function storedType(column: LakeColumn): Type {
  return athenaCanRead(column) ? withJsonAsText(fileType(column.type)) : STRING;
}

function withJsonAsText(type: Type): Type {
  if (type.kind === 'list') return { kind: 'list', of: withJsonAsText(type.of) };
  if (type.kind !== 'struct') return type.kind === 'json' ? STRING : type;
  return {
    kind: 'struct',
    fields: type.fields.map(({ name, type }) => ({ name, type: withJsonAsText(type) })),
  };
}

export function fileColumn(column: Column, firstId: number): FileColumn {
  const ids: number[] = [];
  const nextId = () => ids[ids.push(firstId + ids.length) - 1] as number;
  const fieldOf = ({ name, type }: Column): Field => ({
    id: nextId(),
    name,
    required: false,
    type: typeOf(type),
  });
  function typeOf(type: Type): unknown {
    switch (type.kind) {
      case 'list':
        return { type: 'list', 'element-id': nextId(), element: typeOf(type.of), 'element-required': false };
      case 'struct':
        return { type: 'struct', fields: type.fields.map(fieldOf) };
      case 'decimal':
        return `decimal(${type.precision},${type.scale ?? 0})`;
      case 'datetime':
        return 'timestamp';
      case 'timestamp':
        return 'timestamptz';
      default:
        return type.kind;
    }
  }
  return { ...column, field: fieldOf(column), ids, codec: codecOf(column.type) };
}
