import { resolve } from 'node:path';
import type { Database } from '../../sinks/sql/database.js';
import { connect, isEmbedded, type Login } from '../../sinks/sql/transports/connect.js';

/** A database URL, an Aurora cluster, a folder for the embedded PostgreSQL, or an open database. */
export type SqlTarget = Parameters<typeof connect>[0] | Database;

/** `connect`, with a database that `await using` closes. */
export async function connectDisposable(
  ...given: Parameters<typeof connect>
): Promise<Database & { [Symbol.asyncDispose](): Promise<void> }> {
  const database = await connect(...given);
  return Object.assign(database, { [Symbol.asyncDispose]: () => database.close() });
}

export interface Lease {
  readonly database: Database;
  release(): Promise<void>;
}

const open = new Map<string, { database: Promise<Database>; users: number; closed?: Promise<void> }>();

/** Shares one connection among a target's users, because the embedded database can be open only once. */
export async function lease(target: SqlTarget, { user, password }: Login = {}): Promise<Lease> {
  if (typeof target === 'object' && 'query' in target) return { database: target, release: async () => {} };
  const isFolder = typeof target === 'string' && isEmbedded(target);
  const key = isFolder ? resolve(target) : JSON.stringify([target, user, password]);
  while (open.get(key)?.closed) await open.get(key)?.closed;
  const shared = open.get(key) ?? { database: connect(target, { user, password }), users: 0 };
  open.set(key, shared);
  shared.users++;
  const database = await shared.database.catch((error) => {
    open.delete(key);
    throw error;
  });
  return {
    database,
    async release() {
      if (--shared.users > 0) return;
      shared.closed = database.close().finally(() => open.delete(key));
      await shared.closed;
    },
  };
}

export async function withDatabase<T>(
  target: SqlTarget,
  login: Login,
  work: (database: Database) => Promise<T>,
): Promise<T> {
  const { database, release } = await lease(target, login);
  return work(database).finally(release);
}
