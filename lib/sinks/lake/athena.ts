import type { Type } from '../../event/schema.js';
import { fileType, type LakeColumn } from './columns.js';
import { type QueryEngine, quoteName, quoteText } from './views.js';

const MAX_TYPE_LENGTH = 131_072;
/** Enough for a longer chain than a worker's memory could hold. */
const DOUBLINGS = 26;
const ENDLESS_MOVES =
  "a row's key changes form a loop, which this view cannot follow; query it in DuckDB with tailrace views";

/** The SQL of Athena, which is built on Trino. The columns of `relation` are of their `storedType`. */
export function athena(relation: string): QueryEngine {
  return { relation, canRead: athenaCanRead, microseconds: (sql) => sql, quote, show, origins, fromHex };
}

const fromHex = (sql: string) => `from_base(${sql}, 16)`;

/** Glue has names in lower case, and Trino would not match `İ` with its lower case, which is two characters. */
const quote = (name: string) => quoteName(name.toLowerCase());

/** Tables are declared in Hive's type names, and views in Trino's. */
const SCALARS: Partial<Record<Type['kind'], readonly [hive: string, trino: string]>> = {
  boolean: ['boolean', 'boolean'],
  int: ['int', 'integer'],
  long: ['bigint', 'bigint'],
  float: ['float', 'real'],
  double: ['double', 'double'],
  date: ['date', 'date'],
  datetime: ['timestamp', 'timestamp'],
  timestamp: ['timestamp', 'timestamp'],
  binary: ['binary', 'varbinary'],
};

export function hiveType(type: Type): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale ?? 0})`;
  if (type.kind === 'list') return `array<${hiveType(type.of)}>`;
  if (type.kind !== 'struct') return SCALARS[type.kind]?.[0] ?? 'string';
  return `struct<${type.fields.map((each) => `${each.name.toLowerCase()}:${hiveType(each.type)}`).join(',')}>`;
}

export function trinoType(type: Type): string {
  if (type.kind === 'decimal') return hiveType(type);
  if (type.kind === 'list') return `array(${trinoType(type.of)})`;
  if (type.kind !== 'struct') return SCALARS[type.kind]?.[1] ?? 'varchar';
  return `row(${type.fields.map((each) => `${quote(each.name)} ${trinoType(each.type)}`).join(',')})`;
}

function hasPlainFields(type: Type): boolean {
  if (type.kind === 'list') return hasPlainFields(type.of);
  if (type.kind !== 'struct') return true;
  const isDistinct = new Set(type.fields.map(({ name }) => name.toLowerCase())).size === type.fields.length;
  return isDistinct && type.fields.every((each) => /^[\w.]+$/.test(each.name) && hasPlainFields(each.type));
}

/** One type that Athena cannot parse would make the whole table unreadable. */
export function athenaCanRead({ type }: LakeColumn): boolean {
  return hasPlainFields(type) && hiveType(fileType(type)).length <= MAX_TYPE_LENGTH;
}

const isTimestamp = ({ kind }: Type) => kind === 'timestamp' || kind === 'datetime';

function holdsTimestamp(type: Type): boolean {
  if (type.kind === 'list') return holdsTimestamp(type.of);
  return type.kind === 'struct' ? type.fields.some((each) => holdsTimestamp(each.type)) : isTimestamp(type);
}

/**
 * Trino rounds a timestamp to the millisecond as it reads the file, which can carry it into the next day or
 * year. So the files are declared to hold counts of microseconds, and the views cut those down.
 */
export function storedType(type: Type): Type {
  if (type.kind === 'list') return { kind: 'list', of: storedType(type.of) };
  if (type.kind !== 'struct') return isTimestamp(type) ? { kind: 'long' } : type;
  return { kind: 'struct', fields: type.fields.map(({ name, type }) => ({ name, type: storedType(type) })) };
}

/** The cast gives back the names of a struct's fields. */
function show(sql: string, type: Type): string {
  return holdsTimestamp(type) ? `CAST(${withTimestamps(sql, type)} AS ${trinoType(type)})` : sql;
}

function withTimestamps(sql: string, type: Type): string {
  if (!holdsTimestamp(type)) return sql;
  if (type.kind === 'list') return `transform(${sql}, item -> ${withTimestamps('item', type.of)})`;
  if (type.kind === 'struct') {
    const fields = type.fields.map((each, index) => withTimestamps(`${sql}[${index + 1}]`, each.type));
    return `IF(${sql} IS NOT NULL, ROW(${fields.join(', ')}))`;
  }
  // Dividing integers would round times before 1970 up.
  const milliseconds = `CAST(floor(${sql} * DECIMAL '0.001') AS bigint)`;
  return `TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL '0.001' SECOND * ${milliseconds}`;
}

/**
 * Trino plans a recursive query as a copy for each level, and allows ten. Instead, a map takes each life to
 * its parent, and each look-up of the map in itself doubles how far back it reaches.
 */
const origins = (moves: string) => `SELECT life, origin
FROM (
  SELECT reduce(
    sequence(1, ${DOUBLINGS}),
    map_agg(life, parent),
    (back, doubling) -> transform_values(back, (heir, ancestor) -> coalesce(element_at(back, ancestor), ancestor)),
    back -> transform_values(back, (heir, ancestor) ->
      IF(element_at(back, ancestor) IS NULL, ancestor, fail(${quoteText(ENDLESS_MOVES)})))
  ) AS origins
  FROM ${moves}
) AS chains CROSS JOIN UNNEST(origins) AS links (life, origin)`;
