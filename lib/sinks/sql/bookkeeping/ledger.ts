import type { Entry, KeyState } from '../../state/entry.js';
import type { Session } from '../database.js';
import type { Dialect } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { readPage } from '../read/page.js';
import { lookUp } from '../read/rows.js';
import { raw, type Statement, sql } from '../statement.js';
import type { Target } from '../table.js';
import { TAG_LENGTH } from '../table.js';
import type { KeyedEntry } from './entry-rows.js';
import {
  packRowKeys,
  TAG_BYTES,
  TIMES_FROM_COLUMNS,
  unpackKey,
  unpackNotes,
  unpackPosition,
  unpackTimes,
} from './packing.js';

type StoredEntry = KeyedEntry & { readonly writtenAt: number };

/** Whose entries to read. With an empty tag, the keys bring their own. */
export type LedgerOwner = Pick<Target, 'tag' | 'formerLedger'>;

/** A table of entries, in one format. Its SQL is about the row `t`. */
export interface LedgerTable {
  readonly name: string;
  /** The texts that stand for these tagged digests, and SQL that reads one as a key. */
  readonly spell: (rowKeys: readonly string[]) => readonly string[];
  readonly keyFrom: (text: Statement) => Statement;
  /** SQL that gives a key as such a text, and the way back to a tagged digest. */
  readonly keyText: string;
  readonly readKey: (text: string) => string;
  /** How much of that text is the tag's. */
  readonly tagLength: number;
  readonly times: string;
  readonly notes: string;
  readonly positionText: (column: string) => string;
  readonly readPosition: (text: string) => string;
}

export function currentLedger(dialect: Dialect): LedgerTable {
  return {
    name: dialect.own('ledger'),
    spell: packRowKeys,
    keyFrom: dialect.keyFromHex,
    keyText: dialect.keyToHex('t.row_key'),
    readKey: unpackKey,
    tagLength: 2 * TAG_BYTES,
    times: 't.times',
    notes: 't.notes',
    positionText: dialect.toHex,
    readPosition: unpackPosition,
  };
}

const asItIs = <T>(value: T) => value;

/** Format 1 packed nothing. */
export function formerLedger(dialect: Dialect, table: NonNullable<Target['formerLedger']>): LedgerTable {
  return {
    name: dialect.own(table),
    spell: asItIs,
    keyFrom: asItIs,
    keyText: 't.row_key',
    readKey: asItIs,
    tagLength: TAG_LENGTH,
    times: TIMES_FROM_COLUMNS,
    notes: 't.moves',
    positionText: asItIs,
    readPosition: asItIs,
  };
}

/** The tables that may hold entries. They are read in this order, so one that is being moved is not missed. */
export function ledgersOf(session: Session, former: Target['formerLedger']): LedgerTable[] {
  const dialect = dialectOf(session);
  return [
    ...(former ? [formerLedger(dialect, former)] : []),
    ...(former === 'ledger' ? [] : [currentLedger(dialect)]),
  ];
}

/** The entries for those of `keys` that have one. */
export async function readEntries(
  session: Session,
  { tag, formerLedger }: LedgerOwner,
  keys: readonly string[],
) {
  const entries = new Map<string, Entry>();
  for (const ledger of ledgersOf(session, formerLedger))
    for (const { key, entry } of await lookUpEntries(session, ledger, tag, keys)) entries.set(key, entry);
  return entries;
}

export async function lookUpEntries(
  session: Session,
  ledger: LedgerTable,
  tag: string,
  keys: readonly string[],
) {
  const join = dialectOf(session).indexed(
    ledger.name,
    `t.row_key = ${ledger.keyFrom(raw('r.c0')).text(String)}`,
  );
  const spelt = ledger.spell(keys.map((key) => tag + key));
  const found = await lookUp(session, [spelt], documentOf(session, ledger), join);
  return found.flatMap((texts, place) =>
    texts ? { tag, key: keys[place] as string, ...parse(ledger, texts) } : [],
  );
}

export const ENTRIES_A_PAGE = 2500;

export interface Search {
  /** By default, every table's. */
  readonly tag?: string;
  /** About the row `t`. */
  readonly where?: string;
  /** A tagged digest that an earlier search has given. */
  readonly after?: string;
  readonly limit: number;
}

/** The first entries in key order, or as many of them as one call can give. Their keys may be cut short. */
export async function findEntries(session: Session, ledger: LedgerTable, search: Search) {
  const first = sql`SELECT * FROM ${raw(ledger.name)} t WHERE ${within(ledger, search)} ORDER BY t.row_key LIMIT ${raw(String(search.limit))}`;
  const { rows } = await readPage(
    session,
    dialectOf(session),
    sql`SELECT ROW_NUMBER() OVER (ORDER BY t.row_key) AS n, ${raw(documentOf(session, ledger, ledger.keyText))} AS doc FROM (${first}) t`,
  );
  return rows.map(({ cells }): StoredEntry => {
    const rowKey = ledger.readKey(cells.at(-1) as string);
    return { tag: rowKey.slice(0, TAG_LENGTH), key: rowKey.slice(TAG_LENGTH), ...parse(ledger, cells) };
  });
}

/** A target's entries that pass `where`: all of them, or the first `limit` of each table that holds some. */
export async function findOwnEntries(session: Session, owner: LedgerOwner, where: string, limit?: number) {
  const { tag } = owner;
  const found = new Map<string, StoredEntry>();
  for (const ledger of ledgersOf(session, owner.formerLedger)) {
    for (let after: string | undefined = ''; after !== undefined; ) {
      const page = await findEntries(session, ledger, { tag, where, after, limit: limit ?? ENTRIES_A_PAGE });
      for (const each of page) found.set(shortened(each.key), each);
      after = limit || !page.length ? undefined : tag + page.at(-1)?.key;
    }
  }
  return [...found.values()];
}

/** As much of a digest as the ledger surely keeps. */
export const shortened = (key: string) => key.slice(0, 13);

/** The lowest and the highest of digests. */
const [LOWEST, HIGHEST] = ['-'.repeat(22), 'z'.repeat(22)];

/** SQL that is true for the entries that a search is about. */
export function within(
  ledger: LedgerTable,
  { tag, after, where = 'TRUE' }: Omit<Search, 'limit'>,
): Statement {
  const bounds = [
    tag && sql`t.row_key BETWEEN ${keyOf(ledger, tag + LOWEST)} AND ${keyOf(ledger, tag + HIGHEST)} AND `,
    after && sql`t.row_key > ${keyOf(ledger, after)} AND `,
  ];
  return bounds.reduce<Statement>((all, bound) => (bound ? sql`${bound}${all}` : all), raw(`(${where})`));
}

/** SQL for the key of a tagged digest. */
export function keyOf(ledger: LedgerTable, rowKey: string): Statement {
  return ledger.keyFrom(sql`${ledger.spell([rowKey])[0] as string}`);
}

/** A blank entry is only a lock that was once taken. */
export const IS_WRITTEN = 'LENGTH(t.newest) > 0';

function documentOf(
  session: Session,
  { positionText, times, notes }: LedgerTable,
  ...more: string[]
): string {
  const dialect = dialectOf(session);
  const columns = [
    't.state',
    positionText('t.newest'),
    positionText('t.base'),
    't.patches',
    notes,
    times,
    't.origin',
  ];
  const asText = (column: string) =>
    dialect.textOf({ name: '', type: { kind: 'string' }, sqlType: '' }, column);
  return dialect.jsonArray([...columns, ...more].map(asText));
}

function parse({ readPosition }: LedgerTable, texts: readonly (string | null)[]) {
  const [state, newest, base, patches, notes, times, origin] = texts;
  const patched = patches ? Object.entries<string>(JSON.parse(patches)) : [];
  const { writtenAt, committedAt } = unpackTimes(times as string);
  const position = readPosition(newest ?? '');
  const entry: Entry = {
    state: state as KeyState,
    newest: position,
    base: typeof base === 'string' ? readPosition(base) : position,
    patches: patched.length ? new Map(patched.map(([name, at]) => [name, readPosition(at)])) : undefined,
    ...unpackNotes(notes ?? ''),
    committedAt,
    origin: Number(origin),
  };
  return { entry, writtenAt };
}
