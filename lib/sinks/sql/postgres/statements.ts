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

/** A statement for `tailrace.run`. One that claims gives the ordinals of the claims that lost. */
export interface RunStep {
  readonly statement: Statement;
  readonly claims?: boolean;
  /**
   * Is tried first, unless a claim has lost. Its statements run in turn until they have written `rows` rows.
   * If they fail or fall short, they are undone. They share `statement`'s values, which travel once.
   */
  readonly shortcut?: { readonly statements: readonly Statement[]; readonly rows: number };
}

/** Claims a round's keys in key order. The shortcut does the same when all of them win, with a quarter less WAL. */
export function claimStatements(round: Round): RunStep {
  const { guard, claims, firstNew } = round;
  const { wins, isStale, won } = verdicts(
    syntax,
    (column) => `held.${column}`,
    (column) => `excluded.${column}`,
    doubtsOf(round),
  );
  const setOf = (start: number, end: number) =>
    start < end ? [{ start, ...claimRows(syntax, round, claims.slice(start, end)) }] : [];
  const sets = [setOf(0, firstNew), setOf(firstNew, claims.length)];
  const names = Object.keys(sets.flat()[0]?.values ?? {});
  const [known = [], fresh = []] = sets.map((set) =>
    set.map(({ start, rows, values }) => {
      const named = Object.entries(values).map(([name, value]) => sql`${value} AS ${raw(name)}`);
      return sql`SELECT ${join(named)}, n + ${raw(String(start))} AS n FROM ${rows}`;
    }),
  );
  const all = join([...known, ...fresh], ' UNION ALL ');
  const table = `${syntax.own(guard === 'log' ? 'logged' : 'ledger')} AS held`;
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
  const sorted = (select: Statement) => sql`(${select} ORDER BY row_key) excluded`;
  const insert = (from: Statement) =>
    sql`${raw(`INSERT INTO ${table} (${names.join(', ')}) SELECT ${names.join(', ')}`)} FROM ${from}`;
  const statement = sql`WITH mine AS (${all}),
    won AS (${insert(raw('mine'))} ORDER BY row_key ON CONFLICT (row_key) DO ${raw(onConflict)} RETURNING row_key)
    SELECT ARRAY(SELECT n FROM mine WHERE (SELECT count(*) FROM won) < ${raw(String(claims.length))}
      AND row_key NOT IN (SELECT row_key FROM won))`;
  if (guard === 'settled') return { statement, claims: true };
  const isKnown = 'held.row_key = excluded.row_key';
  const statements =
    guard === 'log'
      ? [insert(sorted(all))]
      : [
          // The new keys go first, so that little is lost if one is there after all.
          ...fresh.map((select) => insert(sorted(select))),
          ...known.flatMap((select) => [
            sql`UPDATE ${raw(`${table} ${set}`)} FROM ${sorted(select)} WHERE ${raw(`${isKnown} AND ${wins}`)}`,
            sql`${insert(sorted(select))} ${raw(`WHERE NOT EXISTS (SELECT FROM ${table} WHERE ${isKnown})`)}`,
          ]),
        ];
  return { statement, claims: true, shortcut: { statements, rows: claims.length } };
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

/** `$1` holds the ordinals of the claims that lost. */
export function stepStatements(layout: TableLayout, step: Step): RunStep {
  const { data, names, values, match, assignments } = stepFragments(
    syntax,
    step.over ?? layout.columns,
    step,
  );
  const start = step.claims[0] ?? 0;
  let claim = sql`r.n + ${bigint(syntax, start)}`;
  if (step.claims.some((number, index) => number !== start + index)) {
    claim = bigint(syntax, raw(`r.c${data.length}`));
    data.push(step.claims.map((number) => String(number + 1)));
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
        shortcut:
          !set || !step.expects
            ? undefined
            : {
                statements: (step.expects === 'new' ? [insert] : [update, fill]).map(after),
                rows: step.rows.length,
              },
      };
    }
  }
}
