import { formatType } from '../../event/type-name.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import { hasBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { missingTable } from '../../sinks/sql/describe.js';
import { OWNERSHIP } from '../../sinks/sql/inspector.js';
import type { Table } from '../../sinks/sql/table.js';
import { displayName } from '../../sinks/sql/table.js';
import { SqlBatch } from '../../sinks/sql/target/batch.js';
import {
  findTableColumn,
  missingColumns,
  sqlSettings,
  unfilledColumns,
  unmatchedColumns,
  writtenColumns,
} from '../../sinks/sql/target/columns.js';
import { widerType } from '../../sinks/sql/target/growth.js';
import type { LocatedTarget } from '../../sinks/sql/target/targets.js';
import { Targets } from '../../sinks/sql/target/targets.js';
import { inspectorOf, needsOf } from '../plan/grants.js';
import { STAND_IN_KEY } from '../plan/preview.js';
import { checking, type Finding, findingsOf, quarantineWarnings, subjectOf } from './finding.js';
import { checkTable } from './table.js';

export async function checkDatabase(session: Database, routes: readonly Route[]): Promise<Finding[]> {
  const inspector = inspectorOf(session);
  const login = await inspector.login(session);
  // Missing grants have findings of their own.
  const targets = new Targets(session, { onDenied() {}, hashKeyOf: async () => STAND_IN_KEY });
  const located: LocatedTarget[] = [];
  const findings: Finding[] = [];
  for (const route of routes) {
    const ofRoute = await checking(subjectOf(route.mapping), async () => {
      located.push(await targets.locate(route));
      return checkTarget(targets, located.at(-1) as LocatedTarget);
    });
    findings.push(...ofRoute);
  }

  const subject = `database user ${login.user}`;
  const denied: Finding[] = [];
  // MySQL cannot grant on a table that is missing, and that table has a finding of its own.
  const reachable = located.filter(({ found, route }) => found || sqlSettings(route.mapping).create);
  for (const need of await needsOf(session, reachable)) {
    const privileges = await inspector.lacking(session, need, login);
    if (!privileges.length) continue;
    const object = `${need.kind} ${need.on ? displayName(need.on) : login[need.kind === 'database' ? 'database' : 'schema']}`;
    const onlyToAlter = privileges.every((privilege) => privilege === OWNERSHIP || privilege === 'ALTER');
    denied.push({
      level: onlyToAlter ? 'warning' : 'error',
      subject,
      problem: `it lacks ${privileges.join(', ')} on the ${object}${onlyToAlter ? ', so it cannot add columns' : ''}`,
      fix: `${inspector.grantStatements({ ...need, privileges }, login).join('; ')};`,
    });
  }
  const canRead = denied.every(({ level }) => level !== 'error');
  const format = canRead ? await checking('bookkeeping', () => hasBookkeeping(session).then(() => [])) : [];
  return [...findings, ...denied, ...format];
}

async function checkTarget(targets: Targets, located: LocatedTarget): Promise<Finding[]> {
  const { route, name, found, target } = located;
  const { mapping, events } = route;
  const subject = subjectOf(mapping);
  const { create, mode } = sqlSettings(mapping);
  if (!found && !create) {
    const { problem, remedy } = missingTable(name);
    return findingsOf('error', subject, { problem, remedy: `${remedy} (tailrace plan prints its DDL)` });
  }
  if (!target) return [];
  const ofColumns = checkColumns(route, target);
  const findings = [...ofColumns, ...(found ? await checkTable(targets.database, route, found) : [])];
  if (!events.length && mode === 'replicate' && !mapping.keyColumns && !target.key) {
    const problem = `"${displayName(target)}" has no primary key, so the records must name theirs`;
    return [
      ...findings,
      ...findingsOf('warning', subject, { problem, remedy: 'add one, or set keyColumns' }),
    ];
  }
  // Without a sample, the columns that `create` will add are not known.
  if (ofColumns.some(({ level }) => level === 'error') || (create && !events.length)) return findings;
  const ofSample = await checking(subject, async () => {
    const opened = await targets.bind(located, target);
    const { rejected } = SqlBatch.of([opened]).tally;
    const unmatched = unmatchedColumns(target, opened.binding.projection);
    return findingsOf('warning', subject, ...quarantineWarnings(rejected), ...unmatched);
  });
  return [...findings, ...ofSample];
}

/** Lists every column that mapping and table disagree on, where the sink would stop at the first. */
function checkColumns({ mapping, events }: Route, table: Table): Finding[] {
  const { create } = sqlSettings(mapping);
  const written = writtenColumns(mapping);
  const missing = create ? [] : missingColumns(table, [...written, ...(mapping.keyColumns ?? [])]);
  const proposed = proposeSchema(mapping, events).columns.map(({ name }) => name);
  const filled = new Set([...written, ...proposed].map((name) => findTableColumn(table, name)?.name));
  const isKnown =
    mapping.otherColumns === 'ignore' || (proposed.length > 0 && events.some(({ op }) => op !== 'delete'));
  const narrow = columnRulesOf(mapping).declared.map(({ name, type }) => {
    const held = !create && findTableColumn(table, name);
    if (!type || !held || !widerType(held.type, type)) return undefined;
    const problem = `the column "${held.name}" of "${displayName(table)}" is ${formatType(held.type)}, narrower than the mapping's ${formatType(type)}`;
    return { problem, remedy: 'widen it' };
  });
  return [
    ...findingsOf(
      'error',
      subjectOf(mapping),
      ...missing,
      ...unfilledColumns(table, [], (name) => !isKnown || filled.has(name)),
    ),
    ...findingsOf('warning', subjectOf(mapping), ...narrow),
  ];
}
