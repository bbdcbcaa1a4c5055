import type { Cells } from '../state/change.js';
import { pick } from '../state/change.js';
import type { Syntax, TextColumn } from './dialect.js';
import { raw, type Statement, sql } from './statement.js';
import type { TableName, TargetColumn } from './table.js';
import { GIVEN, presenceOf, RESET } from './write/edit.js';
import type { Step } from './write/steps.js';

export function quotedName(syntax: Syntax, { schema, name }: TableName): string {
  return schema ? `${syntax.quote(schema)}.${syntax.quote(name)}` : syntax.quote(name);
}

export function bigint(syntax: Syntax, value: number | string | Statement): Statement {
  return sql`CAST(${typeof value === 'number' ? String(value) : value} AS ${raw(syntax.bigint)})`;
}

/** SQL for how often erasures have been added to the bookkeeping. `lock` ends the read. */
export function erasureCount(syntax: Syntax, lock = ''): Statement {
  return raw(`COALESCE((SELECT number FROM ${syntax.own('meta')} WHERE name = 'erasures'${lock}), 0)`);
}

export function textColumns(rows: readonly Cells[], indexes: readonly number[]): TextColumn[] {
  const columns = indexes.map(() => new Array<string | null>(rows.length));
  // Row by row, as they lie in memory.
  for (let row = 0; row < rows.length; row++) {
    for (let place = 0; place < indexes.length; place++) {
      const cell = rows[row]?.[indexes[place] as number];
      (columns[place] as (string | null)[])[row] = typeof cell === 'boolean' ? null : (cell ?? null);
    }
  }
  return columns;
}

/** SQL for the value of a cell that travels in column `place` of `r`. */
export function cellValue(syntax: Syntax, column: TargetColumn, place: number): string {
  if (!column.isRowIndex) return syntax.cast(column, `r.c${place}`);
  return `(SELECT row_index FROM ${syntax.own('row_indexes')} WHERE source_row = r.c${place}${syntax.latest})`;
}

/** SQL that is true when the row `t` has the key that the first columns of `r` hold. */
export function keyMatch(syntax: Syntax, key: readonly TargetColumn[]): string {
  return key
    .map((column, place) =>
      syntax.matches(column, `t.${syntax.quote(column.name)}`, cellValue(syntax, column, place)),
    )
    .join(' AND ');
}

/** The pieces from which a dialect builds a step's statement. The key's columns travel first. */
export function stepFragments(syntax: Syntax, columns: readonly TargetColumn[], step: Step) {
  const indexes = [...step.key, ...step.columns.filter((index) => !step.key.includes(index))];
  const given = pick(columns, indexes);
  const data = textColumns(step.rows, indexes);
  const presence = `r.c${data.length}`;
  const flags = new Map(step.optional.map((index, place) => [index, `SUBSTR(${presence}, ${place + 1}, 1)`]));
  if (flags.size)
    data.push(step.rows.map((cells) => step.optional.map((index) => presenceOf(cells[index])).join('')));
  const names = given.map((column) => syntax.quote(column.name));
  const cells = given.map((column, place) => {
    const [name, value] = [names[place] as string, cellValue(syntax, column, place)];
    const flag = flags.get(indexes[place] as number);
    if (!flag) return { name, inserted: value, updated: value };
    const { defaultSql } = column;
    const choice = `CASE ${flag} WHEN '${GIVEN}' THEN ${value}`;
    return {
      name,
      inserted: defaultSql ? `${choice} ELSE ${defaultSql} END` : value,
      updated: `${choice} ${defaultSql ? `WHEN '${RESET}' THEN ${defaultSql} ` : ''}ELSE t.${name} END`,
    };
  });
  const resets = pick(columns, step.reset).flatMap(({ name, isFixed }) =>
    isFixed ? [] : syntax.quote(name),
  );
  return {
    data,
    names,
    values: cells.map(({ inserted }) => inserted),
    match: keyMatch(syntax, pick(columns, step.key)),
    /** The SET list, with `prefix` before each column's name. Empty when rows hold only their key. */
    assignments: (prefix: string) =>
      [
        ...cells
          .filter((_, place) => place >= step.key.length && !given[place]?.isFixed)
          .map(({ name, updated }) => `${prefix}${name} = ${updated}`),
        ...resets.map((name) => `${prefix}${name} = DEFAULT`),
      ].join(', '),
  };
}
