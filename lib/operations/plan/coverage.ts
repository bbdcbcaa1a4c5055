import { qualifiedName } from '../../event/wa-event.js';
import { nearestName } from '../../mapping/names.js';
import { takesTable } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { checkNamed } from '../../pipeline/deliver.js';
import { byTable, type Sample } from '../sample.js';

/** The DynamoDB streams that would be held because no mapping names them. */
export function unnamedStreams(
  { streamedTables }: Pick<Sample, 'streamedTables'>,
  mappings: readonly Mapping[],
): string[] {
  return streamedTables.flatMap((table) => {
    try {
      checkNamed(table, mappings);
      return [];
    } catch (error) {
      return (error as Error).message;
    }
  });
}

/** The other tables that no mapping takes, and none leaves out on purpose. */
export function untakenTables({ events, streamedTables }: Sample, mappings: readonly Mapping[]): string[] {
  const unexcluded = mappings.map((mapping) => ({ ...mapping, excludeSources: [] }));
  return byTable(events)
    .filter(
      ({ table }) => !streamedTables.includes(table) && !unexcluded.some((each) => takesTable(each, table)),
    )
    .map(
      ({ table }) =>
        `no mapping takes "${qualifiedName(table)}", so its changes are left out; add one if they are wanted`,
    );
}

/** The mappings that take none of the sample's tables, though one is named nearly as their source is. */
export function nearMisses({ events }: Sample, mappings: readonly Mapping[]): string[] {
  const tables = byTable(events).map(({ table }) => table);
  const names = tables.flatMap((table) => [table.name, qualifiedName(table)]);
  return mappings.flatMap((mapping) => {
    const { name, source } = mapping;
    const nearest =
      !tables.some((table) => takesTable(mapping, table)) && nearestName(source.normalize('NFKC'), names);
    return nearest
      ? `mapping "${name}" takes none of the sample's tables; if its source "${source}" means "${nearest}", write that`
      : [];
  });
}
