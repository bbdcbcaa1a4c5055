import { ExecuteStatementCommand } from '@aws-sdk/client-rds-data';
import { DONE, lastChanges, spec } from './changes.js';
import { client, cluster, valueNames } from './data-api.js';

// An expert's handler: the whole batch is two JSON parameters of one statement.
const sqlFor = (table: string) => `WITH gone AS (
    DELETE FROM ${table} t USING json_populate_recordset(NULL::${table}, :deletes::json) r
    WHERE ${spec.key.map((name) => `t.${name} = r.${name}`).join(' AND ')})
  INSERT INTO ${table} SELECT * FROM json_populate_recordset(NULL::${table}, :puts::json)
  ON CONFLICT (${spec.key}) DO UPDATE SET ${valueNames.map((name) => `${name} = excluded.${name}`)}`;

export async function handler(event) {
  for (const { table, puts, deletes } of lastChanges(event)) {
    const parameters = Object.entries({ puts, deletes }).map(([name, rows]) => ({
      name,
      value: { stringValue: JSON.stringify(rows) },
    }));
    await client.send(new ExecuteStatementCommand({ ...cluster, sql: sqlFor(table), parameters }));
  }
  return DONE;
}
