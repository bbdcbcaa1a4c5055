import { groupBy } from '../../event/collections.js';
import { FORMAT_VERSION, formatOf } from '../../sinks/sql/bookkeeping/tables.js';
import type { Session } from '../../sinks/sql/database.js';
import { describe } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import {
  type DatabaseUser,
  type Inspector,
  type Need,
  READ_AND_WRITE,
  type Use,
} from '../../sinks/sql/inspector.js';
import { mysqlInspector } from '../../sinks/sql/mysql/inspector.js';
import { postgresInspector } from '../../sinks/sql/postgres/inspector.js';
import { tableNameOf } from '../../sinks/sql/target/binding.js';
import { sqlSettings } from '../../sinks/sql/target/columns.js';
import type { LocatedTarget } from '../../sinks/sql/target/targets.js';

export function inspectorOf({ engine }: Session): Inspector {
  return { postgres: postgresInspector, mysql: mysqlInspector }[engine];
}

/** What the database user must hold to write these tables and the bookkeeping, once for each object. */
export async function needsOf(session: Session, targets: readonly LocatedTarget[]): Promise<Need[]> {
  const inspector = inspectorOf(session);
  const needs: Need[] = [];
  for (const target of targets) {
    for (const use of await usesOf(session, target)) needs.push(...(await inspector.needsOf(session, use)));
  }
  const exists = (await session.query(dialectOf(session).findBookkeeping)).length > 0;
  // A user who may not read its format is told of that grant first.
  const format = exists ? await formatOf(session).catch(() => FORMAT_VERSION) : undefined;
  needs.push(...(await inspector.bookkeepingNeeds(session, format)));
  return Array.from(groupBy(needs, ({ kind, on }) => JSON.stringify([kind, on])).values(), (same) => ({
    ...(same[0] as Need),
    privileges: [...new Set(same.flatMap(({ privileges }) => privileges))],
  }));
}

/** The part of those needs that the session's user does not hold yet. */
export async function lackingNeeds(
  session: Session,
  targets: readonly LocatedTarget[],
  login: DatabaseUser,
): Promise<Need[]> {
  const lacking: Need[] = [];
  for (const need of await needsOf(session, targets)) {
    const privileges = await inspectorOf(session).lacking(session, need, login);
    if (privileges.length) lacking.push({ ...need, privileges });
  }
  return lacking;
}

async function usesOf(session: Session, { route, name, found }: LocatedTarget): Promise<Use[]> {
  const { mode, create, softDelete, historyView } = sqlSettings(route.mapping);
  const privileges =
    mode === 'log'
      ? ['INSERT', ...(historyView ? ['SELECT'] : [])]
      : READ_AND_WRITE.filter((privilege) => !softDelete || privilege !== 'DELETE');
  const table: Use = { name, found, privileges, creates: create ? 'table' : undefined };
  if (historyView === undefined) return [table];
  const view = tableNameOf(historyView, route.table);
  return [table, { name: view, found: await describe(session, view), privileges: [], creates: 'view' }];
}
