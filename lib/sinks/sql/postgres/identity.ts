import { pick } from '../../state/change.js';
import { cellValue, keyMatch, quotedName } from '../fragments.js';
import { raw, type Statement, sql } from '../statement.js';
import type { TableLayout } from '../write/edit.js';
import type { Step } from '../write/steps.js';
import { stepStatements } from './statements.js';
import { syntax } from './syntax.js';

/** PostgreSQL's own SQLSTATE for a value given to a column that is always generated. */
const GENERATED_ALWAYS = '428C9';

/**
 * No UPDATE can give an always-generated identity the source's number. So before `step`, a row that holds
 * another is taken out and put back with it, unless a foreign key could act on that.
 */
export function renumbering(layout: TableLayout, step: Step): Statement[] {
  const { columns, target } = layout;
  const fixed = step.columns.filter((index) => columns[index]?.isFixed && !step.key.includes(index));
  if (fixed.length === 0 || step.kind === 'append') return [];
  const numbers = new Map(
    pick(columns, fixed).map((column, place) => [
      syntax.quote(column.name),
      cellValue(syntax, column, step.key.length + place),
    ]),
  );
  const differs = `(${Array.from(numbers, ([name, number]) => `t.${name} <> ${number}`).join(' OR ')})`;
  const only = { kind: 'delete', columns: [...step.key, ...fixed], optional: [], reset: [] } as const;
  const removal = stepStatements(layout, { ...step, ...only }).statement;
  if (target.referenced) {
    const isOther = `${keyMatch(syntax, pick(columns, step.key))} AND ${differs}`;
    return [sql`${removal} ${raw(`AND CASE WHEN ${isOther} THEN tailrace.fail('${GENERATED_ALWAYS}') END`)}`];
  }
  const names = target.columns.flatMap(({ name, generated }) => (generated ? [] : syntax.quote(name)));
  const values = names.map((name) =>
    numbers.has(name) ? `COALESCE(${numbers.get(name)}, t.${name})` : `t.${name}`,
  );
  const insert = `INSERT INTO ${quotedName(syntax, target)} (${names.join(', ')}) OVERRIDING SYSTEM VALUE`;
  return [
    sql`WITH gone AS (${removal} ${raw(`AND ${differs} RETURNING ${values.join(', ')}) ${insert}`)} SELECT * FROM gone`,
  ];
}
