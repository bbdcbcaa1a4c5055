import { SetupError } from '../../../event/errors.js';
import { nowSeconds } from '../../../event/temporal.js';
import type { Database, Session } from '../database.js';
import type { Dialect, OwnTable } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { bigint } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { parseTableName } from '../table.js';
import { moveEntries } from './adopt.js';

export const FORMAT_VERSION = 2;

/** Times are epoch seconds. The ledger's columns are packed; see packing.ts. */
export function tablesOf({
  ownTypes: { token, text, json, serial, bytes, packedKey },
}: Dialect): Record<OwnTable, string> {
  const [key, position] = [token(32), token(4000)];
  return {
    targets: `tag ${token(8)} PRIMARY KEY, name ${text} NOT NULL, table_name ${text} NOT NULL, 
      truncated ${position} NOT NULL DEFAULT '', truncated_at bigint NOT NULL DEFAULT 0, upgraded_at bigint NOT NULL DEFAULT 0,
      home ${text}, table_identity ${text}, writer ${text}`,
    filled: `tag ${token(8)}, name ${token(800)}, PRIMARY KEY (tag, name)`,
    // PostgreSQL logs an update from its first changed byte to its last, so `times` follows the end of `newest`.
    ledger: `row_key ${packedKey} PRIMARY KEY, origin int NOT NULL DEFAULT 0, state ${token(1)} NOT NULL DEFAULT 'p',
      newest ${bytes} NOT NULL DEFAULT '', times bigint NOT NULL, base ${bytes}, patches ${json}, notes ${text}`,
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
    if (format === FORMAT_VERSION) return;
    if (format === 1) await leaveFormat1(session);
    await dialect.prepareBookkeeping(session);
    for (const [table, columns] of Object.entries(tablesOf(dialect))) {
      const name = dialect.own(table as OwnTable);
      if (format === undefined || table === 'ledger')
        await session.query(
          raw(`CREATE TABLE IF NOT EXISTS ${name} (${columns}) ${dialect.ownTableOptions}`),
        );
    }
    if (format === 1) await raiseSetting(session, 'upgrading', 1);
    // A small ledger is moved at once.
    if (format === 1) await finishUpgrade(session, 0);
    await raiseSetting(session, 'format', FORMAT_VERSION);
  });
}

/**
 * A handler of format 1 would misjudge the new entries. Each of its writes reads `truncated_to`, so renaming that
 * column makes it hold its batch. Each step may be repeated, since MySQL commits them one by one.
 */
async function leaveFormat1(session: Session): Promise<void> {
  const dialect = dialectOf(session);
  const [targets, ledger] = [dialect.own('targets'), dialect.own('ledger')];
  const columnsOf = async (name: string) =>
    (await dialect.candidates(session, parseTableName(name)))[0]?.columns.map((column) => column.name) ?? [];
  const [ofTargets, ofLedger] = [await columnsOf(targets), await columnsOf(ledger)];
  const added = {
    upgraded_at: 'bigint NOT NULL DEFAULT 0',
    ...Object.fromEntries(['home', 'table_identity', 'writer'].map((name) => [name, dialect.ownTypes.text])),
  };
  const steps = [
    // Writers lock the ledger first, so this does too.
    ofLedger.includes('written_at') && `${ledger} RENAME TO ${parseTableName(dialect.own('ledger_1')).name}`,
    ofTargets.includes('truncated_to') && `${targets} RENAME COLUMN truncated_to TO truncated`,
    ...Object.entries(added).map(
      ([name, type]) => !ofTargets.includes(name) && `${targets} ADD COLUMN ${name} ${type}`,
    ),
  ];
  for (const step of steps.filter(Boolean)) await session.query(raw(`ALTER TABLE ${step}`));
  await session.query(sql`UPDATE ${raw(targets)} SET upgraded_at = ${bigint(dialect, nowSeconds())}`);
}

/** Moves what is left of format 1's ledger, or at least one page. False if the deadline cut it short. */
export async function finishUpgrade(session: Session, deadline: number): Promise<boolean> {
  if (!(await readSetting(session, 'upgrading'))) return true;
  const { own } = dialectOf(session);
  const former = raw(own('ledger_1'));
  let after = await moveEntries(session, {});
  while (after && Date.now() < deadline) after = await moveEntries(session, { after });
  if ((await session.query(sql`SELECT 1 FROM ${former} LIMIT 1`)).length) return false;
  // The table itself stays, since a warm handler may still look in it.
  await session.query(sql`TRUNCATE TABLE ${former}`);
  await session.query(raw(`DELETE FROM ${own('meta')} WHERE name = 'upgrading'`));
  return true;
}

/**
 * `horizon`: what was written before it may have been pruned. `erasures`: how often some have been added.
 * `upgrading`: format 1's ledger still has entries.
 */
type Setting = 'format' | 'horizon' | 'erasures' | 'upgrading';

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
