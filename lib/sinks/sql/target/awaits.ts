import { digest } from '../../../event/digest.js';
import type { Cells } from '../../state/change.js';
import { displayName, type TableName } from '../table.js';
import type { KeyChange, TableLayout } from '../write/edit.js';

// A change that waits says which writes could clear its way, and a batch says which it has made. Both do
// it in these short texts, called signs. One that is missed only leaves the record to the scheduled retry.

const sign = (what: string, table: TableName) => `${what} ${displayName(table).toLowerCase()}`;

export const tableWritten = (table: TableName) => sign('written', table);
/** A row has changed or gone, so its unique values may be free. */
const rowChanged = (table: TableName) => sign('changed', table);
/** A row that points at this table has changed or gone. */
const childChanged = (parent: TableName) => sign('child of', parent);

/** A row has these values. Undefined where the cells do not give them all. */
export function rowWith(
  table: TableName,
  names: readonly string[],
  values: readonly unknown[],
): string | undefined {
  if (!values.every((value) => typeof value === 'string')) return undefined;
  // The two ends of a foreign key may differ in type and collation.
  const plain = values.map((value) =>
    value
      .trimEnd()
      .toLowerCase()
      .replace(/(\.\d*[1-9])0+$|\.0+$/, '$1'),
  );
  return digest(`${sign('row', table)} ${names.map((name, place) => `${name}=${plain[place]}`).sort()}`);
}

function valuesIn({ columns }: TableLayout, names: readonly string[], cells: Cells) {
  return names.map((name) => cells[columns.findIndex((column) => column.name === name)]);
}

const rowsOf = ({ edit }: KeyChange) => (edit.kind === 'delete' ? [] : (edit.rows ?? [edit.cells]));

/** The ledger's keys for the row, which stand for any change of it. */
function ownKeys({ layout, edit, vacates, lookup, admission }: KeyChange): string[] {
  return [edit.key, vacates?.key, lookup?.row, lookup?.before, admission?.row, admission?.before].flatMap(
    (key) => (key ? layout.target.tag + key : []),
  );
}

/** The writes that may free a change that was refused. */
export function awaitedBy(change: KeyChange): string[] {
  const { layout, edit, vacates, lookup, event } = change;
  const { target, columns, key } = layout;
  const parents = target.foreignKeys.flatMap(({ columns: own, parent, parentColumns }) =>
    rowsOf(change).flatMap((cells) => {
      const values = valuesIn(layout, own, cells);
      return values.includes(null) ? [] : (rowWith(parent, parentColumns, values) ?? tableWritten(parent));
    }),
  );
  const keyNames = (layout.childKey ?? key).map((index) => columns[index]?.name);
  const hasOtherUnique = target.uniques.some(
    (unique) => !keyNames.every((name) => unique.includes(`${name}`)),
  );
  // A collation that ignores case can make two keys one.
  const keysMayClash = key.some((index) => !/^$|_bin$/.test(columns[index]?.collation ?? ''));
  const mayLeaveChildren = edit.kind === 'delete' || vacates || layout.childKey || hasOtherUnique;
  return [
    ...ownKeys(change),
    ...parents,
    ...(hasOtherUnique || keysMayClash || lookup ? [rowChanged(target)] : []),
    ...(target.referenced && mayLeaveChildren && event.op !== 'insert' ? [childChanged(target)] : []),
  ];
}

/** Those that were refused count too, since two rows that swap a value can only be written together. */
export function signsOf(changes: readonly KeyChange[], refused: ReadonlySet<KeyChange>): Set<string> {
  const signs = new Set<string>();
  for (const change of changes) {
    const { layout, event } = change;
    const { target } = layout;
    if (!refused.has(change)) for (const key of ownKeys(change)) signs.add(key);
    if (event.op !== 'insert' && layout.mode === 'replicate') {
      signs.add(rowChanged(target));
      for (const { parent } of target.foreignKeys) signs.add(childChanged(parent));
    }
    for (const unique of target.referenced ? target.uniques : []) {
      for (const cells of rowsOf(change))
        signs.add(rowWith(target, unique, valuesIn(layout, unique, cells)) ?? tableWritten(target));
    }
  }
  return signs;
}
