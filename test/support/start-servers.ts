import type { TestProject } from 'vitest/node';
import { type Engine, startMysql, startPostgres, urlVariable } from './servers.js';

/**
 * Vitest's global set-up for the projects that need servers. Workers inherit the addresses. A server
 * whose address is known already is not started again.
 */
export default async function startServers({ config }: TestProject) {
  const mysqld = config.env.TAILRACE_TEST_MYSQLD ?? process.env.TAILRACE_TEST_MYSQLD;
  async function share(engine: Engine) {
    const variable = urlVariable(engine, mysqld);
    if (process.env[variable]) return undefined;
    const server = await (engine === 'postgres' ? startPostgres() : startMysql(mysqld));
    process.env[variable] = server.url;
    return server;
  }
  const servers = await Promise.all([share('postgres'), share('mysql')]);
  return async () => {
    await Promise.all(servers.map((server) => server?.stop()));
  };
}
