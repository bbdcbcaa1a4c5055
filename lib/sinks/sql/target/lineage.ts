import { digest, keyText } from '../../../event/digest.js';
import { mergesSources, type Route } from '../../../mapping/route.js';
import { blankEntry, isGone } from '../../state/entry.js';
import { mayBeOfTable, tableOrigin } from '../../state/owner.js';
import { findOwnEntries, IS_WRITTEN, readEntries } from '../bookkeeping/ledger.js';
import type { Session } from '../database.js';
import { blankTarget, isRecordOf, readRecords, type TargetRecord } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { meaningOf } from '../failure.js';
import { quotedName } from '../fragments.js';
import { readPage } from '../read/page.js';
import { documentOf, valuesOf } from '../read/rows.js';
import { join, raw, sql } from '../statement.js';
import { displayName, TAG_LENGTH, type Table, type Target } from '../table.js';
import { findTableColumn, sqlSettings } from './columns.js';
import { absentAmong } from './descriptions.js';

// The ledger belongs to a table's rows, so it follows them when the table gets another name.

const KEYS_SAMPLED = 20;
const ENTRIES_SAMPLED = 1000;

export interface Lineage {
  /** Every target that the bookkeeping has, without its filled columns. */
  readonly records: readonly TargetRecord[];
  /** The one whose ledger is the table's, if any is. */
  readonly own?: TargetRecord;
}

export const writerOf = ({ mapping, table }: Route) => digest(`${mapping.name} ${table.name.toLowerCase()}`);

/** The record that has the table's name and identity, unless its writer has just come from another table. */
export function plainRecordOf(
  session: Session,
  table: Table,
  route: Route,
  records: readonly TargetRecord[],
) {
  const record = records.find((each) => isRecordOf(each, table) && each.identity === table.identity);
  const hasMoved = records.some((each) => each !== record && each.writer === writerOf(route));
  return hasMoved && !dialectOf(session).identityIsUnique ? undefined : record;
}

/** For a table that has no {@link plainRecordOf}. It only reads. */
export async function trace(session: Session, table: Table, route: Route, format?: number): Promise<Lineage> {
  const readAll = () => readRecords(session, { format });
  const records = await readAll();
  const named = records.find((record) => isRecordOf(record, table));
  const same = records.filter(({ identity }) => identity === table.identity);
  if (same[0] && dialectOf(session).identityIsUnique) return { records, own: same[0] };

  const rivals = records.filter(
    (record) =>
      record !== named &&
      (!named || record.writer === writerOf(route) || (same.includes(record) && !same.includes(named))),
  );
  const orphans = await orphansAmong(session, rivals, table);
  const likeliest =
    orphans.length > 0 && (await likeliestOf(session, orphans, { table, route, named, format }));
  if (!likeliest) return { records, own: named };
  // The rows that were found may be those of a writer that has just registered the table.
  const now = await readAll();
  const registered = now.find((record) => isRecordOf(record, table) && record.tag !== named?.tag);
  return { records: now, own: registered ?? likeliest };
}

/** The targets whose tables have gone, or have stayed behind in the database that this one was copied from. */
async function orphansAmong(session: Session, records: readonly TargetRecord[], table: Table) {
  const absent = await absentAmong(
    session,
    records.flatMap(({ table }) => table ?? []),
  );
  return records.filter(
    (record) =>
      !record.table || absent.has(record.table) || (record.mayBeCopied && record.table.name === table.name),
  );
}

interface Inquiry {
  readonly table: Table;
  readonly route: Route;
  /** The target that has had the table's name. */
  readonly named?: TargetRecord;
  readonly format?: number;
}

/** The orphan that has the table's columns, was written from its source, and knows of its rows. */
async function likeliestOf(session: Session, orphans: readonly TargetRecord[], inquiry: Inquiry) {
  const { table, route, named, format } = inquiry;
  const where = sql`t.tag IN (${join(orphans.map(({ tag }) => tag))})`;
  const shareOf = ({ filled }: TargetRecord) =>
    table.columns.filter(({ name }) => filled.has(name)).length / filled.size;
  const alike = (await readRecords(session, { where, format })).filter((each) => shareOf(each) >= 1 / 2);
  if (!alike.length) return undefined;
  const { hasRows, keys } = await sampleRows(session, table, route);
  // A ledger that was kept under the table's own name and key gives way only to one that is as recent.
  const since =
    named && named.identity === table.identity ? (await sampleLedger(session, named, route)).writtenAt : 0;
  const ranked = [];
  for (const record of alike) {
    const { isOurs, hasLive, writtenAt } = await sampleLedger(session, record, route);
    const known = keys ? (await readEntries(session, record, keys)).size : Number(hasRows);
    // A new table must not take over a ledger of rows that it lacks, or they could never be sent again.
    if (isOurs && writtenAt >= since && (hasLive ? known > 0 : !hasRows))
      ranked.push({ record, known, share: shareOf(record), writtenAt });
  }
  return ranked.sort((a, b) => b.known - a.known || b.share - a.share || b.writtenAt - a.writtenAt)[0]
    ?.record;
}

/** `keys` are the ledger's for some of the table's rows, where a row alone gives its key. */
async function sampleRows(session: Session, table: Table, { mapping }: Route) {
  const dialect = dialectOf(session);
  const { mode, rowIndexColumn } = sqlSettings(mapping);
  const key = (mapping.keyColumns ?? table.key ?? []).flatMap((name) => findTableColumn(table, name) ?? []);
  const query = `SELECT ROW_NUMBER() OVER () AS n, ${key.length ? documentOf(dialect, key) : `'[]'`} AS doc
    FROM (SELECT * FROM ${quotedName(dialect, table)} LIMIT ${KEYS_SAMPLED}) t`;
  const page = await readPage(session, dialect, raw(query)).catch((error) => {
    // A log's writer need not be allowed to read it.
    if (meaningOf(error) !== 'setup') throw error;
  });
  const isPlain = mode === 'replicate' && key.length > 0 && !mapping.explode && !rowIndexColumn;
  const keyOf = (cells: (string | null)[]) =>
    valuesOf(dialect, key, cells).map((value, at) =>
      key[at]?.padded && typeof value === 'string' ? value.trimEnd() : value,
    );
  return {
    hasRows: page?.rows.length !== 0,
    keys: isPlain ? page?.rows.map(({ cells }) => digest(keyText(keyOf(cells)))) : undefined,
  };
}

async function sampleLedger(session: Session, record: TargetRecord, { mapping, table, isShared }: Route) {
  const entries =
    sqlSettings(mapping).mode === 'log'
      ? await sampleLogged(session, record)
      : await findOwnEntries(session, record, IS_WRITTEN, ENTRIES_SAMPLED);
  const isAnys = isShared || mergesSources(mapping);
  return {
    isOurs: entries.some(({ entry }) => isAnys || mayBeOfTable(entry.origin, tableOrigin(table))),
    hasLive: entries.some(({ entry }) => !isGone(entry)),
    writtenAt: Math.max(0, ...entries.map(({ writtenAt }) => writtenAt)),
  };
}

async function sampleLogged(session: Session, { tag }: TargetRecord) {
  const rows = await session.query(sql`SELECT written_at FROM ${raw(dialectOf(session).own('logged'))}
    WHERE row_key > ${tag} AND row_key < ${`${tag}~`} ORDER BY row_key LIMIT ${raw(String(ENTRIES_SAMPLED))}`);
  return rows.map(([time]) => ({ entry: blankEntry(), writtenAt: Number(time) }));
}

/** Notes whose the table is, and gives its tag. Writers that do this at once come to the same end. */
export async function register(
  session: Session,
  table: Table,
  writer: string,
  { records, own }: Lineage,
): Promise<Target['tag']> {
  const dialect = dialectOf(session);
  const [targets, home] = [raw(dialect.own('targets')), raw(dialect.home)];
  const [name, identity = ''] = [displayName(table), table.identity];
  for (const { tag } of records.filter((record) => record.tag !== own?.tag && record.writer === writer))
    await session.query(sql`UPDATE ${targets} SET writer = NULL WHERE tag = ${tag}`);
  if (!own) {
    let { tag } = blankTarget(table);
    // A table that had this name may have taken its tag along.
    while (records.some((record) => record.tag === tag)) tag = digest(tag).slice(0, TAG_LENGTH);
    await session.query(sql`INSERT INTO ${targets} (tag, name, table_name, home, table_identity, writer)
      VALUES (${tag}, ${name}, ${table.name}, ${home}, ${identity}, ${writer}) ${raw(dialect.orSkip('tag'))}`);
    return tag;
  }
  for (const { tag } of records.filter((record) => record.tag !== own.tag && isRecordOf(record, table)))
    await session.query(sql`UPDATE ${targets} SET table_name = '' WHERE tag = ${tag}`);
  await session.query(sql`UPDATE ${targets} SET name = ${name}, table_name = ${table.name}, home = ${home},
    table_identity = ${identity}, writer = ${writer} WHERE tag = ${own.tag}`);
  return own.tag;
}
