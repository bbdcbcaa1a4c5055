import type { Backend } from './backend.js';

/** A `postgres://` or `mysql://` URL, or a folder for the embedded PostgreSQL, which is else in memory. */
export async function openBackend(location?: string): Promise<Backend> {
  if (location?.startsWith('mysql://')) return (await import('./mysql.js')).mysqlBackend(location);
  if (location && /^postgres(ql)?:\/\//.test(location)) {
    return (await import('./postgres.js')).postgresBackend(location);
  }
  return (await import('./pglite.js')).pgliteBackend(location);
}
