import { nowSeconds } from '../../../event/temporal.js';
import { pick } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import { Packer } from '../bookkeeping/packer.js';
import { verdicts } from '../bookkeeping/verdicts.js';
import type { TextColumn } from '../dialect.js';
import { bigint, keyMatch, quotedName, stepFragments, textColumns } from '../fragments.js';
import { join, raw, type Statement, sql } from '../statement.js';
import { refersToItself } from '../table.js';
import { blankEntries, claimRows, doubtsOf, type Round } from '../write/claims.js';
import type { TableLayout } from '../write/edit.js';
import type { Step } from '../write/steps.js';
import { syntax } from './syntax.js';

/** An expression cannot SIGNAL, but a subquery that gives two rows fails with this error. */
export const RAISED = 1242;
const raise = (column: string) => `(SELECT ${column} UNION ALL SELECT ${column})`;

/**
 * `claims` are in key order. `statement` claims those that it can, and marks a log's with `token`. `shortcut`
 * fails unless all of them win, so nothing need be read back.
 */
export function claimStatements(round: Round, claims: readonly Outcome[], token: number) {
  const { guard } = round;
  const { rows, values } = claimRows(syntax, round, claims);
  if (guard === 'log') values.token = bigint(syntax, token);
  const names = Object.keys(values);
  const insert = sql`${raw(syntax.pinned('INSERT'))} INTO ${raw(syntax.own(guard === 'log' ? 'logged' : 'ledger'))} (${raw(names.join(', '))})
    SELECT ${join(Object.values(values))} FROM ${rows}`;
  const orUpdate = (updates: string[]) => sql`${insert} ON DUPLICATE KEY UPDATE ${raw(updates.join(', '))}`;
  if (guard === 'settled')
    return { statement: orUpdate(names.slice(1).map((name) => `${name} = VALUES(${name})`)) };
  if (guard === 'log')
    return {
      statement: orUpdate(['token = token']),
      shortcut: orUpdate([`token = ${raise('tailrace_logged.token')}`]),
    };

  const { wins, isStale, won } = verdicts(
    syntax,
    (column) => `tailrace_ledger.${column}`,
    (column) => `VALUES(${column})`,
    doubtsOf(round),
  );
  const { times, ...others } = won(
    'COALESCE(JSON_MERGE_PATCH(patches, VALUES(patches)), patches, VALUES(patches))',
  );
  const fail = raise('tailrace_ledger.times');
  // MySQL has no WHERE for ON DUPLICATE KEY UPDATE, and each assignment sees the results of those before it, so
  // only the first can reach the verdict. Where a claim may lose, that notes a win by making `times` negative.
  return {
    statement: orUpdate([
      `times = CASE WHEN ${wins} THEN -CAST(${times} AS SIGNED) WHEN ${isStale} THEN times ELSE ${fail} END`,
      ...Object.entries(others).map(([name, value]) => `${name} = IF(times < 0, ${value}, ${name})`),
      'times = ABS(times)',
    ]),
    shortcut: orUpdate([
      `times = IF(${wins}, ${times}, ${fail})`,
      ...Object.entries(others).map((pair) => pair.join(' = ')),
    ]),
  };
}

/** Gives the ordinals of the claims that lost. */
export function lostStatement(guard: 'ledger' | 'log', claims: readonly Outcome[], token: number): Statement {
  const packer = new Packer(syntax);
  const key = sql`CONCAT(${join(
    guard === 'log'
      ? packer.addKeys(claims)
      : packer.addLedgerKeys(
          claims.map(({ tag }) => tag),
          claims.map(({ key }) => key),
        ),
  )})`;
  const newest = () => syntax.fromHex(packer.addPositions(claims.map(({ entry }) => entry.newest)));
  const match =
    guard === 'log'
      ? sql`tailrace_logged t ON t.row_key = ${key} WHERE t.token <> ${bigint(syntax, token)}`
      : sql`tailrace_ledger t ON t.row_key = ${syntax.keyFromHex(key)} WHERE t.newest > ${newest()}`;
  return sql`SELECT r.n FROM ${syntax.rows(packer.data)} STRAIGHT_JOIN ${match}${raw(syntax.latest)}`;
}

export function lockStatement(keys: readonly string[]): Statement {
  return sql`${blankEntries(syntax, keys)} ${raw(syntax.orSkip('origin'))}`;
}

export function numberingStatement(columns: TextColumn[]): Statement {
  return sql`INSERT INTO tailrace_row_indexes (source_row, newest, gone_at)
    SELECT r.c0, r.c1, IF(r.c2 = '1', ${bigint(syntax, nowSeconds())}, NULL) FROM ${syntax.rows(columns)}
    ON DUPLICATE KEY UPDATE gone_at = IF(newest <= VALUES(newest), VALUES(gone_at), gone_at), newest = GREATEST(newest, VALUES(newest))`;
}

/** Given `stop`, the statement fails with `RAISED` and writes nothing if that is true. */
export type RowsStatement = (stop?: Statement) => Statement;

export function stepStatements(layout: TableLayout, step: Step): RowsStatement[] {
  const { data, names, values, match, assignments } = stepFragments(
    syntax,
    step.over ?? layout.columns,
    step,
  );
  const rows = syntax.rows(data);
  const table = quotedName(syntax, layout.target);
  const unless = (stop: Statement) =>
    sql`(SELECT * FROM ${rows} WHERE (SELECT 1 UNION ALL SELECT 1 FROM DUAL WHERE ${stop})) AS r`;
  function around(before: string, after: string, last = raw('')): RowsStatement {
    return (stop) => sql`${raw(before)} ${stop ? unless(stop) : rows} ${raw(after)}${last}`;
  }
  const joined = `STRAIGHT_JOIN ${table} t ON ${match}`;
  const set = assignments('t.');
  // Leaving a required column out fails even when no row is inserted; a null fails only when one is.
  const lacking = lackingColumns(layout, step).map(({ name }) => syntax.quote(name));
  const insert = `${syntax.pinned('INSERT')} INTO ${table} (${[...names, ...lacking].join(', ')})
    SELECT ${[...values, ...lacking.map(() => 'NULL')].join(', ')} FROM`;
  const update = () => (set ? [around(syntax.pinned('UPDATE'), `${joined} SET ${set}`)] : []);
  // MySQL checks a foreign key row by row.
  const inOrder = refersToItself(layout.target) ? 'ORDER BY r.n' : '';
  // MySQL lets an insert read its own table in a join, but not in a subquery.
  const fill = () =>
    around(insert, `LEFT JOIN ${table} t ON ${match} WHERE t.${names[0]} IS NULL ${inOrder}`);
  const remove = (last?: Statement) => around(`${syntax.pinned('DELETE')} t FROM`, joined, last);
  switch (step.kind) {
    case 'delete':
      return [remove()];
    case 'trim':
      return [remove(sql` ${unlessKept(layout, step)}`)];
    case 'append':
      return [around(insert, '')];
    case 'update':
      return update();
    case 'put':
      if (canUpsert(layout, step)) return [around(insert, `${inOrder} ${onDuplicate(layout, step, table)}`)];
      // An update may refer to a new row.
      return inOrder ? [fill(), ...update()] : [...update(), fill()];
  }
}

/** A derived table is read once and indexed; JSON_TABLE alone would be read again for each row. */
function unlessKept({ columns, childKey = [], target }: TableLayout, { kept = [] }: Step): Statement {
  const key = pick(columns, childKey);
  const identity = (alias: string) =>
    `UNHEX(SHA2(CONCAT_WS(',', ${key.map((column) => `HEX(CONCAT(${alias}.${syntax.quote(column.name)}))`).join(', ')}), 256))`;
  return sql`LEFT JOIN (SELECT DISTINCT ${raw(identity('t'))} AS id FROM ${syntax.rows(textColumns(kept, childKey))}
    STRAIGHT_JOIN ${raw(`${quotedName(syntax, target)} t ON ${keyMatch(syntax, key)}${syntax.latest}`)}) kept
    ON kept.id = ${raw(identity('t'))} WHERE kept.id IS NULL`;
}

/** An upsert needs a unique key, and a row that could be inserted even when it will not be. */
function canUpsert(layout: TableLayout, step: Step): boolean {
  const { columns, target } = layout;
  const key = pick(columns, step.key).map((column) => column.name);
  const isKey = (unique: readonly string[]) =>
    unique.length === key.length && unique.every((name) => key.includes(name));
  return !step.optional.length && !lackingColumns(layout, step).length && target.uniques.some(isKey);
}

function lackingColumns({ columns }: TableLayout, step: Step) {
  return columns.filter(
    ({ notNull, hasDefault, generated }, index) =>
      notNull && !hasDefault && !generated && !step.columns.includes(index),
  );
}

/** The duplicate may be another row, met through a second unique key or a loose collation: that fails. */
function onDuplicate({ columns }: TableLayout, step: Step, table: string): string {
  const stored = (name: string) => `${table}.${syntax.quote(name)}`;
  const key = pick(columns, step.key);
  const sameRow = key.map((column) =>
    syntax.matches(column, stored(column.name), `VALUES(${stored(column.name)})`),
  );
  const first = stored(key[0]?.name ?? '');
  const others = pick(columns, [...step.columns, ...step.reset]).filter((column) => !key.includes(column));
  return `ON DUPLICATE KEY UPDATE ${[
    `${first} = IF(${sameRow.join(' AND ')}, ${first}, ${raise(first)})`,
    ...others.map(({ name }) => `${stored(name)} = VALUES(${stored(name)})`),
  ].join(', ')}`;
}
