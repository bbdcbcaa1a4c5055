import { nowSeconds, SECONDS_PER_DAY } from '../../../event/temporal.js';
import type { Database } from '../database.js';
import type { Dialect } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { retrying } from '../failure.js';
import { bigint } from '../fragments.js';
import { raw, type Statement, sql } from '../statement.js';
import { currentLedger, IS_WRITTEN } from './ledger.js';
import { timesAt } from './packing.js';
import { ensureBookkeeping, finishUpgrade, hasBookkeeping, raiseSetting, readSetting } from './tables.js';

export const DEFAULT_RETENTION_DAYS = 30;
const KEYS_A_STATEMENT = 20_000;

/** Its SQL is about the row `t`. */
interface Prunable {
  readonly name: string;
  readonly key: string;
  readonly isOld: Statement;
  readonly keyText?: string;
  readonly keyFrom?: (text: Statement) => Statement;
}

/** Forgets tombstones and event ids older than the retention. False if the deadline cut it short. */
export async function prune(
  database: Database,
  retentionDays: number,
  deadline = Number.POSITIVE_INFINITY,
): Promise<boolean> {
  if (!(await retrying(() => hasBookkeeping(database)))) return true;
  await retrying(() => ensureBookkeeping(database));
  const dialect = dialectOf(database);
  const horizon = Math.floor(nowSeconds() - retentionDays * SECONDS_PER_DAY);
  await retrying(() => raiseSetting(database, 'horizon', horizon));
  const isBefore = (column: string) => sql`${raw(column)} < ${bigint(dialect, horizon)}`;
  const logged = { name: dialect.own('logged'), key: 't.row_key', isOld: isBefore('t.written_at') };
  const numbers = { name: dialect.own('row_indexes'), key: 't.source_row', isOld: isBefore('t.gone_at') };
  return (
    (await sweep(database, logged, deadline)) &&
    (await sweep(database, numbers, deadline)) &&
    // Were a tombstone pruned first, format 1's older entry would take its place.
    (await retrying(() => finishUpgrade(database, deadline))) &&
    (await sweep(database, tombstonesBefore(dialect, horizon), deadline))
  );
}

function tombstonesBefore(dialect: Dialect, horizon: number): Prunable {
  const isGone = raw(`(t.state IN ('d', 'y') OR NOT ${IS_WRITTEN})`);
  const isOld = sql`${isGone} AND t.times < ${bigint(dialect, timesAt(horizon))}`;
  return { ...currentLedger(dialect), key: 't.row_key', isOld };
}

async function sweep(database: Database, table: Prunable, deadline: number): Promise<boolean> {
  const { name, key, isOld, keyText = key, keyFrom = (text) => text } = table;
  const dialect = dialectOf(database);
  const bound = (relation: string, text?: string | null) =>
    text ? sql`${raw(`${key} ${relation}`)} ${keyFrom(sql`${text}`)}` : raw('TRUE');
  for (let from: string | null | undefined; Date.now() < deadline; ) {
    const rest = bound('>=', from);
    from = await retrying(async () => {
      const [[next] = []] = await database.query(
        sql`SELECT ${raw(keyText)} FROM ${raw(name)} t WHERE ${rest} ORDER BY ${raw(`${key} LIMIT 1 OFFSET ${KEYS_A_STATEMENT}`)}`,
      );
      await database.query(
        sql`${raw(dialect.deleteFrom(name))} WHERE ${rest} AND ${bound('<', next)} AND ${isOld}`,
      );
      return next;
    });
    if (!from) return true;
  }
  return false;
}

/** A change that first arrived before this may meet no tombstone or event id, though it once had one. */
export async function readHorizon(database: Database): Promise<Date | undefined> {
  const seconds = await retrying(
    async () => (await hasBookkeeping(database)) && readSetting(database, 'horizon'),
  );
  return seconds ? new Date(seconds * 1000) : undefined;
}
