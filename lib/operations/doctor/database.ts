import { formatType } from '../../event/type-name.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import { hasBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { missingTable } from '../../sinks/sql/describe.js';
import { OWNERSHIP } from '../../sinks/sql/inspector.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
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
import { type LocatedTarget, Targets } from '../../sinks/sql/target/targets.js';
import { inspectorOf, needsOf } from '../plan/grants.js';
import { STAND_IN_KEY } from '../plan/preview.js';
import { type Findings, quarantineWarnings, subjectOf } from './finding.js';
import { checkTable } from './table.js';

export async function checkDatabase(findings: Findings, session: Database, routes: readonly Route[]) {
  const inspector = inspectorOf(session);
  const login = await inspector.login(session);
  // Missing grants have findings of their own.
  const targets = new Targets(session, { onDenied() {}, hashKeyOf: async () => STAND_IN_KEY });
  const located: LocatedTarget[] = [];
  for (const route of routes) {
    await findings.check(subjectOf(route.mapping), async () => {
      located.push(await targets.locate(route));
      await checkTarget(findings, targets, located.at(-1) as LocatedTarget);
    });
  }

  const subject = `database user ${login.user}`;
  let canRead = true;
  // MySQL cannot grant on a table that is missing, and that table has a finding of its own.
  const reachable = located.filter(({ found, route }) => found || sqlSettings(route.mapping).create);
  for (const need of await needsOf(session, reachable)) {
    const privileges = await inspector.lacking(session, need, login);
    if (!privileges.length) continue;
    const object = `${need.kind} ${need.on ? displayName(need.on) : login[need.kind === 'database' ? 'database' : 'schema']}`;
    const onlyToAlter = privileges.every((privilege) => privilege === OWNERSHIP || privilege === 'ALTER');
    const problem = `it lacks ${privileges.join(', ')} on the ${object}${onlyToAlter ? ', so it cannot add columns' : ''}`;
    const fix = `${inspector.grantStatements({ ...need, privileges }, login).join('; ')};`;
    findings.add(onlyToAlter ? 'warning' : 'error', subject, problem, fix);
    canRead &&= onlyToAlter;
  }
  if (canRead) await findings.check('bookkeeping', () => hasBookkeeping(session));
}

async function checkTarget(findings: Findings, targets: Targets, located: LocatedTarget): Promise<void> {
  const { route, name, found, target } = located;
  const { mapping, events } = route;
  const subject = subjectOf(mapping);
  const { create, mode } = sqlSettings(mapping);
  if (!found && !create) {
    const { problem, remedy } = missingTable(name);
    return findings.add('error', subject, problem, `${remedy} (tailrace plan prints its DDL)`);
  }
  if (!target) return;
  const columnsAgree = checkColumns(findings, route, target);
  if (found) await checkTable(findings, targets.database, route, found);
  if (!events.length && mode === 'replicate' && !mapping.keyColumns && !target.key) {
    const problem = `"${displayName(target)}" has no primary key, so the records must name theirs`;
    return findings.add('warning', subject, problem, 'add one, or set keyColumns');
  }
  // Without a sample, the columns that `create` will add are not known.
  if (!columnsAgree || (create && !events.length)) return;
  await findings.check(subject, async () => {
    const opened = await targets.bind(located, target);
    findings.addAll('warning', subject, quarantineWarnings(SqlBatch.of([opened]).tally.rejected));
    findings.addAll('warning', subject, unmatchedColumns(target, opened.binding.projection));
  });
}

/** Lists every column that mapping and table disagree on, where the sink stops at the first. False if any would. */
function checkColumns(findings: Findings, { mapping, events }: Route, table: Table): boolean {
  const { create } = sqlSettings(mapping);
  const written = writtenColumns(mapping);
  const missing = create ? [] : missingColumns(table, [...written, ...(mapping.keyColumns ?? [])]);
  const proposed = proposeSchema(mapping, events).columns.map(({ name }) => name);
  const filled = new Set([...written, ...proposed].map((name) => findTableColumn(table, name)?.name));
  const isKnown =
    mapping.otherColumns === 'ignore' || (proposed.length > 0 && events.some(({ op }) => op !== 'delete'));
  const errors = [...missing, ...unfilledColumns(table, [], (name) => !isKnown || filled.has(name))];
  findings.addAll('error', subjectOf(mapping), errors);
  for (const { name, type } of columnRulesOf(mapping).declared) {
    const held = !create && findTableColumn(table, name);
    if (!type || !held || !widerType(held.type, type)) continue;
    const problem = `the column "${held.name}" of "${displayName(table)}" is ${formatType(held.type)}, narrower than the mapping's ${formatType(type)}`;
    findings.add('warning', subjectOf(mapping), problem, 'widen it');
  }
  return errors.length === 0;
}
