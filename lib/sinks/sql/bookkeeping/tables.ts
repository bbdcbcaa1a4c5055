import { SetupError } from '../../../event/errors.js';
import { nowSeconds, SECONDS_PER_DAY } from '../../../event/temporal.js';
import type { Database, Session } from '../database.js';
import type { Dialect, OwnTable } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { retrying } from '../failure.js';
import { bigint } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { parseTableName } from '../table.js';

export const FORMAT_VERSION = 2;

/** Times are epoch seconds. */
export function tablesOf({ ownTypes: { token, text, json, serial } }: Dialect): Record<OwnTable, string> {
  const [key, position] = [token(32), token(4000)];
  return {
    targets: `tag ${token(8)} PRIMARY KEY, name ${text} NOT NULL, table_name ${text} NOT NULL, 
      truncated ${position} NOT NULL DEFAULT '', truncated_at bigint NOT NULL DEFAULT 0, upgraded_at bigint NOT NULL DEFAULT 0,
      home ${text}, table_identity ${text}, writer ${text}`,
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

/** Undefined before first use. Throws if the bookkeeping is of a format that this release does not know. */
export async function formatOf(session: Session): Promise<number | undefined> {
  const found = await session.query(dialectOf(session).findBookkeeping);
  const version = found.length ? await readSetting(session, 'format') : undefined;
  if (version === undefined || version <= FORMAT_VERSION) return version;
  throw new SetupError(
    `the database's bookkeeping has format ${version}, and this release reads format ${FORMAT_VERSION}`,
    'upgrade Tailrace',
  );
}

export async function hasBookkeeping(session: Session): Promise<boolean> {
  return (await formatOf(session)) !== undefined;
}

/** Cold handlers race to do this, and IF NOT EXISTS does not stop them colliding, so they take turns. */
export async function ensureBookkeeping(database: Database): Promise<void> {
  if ((await formatOf(database)) === FORMAT_VERSION) return;
  const dialect = dialectOf(database);
  await dialect.exclusively(database, async (session) => {
    const format = await formatOf(session);
    if (format === 1) await leaveFormat1(session);
    if (format !== FORMAT_VERSION) await dialect.prepareBookkeeping(session);
    if (format === undefined) {
      for (const [table, columns] of Object.entries(tablesOf(dialect))) {
        const name = dialect.own(table as OwnTable);
        await session.query(
          raw(`CREATE TABLE IF NOT EXISTS ${name} (${columns}) ${dialect.ownTableOptions}`),
        );
      }
    }
    await raiseSetting(session, 'format', FORMAT_VERSION);
  });
}

/**
 * Format 2 reads format 1's entries as they are, so only the small table of targets changes. A handler of
 * format 1 would misjudge the new entries. Each of its writes reads `truncated_to`, so renaming that
 * column makes it hold its batch. Each step may be repeated, since MySQL commits them one by one.
 */
async function leaveFormat1(session: Session): Promise<void> {
  const dialect = dialectOf(session);
  const name = dialect.own('targets');
  const [table] = await dialect.candidates(session, parseTableName(name));
  const has = (wanted: string) => table?.columns.some((column) => column.name === wanted);
  if (has('truncated_to'))
    await session.query(raw(`ALTER TABLE ${name} RENAME COLUMN truncated_to TO truncated`));
  if (!has('upgraded_at'))
    await session.query(raw(`ALTER TABLE ${name} ADD COLUMN upgraded_at bigint NOT NULL DEFAULT 0`));
  for (const column of ['home', 'table_identity', 'writer'].filter((each) => !has(each)))
    await session.query(raw(`ALTER TABLE ${name} ADD COLUMN ${column} ${dialect.ownTypes.text}`));
  await session.query(sql`UPDATE ${raw(name)} SET upgraded_at = ${bigint(dialect, nowSeconds())}`);
}

/** `horizon`: what was written before it may have been pruned. `erasures`: how often some have been added. */
type Setting = 'format' | 'horizon' | 'erasures';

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

export const DEFAULT_RETENTION_DAYS = 30;
const KEYS_A_STATEMENT = 20_000;
const PAST_EVERY_KEY = '~';

const PRUNABLE: readonly { table: OwnTable; key: string; age: string; only?: string }[] = [
  { table: 'ledger', key: 'row_key', age: 'written_at', only: `(state IN ('d', 'y') OR newest = '')` },
  { table: 'logged', key: 'row_key', age: 'written_at' },
  { table: 'row_indexes', key: 'source_row', age: 'gone_at' },
];

/** Forgets tombstones and event ids older than the retention. False if the deadline cut it short. */
export async function prune(
  database: Database,
  retentionDays: number,
  deadline = Number.POSITIVE_INFINITY,
): Promise<boolean> {
  if (!(await retrying(() => hasBookkeeping(database)))) return true;
  const dialect = dialectOf(database);
  const horizon = Math.floor(nowSeconds() - retentionDays * SECONDS_PER_DAY);
  await retrying(() => raiseSetting(database, 'horizon', horizon));
  for (const { table, key, age, only = 'TRUE' } of PRUNABLE) {
    const isOld = sql`${raw(`${only} AND ${age}`)} < ${bigint(dialect, horizon)}`;
    const [name, column] = [raw(dialect.own(table)), raw(key)];
    for (let from = ''; from !== PAST_EVERY_KEY; ) {
      if (Date.now() >= deadline) return false;
      from = await retrying(async () => {
        const [[next] = []] = await database.query(
          sql`SELECT ${column} FROM ${name} WHERE ${column} >= ${from} ORDER BY ${column} LIMIT 1 OFFSET ${raw(String(KEYS_A_STATEMENT))}`,
        );
        const to = next ?? PAST_EVERY_KEY;
        await database.query(
          sql`DELETE FROM ${name} WHERE ${column} >= ${from} AND ${column} < ${to} AND ${isOld}`,
        );
        return to;
      });
    }
  }
  return true;
}

/** A change that first arrived before this may meet no tombstone or event id, though it once had one. */
export async function readHorizon(database: Database): Promise<Date | undefined> {
  const seconds = await retrying(
    async () => (await hasBookkeeping(database)) && readSetting(database, 'horizon'),
  );
  return seconds ? new Date(seconds * 1000) : undefined;
}
