import type { SqlParameter } from '@aws-sdk/client-rds-data';
import type { Engine } from '../../../sinks/sql/database.js';
import type { BoundValue, HintedType } from '../backends/backend.js';
import { invalid } from '../service.js';

const maxLength = 65_536;

const comments = String.raw`--[^\n]*|/\*[^]*?\*/`;
const quoted = {
  postgres: String.raw`\b[Ee]'(?:[^'\\]|\\[^]|'')*'|'[^']*'|"[^"]*"`,
  mysql: String.raw`'(?:[^'\\]|\\[^])*'|"(?:[^"\\]|\\[^])*"|\x60[^\x60]*\x60`,
};
const dollarQuoted = String.raw`\$(\w*)\$[^]*?\$\1\$`;

// The service knows dollar quotes when it counts statements, but not when it looks for parameters.
const tokens = (engine: Engine, more: string) => new RegExp(`${quoted[engine]}|${comments}|${more}`, 'g');
const opaque = { postgres: tokens('postgres', dollarQuoted), mysql: tokens('mysql', '#.*') };
const parameters = { postgres: tokens('postgres', '::|:(\\w+)'), mysql: tokens('mysql', '#.*|:(\\w+)') };

export interface ScannedSql {
  /** With the driver's placeholders. */
  readonly text: string;
  /** The parameter that each placeholder takes. */
  readonly names: readonly string[];
}

function checkSql(sql: string | undefined, engine: Engine, isBatch: boolean): asserts sql is string {
  if (!sql) throw invalid('The sql parameter is required.');
  if (sql.length > maxLength) {
    throw invalid(
      `1 validation error detected: Value at 'sql' failed to satisfy constraint: Member must have length less than or equal to ${maxLength}`,
    );
  }
  if (!sql.includes(';')) return;
  const bare = sql.replace(opaque[engine], ' ');
  if (/;\s*\S/.test(bare) || (isBatch && bare.includes(';')))
    throw invalid("Multistatements aren't supported.");
}

/** Rewrites every `:name`, supplied or not, as the service does. */
export function scanSql(sql: string | undefined, engine: Engine, isBatch: boolean): ScannedSql {
  checkSql(sql, engine, isBatch);
  const names: string[] = [];
  const numbers = new Map<string, number>();
  const text = sql.replace(parameters[engine], (token, name: string | undefined) => {
    if (name === undefined) return checkQuoted(token, engine);
    if (engine === 'postgres' && numbers.has(name)) return `$${numbers.get(name)}`;
    numbers.set(name, names.push(name));
    return engine === 'postgres' ? `$${names.length}` : '?';
  });
  return { text, names };
}

/** Nobody has recorded how the service scans these quotes, so SQL that depends on it is refused. */
function checkQuoted(token: string, engine: Engine): string {
  const isUncharted = engine === 'postgres' ? /^e/i.test(token) : /^`|^'.*\\'./s.test(token);
  if (isUncharted && /:\w|\?/.test(token)) {
    throw invalid(
      "The Data API may take a colon or ? for a parameter inside backticks, E'…' or text with \\'.",
    );
  }
  return token;
}

const date = String.raw`\d{4}-\d\d-\d\d`;
const time = String.raw`\d\d:\d\d:\d\d(\.\d{1,6})?`;

const hints: Readonly<Record<string, [HintedType, form?: RegExp]>> = {
  DATE: ['date', new RegExp(`^${date}$`)],
  TIME: ['time', new RegExp(`^${time}$`)],
  TIMESTAMP: ['timestamp', new RegExp(`^${date} ${time}$`)],
  DECIMAL: ['numeric', /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i],
  JSON: ['json'],
  UUID: ['uuid'],
};

export function boundValuesOf(given: readonly SqlParameter[] = []): Map<string, BoundValue> {
  return new Map(given.map((parameter) => [parameter.name ?? '', boundValueOf(parameter)]));
}

function boundValueOf({ name, value, typeHint }: SqlParameter): BoundValue {
  const hint = typeHint && hints[typeHint];
  if (typeHint && !hint) throw invalid(`Unknown type hint for parameter: ${name}`);
  if (value?.stringValue !== undefined) {
    if (hint?.[1]?.test(value.stringValue) === false)
      throw invalid(`Cannot parse ${typeHint} parameter: ${name}`);
    return { type: hint?.[0] ?? 'text', value: value.stringValue };
  }
  if (value?.isNull) return { type: hint?.[0] ?? 'unknown', value: null };
  if (Number.isInteger(value?.longValue)) return { type: 'int8', value: String(value?.longValue) };
  if (value?.doubleValue !== undefined) return { type: 'float8', value: String(value.doubleValue) };
  if (value?.booleanValue !== undefined) return { type: 'bool', value: String(value.booleanValue) };
  if (value?.blobValue !== undefined)
    return { type: 'bytea', value: Buffer.from(String(value.blobValue), 'base64') };
  throw invalid(
    value?.arrayValue ? 'Array parameters are not supported' : `Invalid value for parameter: ${name}`,
  );
}
