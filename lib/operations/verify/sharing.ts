import type { Mapping } from '../../mapping/settings.js';
import { parseTableName } from '../../sinks/sql/table.js';
import { sqlSettings } from '../../sinks/sql/target/own-columns.js';
import type { Replica } from './replica.js';

/**
 * Why a row that the source lacks may still belong in this table, if it may. `peers` are the
 * mappings that are verified together, whose rows are accounted for.
 */
export function whyRowsMayBelong(
  { mapping, binding, layout }: Replica,
  peers: readonly Mapping[],
  mappings: readonly Mapping[],
): string | undefined {
  if (mapping.onExpire === 'ignore') return 'onExpire: ignore keeps rows that the source has dropped';
  if (/[*?]/.test(mapping.source) && !sqlSettings(mapping).table.includes('${table}')) {
    return `the other tables of "${mapping.source}" share the target`;
  }
  const isFromName = (index: number) =>
    /\bMETA\s*\(/i.test(mapping.columns?.[binding.columns[index]?.name ?? '']?.expr ?? '');
  if (binding.key.some(isFromName))
    return "the key names the row's source table, so others may share the target";

  const isSame = (name: string | undefined, other: string) =>
    name === undefined || name.includes('${') || name.toLowerCase() === other.toLowerCase();
  const other = mappings.find((each) => {
    if (!each.sql || peers.includes(each)) return false;
    const { schema, name } = parseTableName(each.sql.table);
    // A glob names each table after its own source, and this table's source is taken.
    const table = name.replaceAll('${table}', () => each.source.split('.').at(-1) as string);
    return isSame(schema, layout.target.schema) && isSame(table, layout.target.name);
  });
  return other && `mapping "${other.name}" writes to the same table`;
}
