import { digest } from '../../../event/digest.js';
import type { RowChange } from '../../../mapping/row-change.js';
import type { MappedRow } from '../../../mapping/row-reader.js';
import type { KeyChange } from '../write/edit.js';
import type { Binding } from './binding.js';
import type { CellWriter } from './cells.js';
import { sqlSettings } from './columns.js';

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
