// Three ways to set a logger up.
import { LiveTable, SqlLogger } from 'tailrace';
import { liveTrades, show, tradeDatabase } from './trades.js';

const database = await tradeDatabase();

// Columns match by name, and id finds the row to update or delete.
const replica = await SqlLogger.builder(database, 'trade').keyColumns('id').build();
await replica.logTable(liveTrades(1, 2));
await show(database, 'trade', 'id', 'sym');

// Each change is a new row, with its source row's number and its operation.
const log = await SqlLogger.builder(database, 'trade_log')
  .logMode(true)
  .rowIndexColumn('rowIndex')
  .operationColumn('operation')
  .build();
await log.logTable(liveTrades(3));
await show(database, 'trade_log', 'row_index', 'operation', 'id');

// The source's columns have other names.
const tickets = new LiveTable('tickets', {
  Id: 'int',
  Ticker: 'string',
  TradeDate: 'timestamp',
  Size: 'int',
  Price: 'double',
  Comment: 'string',
});
tickets.add([4, 'AAPL', '2018-10-01T04:00:00Z', 25, 227.26, 'Renamed on the way']);

const renaming = await SqlLogger.builder(database, 'trade')
  .dataColumn('id', 'Id')
  .dataColumn('sym', 'Ticker')
  .dataColumn('trade_date', 'TradeDate')
  .dataColumn('qty', 'Size')
  .dataColumn('px', 'Price')
  .dataColumn('comment', 'Comment')
  .keyColumns('id')
  .build();
await renaming.logTable(tickets);
await show(database, 'trade', 'id', 'sym', 'qty', 'px');

await database.close();
