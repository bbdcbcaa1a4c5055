import type { Diagnosis } from '../../event/errors.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import type { Session } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { quotedName } from '../../sinks/sql/fragments.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
import { findTableColumn, sqlSettings } from '../../sinks/sql/target/columns.js';
import { inspectorOf } from '../plan/grants.js';
import type { Findings } from './finding.js';

type Warn = (problem: string, remedy?: string) => void;

const listed = (columns: readonly string[]) => `(${columns.join(', ')})`;

/** What the table's own keys, indexes and rules would do to the mapping's writes. */
export async function checkTable(findings: Findings, session: Session, route: Route, table: Table) {
  const subject = `table ${displayName(table)}`;
  const warn: Warn = (problem, remedy) => findings.add('warning', subject, problem, remedy);
  const hazard = await inspectorOf(session).hazardOf(session, table);
  if (hazard) warn(hazard.problem, hazard.remedy);
  if (sqlSettings(route.mapping).mode === 'log') findings.addAll('error', subject, logUniques(route, table));
  else await checkReplicaKey(warn, session, route, table);
  for (const { columns, parent } of table.foreignKeys.filter(({ cascades }) => cascades)) {
    const problem = `a delete in "${displayName(parent)}" cascades to its foreign key ${listed(columns)}, and the ledger does not see those changes`;
    warn(problem, 'make it ON DELETE NO ACTION');
  }
  if (table.hasTriggers) {
    const problem = 'it has triggers, which may see changes twice, merged or out of order';
    warn(problem, 'make them safe to repeat, or drop them');
  }
}

function inTable(wanted: readonly (string | undefined)[], table: Table): string[] {
  return wanted.flatMap((name) => (name && findTableColumn(table, name)?.name) || []);
}

const hasDefault = (table: Table, name: string) =>
  table.columns.some((column) => column.name === name && column.hasDefault);

async function checkReplicaKey(warn: Warn, session: Session, { mapping, events }: Route, table: Table) {
  const key = inTable(mapping.keyColumns ?? table.key ?? proposeSchema(mapping, events).key ?? [], table);
  if (!key.length) return;
  const [dialect, inspector] = [dialectOf(session), inspectorOf(session)];
  const isAllotted = (name: string) => table.key?.includes(name) && hasDefault(table, name);
  for (const unique of table.uniques) {
    if (key.every((name) => unique.includes(name)) || unique.some(isAllotted)) continue;
    const problem = `the unique key ${listed(unique)} is not the mapping's key ${listed(key)}, so a row waits in quarantine while another holds its value`;
    warn(problem, 'make it a plain index, unless the source enforces it too');
  }
  for (const column of table.columns.filter(({ name }) => key.includes(name))) {
    const fix = inspector.collationFix(column);
    const problem = `the key column "${column.name}" has the collation ${column.collation}, which takes keys such as "a" and "A" for one, so the second is not written`;
    if (fix) warn(problem, fix);
  }
  if (!(await inspector.indexedColumns(session, table)).some((name) => key.includes(name))) {
    const index = `CREATE INDEX ${dialect.quote(`${table.name}_by_key`)} ON ${quotedName(dialect, table)} ${listed(key.map(dialect.quote))}`;
    const problem = `no index begins with a column of the key ${listed(key)}, so every write reads the whole table`;
    warn(problem, `run ${index}`);
  }
}

/** A log has many rows for one source row, and two for an update. */
function logUniques({ mapping }: Route, table: Table): Diagnosis[] {
  const settings = sqlSettings(mapping);
  const declared = inTable(Object.keys(mapping.columns ?? {}), table);
  const isAllotted = (name: string) => !declared.includes(name) && hasDefault(table, name);
  const hasAny = (unique: readonly string[], ...wanted: (string | undefined)[]) =>
    inTable(wanted, table).some((name) => unique.includes(name));
  const tellsRowsApart = (unique: readonly string[]) =>
    hasAny(unique, settings.eventIdColumn, settings.positionColumn) &&
    (!settings.logPreviousValues || hasAny(unique, settings.operationColumn));
  return table.uniques
    .filter((unique) => !unique.some(isAllotted) && !tellsRowsApart(unique))
    .map((unique) => ({
      problem: `the unique key ${listed(unique)} would refuse a row's later changes, since a log keeps them all`,
      remedy: 'drop it, or add the eventIdColumn and the operationColumn to it',
    }));
}
