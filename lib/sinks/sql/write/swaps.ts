import { groupBy } from '../../../event/collections.js';
import { Decimal } from '../../../event/decimal.js';
import type { Session } from '../database.js';
import { readCells } from '../read/rows.js';
import type { TargetColumn } from '../table.js';
import type { Cells, TableLayout } from './edit.js';
import type { Outcome } from './outcome.js';
import type { Reduced } from './reduction.js';
import { type Step, shapedSteps } from './steps.js';
import { temporaryValue } from './temporary-value.js';

/** Rows that want unique values which others of them hold now. */
export interface Swap {
  readonly keys: ReadonlySet<string>;
  /** For each holder, its key and a temporary value that frees the value until its own change is written. */
  readonly temporary: readonly Cells[];
}

/** Databases check a unique index row by row, so no order of writes lets two rows swap a value. */
export async function findSwaps(transaction: Session, { layout, outcomes }: Reduced): Promise<Swap[]> {
  const uniques = layout.target.uniques
    .map((names) => names.map((name) => layout.columns.findIndex((column) => column.name === name)))
    .filter((indexes) => !indexes.includes(-1) && indexes.some((index) => !layout.key.includes(index)));
  const puts = [...outcomes.values()].filter((outcome) => outcome.action === 'put');
  if (!uniques.length || layout.childKey) return [];
  const stored = await readCells(
    transaction,
    layout,
    puts.map((put) => put.cells),
    [...new Set(uniques.flat())],
  );

  const groups = new DisjointSets<Outcome>();
  const temporary = new Map<Outcome, Cells>();
  for (const indexes of uniques) {
    const holders = groupBy(puts.keys(), (row) => looseText(layout, indexes, stored[row] ?? []));
    holders.delete(undefined);
    puts.forEach((put, row) => {
      const wanted = put.cells.map((cell, index) => (cell === undefined ? stored[row]?.[index] : cell));
      for (const other of holders.get(looseText(layout, indexes, wanted)) ?? []) {
        const holder = puts[other] as Outcome;
        const changing = indexes.find(
          (index) => holder.cells[index] !== undefined && holder.cells[index] !== stored[other]?.[index],
        );
        if (other === row || changing === undefined) continue;
        const cells =
          temporary.get(holder) ??
          holder.cells.map((cell, index) => (layout.key.includes(index) ? cell : undefined));
        cells[changing] = temporaryValue(
          layout.columns[changing] as TargetColumn,
          stored[other]?.[changing],
          other,
        );
        temporary.set(holder, cells);
        groups.join(put, holder);
      }
    });
  }
  return groups.all().map((members) => ({
    keys: new Set(members.map((member) => member.key)),
    temporary: members.flatMap((member) => (temporary.has(member) ? [temporary.get(member) as Cells] : [])),
  }));
}

export function temporaryValueSteps(layout: TableLayout, temporary: readonly Cells[]): Step[] {
  return shapedSteps(layout, 'update', layout.key, { rows: temporary, claims: temporary.map(() => 0) });
}

/** Errs towards equal, since collations may ignore case, and a temporary value that was not needed does no harm. */
function looseText(layout: TableLayout, indexes: readonly number[], cells: Cells): string | undefined {
  const texts = indexes.map((index) => {
    const cell = cells[index];
    if (typeof cell !== 'string') return undefined;
    return layout.columns[index]?.type.kind === 'decimal'
      ? new Decimal(cell).canonical()
      : cell.toLowerCase().trimEnd();
  });
  return texts.includes(undefined) ? undefined : texts.join('\0');
}

class DisjointSets<T> {
  readonly #sets = new Map<T, T[]>();

  join(a: T, b: T): void {
    const [first, second] = [this.#sets.get(a) ?? [a], this.#sets.get(b) ?? [b]];
    if (first === second) return;
    const [large, small] = first.length < second.length ? [second, first] : [first, second];
    this.#sets.set(large[0] as T, large);
    for (const item of small) {
      large.push(item);
      this.#sets.set(item, large);
    }
  }

  all(): T[][] {
    return [...new Set(this.#sets.values())];
  }
}
