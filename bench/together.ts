import { sum } from '../lib/event/collections.js';
import { forkHandler } from '../test/support/handler-process.js';
import { answerOf, bundleFor, checkRows, openArena } from './contest.js';
import { cpuMsOf } from './database-load.js';
import { generate, WARM_UP_BATCHES } from './workload.js';

const SHARDS = 8;

/** Eight shards, each with its own keys, go to one table through this many handlers at once. */
export async function together(contender: string, count: number): Promise<void> {
  const shards = Array.from({ length: SHARDS }, (_, shard) =>
    generate({ batchSize: 1000, batches: 20, alter: (row) => ({ ...row, id: `${shard}${row.id}` }) }),
  );
  const { aws, env, server } = await openArena({});
  const bundle = await bundleFor(contender);
  const handlers = Array.from({ length: count }, () => forkHandler(bundle, env));
  const send = (from: number, to?: number) =>
    Promise.all(
      handlers.map(async (handler, place) => {
        for (const { events } of shards.filter((_, shard) => shard % count === place))
          for (const event of events.slice(from, to)) await answerOf(handler, event);
      }),
    );
  try {
    await send(0, WARM_UP_BATCHES);
    const [started, cpuMs, calls] = [performance.now(), cpuMsOf(server.pid), aws.calls];
    await send(WARM_UP_BATCHES);
    const batches = sum(shards, ({ events }) => events.length - WARM_UP_BATCHES);
    const rate = Math.round((batches * 1e6) / (performance.now() - started));
    const databaseCpu = (cpuMsOf(server.pid) - cpuMs) / batches;
    console.log(
      `  ${count} of ${contender.padEnd(9)} ${rate.toLocaleString('en-US').padStart(8)} changes/s, ${((aws.calls - calls) / batches).toFixed(2)} calls a batch, ${databaseCpu.toFixed(1)} µs of the database a change`,
    );
    const totals = Object.fromEntries(
      ['changes', 'rows', 'quantity'].map((name) => [name, sum(shards, (each) => each[name])]),
    );
    await checkRows(aws, {}, totals as any);
  } finally {
    for (const handler of handlers) await handler.stop();
    await aws.close();
  }
}
