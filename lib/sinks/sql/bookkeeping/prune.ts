import { nowSeconds, SECONDS_PER_DAY } from '../../../event/temporal.js';
import type { Database } from '../database.js';
import type { OwnTable } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { retrying } from '../failure.js';
import { bigint } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { hasBookkeeping, raiseSetting, readSetting } from './tables.js';

export const DEFAULT_RETENTION_DAYS = 30;
const KEYS_A_STATEMENT = 20_000;
const PAST_EVERY_KEY = '~';

const PRUNABLE: readonly { table: OwnTable; key: string; age: string; only?: string }[] = [
  { table: 'ledger', key: 'row_key', age: 'written_at', only: `(state = 'd' OR newest = '')` },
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
