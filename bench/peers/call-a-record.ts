import { ExecuteStatementCommand } from '@aws-sdk/client-rds-data';
import { DONE, lastChanges, spec } from './changes.js';
import { client, cluster, deleteOne, keyColumns, parametersOf, upsertOne } from './data-api.js';

const run = (sql: string, parameters) =>
  client.send(new ExecuteStatementCommand({ ...cluster, sql, parameters }));

export async function handler(event) {
  for (const { table, puts, deletes } of lastChanges(event)) {
    for (const row of puts) await run(upsertOne(table), parametersOf(spec.columns, row));
    for (const row of deletes) await run(deleteOne(table), parametersOf(keyColumns, row));
  }
  return DONE;
}
