import { SetupError } from '../../../event/errors.js';
import type { Route } from '../../sink.js';
import type { Database } from '../database.js';
import { describe } from '../describe.js';
import { dialectOf } from '../dialects.js';
import { historyViewStatement } from '../history-view.js';
import { raw } from '../statement.js';
import type { Table } from '../table.js';
import type { Binding } from './binding.js';
import { type OwnRole, sqlSettings, tableNameOf } from './own-columns.js';

/** Makes the mapping's history view, or extends it to columns that the log has gained. */
export async function ensureHistoryView(
  database: Database,
  route: Route,
  binding: Binding,
  log: Table,
): Promise<void> {
  const { historyView } = sqlSettings(route.mapping);
  if (historyView === undefined) return;
  const name = tableNameOf(historyView, route.table);
  const view = await describe(database, name);
  if (log.columns.every(({ name }) => view?.columns.some((column) => column.name === name))) return;
  const nameAt = (index = -1) => binding.columns[index]?.name ?? '';
  const own = (role: OwnRole) => nameAt(binding.own.find((each) => each.role === role)?.index);
  if (!binding.rowKey.length)
    throw new SetupError("historyView needs to know each row's key", 'set keyColumns');
  const columns = {
    key: binding.rowKey.map(nameAt),
    operation: own('operation'),
    position: own('position'),
    time: own('eventTime'),
  };
  const dialect = dialectOf(database);
  const statement = raw(historyViewStatement(dialect, view ?? name, log, columns));
  await dialect.exclusively(database, (session) => session.query(statement));
}
