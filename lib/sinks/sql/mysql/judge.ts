import { chunk, groupBy } from '../../../event/collections.js';
import { pick } from '../../state/change.js';
import type { Session, TextRows } from '../database.js';
import type { Candidate, Finding } from '../dialect.js';
import { mayBeAboutRows } from '../failure.js';
import { cellValue, keyMatch, quotedName, textColumns } from '../fragments.js';
import type { Statement } from '../statement.js';
import { raw, sql } from '../statement.js';
import type { RowRules, TargetColumn } from '../table.js';
import { isRequired } from '../target/columns.js';
import type { TableLayout } from '../write/edit.js';
import { ABSENT, GIVEN, presenceOf } from '../write/edit.js';
import { cellBytes, REQUEST_BYTES } from '../write/plan.js';
import { collated, syntax } from './syntax.js';

/** Keeps a result under the Data API's 1 MiB. */
const ROWS_A_CALL = 10_000;

/** Asks, in a query or two, which rows the table's constraints would refuse as it stands. */
export async function judge(session: Session, layout: TableLayout, candidates: readonly Candidate[]) {
  const findings: (Finding | undefined)[] = [];
  const { rules } = layout.target;
  if (!rules) return findings;
  const read = columnsRead(layout, rules);
  const bytesOf = ({ cells = [], storedAs }: Candidate) =>
    cellBytes([...pick(cells, read), ...pick(storedAs, layout.key)]);
  const placed = candidates.map((candidate, place) => ({ ...candidate, place }));
  for (const [isDeleted, own] of groupBy(placed, ({ cells }) => !cells)) {
    for (const part of chunk(own, bytesOf, REQUEST_BYTES, ROWS_A_CALL)) {
      const query = isDeleted ? deletesQuery(layout, rules, part) : writesQuery(layout, rules, read, part);
      const rows = await session.query(query.statement).catch((error) => {
        // Not every constraint can be evaluated apart from its table. Such rows are found by trying them.
        if (mayBeAboutRows(error)) return [];
        throw error;
      });
      for (const [n, ...cells] of rows)
        findings[part[Number(n) - 1]?.place as number] = query.findingOf(
          cells,
          `${layout.target.tag} ${part[0]?.place}`,
        );
    }
  }
  return findings;
}

interface Query {
  readonly statement: Statement;
  /** `scope` keeps the values of one query apart from another's. */
  findingOf(cells: TextRows[number], scope: string): Finding;
}

const { quote } = syntax;

/** The columns that some constraint reads. */
function columnsRead(layout: TableLayout, { checks, generated, uniques }: RowRules): number[] {
  const text = [...checks, ...generated.map(([, expression]) => expression), ...uniques.flat()].join(' ');
  const referring = layout.target.foreignKeys.flatMap(({ columns }) => columns);
  return layout.columns.flatMap(({ name, generated, isRowIndex }, index) =>
    !generated && !isRowIndex && (text.includes(quote(name)) || referring.includes(name)) ? index : [],
  );
}

function deletesQuery(
  { target, columns, key }: TableLayout,
  { referrers }: RowRules,
  part: readonly Candidate[],
): Query {
  const tests = referrers.map(({ child, columns: own, parentColumns }) => {
    const match = own.map((name, place) => `c.${quote(name)} = t.${quote(parentColumns[place] as string)}`);
    return `EXISTS (SELECT 1 FROM ${quotedName(syntax, child)} c WHERE ${match.join(' AND ')})`;
  });
  const rows = syntax.rows(
    textColumns(
      part.map(({ storedAs }) => storedAs),
      key,
    ),
  );
  const found = `${quotedName(syntax, target)} t ON ${keyMatch(syntax, pick(columns, key))} WHERE ${tests.join(' OR ') || 'FALSE'}`;
  return {
    statement: sql`${raw(syntax.pinned('SELECT'))} DISTINCT r.n FROM ${rows} STRAIGHT_JOIN ${raw(found)}`,
    findingOf: () => ({ hasChildren: true, held: [], orphaned: [], values: [] }),
  };
}

function writesQuery(
  layout: TableLayout,
  rules: RowRules,
  read: number[],
  part: readonly Candidate[],
): Query {
  const { target, key, columns, mode } = layout;
  const table = quotedName(syntax, target);
  const isOwnRow = pick(columns, key).map((column, place) =>
    syntax.matches(column, `t.${quote(column.name)}`, `w.tailrace_k${place}`),
  );
  const flag = (test: string) => `IF(${test}, 1, 0)`;
  const orphaned = target.foreignKeys.map(({ parent, columns: own, parentColumns }) => {
    const match = own.map((name, place) => `t.${quote(parentColumns[place] as string)} = w.${quote(name)}`);
    const isGiven = own.map((name) => `w.${quote(name)} IS NOT NULL`).join(' AND ');
    return `${isGiven} AND NOT EXISTS (SELECT 1 FROM ${quotedName(syntax, parent)} t WHERE ${match.join(' AND ')})`;
  });
  const partsOf = (index: number) =>
    rules.uniques[index]?.map((_, place) => `w.tailrace_u${index}_${place}`) ?? [];
  const held = rules.uniques.map((parts, index) => {
    const match = parts.map((expression, place) => `(${expression}) = ${partsOf(index)[place]}`);
    const isAnother = mode === 'log' ? [] : [`NOT (${isOwnRow.join(' AND ')})`];
    return `EXISTS (SELECT 1 FROM ${table} t WHERE ${[...match, ...isAnother].join(' AND ')})`;
  });
  // Rows that want the same value, by its column's collation, get the same number.
  const values = rules.uniques.map((_, index) => {
    const parts = partsOf(index);
    return `IF(${parts.map((each) => `${each} IS NULL`).join(' OR ')}, NULL, MIN(w.tailrace_n) OVER (PARTITION BY ${parts.join(', ')}))`;
  });
  const tests = [
    'w.tailrace_lacks',
    `NOT (${rules.checks.map((check) => `(${check})`).join(' AND ') || 'TRUE'})`,
    ...orphaned,
    ...held,
  ];
  const results = [
    `CONCAT(${tests.map(flag).join(', ')})`,
    `CONCAT(${["''", ...values.map((each) => `COALESCE(${each}, ''), ' '`)].join(', ')})`,
  ];
  return {
    statement: sql`${raw(syntax.pinned('SELECT'))} w.tailrace_n, ${raw(results.join(', '))} FROM (${prospectiveRows(layout, rules, read, part)}) w`,
    findingOf([flags, numbers], scope) {
      const raised = (first: number, count: number) =>
        Array.from({ length: count }, (_, place) => place).filter((place) => flags?.[first + place] === '1');
      return {
        isIncomplete: flags?.[0] === '1',
        failsCheck: flags?.[1] === '1',
        orphaned: raised(2, orphaned.length),
        held: raised(2 + orphaned.length, held.length),
        values: (numbers ?? '')
          .split(' ')
          .flatMap((number, index) => (number ? `${scope} ${index} ${number}` : [])),
      };
    },
  };
}

/** The rows as they would be stored, with what the database would keep, fill in and compute. */
function prospectiveRows(
  layout: TableLayout,
  rules: RowRules,
  read: number[],
  part: readonly Candidate[],
): Statement {
  const { target, key, columns, mode, childKey } = layout;
  const rows = part.map(({ cells = [] }) => cells);
  const required = [...columns.keys()].filter((index) => isRequired(columns[index] as TargetColumn));
  const keys = textColumns(
    part.map(({ storedAs }) => storedAs),
    key,
  );
  const flags = `r.c${key.length + read.length}`;
  const data = [
    ...keys,
    ...textColumns(rows, read),
    rows.map((cells) =>
      [
        Number(required.some((index) => cells[index] === undefined)),
        ...pick(cells, read).map(presenceOf),
      ].join(''),
    ),
  ];
  // A list's rows are given whole, and a log's are new.
  const mayBeStored = mode === 'replicate' && !childKey;
  const isNew = mayBeStored ? `t.${quote(columns[key[0] as number]?.name ?? '')} IS NULL` : 'TRUE';
  const values = pick(columns, read).map((column, place) => {
    const presence = `SUBSTR(${flags}, ${place + 2}, 1)`;
    const inKind = (value: string) => collated(column, value);
    const kept = mayBeStored
      ? `WHEN ${presence} = '${ABSENT}' AND NOT ${isNew} THEN t.${quote(column.name)} `
      : '';
    const fallback = column.defaultSql ? inKind(syntax.cast(column, column.defaultSql)) : 'NULL';
    return `CASE WHEN ${presence} = '${GIVEN}' THEN ${inKind(cellValue(syntax, column, key.length + place))} ${kept}ELSE ${fallback} END AS ${quote(column.name)}`;
  });
  const own = [
    'r.n AS tailrace_n',
    `${childKey ? 'FALSE' : isNew} AND LEFT(${flags}, 1) = '1' AS tailrace_lacks`,
    ...pick(columns, key).map((column, place) => `${cellValue(syntax, column, place)} AS tailrace_k${place}`),
  ];
  const stored = mayBeStored
    ? `LEFT JOIN ${quotedName(syntax, target)} t ON ${keyMatch(syntax, pick(columns, key))}`
    : '';
  const named = (name: string) => columns.find((column) => column.name === name) as TargetColumn;
  const layers = [
    ...rules.generated.map(([name, expression]) => [
      `${collated(named(name), syntax.cast(named(name), `(${expression})`))} AS ${quote(name)}`,
    ]),
    rules.uniques.flatMap((parts, index) =>
      parts.map((expression, place) => `(${expression}) AS tailrace_u${index}_${place}`),
    ),
  ];
  return layers.reduce(
    (inner, more) => sql`SELECT ${raw(['w.*', ...more].join(', '))} FROM (${inner}) w`,
    sql`SELECT ${raw([...own, ...values].join(', '))} FROM ${syntax.rows(data)} ${raw(stored)}`,
  );
}
