import { onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { folderStore } from '../../lib/files/folder-store.js';
import { keysOf } from '../../lib/files/store.js';
import { parseMappings } from '../../lib/mapping/load.js';
import { DecodedBatch } from '../../lib/pipeline/deliver.js';
import { Pipeline } from '../../lib/pipeline/pipeline.js';
import { Quarantine } from '../../lib/pipeline/quarantine.js';
import { sqlSink } from '../../lib/sinks/sql/sink.js';
import { raw } from '../../lib/sinks/sql/statement.js';
import { dataApi } from '../../lib/sinks/sql/transports/data-api.js';
import type { LocalAwsOptions } from '../../lib/testing/index.js';
import { scratchFolder } from './duckdb.js';
import { type Backend, emptyAws } from './rig.js';

export const mappingsIn = (given: object | string) =>
  parseMappings(JSON.stringify(typeof given === 'string' ? parse(given) : given), 'test');

/**
 * A database behind the local Data API, and a quarantine folder. Unlike a rig's, its handlers run in
 * this process, so they start at once, can each have their own mappings, and share the test's clock.
 */
export async function openSite(
  backend: Backend,
  ddl: string,
  mappings: object | string,
  { folder = scratchFolder(), ...options }: LocalAwsOptions & { folder?: string } = {},
) {
  const { aws, url } = await emptyAws(backend, options);
  const { env } = aws;
  if (ddl) await aws.query(ddl);
  const store = folderStore(folder);
  const notices: string[] = [];

  function coldHandler(given = mappings, ownStore = store) {
    vi.stubEnv('AWS_ENDPOINT_URL', env.AWS_ENDPOINT_URL);
    const database = dataApi({
      clusterArn: env.TAILRACE_CLUSTER_ARN,
      secretArn: env.TAILRACE_SECRET_ARN,
      database: env.TAILRACE_DATABASE,
      engine: env.TAILRACE_ENGINE,
    });
    // A client reads its address at its first call, by when another site may have set its own.
    const ready = database.query(raw('SELECT 1'));
    onTestFinished(() => database.close().finally(vi.unstubAllEnvs));
    const own = mappingsIn(given);
    const pipeline = new Pipeline(sqlSink(database), new Quarantine(ownStore), ({ problem }) =>
      notices.push(problem),
    );
    /** Gives the number of calls that it took. */
    async function sendBy(deadline: number | undefined, ...records) {
      await ready;
      const before = database.calls;
      await pipeline.process(new DecodedBatch(records.flat()), own, deadline);
      return database.calls - before;
    }
    return {
      ready,
      sendBy,
      send: (...records) => sendBy(undefined, ...records),
      retry: () => ready.then(() => pipeline.retryWaiting(own)),
    };
  }

  async function kept(prefix = '') {
    const objects = (await keysOf(store, prefix)).map((key) => new Quarantine(store).read(key));
    return (await Promise.all(objects)).flatMap((object) => object?.entries ?? []);
  }

  const handler = coldHandler();
  await handler.ready;
  return {
    aws,
    url,
    folder,
    store,
    notices,
    coldHandler,
    ...handler,
    query: aws.query,
    /** As text. */
    rows: async (sql: string) =>
      (await aws.query(sql)).map((row) =>
        Object.values(row).map((cell) => (cell === null ? null : `${cell}`)),
      ),
    tables: async () =>
      (
        await aws.query(`SELECT table_name AS name FROM information_schema.tables WHERE table_name NOT LIKE 'tailrace%'
          AND table_schema = ${backend === 'mysql' ? 'DATABASE()' : `'public'`}`)
      )
        .map(({ name }) => name)
        .sort(),
    kept,
    reasons: async (prefix = '') =>
      (await kept(prefix)).flatMap(({ problems }) => problems.map(({ reason }) => reason)),
  };
}
