import { SetupError } from '../../../event/errors.js';
import type { Database, Session } from '../database.js';
import type { Dialect, OwnTable } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { bigint } from '../fragments.js';
import { raw, sql } from '../statement.js';

export const FORMAT_VERSION = 1;

/** Times are epoch seconds. */
export function tablesOf({ ownTypes: { token, text, json, serial } }: Dialect): Record<OwnTable, string> {
  const [key, position] = [token(32), token(4000)];
  return {
    targets: `tag ${token(8)} PRIMARY KEY, name ${text} NOT NULL, table_name ${text} NOT NULL, 
      truncated_to ${position} NOT NULL DEFAULT '', truncated_at bigint NOT NULL DEFAULT 0`,
    filled: `tag ${token(8)}, name ${token(800)}, PRIMARY KEY (tag, name)`,
    ledger: `row_key ${key} PRIMARY KEY, committed_at bigint NOT NULL DEFAULT 0, written_at bigint NOT NULL,
      origin int NOT NULL DEFAULT 0, state ${token(1)} NOT NULL DEFAULT 'p', newest ${position} NOT NULL DEFAULT '',
      base ${position}, patches ${json}, moves ${text}`,
    logged: `row_key ${key} PRIMARY KEY, committed_at bigint NOT NULL, written_at bigint NOT NULL, token bigint`,
    row_indexes: `source_row ${key} PRIMARY KEY, row_index ${serial}, newest ${position} NOT NULL, gone_at bigint`,
    waiting: `name ${token(255)} PRIMARY KEY, due_at bigint NOT NULL`,
    meta: `name ${token(32)} PRIMARY KEY, number bigint NOT NULL`,
  };
}

/** False before first use. Throws if the bookkeeping is of a format that this release does not know. */
export async function hasBookkeeping(session: Session): Promise<boolean> {
  const found = await session.query(dialectOf(session).findBookkeeping);
  const version = found.length ? await readSetting(session, 'format') : undefined;
  if (version !== undefined && version !== FORMAT_VERSION) {
    throw new SetupError(
      `the database's bookkeeping has format ${version}, and this release reads format ${FORMAT_VERSION}`,
      'upgrade Tailrace',
    );
  }
  return version !== undefined;
}

/** Cold handlers race to do this, and IF NOT EXISTS does not stop them colliding, so they take turns. */
export async function ensureBookkeeping(database: Database): Promise<void> {
  if (await hasBookkeeping(database)) return;
  const dialect = dialectOf(database);
  await dialect.exclusively(database, async (session) => {
    if (await hasBookkeeping(session)) return;
    await dialect.prepareBookkeeping(session);
    for (const [table, columns] of Object.entries(tablesOf(dialect))) {
      const name = dialect.own(table as OwnTable);
      await session.query(raw(`CREATE TABLE IF NOT EXISTS ${name} (${columns}) ${dialect.ownTableOptions}`));
    }
    await raiseSetting(session, 'format', FORMAT_VERSION);
  });
}

/** `horizon`: what was written before it may have been pruned. */
type Setting = 'format' | 'horizon';

export async function readSetting(session: Session, name: Setting): Promise<number | undefined> {
  const { own, latest } = dialectOf(session);
  const [[number] = []] = await session.query(
    sql`SELECT number FROM ${raw(own('meta'))} WHERE name = ${name}${raw(latest)}`,
  );
  return number ? Number(number) : undefined;
}

export async function raiseSetting(session: Session, name: Setting, value: number): Promise<void> {
  const dialect = dialectOf(session);
  const [meta, number] = [raw(dialect.own('meta')), bigint(dialect, value)];
  await session.query(
    sql`INSERT INTO ${meta} (name, number) VALUES (${name}, ${number}) ${raw(dialect.orSkip('name'))}`,
  );
  await session.query(sql`UPDATE ${meta} SET number = ${number} WHERE name = ${name} AND number < ${number}`);
}
