// The same changes, logged in three ways.
import { type LogOptions, SqlLogger } from 'tailrace';
import { liveTrades, show, trade, tradeDatabase } from './trades.js';

const database = await tradeDatabase();
const logger = await SqlLogger.builder(database, 'trade_log').logMode().operationColumn('operation').build();

async function logWith(options: LogOptions) {
  const trades = liveTrades();
  const first = trades.add(trade(1));
  const logging = await logger.logTable(trades, options);
  trades.update(() => {
    trades.modify(first, { qty: 200 });
    trades.add(trade(2));
  });
  trades.remove(first);
  await logging.stop();
  await show(database, 'trade_log', 'operation', 'id', 'qty');
}

// A snapshot, in one transaction.
await logWith({ transaction: 'atomic' });
// A snapshot, then a transaction for each update.
await logWith({ transaction: 'atomic', updates: true });
// The same, without a modified row's old values.
await logWith({ transaction: 'atomic', updates: true, previousValues: false });

await logger.close();
await database.close();
