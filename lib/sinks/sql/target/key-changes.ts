import { digest, keyText } from '../../../event/digest.js';
import { BadRecord } from '../../../event/errors.js';
import type { Position } from '../../../event/position.js';
import type { Route } from '../../../mapping/route.js';
import type { RowChange } from '../../../mapping/row-change.js';
import { markAt } from '../../../mapping/row-change.js';
import type { MappedRow } from '../../../mapping/row-reader.js';
import type { Cells, Edit, Owner } from '../../state/change.js';
import { ANY_OWNER, rowOrigin, tableOrigin } from '../../state/owner.js';
import type { Target } from '../table.js';
import type { KeyChange } from '../write/edit.js';
import type { Binding } from './binding.js';
import type { Stamp } from './cells.js';
import { CellWriter } from './cells.js';
import { sqlSettings } from './columns.js';

/** Turns changes into edits of a replicated table. */
export class ReplicaChanges {
  /** Of the rows whose keys lose nothing, which is nearly all. */
  readonly owner: Owner;
  readonly #cells: CellWriter;
  readonly #isSoft: boolean;

  constructor(
    readonly binding: Binding,
    { table: source, isShared }: Pick<Route, 'table' | 'isShared'>,
    readonly filled?: Target['filled'],
  ) {
    this.#cells = new CellWriter(binding, filled);
    this.#isSoft = binding.markColumn !== undefined;
    const { format, key, anonymous } = source;
    const table = anonymous ? 0 : tableOrigin(source);
    // An export may not name its key. And the library's rows replace whichever has their key.
    const origin = format.replacesRows ? 0 : format.hasItems && !key ? table : -table;
    this.owner = { origin, before: origin, table, trustsLoads: !isShared && !format.hasItems };
  }

  /** Undefined when it changes nothing in this table. */
  of(change: RowChange): KeyChange | undefined {
    const { childKey } = this.binding;
    const { op, event, filter } = change;
    if (op === 'delete') {
      // A new row that the filter keeps out is noted only for the sake of partial images that may follow.
      const { absent, omitsLargeValues } = event.table.format;
      const mayBePatched = omitsLargeValues || (this.binding.mapping.absent ?? absent) === 'unchanged';
      if (event.op === 'insert' && !mayBePatched) return undefined;
      return this.#keyChange(change, this.#deletion(change), this.#isSoft ? filter : undefined);
    }
    const kept = change.unchanged?.filter(this.#isKept);
    const edit = childKey ? this.#children(change, kept) : this.#row(change, kept);
    const vacates = op === 'update' ? this.#vacated(change) : undefined;
    const setsNothing = childKey && !edit.rows && !change.row.some(this.#isSet);
    if (setsNothing && !vacates && !change.needsLookup) return undefined;
    if (edit.kind !== 'patch')
      return this.#keyChange(change, edit, filter === 'undecided' ? filter : undefined, vacates);
    if (!vacates && !change.needsLookup) return this.#keyChange(change, edit, filter);
    const carries = { columns: kept ?? [], id: change.id() };
    return this.#keyChange(
      change,
      vacates && !childKey ? { ...edit, kind: 'put' } : edit,
      filter,
      vacates,
      carries,
    );
  }

  readonly #isKept = (index: number) => this.binding.fillable.has(index) && !this.binding.key.includes(index);

  readonly #isSet = (value: unknown, index: number) =>
    value !== undefined && !this.binding.key.includes(index);

  /** Removes the row whose key `row` holds, whichever source row wrote it. */
  removalOf(cause: Omit<Stamp, 'op'>, row: MappedRow, cells?: Cells): KeyChange {
    const { event } = cause;
    const { binding: layout } = this;
    const committedAt = markAt(cause.position, event).seconds;
    const edit = this.#removal(cause, this.#keyed(cause.position, row, cells));
    return {
      event,
      mapping: layout.mapping.name,
      layout,
      edit,
      committedAt,
      owner: ANY_OWNER,
      removal: 'deleted',
    };
  }

  #keyChange(
    change: RowChange,
    edit: Edit,
    filter: KeyChange['filter'],
    vacates?: Edit,
    carries?: KeyChange['carries'],
  ): KeyChange {
    const { binding: layout } = this;
    const { event, op, needsLookup } = change;
    return {
      event,
      mapping: layout.mapping.name,
      layout,
      edit,
      vacates,
      carries,
      committedAt: change.mark.seconds,
      owner: this.#ownerOf(change),
      imprint: change.imprint,
      removal: op === 'delete' ? (change.isKeptOut ? 'keptOut' : 'deleted') : undefined,
      filter,
      lookup: needsLookup && this.#findsRows ? this.#lookupOf(change) : undefined,
    };
  }

  #lookupOf(change: RowChange): KeyChange['lookup'] {
    const rowKey = (when?: 'before') => digest(`row ${change.sourceKey(when)}`);
    return { row: rowKey(), before: rowKey('before'), remove: (old) => this.#removal(change, old) };
  }

  get #findsRows(): boolean {
    return this.binding.keyedRowIndex === undefined && !this.#replacesRows;
  }

  get #replacesRows(): boolean {
    return this.owner.origin === 0 && this.owner.table !== 0;
  }

  #ownerOf({ owner, ownerBefore, event }: RowChange): Owner {
    // A row index stands for the whole of the source's key.
    if (!(owner || ownerBefore) || !this.#findsRows || this.owner.origin > 0) return this.owner;
    const { table } = this.owner;
    const isFromKey = this.binding.projection.dropsPartOfKey(event.table);
    return {
      ...this.owner,
      origin: rowOrigin(table, owner),
      before: rowOrigin(table, ownerBefore),
      isFromKey,
    };
  }

  /** An edit that holds just a key. A key that the ledger is to supply may be incomplete, and is then empty. */
  #keyed(position: Position, row: MappedRow, cells = this.#cells.key(row), change?: RowChange): Edit {
    const isUnknown = change?.needsLookup && this.#leavesKeyToLedger(change, row);
    return {
      key: isUnknown ? '' : this.#cells.digest(row, cells),
      kind: 'put',
      position,
      cells,
      rows: undefined,
      bytes: 0,
    };
  }

  #leavesKeyToLedger({ op }: RowChange, row: MappedRow): boolean {
    const { projection, key } = this.binding;
    if (!this.#findsRows || (op !== 'update' && op !== 'delete') || !projection.missingKeyIn(row))
      return false;
    return op === 'delete' || key.every((index) => row[index] !== null);
  }

  /** Removes the row of `keyed`, or marks it. As a patch, the mark lets a late image still fill in the row. */
  #removal(cause: Omit<Stamp, 'op'>, { key, position, cells }: Edit): Edit {
    if (this.#isSoft)
      this.#cells.stamp(cells, { op: 'delete', event: cause.event, position, id: () => cause.id() });
    return { key, kind: this.#isSoft ? 'patch' : 'delete', position, cells, rows: undefined, bytes: 0 };
  }

  #keyCells(change: RowChange, row: MappedRow, when?: 'before'): Cells {
    return this.#cells.number(this.#cells.key(row), change, row, when);
  }

  #deletion(change: RowChange): Edit {
    const { row, event, filter, position } = change;
    const cells = this.#keyCells(change, row);
    if (this.#isSoft && event.op === 'delete' && event.table.format.wholeBeforeImages && !filter) {
      // The old values let the marked row be inserted if it is missing.
      row.forEach((value, index) => {
        if (value !== undefined && value !== null) cells[index] = this.binding.encoders[index]?.(value);
      });
    }
    return this.#removal(change, this.#keyed(position, row, cells, change));
  }

  #row(change: RowChange, kept: readonly number[] | undefined): Edit {
    const edit = this.#keyed(
      change.position,
      change.row,
      this.#full(change, change.row, change.unchanged && new Set(change.unchanged)),
      change,
    );
    // Without the filter's columns a row is not whole, whatever else it has.
    return kept?.length || change.filter === 'undecided' ? { ...edit, kind: 'patch' } : edit;
  }

  #full(change: RowChange, row: MappedRow, skipped?: ReadonlySet<number>): Cells {
    const cells = this.#cells.whole(row, skipped);
    return this.binding.own.length
      ? this.#cells.number(this.#cells.stamp(cells, change), change, row)
      : cells;
  }

  #children(change: RowChange, kept: readonly number[] = []): Edit {
    const { projection, rowKey, fillable } = this.binding;
    const { row, children, position } = change;
    const keyed = this.#keyed(position, row, this.#keyCells(change, row), children ? undefined : change);
    if (!children) {
      const skipped = new Set([
        ...(change.unchanged ?? []),
        ...[...fillable].filter((index) => projection.isElement(index)),
      ]);
      return { ...keyed, kind: 'patch', cells: this.#full(change, row, skipped) };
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
    return { ...keyed, rows };
  }

  /** The removal of the old key, when an update has changed it. A row index changes with the source's key. */
  #vacated(change: RowChange): Edit | undefined {
    const { row, oldKey = row, event, position } = change;
    if (oldKey === row && (this.binding.keyedRowIndex === undefined || !event.beforeImage)) return undefined;
    const old = this.#keyed(position, oldKey, this.#keyCells(change, oldKey, 'before'));
    return old.key === this.#keyed(position, row, this.#keyCells(change, row), change).key
      ? undefined
      : this.#removal(change, old);
  }
}

/** Turns a change into rows of a log table. Undefined when it has none, and the ledger need not hear of it. */
export function logChange(writer: CellWriter, change: RowChange): KeyChange | undefined {
  const { binding } = writer;
  const { mapping, projection, target } = binding;
  const { event, op, position, row, filter } = change;
  const admission = change.feedLeavesDoubt ? admissionOf(binding, change) : undefined;
  if (!admission && (filter === 'wasOut' || (filter === 'leaves' && !projection.key.length)))
    return undefined;
  if (!admission && change.feedLeavesDoubt && (filter === 'mayBeOut' || filter === 'undecided')) {
    throw new BadRecord(
      'the record does not show whether its row passed the filter, and the log has no key to tell by',
      'set keyColumns, or have the source send whole rows',
    );
  }
  const logRow = (operation: string) => (values: MappedRow) =>
    writer.number(writer.stamp(writer.whole(values), change, operation), change, row);
  const logsOld = op === 'update' && sqlSettings(mapping).logPreviousValues;
  const before =
    logsOld &&
    (mapping.explode ? change.childrenBefore : change.before && [withKey(binding, change.before, row)]);
  const after =
    filter === 'wasOut' ? [] : (change.children ?? (mapping.explode && op !== 'delete' ? [] : [row]));
  const rows = [
    ...(before || []).map(logRow('ModifiedOld')),
    ...after.map(logRow(op === 'delete' ? 'Removed' : op === 'update' ? 'ModifiedNew' : 'Added')),
  ];
  if (!rows[0] && !admission) return undefined;
  // Two mappings may log different things about one change to one table.
  const keyOf = (id: string) => digest(`${mapping.name} ${id}`);
  const formerId =
    target.upgradedAt && (event.time?.seconds ?? 0) <= target.upgradedAt + CLOCK_SKEW_SECONDS
      ? change.formerId()
      : undefined;
  return {
    event,
    mapping: mapping.name,
    layout: binding,
    edit: {
      key: keyOf(change.id()),
      kind: 'log',
      position,
      cells: binding.rowIndex === undefined ? [] : (rows[0] ?? []),
      rows,
    },
    committedAt: event.time?.seconds ?? 0,
    owner: ANY_OWNER,
    removal: op === 'delete' ? (change.isKeptOut ? 'keptOut' : 'deleted') : undefined,
    filter: admission && filter,
    admission,
    formerKey: formerId && keyOf(formerId),
  };
}

const CLOCK_SKEW_SECONDS = 3600;

function admissionOf({ projection, mapping }: Binding, change: RowChange): KeyChange['admission'] {
  const { row, before } = change;
  if (!projection.key.length || projection.missingKeyIn(row)) return undefined;
  const keyOf = (values?: MappedRow) =>
    digest(`row ${mapping.name} ${keyText(projection.key.map((index) => values?.[index] ?? row[index]))}`);
  return { row: keyOf(), before: keyOf(before) };
}

/** A before image of just the changed columns still has to say which row it was. */
function withKey({ projection }: Binding, before: MappedRow, after: MappedRow): MappedRow {
  const missing = projection.key.filter((index) => before[index] === undefined);
  return missing.length
    ? after.map((value, index) => (missing.includes(index) ? value : before[index]))
    : before;
}
