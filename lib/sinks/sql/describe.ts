import { groupBy } from '../../event/collections.js';
import { digest } from '../../event/digest.js';
import { SetupError } from '../../event/errors.js';
import type { Mark } from '../../event/order.js';
import { isBefore } from '../../event/order.js';
import { nowSeconds } from '../../event/temporal.js';
import { FORMAT_VERSION } from './bookkeeping/tables.js';
import type { Database, Session } from './database.js';
import { dialectOf } from './dialects.js';
import { retrying } from './failure.js';
import { bigint, erasureCount } from './fragments.js';
import { raw, type Statement, sql } from './statement.js';
import { displayName, parseTableName, TAG_LENGTH, type Table, type TableName, type Target } from './table.js';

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

/** What the bookkeeping holds of one target. */
export interface TargetRecord
  extends Pick<Target, 'tag' | 'filled' | 'truncate' | 'upgradedAt' | 'formerLedger' | 'erasureCount'> {
  /** Where it was last seen. Undefined once another table has taken its name. */
  readonly table?: Required<TableName>;
  /** The table's, when it was last seen. */
  readonly identity?: string;
  /** A digest of the mapping and the source table for which it was last registered. */
  readonly writer?: string;
  /** It is in another MySQL database, and format 1 did not note whether that was the bookkeeping's own. */
  readonly mayBeCopied: boolean;
}

/** The targets that pass `where`. Without it, all of them, less their filled columns. */
export async function readRecords(
  session: Session,
  { where, format = FORMAT_VERSION }: { readonly where?: Statement; readonly format?: number },
): Promise<TargetRecord[]> {
  // What only reads leaves an earlier format as it is.
  const facts =
    format === 1
      ? `t.truncated_to, t.truncated_at, ${nowSeconds()}, NULL, NULL, NULL`
      : 't.truncated, t.truncated_at, t.upgraded_at, t.table_identity, t.home, t.writer';
  const { own, home } = dialectOf(session);
  const rows =
    await session.query(sql`SELECT t.tag, f.name, t.name, t.table_name, ${raw(`${home}, ${facts}`)},
    ${erasureCount(dialectOf(session))}, (SELECT number FROM ${raw(own('meta'))} WHERE name = 'upgrading')
    FROM ${raw(own('targets'))} t JOIN ${raw(own('meta'))} m ON m.name = 'format' AND m.number = ${raw(String(format))}
    LEFT JOIN ${raw(own('filled'))} f ON ${where ? sql`f.tag = t.tag WHERE ${where}` : raw('FALSE')}`);
  return Array.from(
    groupBy(rows, ([tag]) => tag as string),
    ([tag, same]) => {
      const [, , whole, name, homeNow, position, seconds, upgradedAt, identity, homeThen, writer, erasures] =
        same[0] ?? [];
      const noted = whole?.slice(0, -`.${name}`.length) ?? '';
      const schema = homeNow && noted === homeThen ? homeNow : noted;
      return {
        tag,
        table: name ? { schema, name } : undefined,
        identity: (homeThen === homeNow && identity) || undefined,
        writer: writer ?? undefined,
        mayBeCopied: Boolean(homeNow) && homeThen === null && schema !== homeNow,
        filled: new Set(same.flatMap(([, column]) => (column ? [decodeURIComponent(column)] : []))),
        truncate: position ? { position, seconds: Number(seconds) } : undefined,
        upgradedAt: Number(upgradedAt),
        formerLedger:
          format === 1 ? 'ledger' : Number(upgradedAt) && same[0]?.at(-1) ? 'ledger_1' : undefined,
        erasureCount: Number(erasures),
      };
    },
  );
}

export function isRecordOf(record: TargetRecord, { schema, name }: Table): boolean {
  return record.table?.schema === schema && record.table.name === name;
}

export function asTarget(table: Table, record: TargetRecord): Target {
  const { tag, filled, truncate, upgradedAt, formerLedger, erasureCount } = record;
  return { ...blankTarget(table), tag, filled, truncate, upgradedAt, formerLedger, erasureCount };
}

/** The targets of this name or this writer. That needs no description, so it can be asked while one is being read. */
export function recordsFor(
  session: Session,
  { schema, name }: TableName,
  writer: string,
): Promise<TargetRecord[]> {
  const inSchema =
    schema === undefined ? raw('') : sql` AND LOWER(t.name) = LOWER(${displayName({ schema, name })})`;
  return readRecords(session, {
    where: sql`(LOWER(t.table_name) = LOWER(${name})${inSchema}) OR t.writer = ${writer}`,
  });
}

export async function recordTagged(
  session: Session,
  tag: string,
  format?: number,
): Promise<TargetRecord | undefined> {
  return (await readRecords(session, { where: sql`t.tag = ${tag}`, format }))[0];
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
