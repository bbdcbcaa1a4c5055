import { asCatalogued, coerce } from '../../../event/coerce.js';
import { Decimal } from '../../../event/decimal.js';
import { BadRecord, unlessBad } from '../../../event/errors.js';
import { escapeSurrogates, parseJson, toText } from '../../../event/json.js';
import { isList, isStruct, Json, type Value } from '../../../event/value.js';
import type { Syntax } from '../dialect.js';
import { raw, sql } from '../statement.js';
import type { TargetColumn } from '../table.js';

const MAX_NAME_LENGTH = 64;
const SQL_MODE = 'STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO';

const bytesOf = (text: string) => `CAST(CONVERT(${text} USING utf8mb4) AS BINARY)`;

/** SQL for a value that compares as the column's own do. */
export const collated = ({ collation }: TargetColumn, value: string) =>
  collation ? `CONVERT(${value} USING ${collation.split('_')[0]}) COLLATE ${collation}` : value;

export const syntax: Syntax = {
  quote: (name) => `\`${name.replaceAll('`', '``')}\``,
  // The Data API may take a colon or a question mark in a name for a parameter.
  nameProblem: (name) =>
    name === '' || name.length > MAX_NAME_LENGTH || /[\0:?\ud800-\udfff]|\s$/.test(name)
      ? `MySQL names take 1 to ${MAX_NAME_LENGTH} characters, with no NUL, emoji, colon, question mark or final space`
      : undefined,
  own: (table) => `tailrace_${table}`,
  rows(columns) {
    const rows = (columns[0] ?? []).map((_, row) => columns.map((column) => column[row]));
    // Text of any length, since JSON_TABLE would cut or null a value that did not fit its type.
    const cells = columns.map(
      (_, place) => `c${place} LONGTEXT CHARACTER SET utf8mb4 PATH '$[${place}]' ERROR ON ERROR`,
    );
    // A utf8mb3 connection cannot carry four-byte characters, but it can carry JSON's escapes for them.
    // MariaDB reads those into the document's own character set, hence CONVERT.
    const json = escapeSurrogates(JSON.stringify(rows));
    const table = sql`JSON_TABLE(CONVERT(${json} USING utf8mb4), '$[*]' COLUMNS (${raw([...cells, 'n FOR ORDINALITY'].join(', '))}))`;
    // MySQL refuses a locking read whose own FROM names a JSON_TABLE.
    return sql`(SELECT * FROM ${table} AS j) AS r`;
  },
  lookupJoin: 'STRAIGHT_JOIN',
  indexed: (table, match) => `${table} t ON ${match}`,
  latest: ' LOCK IN SHARE MODE',
  // MariaDB runs the first comment and MySQL the second, so neither needs a call to SET.
  pinned: (verb) =>
    `/*M! SET STATEMENT time_zone='+00:00', sql_mode='${SQL_MODE}' FOR */ ${verb} /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='${SQL_MODE}') */`,
  orSkip: (column) => `ON DUPLICATE KEY UPDATE ${column} = ${column}`,
  bigint: 'SIGNED',
  concat: (first, second) => sql`CONCAT(${first}, ${second})`,
  deleteFrom: (table) => `DELETE t FROM ${table} t`,
  fromHex: (text) => sql`UNHEX(${text})`,
  toHex: (bytes) => `HEX(${bytes})`,
  keyFromHex: (text) => syntax.fromHex(text),
  keyToHex: (key) => syntax.toHex(key),
  asJson: (text) => text,
  cast({ type, sqlType, padded }, text) {
    if (type.kind === 'binary')
      return padded ? `CAST(FROM_BASE64(${text}) AS BINARY(${type.maxBytes}))` : `FROM_BASE64(${text})`;
    if (type.kind === 'bits') return `CAST(CONV(${text}, 2, 10) AS UNSIGNED)`;
    return /^(?:TEXT|SET|JSON)$/.test(sqlType) ? text : `CAST(${text} AS ${sqlType})`;
  },
  equals: (column, stored, value) => `${stored} = ${collated(column, value)}`,
  matches(column, stored, value) {
    const equal = syntax.equals(column, stored, value);
    if (!column.collation) return equal;
    return `${equal} AND ${bytesOf(stored)} = ${bytesOf(column.padded ? `RTRIM(${value})` : value)}`;
  },
  textOf({ type }, stored) {
    if (type.kind === 'binary') return `TO_BASE64(${stored})`;
    if (type.kind === 'bits') return `BIN(${stored} + 0)`;
    // A FLOAT prints only six digits.
    return `CONVERT(${type.kind === 'float' ? `CAST(${stored} AS DOUBLE)` : stored} USING utf8mb4)`;
  },
  // CONCAT keeps MariaDB from nesting text that it knows to be JSON, and CONVERT keeps MySQL from
  // spelling a binary string in base64.
  jsonArray: (texts) =>
    `CONVERT(JSON_ARRAY(${texts.map((text) => `CONCAT('', CONVERT(${text} USING utf8mb4))`).join(', ')}) USING utf8mb4)`,
  // Text would be converted to the connection's character set, with `?` for what that lacks.
  result: (text) => `CAST(${text} AS BINARY)`,
  valueOf({ type }, text) {
    if (type.kind === 'string') return text;
    if (type.kind === 'binary') return Buffer.from(text, 'base64');
    return type.kind === 'json' ? new Json(text) : coerce(text, type);
  },
  encoder(column) {
    const members = column.type.kind === 'string' && column.type.members;
    if (members) return (value) => encodeSet(members, toText(value));
    if (column.sqlType === 'JSON') return (value) => encodeBinaryJson(toText(value));
    return column.type.kind === 'timestamp' ? (value) => toText(value).replace(/Z$/, '') : toText;
  },
};

/** Takes a list or comma-separated text, and gives the members in the order that MySQL keeps. */
function encodeSet(members: readonly string[], text: string): string {
  const parsed = text.startsWith('[') ? unlessBad(() => parseJson(text)) : undefined;
  const listed = new Set((isList(parsed) ? parsed : text.split(',')).filter((member) => member !== ''));
  const placeOf = (member: Value) =>
    typeof member === 'string'
      ? Math.max(members.indexOf(member), members.indexOf(asCatalogued(member)))
      : -1;
  if ([...listed].some((member) => placeOf(member) < 0)) {
    throw new BadRecord("the value has a member that the column's SET lacks", 'add the member');
  }
  return [...listed].sort((a, b) => placeOf(a) - placeOf(b)).join(',');
}

/** MySQL's JSON type holds a number as a 64-bit integer or a double, and rounds any other. */
function encodeBinaryJson(text: string): string {
  if (hasLongNumber(parseJson(text))) {
    throw new BadRecord(
      "the document has a number that MySQL's JSON type would round",
      'use a LONGTEXT column',
    );
  }
  return text;
}

function hasLongNumber(value: Value): boolean {
  if (isList(value) || isStruct(value)) return Object.values(value).some(hasLongNumber);
  if (!(value instanceof Decimal)) return false;
  if (value.scale === 0 && BigInt(value.text) >= -(2n ** 63n) && BigInt(value.text) < 2n ** 64n) return false;
  const double = Number(value.text);
  return !Number.isFinite(double) || Decimal.from(double).canonical() !== value.canonical();
}
