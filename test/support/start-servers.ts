import { startMysql, startPostgres, urlVariables } from './servers.js';

/** Vitest's global set-up for the `servers` project. Its workers inherit the variables. */
export default async function startServers() {
  const [postgres, mysql] = await Promise.all([startPostgres(), startMysql()]);
  process.env[urlVariables.postgres] = postgres.url;
  process.env[urlVariables.mysql] = mysql.url;
  return async () => {
    await Promise.all([postgres.stop(), mysql.stop()]);
  };
}
