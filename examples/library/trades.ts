// The source and the target that the logger examples share.
import { connect, type Database, LiveTable, SqlSource, sql, toJson } from 'tailrace';

export const trade = (id: number) => ({
  id,
  trade_date: new Date('2018-10-01T00:00:00-04:00'),
  sym: 'MSFT',
  qty: 100,
  px: 31.14159,
  comment: 'A sample trade',
});

export function liveTrades(...ids: number[]): LiveTable {
  const trades = new LiveTable('trades', {
    id: 'int',
    trade_date: 'timestamp',
    sym: 'string',
    qty: 'int',
    px: 'double',
    comment: 'string',
  });
  for (const id of ids) trades.add(trade(id));
  return trades;
}

/** The embedded PostgreSQL, in memory. A URL or an Aurora cluster would serve as well. */
export async function tradeDatabase(): Promise<Database> {
  const database = await connect('memory:');
  await database.query(sql`CREATE TABLE trade (
    id int PRIMARY KEY, trade_date timestamp NOT NULL, sym varchar(12) NOT NULL, qty int,
    px double precision NOT NULL, comment text NOT NULL)`);
  await database.query(sql`CREATE TABLE trade_log (
    entry serial PRIMARY KEY, row_index bigint, operation text, id int, qty int)`);
  return database;
}

/** Prints some columns of a table, then empties it for the next example. */
export async function show(database: Database, table: 'trade' | 'trade_log', ...columns: string[]) {
  const rows = await SqlSource(database, table)
    .toDataStream()
    .select(...columns)
    .collect();
  console.log(toJson(rows.map((row) => row.values)));
  await database.query(sql`TRUNCATE trade, trade_log`);
}
