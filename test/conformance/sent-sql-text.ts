// Turns a call to the Data API into text that a person can review, and that is the same on every run.
import { unpackTimes } from '../../lib/sinks/sql/bookkeeping/packing.js';
import type { Call } from '../../lib/testing/index.js';

interface Statement {
  readonly title?: string;
  readonly text: string;
  /** By their placeholders in the text. */
  readonly values: [name: string, value: string][];
}

/** One step of `tailrace.run`: whether it claims, its text, its values in two arrays, and its shortcut. */
const STEP =
  /\((true|false),(:p\d+),(NULL|ARRAY\[[^\]]*\]),(NULL|ARRAY\[[^\]]*\]),(NULL|ARRAY\[[^\]]*\]),(\d+)\),?/g;

/** A call's statement, then those that travel in its parameters. */
function statementsOf(sql: string, parameters: any[] = []): Statement[] {
  const values = new Map<string, string>(
    parameters.map(({ name, value }) => [`:${name}`, value.stringValue]),
  );
  const take = (names: string) =>
    (names.match(/:p\d+/g) ?? []).map((name) => {
      const value = values.get(name) as string;
      values.delete(name);
      return value;
    });
  const steps: Statement[] = [];
  let count = 0;
  const text = sql.replace(STEP, (_, claims, statement, first, rest, shortcut, rows) => {
    const number = ++count;
    for (const text of take(shortcut))
      steps.push({
        title: `step ${number}, by its shortcut, until ${rows} rows are written`,
        text,
        values: [],
      });
    steps.push({
      title: `step ${number}${claims === 'true' ? ', which claims' : ''}`,
      text: take(statement)[0],
      values: [
        ...take(first).map((value, index) => [`$${index + 3}`, value]),
        ...take(rest).map((value, index) => [`$2[${index + 1}]`, value]),
      ] as Statement['values'],
    });
    return ` /* step ${number} */`;
  });
  return [{ text, values: [...values] }, ...steps];
}

const WIDTH = 110;
const CLAUSE =
  /(?<!LEFT|DO|KEY|FOR|THEN) (?=(?:SELECT|INSERT|UPDATE|DELETE|FROM|WHERE|ON CONFLICT|ON DUPLICATE|RETURNING|UNION|ORDER BY|VALUES|(?:LEFT |STRAIGHT_)?JOIN) )|(?<=\*\/) (?!\/\* step)/;

/** Breaks after a comma, or before a word that joins conditions. */
function wrap(clause: string, indent: string): string[] {
  const lines = [indent];
  for (const piece of clause.split(/(?<=, )|(?<= )(?=(?:AND|OR|WHEN|ELSE) )/)) {
    const line = lines[lines.length - 1];
    if (line.trim() && line.length + piece.length > WIDTH) lines.push(`${indent}    `);
    lines[lines.length - 1] += piece;
  }
  return lines.map((line) => line.trimEnd());
}

/** A line for each clause, indented by the brackets that are open. A routine's body stays as it was written. */
function layOut(text: string): string {
  if (text.includes('$$') || text.length <= WIDTH) return text;
  let depth = 0;
  const clauses = text.replace(/\s+/g, ' ').trim().split(CLAUSE);
  return clauses
    .flatMap((clause) => {
      const lines = wrap(clause, '  '.repeat(Math.max(depth, 0)));
      depth += clause.split('(').length - clause.split(')').length;
      return lines;
    })
    .join('\n');
}

function steadyValue(value: string, name: string, text: string) {
  if (text.includes(`, '') <> ${name} `)) return '<the fingerprint of the table>';
  if (text.includes('table_identity') && /^\d+\.\d+$/.test(value)) return '<the identity of the table>';
  const isNow = (seconds: number) => Math.abs(seconds - Date.now() / 1000) < 3600;
  if (/^\d{10}$/.test(value) && isNow(Number(value))) return '<now>';
  if (/^\d{18,19}$/.test(value) && isNow(unpackTimes(value).writtenAt)) return '<now, packed>';
  return /\btoken\b/.test(text) && /^\d{11,15}$/.test(value) ? '<a random token>' : value;
}

function textOf({ title, text, values }: Statement) {
  const shown = values.map(([name, value]) => `--   ${name} = '${steadyValue(value, name, text)}'`);
  return [...(title ? [`-- ${title}`] : []), `${layOut(text)};`, ...shown].join('\n');
}

export function textOfCall({ operation, input }: Call): string {
  if (!input.sql) return `-- ${operation}`;
  // MySQL's name for MariaDB's collation.
  const sql = String(input.sql).replaceAll('utf8mb4_0900_bin', 'utf8mb4_nopad_bin');
  return statementsOf(sql, input.parameters as any[])
    .map(textOf)
    .join('\n\n');
}
