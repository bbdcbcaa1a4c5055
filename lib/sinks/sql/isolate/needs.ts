import { groupBy } from '../../../event/collections.js';
import { Decimal } from '../../../event/decimal.js';
import type { Cell, Cells } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import type { Session } from '../database.js';
import { readCells } from '../read/rows.js';
import type { ForeignKey } from '../table.js';
import { displayName } from '../table.js';
import type { TableLayout } from '../write/edit.js';
import { indexesOf } from '../write/edit.js';
import type { Reduced } from '../write/reduced.js';

/** One row cannot be written until another of its batch has been. Rows are named by their ledger keys. */
export interface Need {
  /**
   * - `parent`: the row refers to the other.
   * - `holder`: it takes a unique value that the other gives up.
   * - `child`: it is deleted, and the other refers to it until then.
   */
  readonly kind: 'parent' | 'holder' | 'child';
  readonly row: string;
  readonly on: string;
  /** The place of the constraint among its table's foreign keys or unique indexes. */
  readonly constraint: number;
  /** The columns that refer; for a holder, one that it gives up. */
  readonly columns: readonly number[];
  /** What a holder has in that column now. */
  readonly held?: Cell;
}

/** What a batch does to one row, or to one parent's rows in a child table. */
export interface PendingRow {
  readonly id: string;
  readonly layout: TableLayout;
  readonly outcome: Outcome;
}

/** With the values that the table has for it now, in the columns where that matters. */
type StoredRow = PendingRow & { readonly stored: Cells };

/** A partial index lets any number of rows share a value, and each need costs time. */
const MAX_MATCHES = 8;

export function pendingRows(reductions: readonly Reduced[]): PendingRow[] {
  return reductions.flatMap(({ layout, outcomes }) =>
    [...outcomes.values()].flatMap((outcome) =>
      outcome.action && outcome.change ? { id: outcome.tag + outcome.key, layout, outcome } : [],
    ),
  );
}

/** Cells that hold the key under which the table has the row now. */
export const storedKeyOf = ({ storedAs, cells }: Outcome) => storedAs?.cells ?? cells;

/** The rows that an outcome writes. */
export const writtenRows = ({ action, cells, rows = [cells] }: Outcome) => (action === 'delete' ? [] : rows);

export async function findNeeds(session: Session, reductions: readonly Reduced[]): Promise<Need[]> {
  const pending = pendingRows(reductions);
  const losingRows = new Set(pending.filter(isDeleted).map(({ layout }) => displayName(layout.target)));
  const tables: StoredRow[][] = [];
  for (const [layout, own] of groupBy(pending, (row) => row.layout))
    tables.push(await withStored(session, layout, own, losingRows));
  const byName = groupBy(tables.flat(), ({ layout }) => displayName(layout.target));
  return tables.flatMap((rows) => {
    const { layout } = rows[0] as StoredRow;
    const references = layout.target.foreignKeys.flatMap((key, place) =>
      referenceNeeds(rows, byName.get(displayName(key.parent)) ?? [], key, place),
    );
    return [
      ...references,
      ...layout.target.uniques.flatMap((names, place) => holderNeeds(rows, names, place)),
    ];
  });
}

const isDeleted = ({ outcome }: PendingRow) => outcome.action === 'delete';

async function withStored(
  session: Session,
  layout: TableLayout,
  rows: PendingRow[],
  losingRows: Set<string>,
) {
  const { target, key, childKey, mode } = layout;
  const references = target.foreignKeys.filter(({ parent }) => losingRows.has(displayName(parent)));
  const names = [...target.uniques, ...references.map(({ columns }) => columns)].flat();
  const wanted = [...new Set(indexesOf(layout, names))].filter((index) => !key.includes(index));
  const keys = rows.map(({ outcome }) => storedKeyOf(outcome));
  const found =
    wanted.length && mode === 'replicate' && !childKey ? await readCells(session, layout, keys, wanted) : [];
  return rows.map((row, place): StoredRow => {
    const stored = found[place] ?? [];
    for (const index of key) stored[index] = keys[place]?.[index];
    return { ...row, stored };
  });
}

function referenceNeeds(children: StoredRow[], parents: StoredRow[], key: ForeignKey, constraint: number) {
  if (!parents.length) return [];
  const columns = indexesOf((children[0] as StoredRow).layout, key.columns);
  const textIn = ({ layout }: PendingRow, cells: Cells) =>
    looseText(layout, indexesOf(layout, key.parentColumns), cells);
  const written = matcher(parents, (row) => writtenRows(row.outcome).map((cells) => textIn(row, cells)));
  const deleted = matcher(parents.filter(isDeleted), (row) => [textIn(row, row.stored)]);
  return children.flatMap((child): Need[] => {
    const { id, layout, outcome, stored } = child;
    const wanted = new Set(writtenRows(outcome).map((cells) => looseText(layout, columns, cells)));
    const held = looseText(layout, columns, stored);
    const letsGo = isDeleted(child) || outcome.rows || columns.some((index) => changes(child, index));
    const need = (kind: Need['kind'], row: string, on: string) => ({ kind, row, on, constraint, columns });
    return [
      ...[...wanted].flatMap(written).map((parent) => need('parent', id, parent.id)),
      ...(letsGo && !wanted.has(held) ? deleted(held) : []).map((parent) => need('child', parent.id, id)),
    ];
  });
}

/** Databases check a unique index row by row, so the order of the writes matters. */
function holderNeeds(rows: StoredRow[], names: readonly string[], constraint: number): Need[] {
  const { layout } = rows[0] as StoredRow;
  const indexes = indexesOf(layout, names);
  const givenUp = (row: StoredRow) =>
    indexes.find((index) => !layout.key.includes(index) && (isDeleted(row) || changes(row, index)));
  // A row that is given a new key by an update leaves nothing under its old one.
  const moved = new Set(
    layout.updatesKeys ? rows.filter(isMoved).map((row) => row.outcome.storedAs?.key) : [],
  );
  const holders = matcher(
    rows.filter((row) => givenUp(row) !== undefined && !(isDeleted(row) && moved.has(row.outcome.key))),
    ({ stored }) => [looseText(layout, indexes, stored)],
  );
  return rows.flatMap(({ id, outcome, stored }) => {
    if (outcome.action !== 'put') return [];
    const wanted = layout.columns.map((_, index) =>
      outcome.cells[index] === undefined ? stored[index] : outcome.cells[index],
    );
    return holders(looseText(layout, indexes, wanted)).flatMap((holder): Need | [] => {
      const column = givenUp(holder) as number;
      return holder.id === id
        ? []
        : {
            kind: 'holder',
            row: id,
            on: holder.id,
            constraint,
            columns: [column],
            held: holder.stored[column],
          };
    });
  });
}

const isMoved = ({ outcome: { storedAs, key } }: PendingRow) =>
  storedAs !== undefined && storedAs.key !== key;

const changes = ({ outcome: { cells }, stored }: StoredRow, index: number) =>
  cells[index] !== undefined && cells[index] !== stored[index];

/** Finds the rows that have a text. */
function matcher(rows: StoredRow[], textsOf: (row: StoredRow) => (string | undefined)[]) {
  const pairs = rows.flatMap((row) => textsOf(row).map((text) => ({ text, row })));
  const byText = groupBy(pairs, ({ text }) => text);
  byText.delete(undefined);
  return (text: string | undefined) => (byText.get(text) ?? []).slice(0, MAX_MATCHES).map(({ row }) => row);
}

/** Errs towards equal, since collations may ignore case, and a need that is not real does no harm. */
function looseText(layout: TableLayout, indexes: readonly number[], cells: Cells): string | undefined {
  const texts = indexes.map((index) => {
    const cell = cells[index];
    if (typeof cell !== 'string') return undefined;
    const isDecimal = layout.columns[index]?.type.kind === 'decimal' && /\d$/.test(cell);
    return isDecimal ? new Decimal(cell).canonical() : cell.toLowerCase().trimEnd();
  });
  return texts.includes(undefined) ? undefined : texts.join('\0');
}
