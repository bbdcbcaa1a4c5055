import type { Syntax } from './dialect.js';
import { quotedName } from './fragments.js';
import type { Table, TableName } from './table.js';

export interface LogColumns {
  readonly key: readonly string[];
  readonly operation: string;
  readonly position: string;
  readonly time: string;
}

/**
 * Each version of each row, from a log table. A version begins no later than the ones after it, so
 * intervals never overlap even when the source's times disagree with its positions.
 */
export function historyViewStatement(
  syntax: Syntax,
  view: TableName,
  log: Table,
  columns: LogColumns,
): string {
  const [operation, position, time] = [columns.operation, columns.position, columns.time].map(syntax.quote);
  const shown = log.columns.map((column) => syntax.quote(column.name)).join(', ');
  const key = columns.key.map(syntax.quote).join(', ');
  // ModifiedOld ends the version before it, which is what closes a key that has changed.
  const order = `PARTITION BY ${key} ORDER BY ${position} DESC, CASE WHEN ${operation} = 'ModifiedOld' THEN 1 ELSE 0 END`;
  return `CREATE OR REPLACE VIEW ${quotedName(syntax, view)} AS
SELECT valid_from, valid_to, is_current, ${shown} FROM (
  SELECT ${shown},
    MIN(${time}) OVER (${order} ROWS UNBOUNDED PRECEDING) AS valid_from,
    MIN(${time}) OVER (${order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS valid_to,
    ROW_NUMBER() OVER (${order}) = 1 AS is_current
  FROM ${quotedName(syntax, log)}
) versions WHERE ${operation} IN ('Added', 'ModifiedNew')`;
}
