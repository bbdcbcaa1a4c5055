import { groupBy, sum } from '../event/collections.js';
import { SetupError } from '../event/errors.js';
import type { Database } from '../sinks/sql/database.js';
import { dialectOf } from '../sinks/sql/dialects.js';
import { retrying } from '../sinks/sql/failure.js';
import { inDependencyOrder } from '../sinks/sql/isolate/graph.js';
import { parseTableName, type TableName } from '../sinks/sql/table.js';
import type { Source, TableSource } from './source.js';
import { tableSource } from './sql-table.js';

/** One table or, as `schema.*`, all of a schema's. A lone `*` is the connection's own schema. */
export async function sqlSource(
  database: Database,
  name: string,
): Promise<Source & { members: TableSource[] }> {
  const wanted = parseTableName(name);
  const members: TableSource[] = [];
  for (const each of wanted.name === '*' ? await tablesIn(database, wanted.schema) : [wanted])
    members.push(await tableSource(database, each));
  return {
    members,
    tables: members.map(({ table }) => table),
    parts: members.flatMap(({ parts }) => parts),
    width: 1,
    rowCount: sum(members, ({ rowCount = 0 }) => rowCount),
  };
}

/** Parents first, and otherwise by name. */
async function tablesIn(database: Database, wanted: string | undefined): Promise<TableName[]> {
  const found = await retrying(() => database.query(dialectOf(database).schemaTables(wanted)));
  const schema = found.find(([name]) => name === wanted)?.[0] ?? found[0]?.[0];
  if (!schema) {
    throw new SetupError(
      `${wanted === undefined ? 'the database' : `"${wanted}"`} has no table that this database user can see`,
      "check the schema's name, and grant access to its tables",
    );
  }
  const tables = groupBy(
    found.filter(([name]) => name === schema),
    ([, name]) => name ?? '',
  );
  const parentsOf = (name: string) =>
    (tables.get(name) ?? []).flatMap(([, , parent]) => (parent && tables.has(parent) ? parent : [])).sort();
  return inDependencyOrder([...tables.keys()].sort(), parentsOf)
    .flat()
    .map((name) => ({ schema, name }));
}
