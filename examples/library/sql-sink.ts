// Loads a CSV file into the embedded PostgreSQL in ./example-db, and reads it back.
import { join } from 'node:path';
import { CsvSource, SqlSink, SqlSource, toJson } from 'tailrace';

function createSqlSink(database: string, table: string) {
  // A server would check the user and password; the embedded database has no use for them.
  return SqlSink(database, table, {
    user: 'username1',
    password: 'password1',
    create: true,
    keyColumns: ['id'],
  });
}

await CsvSource(join(import.meta.dirname, 'input_historical.csv'))
  .toDataStream()
  .to(createSqlSink('example-db', 'projects'));

for await (const row of SqlSource('example-db', 'projects').toDataStream().filter('npv < 0')) {
  console.log(toJson(row.toObject()));
}
