// Keeps a SQL table in step with a table that ticks.
import { setTimeout } from 'node:timers/promises';
import { SqlLogger } from 'tailrace';
import { liveTrades, show, trade, tradeDatabase } from './trades.js';

const database = await tradeDatabase();
const trades = liveTrades(1);

const logger = await SqlLogger.builder(database, 'trade').calendar('America/New_York').build();
const logging = await logger.logTable(trades, { updates: true });
logging.on('error', (error) => console.error(`logging has stopped: ${error.message}`));

for (const id of [2, 3]) {
  await setTimeout(50);
  trades.add(trade(id));
}

await logger.close();
await show(database, 'trade', 'id', 'trade_date', 'px');
await database.close();
