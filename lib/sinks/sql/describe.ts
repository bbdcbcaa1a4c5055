import { digest } from '../../event/digest.js';
import { SetupError } from '../../event/errors.js';
import type { Mark } from '../../event/order.js';
import { isBefore } from '../../event/order.js';
import { nowSeconds } from '../../event/temporal.js';
import { FORMAT_VERSION, formatOf } from './bookkeeping/tables.js';
import type { Database, Session } from './database.js';
import { dialectOf } from './dialects.js';
import { retrying } from './failure.js';
import { bigint } from './fragments.js';
import { raw, sql } from './statement.js';
import { displayName, parseTableName, type Table, type TableName, type Target } from './table.js';

export const TAG_LENGTH = 8;

/** Finds a table by its exact name, else in any case. Undefined when there is none. */
export async function describe(session: Session, table: TableName | string): Promise<Table | undefined> {
  const wanted = typeof table === 'string' ? parseTableName(table) : table;
  const candidates = await dialectOf(session).candidates(session, wanted);
  const exact = candidates.find(
    ({ schema, name }) => name === wanted.name && schema === (wanted.schema ?? schema),
  );
  if (exact || candidates.length < 2) return exact ?? candidates[0];
  throw new SetupError(
    `"${displayName(wanted)}" could be ${candidates.map((each) => `"${displayName(each)}"`).join(' or ')}`,
    'write the name in its exact case',
  );
}

/** {@link describe} for a table that must be there. */
export async function existingTable(session: Session, name: TableName | string): Promise<Table> {
  const table = await retrying(() => describe(session, name));
  if (!table) throw missingTable(name);
  return table;
}

export function missingTable(table: TableName | string, otherRemedy = ''): SetupError {
  const name = typeof table === 'string' ? table : displayName(table);
  return new SetupError(
    `there is no table "${name}" that this database user can see`,
    `${otherRemedy}create it, or grant access to it`,
  );
}

/** The table as a target that nothing has been written to. */
export function blankTarget(table: Table): Target {
  const tag = digest(JSON.stringify([table.schema, table.name])).slice(0, TAG_LENGTH);
  return { ...table, tag, filled: new Set(), newlyFilled: [] };
}

/** Adds what the bookkeeping knows to a table. Undefined if it has never been a target. */
export type Recall = (table: Table) => Target | undefined;

/** Needs only the name, so it can be asked while the table is being described. */
export async function recallTargets(
  session: Session,
  { schema, name }: TableName,
  format = FORMAT_VERSION,
): Promise<Recall> {
  // What only reads leaves an earlier format as it is.
  const facts = raw(
    format === 1
      ? `t.truncated_to, t.truncated_at, ${nowSeconds()}`
      : 't.truncated, t.truncated_at, t.upgraded_at',
  );
  const { own } = dialectOf(session);
  const inSchema =
    schema === undefined ? raw('') : sql` AND LOWER(t.name) = LOWER(${displayName({ schema, name })})`;
  const rows = await session.query(sql`SELECT t.tag, f.name, ${facts} FROM ${raw(own('targets'))} t
    JOIN ${raw(own('meta'))} m ON m.name = 'format' AND m.number = ${raw(String(format))}
    LEFT JOIN ${raw(own('filled'))} f ON f.tag = t.tag WHERE LOWER(t.table_name) = LOWER(${name})${inSchema}`);
  return (table) => {
    const target = blankTarget(table);
    const known = rows.filter(([tag]) => tag === target.tag);
    const filled = new Set(known.flatMap(([, column]) => (column ? [decodeURIComponent(column)] : [])));
    const [, , position, seconds, upgradedAt] = known[0] ?? [];
    const truncate = position ? { position, seconds: Number(seconds) } : undefined;
    return known[0] && { ...target, filled, truncate, upgradedAt: Number(upgradedAt) };
  };
}

/** As {@link recallTargets}, without assuming that there is any bookkeeping, or of which format. */
export async function recallIfAny(session: Session, name: TableName): Promise<Recall | undefined> {
  const format = await formatOf(session);
  return format === undefined ? undefined : recallTargets(session, name, format);
}

export async function registerTarget(session: Session, table: Table): Promise<Target> {
  const found = (await recallTargets(session, table))(table);
  if (found) return found;
  const { own, orSkip } = dialectOf(session);
  const target = blankTarget(table);
  await session.query(
    sql`INSERT INTO ${raw(own('targets'))} (tag, name, table_name)
      VALUES (${target.tag}, ${displayName(table)}, ${table.name}) ${raw(orSkip('tag'))}`,
  );
  return target;
}

/** Raises the table-wide tombstone. Once this returns, no change below it can still be committed. */
export async function recordTruncate(
  database: Database,
  target: Target,
  { position, seconds }: Mark,
): Promise<void> {
  const dialect = dialectOf(database);
  const targets = raw(dialect.own('targets'));
  // The database cannot order positions, so this replaces only what it has read, and looks again.
  for (;;) {
    const [[last] = []] = await database.query(
      sql`SELECT truncated FROM ${targets} WHERE tag = ${target.tag}`,
    );
    if (!isBefore(last ?? position, position)) break;
    await database.query(sql`UPDATE ${targets} SET truncated = ${position}, truncated_at = ${bigint(dialect, seconds)}
      WHERE tag = ${target.tag} AND truncated = ${last ?? ''}`);
  }
  await dialect.awaitWriters(database, target);
}
