import { groupBy } from '../../../event/collections.js';
import type { Diagnosis } from '../../../event/errors.js';
import { SetupError } from '../../../event/errors.js';
import type { Column, Type } from '../../../event/schema.js';
import { fold, matchName, styledName } from '../../../mapping/names.js';
import { proposeSchema } from '../../../mapping/propose.js';
import type { Route } from '../../../mapping/route.js';
import { type ColumnNote, noteColumns } from '../bookkeeping/notes.js';
import type { Database, Session } from '../database.js';
import { blankTarget, describe } from '../describe.js';
import type { Definitions } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { quotedName } from '../fragments.js';
import { raw, sql } from '../statement.js';
import type { Table, TableName, Target, TargetColumn } from '../table.js';
import { ownColumns, sqlSettings, writtenColumns } from './columns.js';
import { matchedNames, newColumnNames, withNotes } from './naming.js';
import { widenings, widerType } from './retype.js';
import { SlowAlter } from './slow-alter.js';
import { keyIsMissing } from './unborn.js';

/** What `create: true` must do to a table before a route's events fit it. Nothing is ever dropped or narrowed. */
export interface Growth {
  readonly added: readonly Column[];
  readonly widened: readonly { readonly column: TargetColumn; readonly type: Type }[];
  /** Which source column each of `added` is for, and each column that someone else has made for one. */
  readonly notes?: readonly ColumnNote[];
  /** For a new table. */
  readonly key: readonly string[];
  /** A new replica needs a key, and the records do not hold one. */
  readonly lacksKey?: boolean;
  /** Source columns that cannot become columns, and why. */
  readonly refused: ReadonlyMap<string, Diagnosis>;
}

export function isNeeded({ added, widened, notes = [] }: Growth): boolean {
  return added.length + widened.length + notes.length > 0;
}

export function planGrowth(
  session: Pick<Session, 'engine'>,
  { mapping, events, table: { format } }: Route,
  table: Table | undefined,
): Growth {
  const dialect = dialectOf(session);
  const settings = sqlSettings(mapping);
  const own = ownColumns(settings);
  const proposal = proposeSchema(mapping, events);
  const wanted = [...proposal.columns.filter(({ name }) => !own.some((each) => each.name === name)), ...own];
  const wantedNames = new Set(wanted.map((column) => column.name));
  const nameOf = matchedNames(mapping);
  const held = new Map(table?.columns.map((column) => [nameOf(column), column]));
  // A column that another source column names exactly is not free to match loosely.
  const free = new Set(table?.columns.filter((column) => !wantedNames.has(nameOf(column))));
  const alike = groupBy(free, (column) => fold(nameOf(column)));
  const stated = new Set(writtenColumns(mapping));
  const taken = new Set(table?.columns.map(({ name }) => name.toLowerCase()));
  const unclaimed = new Map(
    [...free].flatMap((column) => (column.isExact || column.source ? [] : [[column.name, column]])),
  );

  const missing: Column[] = [];
  const notes: ColumnNote[] = [];
  const statedWidenings = table ? widenings(session.engine, mapping, table) : new Map();
  const widened = Array.from(statedWidenings, ([column, type]): Growth['widened'][number] => ({
    column,
    type,
  }));
  for (const { name, type } of wanted) {
    // Made from the DDL that `init` or `plan` gave, it has no note yet.
    const madeFor = held.has(name) ? undefined : unclaimed.get(styledName(mapping, name));
    if (madeFor && unclaimed.delete(madeFor.name)) {
      notes.push([madeFor.name, name]);
      if (format.exactNames && !table?.key?.includes(madeFor.name)) notes.push([madeFor.name]);
    }
    const column =
      held.get(name) ?? madeFor ?? alike.get(fold(name))?.find(({ isExact }) => !isExact || stated.has(name));
    const wider = column && !statedWidenings.has(column) && widerType(column.type, type);
    if (!column) missing.push({ name, type });
    else if (wider && dialect.widen(column, '')) widened.push({ column, type: wider });
  }

  const added: Column[] = [];
  const sources = new Map<string, string>();
  const refused = new Map<string, Diagnosis>();
  const newNames = newColumnNames(
    mapping,
    table,
    missing.map(({ name }) => name),
    proposal.key,
  );
  for (const { name: source, type } of missing) {
    const name = newNames.get(source) as string;
    const problem =
      dialect.nameProblem(name) ??
      (session.engine === 'mysql' && taken.has(name.toLowerCase())
        ? 'MySQL cannot tell it from a column in another case'
        : undefined) ??
      (held.size + added.length >= settings.maxColumns
        ? `the table has reached sql.maxColumns (${settings.maxColumns})`
        : undefined);
    if (!problem) {
      added.push({ name, type });
      sources.set(source, name);
      taken.add(name.toLowerCase());
    } else if (stated.has(name)) {
      throw new SetupError(`cannot add the column "${name}": ${problem}`, 'change the mapping');
    } else {
      const remedy = 'rename it under columns, or exclude it';
      refused.set(source, { problem: `cannot add the column "${name}": ${problem}`, remedy });
    }
  }
  const isNewReplica = !table && settings.mode === 'replicate';
  const wantedKey = isNewReplica ? (proposal.key ?? []) : [];
  const key = wantedKey.flatMap((name) => sources.get(matchName(name, sources.keys()) ?? name) ?? []);
  for (const [source, name] of sources) {
    if (name !== source) notes.push([name, source]);
    // Every row has its key, so a row that spells that otherwise means the same column.
    if (!stated.has(name) && !key.includes(name)) notes.push([name]);
  }
  const lacksKey = isNewReplica && (!key.length || key.length < wantedKey.length);
  return { added, widened, refused, key, notes, lacksKey };
}

export interface GrowOptions {
  readonly deadline?: number;
  /** Others have lately held the table for long. Waiting for it again would keep its readers out again. */
  readonly isContended?: boolean;
}

/** Another process may have done some of it, so the table is read again under the lock, for `plan` to go by. */
export async function grow(
  database: Database,
  name: TableName,
  plan: (table: Table | undefined, session: Session) => Promise<Growth | undefined> | Growth | undefined,
  { deadline = Number.POSITIVE_INFINITY, isContended }: GrowOptions = {},
): Promise<void> {
  const { exclusively, lockAtOnce } = dialectOf(database);
  async function growOrClaim(session: Session): Promise<SlowAlter | undefined> {
    const table = await describe(session, name);
    const growth = await plan(table, session);
    if (!growth || !isNeeded(growth)) return undefined;
    const statements = await growthStatements(session, name, table, growth);
    // First, so that nobody finds a column without its note.
    const added = growth.added.map((column) => column.name);
    if (growth.notes) await noteColumns(session, name, growth.notes, added);
    if (table && rewritesTable(session, growth))
      return new SlowAlter(table, statements.join()).claim(session);
    if (table && isContended && lockAtOnce && statements.length) await session.query(lockAtOnce(table));
    for (const statement of statements) await session.query(raw(statement));
    return undefined;
  }
  for (;;) {
    const alter = await exclusively(database, growOrClaim);
    if (!alter || (await alter.finish(database, deadline))) return;
  }
}

/** MySQL copies a table to add a check, which a column of documents has. */
function rewritesTable({ engine }: Session, { added, widened }: Growth): boolean {
  const hasCheck = ({ type }: Column) => ['json', 'list', 'struct'].includes(type.kind);
  return widened.length > 0 || (engine === 'mysql' && added.some(hasCheck));
}

/** The DDL that carries out a growth. None when the table needs no change, or nothing is known of it yet. */
export async function growthStatements(
  session: Session,
  name: TableName,
  table: Table | undefined,
  growth: Growth,
): Promise<string[]> {
  const { added, widened, key, lacksKey } = growth;
  if (!added.length && !widened.length) return [];
  const dialect = dialectOf(session);
  if (lacksKey) throw keyIsMissing(name);
  const typeOf = await dialect.columnTypes(session, table?.key ?? key);
  const lines = added.map((column) => `${dialect.quote(column.name)} ${typeOf(column)}`);
  if (table) {
    const clauses = [
      ...lines.map((line) => `ADD COLUMN ${line}`),
      ...widened.map(({ column, type }) => dialect.widen(column, typeOf({ name: column.name, type }))),
    ];
    return [`ALTER TABLE ${quotedName(dialect, table)} ${clauses.join(', ')}`];
  }
  const problem = dialect.nameProblem(name.name) ?? dialect.nameProblem(name.schema ?? name.name);
  if (problem) throw new SetupError(`cannot create the table "${name.name}": ${problem}`, 'set sql.table');
  if (key.length) lines.push(`PRIMARY KEY (${key.map(dialect.quote).join(', ')})`);
  const create = `CREATE TABLE ${quotedName(dialect, name)} (\n  ${lines.join(',\n  ')}\n)`;
  if (name.schema === undefined) return [create];
  const schemas = await session.query(
    sql`SELECT 1 FROM information_schema.schemata WHERE schema_name = ${name.schema}`,
  );
  return schemas.length ? [create] : [`CREATE SCHEMA ${dialect.quote(name.schema)}`, create];
}

/** The table, or a new one of that name, as it would be described once it had grown. */
export function drafted(
  dialect: Definitions,
  table: Target | TableName,
  { added, widened, key, notes }: Growth,
): Target {
  const nothing = {
    columns: [],
    foreignKeys: [],
    referenced: false,
    hasTriggers: false,
    fingerprint: '',
  };
  const keys = key.length ? { key, uniques: [key] } : { uniques: [] };
  const base =
    'tag' in table
      ? table
      : blankTarget({ schema: table.schema ?? '', name: table.name, ...keys, ...nothing });
  const held = base.columns.map((column) => ({
    ...column,
    type: widened.find((each) => each.column === column)?.type ?? column.type,
  }));
  return withNotes({ ...base, columns: [...held, ...added.map(dialect.drafted)] }, notes);
}
