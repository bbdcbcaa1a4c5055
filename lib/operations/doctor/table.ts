import type { Diagnosis } from '../../event/errors.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import type { Session } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { quotedName } from '../../sinks/sql/fragments.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
import type { OwnRole } from '../../sinks/sql/target/columns.js';
import { findTableColumn, ownColumns, sqlSettings } from '../../sinks/sql/target/columns.js';
import { inspectorOf } from '../plan/grants.js';
import type { Finding } from './finding.js';
import { findingsOf } from './finding.js';

const listed = (columns: readonly string[]) => `(${columns.join(', ')})`;

/** What the table's own keys, indexes and rules would do to the mapping's writes. */
export async function checkTable(session: Session, route: Route, table: Table): Promise<Finding[]> {
  const isLog = sqlSettings(route.mapping).mode === 'log';
  const hazard = await inspectorOf(session).hazardOf(session, table);
  const subject = `table ${displayName(table)}`;
  const cascades = table.foreignKeys
    .filter(({ cascades }) => cascades)
    .map(({ columns, parent }) => ({
      problem: `a delete in "${displayName(parent)}" cascades to its foreign key ${listed(columns)}, and the ledger does not see those changes`,
      remedy: 'make it ON DELETE NO ACTION',
    }));
  const triggers = table.hasTriggers && {
    problem: 'it has triggers, which may see changes twice, merged or out of order',
    remedy: 'make them safe to repeat, or drop them',
  };
  return [
    ...findingsOf('error', subject, ...(isLog ? logUniques(route, table) : [])),
    ...findingsOf(
      'warning',
      subject,
      hazard,
      ...(isLog ? [] : await replicaKeys(session, route, table)),
      ...cascades,
      triggers,
    ),
  ];
}

function inTable(wanted: readonly (string | undefined)[], table: Table): string[] {
  return wanted.flatMap((name) => (name && findTableColumn(table, name)?.name) || []);
}

async function replicaKeys(session: Session, { mapping, events }: Route, table: Table): Promise<Diagnosis[]> {
  const key = inTable(mapping.keyColumns ?? table.key ?? proposeSchema(mapping, events).key ?? [], table);
  if (!key.length) return [];
  const [dialect, inspector] = [dialectOf(session), inspectorOf(session)];
  const isAllotted = (name: string) =>
    table.key?.includes(name) && table.columns.some((column) => column.name === name && column.hasDefault);
  const problems = table.uniques
    .filter((unique) => !key.every((name) => unique.includes(name)) && !unique.some(isAllotted))
    .map((unique) => ({
      problem: `the unique key ${listed(unique)} is not the mapping's key ${listed(key)}, so a row waits in quarantine while another holds its value`,
      remedy: 'make it a plain index, unless the source enforces it too',
    }));
  for (const column of table.columns.filter(({ name }) => key.includes(name))) {
    const fix = inspector.collationFix(column);
    if (!fix) continue;
    problems.push({
      problem: `the key column "${column.name}" has the collation ${column.collation}, which takes keys such as "a" and "A" for one, so the second is not written`,
      remedy: fix,
    });
  }
  if (!(await inspector.indexedColumns(session, table)).some((name) => key.includes(name))) {
    const index = `CREATE INDEX ${dialect.quote(`${table.name}_by_key`)} ON ${quotedName(dialect, table)} ${listed(key.map(dialect.quote))}`;
    problems.push({
      problem: `no index begins with a column of the key ${listed(key)}, so every write reads the whole table`,
      remedy: `run ${index}`,
    });
  }
  return problems;
}

/** A log has many rows for one source row, and two for an update. */
function logUniques({ mapping }: Route, table: Table): Diagnosis[] {
  const settings = sqlSettings(mapping);
  const own = (...roles: OwnRole[]) =>
    inTable(
      ownColumns(settings).map(({ role, name }) => (roles.includes(role) ? name : undefined)),
      table,
    );
  const isAllotted = (name: string) =>
    !inTable(Object.keys(mapping.columns ?? {}), table).includes(name) &&
    table.columns.some((column) => column.name === name && column.hasDefault);
  const tellsRowsApart = (unique: readonly string[]) =>
    own('eventId', 'position').some((name) => unique.includes(name)) &&
    (!settings.logPreviousValues || own('operation').some((name) => unique.includes(name)));
  return table.uniques
    .filter((unique) => !unique.some(isAllotted) && !tellsRowsApart(unique))
    .map((unique) => ({
      problem: `the unique key ${listed(unique)} would refuse a row's later changes, since a log keeps them all`,
      remedy: 'drop it, or add the eventIdColumn and the operationColumn to it',
    }));
}
