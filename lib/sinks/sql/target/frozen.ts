import { columnRulesOf } from '../../../mapping/column-rules.js';
import { fold } from '../../../mapping/names.js';
import type { Mapping } from '../../../mapping/settings.js';
import { parseTableName, type Table, type Target, type TargetColumn } from '../table.js';
import { writtenColumns } from './columns.js';

/** Whether the mapping's `sql.table` may come to this table. */
export function mayWrite({ sql, source }: Mapping, target: Table): boolean {
  if (!sql) return false;
  const isSame = (name: string | undefined, other: string) =>
    name === undefined || name.includes('${') || name.toLowerCase() === other.toLowerCase();
  const { schema, name } = parseTableName(sql.table);
  // A glob names each table after its own source, and this table's source is taken.
  const table = name.replaceAll('${table}', () => source.split('.').at(-1) as string);
  return isSame(schema, target.schema) && isSame(table, target.name);
}

/** The columns that some mapping once filled, and that none does now, so that they keep their old values. */
export function frozenColumns(target: Target, mapping: Mapping, mappings: readonly Mapping[]): string[] {
  const writers = [
    mapping,
    ...mappings.filter((each) => each.name !== mapping.name && mayWrite(each, target)),
  ];
  const fills = (writer: Mapping, { name, source = name }: TargetColumn) =>
    writtenColumns(writer)
      .concat(writer.explode?.index ?? [])
      .some((written) => [name, source].map(fold).includes(fold(written))) ||
    (writer.otherColumns === 'match' && !columnRulesOf(writer).isExcluded(source));
  return target.columns
    .filter((column) => target.filled.has(column.name) && !writers.some((writer) => fills(writer, column)))
    .map(({ name }) => name);
}
