import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import type { LocalAws } from '../../lib/testing/index.js';
import { PAST_DAYS, runOnTrino, type TrinoResult } from './trino-client.js';

const DAY_MS = 86_400_000;

function checkDays(aws: LocalAws) {
  for (const { key } of aws.objects(aws.env.TAILRACE_LAKE_BUCKET)) {
    const day = /tailrace_date=([^/]+)/.exec(key)?.[1];
    if (day && !PAST_DAYS.includes(day) && Date.parse(day) < Date.now() - 6 * DAY_MS) {
      throw new Error(`Trino would not read ${key}: add its day to PAST_DAYS`);
    }
  }
}

/**
 * While `use` runs, Trino's Glue and S3 are these stand-ins. It was given their port when it started, so that
 * port is forwarded to them.
 */
export async function withTrino<T>(
  aws: LocalAws,
  use: (query: (sql: string) => Promise<TrinoResult>) => Promise<T>,
): Promise<T> {
  const { TAILRACE_TEST_TRINO_URL: url, TAILRACE_TEST_TRINO_AWS_PORT: port } = process.env;
  if (!url) throw new Error('Trino is not running: name this file *.trino.test.ts');
  checkDays(aws);
  const target = new URL(aws.endpoint);
  const sockets = new Set<Socket>();
  const forwarder = createServer({ noDelay: true }, (socket) => {
    const standIn = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    sockets.add(socket);
    pipeline(socket, standIn, socket, () => sockets.delete(socket));
  });
  await once(forwarder.listen(Number(port), '127.0.0.1'), 'listening');
  try {
    return await use((sql) => runOnTrino(url, sql));
  } finally {
    for (const socket of sockets) socket.destroy();
    await once(forwarder.close(), 'close');
  }
}
