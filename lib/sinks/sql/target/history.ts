import { SetupError } from '../../../event/errors.js';
import type { SourceTable } from '../../../event/wa-event.js';
import type { Database } from '../database.js';
import { describe } from '../describe.js';
import type { Syntax } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { quotedName } from '../fragments.js';
import { raw } from '../statement.js';
import type { TableName } from '../table.js';
import type { Binding } from './binding.js';
import { tableNameOf } from './binding.js';
import { sqlSettings } from './columns.js';

/** Makes the mapping's history view, or extends it to columns that the log has gained. */
export async function ensureHistoryView(
  database: Database,
  binding: Binding,
  source: SourceTable,
): Promise<void> {
  const { historyView } = sqlSettings(binding.mapping);
  if (historyView === undefined) return;
  const name = tableNameOf(historyView, source);
  const view = await describe(database, name);
  if (binding.columns.every(({ name }) => view?.columns.some((column) => column.name === name))) return;
  if (!binding.rowKey.length)
    throw new SetupError("historyView needs to know each row's key", 'set keyColumns');
  const dialect = dialectOf(database);
  const statement = raw(viewStatement(dialect, view ?? name, binding));
  await dialect.exclusively(database, (session) => session.query(statement));
}

/**
 * Each version of each row, from a log table. A version begins no later than the ones after it, so
 * intervals never overlap even when the source's times disagree with its positions.
 */
function viewStatement(syntax: Syntax, view: TableName, binding: Binding): string {
  const { target: log, rowKey } = binding;
  const quoted = (index = -1) => syntax.quote(binding.nameOf(index));
  const [operation, position, time] = (['operation', 'position', 'eventTime'] as const).map((role) =>
    quoted(binding.ownIndex(role)),
  );
  const shown = log.columns.map((column) => syntax.quote(column.name)).join(', ');
  const key = rowKey.map(quoted).join(', ');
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
