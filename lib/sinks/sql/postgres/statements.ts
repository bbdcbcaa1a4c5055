import { nowSeconds } from '../../../event/temporal.js';
import { pick } from '../../state/change.js';
import { verdicts } from '../bookkeeping/verdicts.js';
import { CONTESTED, type TextColumn } from '../dialect.js';
import { bigint, keyMatch, quotedName, stepFragments, textColumns } from '../fragments.js';
import { join, raw, type Statement, sql } from '../statement.js';
import { blankEntries, claimRows, doubtsOf, type Round } from '../write/claims.js';
import type { TableLayout } from '../write/edit.js';
import type { Step } from '../write/steps.js';
import { syntax } from './syntax.js';

/**
 * `statement` claims a round's keys in key order, and gives the ordinals of the claims that lost. `shortcut`
 * does the same when all of them win, with a quarter less WAL, and otherwise fails on the table's primary key.
 */
export function claimStatements(round: Round): { statement: Statement; shortcut?: Statement } {
  const { guard, claims } = round;
  const { rows, values, keyParts, isNew } = claimRows(syntax, round, claims, guard === 'ledger');
  const { wins, isStale, won } = verdicts(
    syntax,
    (column) => `held.${column}`,
    (column) => `excluded.${column}`,
    doubtsOf(round),
  );
  const table = syntax.own(guard === 'log' ? 'logged' : 'ledger');
  const names = Object.keys(values);
  const assigned =
    guard === 'ledger'
      ? Object.entries(won('COALESCE(held.patches || excluded.patches, held.patches, excluded.patches)'))
      : names.slice(1).map((name) => [name, `excluded.${name}`]);
  const set = `SET ${assigned.map((pair) => pair.join(' = ')).join(', ')}`;
  const onConflict = {
    log: 'NOTHING',
    settled: `UPDATE ${set}`,
    ledger: `UPDATE ${set} WHERE CASE WHEN ${wins} THEN true WHEN ${isStale} THEN false ELSE tailrace.fail('${CONTESTED}') END`,
  }[guard];
  const insert = raw(`INSERT INTO ${table} AS held (${names.join(', ')})`);
  const selected = join(Object.values(values));
  const inKeyOrder = join(keyParts.map((part) => sql`${part} COLLATE "C"`));
  const statement = sql`WITH won AS (
      ${insert} SELECT ${selected} FROM ${rows} ORDER BY ${inKeyOrder}
      ON CONFLICT (row_key) DO ${raw(onConflict)} RETURNING row_key)
    SELECT ARRAY(SELECT n FROM ${rows} WHERE (SELECT count(*) FROM won) < ${bigint(syntax, claims.length)}
      AND ${values.row_key} NOT IN (SELECT row_key FROM won))`;
  if (guard === 'settled') return { statement };
  if (guard === 'log')
    return { statement, shortcut: sql`${insert} SELECT ${selected} FROM ${rows} ORDER BY ${inKeyOrder}` };
  // The new keys go first, so that little is lost if one is there after all.
  const shortcut = sql`WITH mine (n, is_new, ${raw(names.join(', '))}) AS (SELECT n, ${isNew}, ${selected} FROM ${rows} ORDER BY 2 DESC, 3),
    updated AS (UPDATE ${raw(`${table} held ${set} FROM mine excluded WHERE NOT is_new AND held.row_key = excluded.row_key AND ${wins}`)} RETURNING n)
    ${insert} SELECT ${raw(names.join(', '))} FROM mine WHERE is_new OR n NOT IN (SELECT n FROM updated)`;
  return { statement, shortcut };
}

export function lockStatement(keys: readonly string[]): Statement {
  return sql`${blankEntries(syntax, keys)} ON CONFLICT (row_key) DO UPDATE SET origin = 0 WHERE false`;
}

/** Known rows are updated apart, because a conflicting insert would use up a number. */
export function numberingStatement(columns: TextColumn[]): Statement {
  return sql`WITH r AS (SELECT *, CASE WHEN c2 = '1' THEN ${bigint(syntax, nowSeconds())} END AS gone_at FROM ${syntax.rows(columns)}),
    known AS (UPDATE tailrace.row_indexes t SET newest = r.c1, gone_at = r.gone_at FROM r WHERE t.source_row = r.c0 AND t.newest <= r.c1)
    INSERT INTO tailrace.row_indexes (source_row, newest, gone_at) SELECT r.c0, r.c1, r.gone_at FROM r
    WHERE NOT EXISTS (SELECT FROM tailrace.row_indexes WHERE source_row = r.c0) ORDER BY n ON CONFLICT DO NOTHING`;
}

/**
 * `$1` holds the claims that lost; `first` is the number of claims before this write's.
 * `shortcut` does what `statement` does, or fails.
 */
export function stepStatements(
  layout: TableLayout,
  step: Step,
  first: number,
): { statement: Statement; shortcut?: Statement } {
  const { data, names, values, match, assignments } = stepFragments(
    syntax,
    step.over ?? layout.columns,
    step,
  );
  const start = step.claims[0] ?? 0;
  let claim = sql`r.n + ${bigint(syntax, first + start)}`;
  if (step.claims.some((number, index) => number !== start + index)) {
    claim = bigint(syntax, raw(`r.c${data.length}`));
    data.push(step.claims.map((number) => String(first + number + 1)));
  }
  const table = quotedName(syntax, layout.target);
  const set = assignments('');
  const update = `UPDATE ${table} t SET ${set} FROM r WHERE ${match}`;
  const insert = `INSERT INTO ${table} (${names.join(', ')}) OVERRIDING SYSTEM VALUE SELECT ${values.join(', ')} FROM r`;
  const fill = `${insert} WHERE NOT EXISTS (SELECT FROM ${table} t WHERE ${match})`;
  const winners = sql`WITH r AS (SELECT * FROM ${syntax.rows(data)} WHERE cardinality($1) = 0 OR ${claim} NOT IN (SELECT unnest($1)))`;
  const after = (text: string) => sql`${winners} ${raw(text)}`;
  switch (step.kind) {
    case 'delete':
      return { statement: after(`DELETE FROM ${table} t USING r WHERE ${match}`) };
    case 'trim': {
      const childKey = layout.childKey ?? [];
      const kept = syntax.rows(textColumns(step.kept ?? [], childKey));
      const isKept = raw(keyMatch(syntax, pick(layout.columns, childKey)));
      return {
        statement: sql`${after(`DELETE FROM ${table} t USING r WHERE ${match}`)} AND NOT EXISTS (SELECT FROM ${kept} WHERE ${isKept})`,
      };
    }
    case 'append':
      return { statement: after(`${insert} ORDER BY r.n`) };
    case 'update':
      return { statement: after(set ? update : 'SELECT') };
    case 'put': {
      // A trigger may skip an update, and the row must not then be taken for missing.
      const upsert = layout.target.hasTriggers
        ? `, updated AS (${update}) ${fill}`
        : `, updated AS (${update} RETURNING r.n) ${insert} WHERE r.n NOT IN (SELECT n FROM updated)`;
      return {
        statement: after(set ? upsert : fill),
        shortcut: step.isLikelyNew ? after(insert) : undefined,
      };
    }
  }
}
