import { MARK, RULES } from '../../event/order.js';
import { NEWER_COLUMNS } from './columns.js';
import { PARTITION_COLUMN, partitionsOf, relationNames, tableNames } from './layout.js';
import { PLAIN_OWNER } from './owners.js';
import type { Feature, LakeTable } from './table.js';
import { quoteName, quoteText, viewsOf } from './views.js';

export interface DuckdbViews {
  readonly prefix: string;
  /** The raw changes, then the views over them. */
  readonly names: readonly string[];
  readonly sql: string;
}

const hasRule = (...rules: string[]) => rules.map((rule) => `contains(_position, 'zy${rule}')`).join(' OR ');

const SIGNS = {
  partial: '_unchanged IS NOT NULL',
  moves: "_row_role = 'moved'",
  truncates: "_op = 'truncate'",
  elements: "_row_role = 'element'",
  witnesses: `contains(_position, '${MARK}')`,
  loads: hasRule(RULES.load, RULES.snapshot),
  arrivals: hasRule(RULES.arrival),
  images: hasRule(RULES.images),
  owners: `tailrace_owner <> '${PLAIN_OWNER}'`,
} as const satisfies Record<Exclude<Feature, 'format2'>, string>;

/** Statements that define each table's views in DuckDB. `location` is the lake's folder or address. */
export function duckdbViews(location: string, tables: readonly LakeTable[]): DuckdbViews[] {
  const taken = new Set<string>();
  return tables.map((table) => {
    const [plain, distinct] = tableNames(table.prefix);
    const name = relationNames(plain).some((each) => taken.has(each)) ? distinct : plain;
    for (const each of relationNames(name)) taken.add(each);
    const views = viewsOf(table, {
      relation: quoteName(name),
      canRead: () => true,
      microseconds: (sql) => `epoch_us(${sql})`,
      quote: quoteName,
      show: (sql) => sql,
      origins,
      fromHex: (sql) => `CAST('0x' || ${sql} AS bigint)`,
    });
    const all = [{ suffix: '', sql: rawChanges(location, table) }, ...views];
    return {
      prefix: table.prefix,
      names: all.map(({ suffix }) => name + suffix),
      sql: all
        .map(({ suffix, sql }) => `CREATE OR REPLACE VIEW ${quoteName(name + suffix)} AS\n${sql};`)
        .join('\n\n'),
    };
  });
}

/** Walks down from each life that has no parent, so a chain may be of any length. */
const origins = (moves: string) => `WITH RECURSIVE chains (life, origin) AS (
  SELECT life, parent FROM ${moves} WHERE parent NOT IN (SELECT life FROM ${moves})
  UNION ALL
  SELECT m.life, c.origin FROM chains AS c JOIN ${moves} AS m ON m.parent = c.life
)
SELECT life, origin FROM chains`;

/** Nothing updates printed SQL, so it fails on rows that it would get wrong. */
function rawChanges(location: string, table: LakeTable): string {
  const folder = `${location}/${partitionsOf(table.prefix)}`.replace(/[*?[]/g, '[$&]');
  const unforeseen: string[] = Object.entries(SIGNS)
    .filter(([feature]) => !table.features.includes(feature as Feature))
    .map(([, sign]) => sign);
  if (table.sources.length === 1)
    unforeseen.push(`_source_table <> ${quoteText(table.sources[0] as string)}`);
  const outdated = "error('the lake has new kinds of change; run tailrace views again')";
  // A column is recorded before the first file that holds it.
  const nulls = [
    ...table.columns.map(({ field }) => `NULL AS ${quoteName(field)}`),
    ...NEWER_COLUMNS.map(({ name, type }) => `NULL::${type.kind} AS ${name}`),
  ];
  const options = `union_by_name = true, hive_partitioning = true, hive_types = {${PARTITION_COLUMN}: DATE}`;
  const files = `SELECT * FROM read_parquet(${quoteText(`${folder}*/*.parquet`)}, ${options})
  UNION ALL BY NAME SELECT ${nulls.join(', ')} WHERE false`;
  const check = `SELECT CASE WHEN count(*) > 0 THEN ${outdated} ELSE true END
  FROM files WHERE ${unforeseen.join(' OR ')}`;
  const all = `WITH files AS NOT MATERIALIZED (\n  ${files}\n)\nSELECT * FROM files`;
  return unforeseen.length > 0 ? `${all} WHERE (\n  ${check}\n)` : all;
}
