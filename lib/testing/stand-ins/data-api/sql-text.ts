import type { Engine } from '../../../sinks/sql/database.js';
import { invalid } from '../aws-error.js';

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

export function checkSql(sql: string | undefined, engine: Engine, isBatch: boolean): asserts sql is string {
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
export function scanSql(sql: string, engine: Engine): ScannedSql {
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
