import { groupBy } from '../../event/collections.js';
import type { Search } from '../../sinks/sql/erase-statements.js';
import type { Binding } from '../../sinks/sql/target/binding.js';
import type { OpenTarget } from '../../sinks/sql/target/targets.js';
import { pick } from '../../sinks/state/change.js';
import type { Trace } from './trace.js';

/** Values by which a source key's rows can be found in a SQL table. */
export interface Clue {
  readonly trace: Trace;
  /** They are the trace's own cells, its row index, or the key that the ledger says it has. */
  readonly kind: 'cells' | 'rowIndex' | 'pointer';
  readonly indexes: readonly number[];
  readonly cells: readonly string[];
}

/** The columns are preferred, unless they leave a doubt that a row index does not. */
export function cluesOf(trace: Trace, { rowIndex, target, encoders }: Binding): Clue[] {
  const isDoubtful = !trace.cells.size || trace.needsOwner || trace.loss !== undefined;
  if (rowIndex !== undefined && isDoubtful)
    return trace.sourceKeys.map(({ digest }) => ({
      trace,
      kind: 'rowIndex',
      indexes: [rowIndex],
      cells: [target.tag + digest],
    }));
  const cells = Array.from(trace.cells, ([index, value]) => encoders[index]?.(value ?? '') as string);
  return cells.length ? [{ trace, kind: 'cells', indexes: [...trace.cells.keys()], cells }] : [];
}

/** One search for each set of columns, with the clues that it is made of. */
export function searchesOf(clues: readonly Clue[], { binding, target }: OpenTarget) {
  return Array.from(groupBy(clues, ({ indexes }) => indexes.join()).values(), (own) => {
    const { indexes } = own[0] as Clue;
    const cells = indexes.map((_, place) => own.map((clue) => clue.cells[place] as string));
    return {
      own,
      search: { table: target, columns: pick(binding.columns, indexes), cells } satisfies Search,
    };
  });
}
