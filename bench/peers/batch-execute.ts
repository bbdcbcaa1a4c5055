import { BatchExecuteStatementCommand } from '@aws-sdk/client-rds-data';
import { DONE, lastChanges, spec } from './changes.js';
import { client, cluster, deleteOne, keyColumns, parametersOf, upsertOne } from './data-api.js';

async function run(sql: string, columns, rows) {
  if (rows.length === 0) return;
  await client.send(
    new BatchExecuteStatementCommand({
      ...cluster,
      sql,
      parameterSets: rows.map((row) => parametersOf(columns, row)),
    }),
  );
}

export async function handler(event) {
  for (const { table, puts, deletes } of lastChanges(event)) {
    await run(upsertOne(table), spec.columns, puts);
    await run(deleteOne(table), keyColumns, deletes);
  }
  return DONE;
}
