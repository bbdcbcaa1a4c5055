import { coerce } from '../../../event/coerce.js';
import { parseJson, toText } from '../../../event/json.js';
import type { Type } from '../../../event/schema.js';
import { asBuffer, isList, Json, type Value } from '../../../event/value.js';
import type { Syntax, TextColumn } from '../dialect.js';
import { join, raw, type Statement, sql } from '../statement.js';

const MAX_NAME_BYTES = 63;
/** More columns than this travel in one parameter, since a statement can name only so many. */
const MAX_SEPARATE_COLUMNS = 12;

export const syntax: Syntax = {
  quote: (name) => `"${name.replaceAll('"', '""')}"`,
  nameProblem: (name) =>
    name === '' || name.includes('\0') || Buffer.byteLength(name) > MAX_NAME_BYTES
      ? `PostgreSQL names take 1 to ${MAX_NAME_BYTES} bytes, none of them NUL`
      : /^(?:[cx]m(?:in|ax)|ctid|tableoid)$/.test(name)
        ? 'PostgreSQL keeps that name for a system column'
        : undefined,
  own: (table) => `tailrace.${table}`,
  rows(columns) {
    const parts = columns.map(joined);
    const isWide = columns.length > MAX_SEPARATE_COLUMNS;
    const cells = parts.map(
      ({ text, split }, place) =>
        sql`unnest(${split(isWide ? raw(`texts[${place + 1}]`) : text)}) AS ${raw(`c${place}`)}`,
    );
    const from = isWide
      ? sql` FROM (SELECT ${arrayOf(parts.map(({ text }) => text))} AS texts OFFSET 0) AS packed`
      : raw('');
    return sql`(SELECT ${join(cells)}, generate_series(CAST(1 AS bigint), ${raw(String(columns[0]?.length ?? 0))}) AS n${from}) AS r`;
  },
  lookupJoin: 'JOIN',
  // Left to itself, the planner hashes a table of some 100,000 rows anew for each page of keys.
  indexed: (table, match, columns = '*') =>
    `LATERAL (SELECT ${columns} FROM ${table} t WHERE ${match} OFFSET 0) t ON TRUE`,
  lines: (text) => `string_agg(${text}, chr(10))`,
  latest: '',
  pinned: (verb) => verb,
  orSkip: () => 'ON CONFLICT DO NOTHING',
  bigint: 'bigint',
  concat: (first, second) => sql`(${first} || ${second})`,
  deleteFrom: (table) => `DELETE FROM ${table} t`,
  fromHex: (text) => sql`decode(${text}, 'hex')`,
  toHex: (bytes) => `encode(${bytes}, 'hex')`,
  keyFromHex: (text) => sql`CAST(${text} AS uuid)`,
  keyToHex: (key) => `encode(uuid_send(${key}), 'hex')`,
  asJson: (text) => sql`CAST(${text} AS jsonb)`,
  cast: ({ type, sqlType }, text) =>
    type.kind === 'binary' ? `decode(${text}, 'base64')` : `CAST(${text} AS ${sqlType})`,
  equals: (_, stored, value) => `${stored} = ${value}`,
  matches: ({ collation }, stored, value) =>
    collation
      ? `${stored} = ${value} AND CAST(${stored} AS text) COLLATE "C" = CAST(${value} AS text)`
      : `${stored} = ${value}`,
  textOf({ type }, stored) {
    const native = type.kind === 'string' && type.native;
    if (native === 'money') return `CAST(CAST(${stored} AS numeric) AS text)`;
    const isCast =
      type.kind === 'json' || (type.kind === 'string' && native !== 'inet' && native !== 'hstore');
    if (isCast) return `CAST(${stored} AS text)`;
    // JSON's spellings do not depend on the connection's settings, and add no mask to an address.
    return `(to_json(${stored}) #>> '{}')`;
  },
  jsonArray: (texts) => `CAST(array_to_json(ARRAY[${texts.join(', ')}]) AS text)`,
  result: (text) => text,
  valueOf: ({ type }, text) => read(type, type.kind === 'list' ? parseJson(text) : text),
  encoder({ type }) {
    if (type.kind === 'float' || type.kind === 'double')
      return (value) => (Object.is(value, -0) ? '-0' : toText(value));
    if (type.kind !== 'list') return toText;
    return (list) => (isList(list) ? arrayLiteral(list, type.of) : toText(list));
  },
};

function read(type: Type, value: Value): Value {
  if (type.kind === 'string') return value;
  if (type.kind === 'list' && isList(value)) {
    return value.map((each) =>
      type.of.kind === 'json' || each === null ? each : read(isList(each) ? type : type.of, each),
    );
  }
  if (type.kind === 'json') return new Json(value as string);
  if (type.kind === 'binary') return Buffer.from((value as string).slice(2), 'hex');
  return coerce(value, type);
}

const SEPARATORS = [...'|,^`\t'];

/**
 * A column as one text, split on a character that it lacks. That needs no quoting, and PostgreSQL
 * reads it three times as fast as an array literal.
 */
function joined(cells: TextColumn) {
  let [separator, none, text] = [SEPARATORS[0] as string, '', cells.join(SEPARATORS[0])];
  // An empty text would split into no cells.
  const isBlank = cells.length === 1 && cells[0] === '';
  const hasEmpty = cells.includes('');
  if (hasEmpty || countOf(separator, text) >= cells.length) {
    const all = cells.join('');
    separator = unusedCharacter(all);
    none = hasEmpty ? unusedCharacter(all + separator) : '';
    text = (none ? cells.map((cell) => cell ?? none) : cells).join(separator);
  }
  return {
    text,
    split: (from: string | Statement) =>
      isBlank ? raw(`ARRAY['']`) : sql`string_to_array(${from}, ${raw(`'${separator}', '${none}'`)})`,
  };
}

function countOf(character: string, text: string): number {
  let count = 0;
  for (let at = text.indexOf(character); at >= 0; at = text.indexOf(character, at + 1)) count++;
  return count;
}

export function arrayOf(cells: TextColumn): Statement {
  const { text, split } = joined(cells);
  return split(text);
}

function unusedCharacter(text: string): string {
  const plain = SEPARATORS.find((each) => !text.includes(each));
  if (plain) return plain;
  // A request is too short to hold every character of the planes that follow.
  const used = new Set(text);
  let code = 0xe000;
  while (used.has(String.fromCodePoint(code))) code++;
  return String.fromCodePoint(code);
}

const NEEDS_QUOTES = /[{}",\\]|^\s|\s$|^$|^null$/i;

function arrayLiteral(list: readonly Value[], type: Type): string {
  const spelt = list.map((value) => {
    if (value === null) return 'NULL';
    if (isList(value) && type.kind !== 'json') return arrayLiteral(value, type);
    const text = value instanceof Uint8Array ? `\\x${asBuffer(value).toString('hex')}` : toText(value);
    return NEEDS_QUOTES.test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : text;
  });
  return `{${spelt.join(',')}}`;
}
