import type { Catalogue } from '../dialect.js';
import { quotedName } from '../fragments.js';
import { readPage } from '../read/page.js';
import { raw, type Statement, sql } from '../statement.js';
import type { ForeignKey, TableName, TargetColumn } from '../table.js';
import { syntax } from './syntax.js';
import { typeOf } from './types.js';

interface CatalogueColumn {
  name: string;
  notNull: boolean;
  hasDefault: boolean;
  fallback: string | null;
  computed: boolean;
  alwaysIdentity: boolean;
  isArray: boolean;
  typeName: string;
  modifier: number;
  sqlType: string;
  labels: string[] | null;
  collation: string | null;
}

interface CatalogueTable {
  schema: string;
  name: string;
  columns: CatalogueColumn[] | null;
  indexes: { primary: boolean; columns: string[] | null }[] | null;
  foreignKeys: ForeignKey[] | null;
  referenced: boolean;
  cascadesKey: boolean;
  deleteDepth: number;
  hasTriggers: boolean;
  fingerprint: string;
  identity: string;
}

const fingerprintOf = (table: Statement) => sql`(
  SELECT md5(string_agg(concat_ws(' ', attrelid, attname, atttypid, atttypmod, attnotnull, atthasdef, attidentity,
    (SELECT string_agg(enumlabel, ' ' ORDER BY enumlabel) FROM pg_enum WHERE enumtypid = atttypid)), ' ' ORDER BY attnum)
    || CAST(ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = ${table} UNION SELECT oid FROM pg_trigger WHERE tgrelid = ${table}
      UNION SELECT oid FROM pg_attrdef WHERE adrelid = ${table} ORDER BY 1) AS text))
  FROM pg_attribute WHERE attrelid = ${table} AND attnum > 0 AND NOT attisdropped)`;

const namesOf = (table: string, numbers: string) =>
  raw(`(SELECT json_agg(attname ORDER BY place) FROM unnest(${numbers}) WITH ORDINALITY AS k(number, place)
    JOIN pg_attribute ON attrelid = ${table} AND attnum = number)`);

// Peels domains and one level of array off each column's type, down to a built-in type or an enum.
const COLUMNS = raw(`(
  SELECT json_agg(json_build_object(
    'name', a.attname, 'computed', a.attgenerated <> '', 'alwaysIdentity', a.attidentity = 'a',
    'notNull', a.attnotnull OR (SELECT typnotnull FROM pg_type WHERE oid = a.atttypid),
    'hasDefault', a.atthasdef OR a.attidentity <> '' OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = a.atttypid),
    'fallback', COALESCE((SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum),
      (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = a.atttypid)),
    'isArray', base.is_array, 'typeName', CASE base.typtype WHEN 'c' THEN 'record' ELSE base.typname END, 'modifier', base.modifier,
    'sqlType', format_type(base.oid, -1),
    'labels', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = base.oid),
    'collation', (SELECT collname FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic)
  ) ORDER BY a.attnum)
  FROM pg_attribute a, LATERAL (
    WITH RECURSIVE layer(oid, modifier, is_array, depth) AS (
      SELECT a.atttypid, a.atttypmod, false, 0
      UNION ALL
      SELECT CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.typelem END,
        GREATEST(modifier, t.typtypmod), is_array OR t.typtype <> 'd', depth + 1
      FROM layer JOIN pg_type t USING (oid) WHERE t.typtype = 'd' OR (t.typcategory = 'A' AND NOT is_array))
    SELECT layer.*, typname, typtype FROM layer JOIN pg_type USING (oid) ORDER BY depth DESC LIMIT 1) base
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped)`);

// An index over expressions lists no columns, but depends on them.
const INDEXES = sql`(
  SELECT json_agg(json_build_object('primary', indisprimary, 'columns', ${namesOf(
    'c.oid',
    `CASE WHEN indexprs IS NULL THEN ARRAY(SELECT CAST(k AS int) FROM unnest(indkey) k LIMIT indnkeyatts)
      ELSE ARRAY(SELECT refobjsubid FROM pg_depend WHERE objid = indexrelid AND refobjid = c.oid) END`,
  )})) FROM pg_index WHERE indrelid = c.oid AND indisunique)`;

const FOREIGN_KEYS = sql`(
  SELECT json_agg(json_build_object(
    'name', conname, 'isDeferrable', condeferrable,
    'columns', ${namesOf('conrelid', 'conkey')}, 'parentColumns', ${namesOf('confrelid', 'confkey')},
    'parent', json_build_object('schema', pn.nspname, 'name', p.relname), 'cascades', confdeltype IN ('c', 'n', 'd'),
    'followsKey', confupdtype IN ('c', 'n', 'd')))
  FROM pg_constraint JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
  WHERE conrelid = c.oid AND contype = 'f' AND NOT p.relispartition)`;

// A restore gives out OIDs anew, so the transaction that made the table goes with its OID.
const IDENTITY = raw(
  `concat(c.oid, '.', (SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attname = 'ctid'))`,
);

function description({ schema, name }: TableName): Statement {
  const inSchema =
    schema === undefined ? raw('pg_table_is_visible(c.oid)') : sql`lower(n.nspname) = lower(${schema})`;
  return sql`SELECT ROW_NUMBER() OVER (ORDER BY c.oid) AS n, CAST(json_build_array(CAST(json_build_object(
      'schema', n.nspname, 'name', c.relname, 'columns', ${COLUMNS}, 'indexes', ${INDEXES}, 'foreignKeys', ${FOREIGN_KEYS},
      'referenced', EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid),
      'cascadesKey', EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid AND confupdtype IN ('c', 'n', 'd')),
      'deleteDepth', (SELECT COALESCE(max(CASE WHEN below.oid IS NULL THEN 1 ELSE 2 END), 0) FROM pg_constraint own
        LEFT JOIN pg_constraint below ON below.confrelid = own.conrelid AND below.confdeltype IN ('c', 'n', 'd')
        WHERE own.confrelid = c.oid AND own.confdeltype IN ('c', 'n', 'd')),
      'hasTriggers', (c.relkind = 'r' AND c.relhassubclass) OR EXISTS (SELECT FROM pg_trigger WHERE NOT tgisinternal
        AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
      'identity', ${IDENTITY}, 'fingerprint', ${fingerprintOf(raw('c.oid'))}) AS text)) AS text) AS doc
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(c.relname) = lower(${name}) AND ${inSchema}`;
}

function toColumn(column: CatalogueColumn): TargetColumn {
  const { name, notNull, hasDefault, isArray, typeName, sqlType } = column;
  const type = typeOf(typeName, column.modifier, column.labels);
  return {
    name,
    notNull,
    hasDefault,
    defaultSql:
      column.fallback === null || column.computed
        ? undefined
        : `CAST((${column.fallback}) AS ${sqlType}${isArray ? '[]' : ''})`,
    type: isArray ? { kind: 'list', of: type, nests: true } : type,
    sqlType: isArray ? `${sqlType}[]` : sqlType,
    generated: column.computed,
    isFixed: column.alwaysIdentity,
    collation: typeName === 'citext' ? typeName : (column.collation ?? undefined),
    padded: typeName === 'bpchar' && !isArray,
  };
}

export const catalogue: Catalogue = {
  identityIsUnique: true,
  home: `CAST('' AS text)`,
  now: raw('SELECT CAST(CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS bigint) AS text)'),
  defaultSchemas: raw('SELECT unnest(current_schemas(true))'),
  estimatedRows: (table) =>
    sql`SELECT CAST(reltuples AS text) FROM pg_class WHERE oid = to_regclass(${quotedName(syntax, table)})`,
  async candidates(session, name) {
    const { rows } = await readPage(session, syntax, description(name));
    return rows.map(({ cells: [text] }) => {
      const { columns, indexes, foreignKeys, ...table }: CatalogueTable = JSON.parse(text as string);
      const key = indexes?.find((index) => index.primary)?.columns ?? undefined;
      return {
        ...table,
        key,
        columns: (columns ?? []).map(toColumn),
        uniques: (indexes ?? []).map((index) => index.columns ?? []),
        foreignKeys: foreignKeys ?? [],
      };
    });
  },
  fingerprint: (table) => fingerprintOf(sql`to_regclass(${quotedName(syntax, table)})`),
};
