import type { Mapping } from '../../../mapping/settings.js';
import type { LakeTable } from '../table.js';

/** Whether a prefix's writers must copy each of its new files to the inbox. */
export const feedsInbox = ({ iceberg }: LakeTable) => Boolean(iceberg?.mappings.length);

/** Notes what one of its mappings asks of a prefix. The same object when nothing changes. */
export function withIceberg(table: LakeTable, { name, parquet }: Mapping, glueDatabase?: string): LakeTable {
  const { mappings = [], since = 0, database: known } = table.iceberg ?? {};
  if (!parquet?.iceberg || !table.key) {
    const others = mappings.filter((each) => each !== name);
    return others.length < mappings.length
      ? { ...table, iceberg: { mappings: others, since, database: known } }
      : table;
  }
  const database = glueDatabase ?? known;
  if (mappings.includes(name) && database === known) return table;
  const missedNothing = table.revision === 0 || (mappings.length > 0 && database === known);
  const iceberg = {
    mappings: [...new Set([...mappings, name])],
    since: missedNothing ? since : Date.now(),
    database,
  };
  return { ...table, iceberg };
}
