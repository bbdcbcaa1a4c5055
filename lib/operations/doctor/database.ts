import { groupBy } from '../../event/collections.js';
import type { Projection } from '../../mapping/projection.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { hasBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Database } from '../../sinks/sql/database.js';
import { missingTable } from '../../sinks/sql/describe.js';
import { type Need, OWNERSHIP } from '../../sinks/sql/inspector.js';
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
import { frozenColumns } from '../../sinks/sql/target/frozen.js';
import { typeConflicts } from '../../sinks/sql/target/retype.js';
import { type LocatedTarget, Targets } from '../../sinks/sql/target/targets.js';
import { inspectorOf, lackingNeeds } from '../plan/grants.js';
import { STAND_IN_KEY, type Written } from '../plan/preview.js';
import { frozenNote } from '../verify/report.js';
import { type Findings, quarantineWarnings, subjectOf } from './finding.js';
import { checkTable } from './table.js';

/** Gives each route with its table's columns, where those are known. */
export async function checkDatabase(
  findings: Findings,
  session: Database,
  routes: readonly Route[],
  mappings: readonly Mapping[],
): Promise<Written[]> {
  const inspector = inspectorOf(session);
  const login = await inspector.login(session);
  // Missing grants have findings of their own.
  const targets = new Targets(session, { onDenied() {}, hashKeyOf: async () => STAND_IN_KEY });
  const located: LocatedTarget[] = [];
  const written: Written[] = [];
  for (const route of routes) {
    const subject = subjectOf(route.mapping);
    const projection = await findings.check(subject, async () => {
      const place = await targets.locate(route);
      located.push(place);
      const { found } = place;
      for (const column of found ? frozenColumns(found, route.mapping, mappings) : [])
        findings.addAll('warning', subject, [frozenNote(displayName(found ?? place.name), column)]);
      return checkTarget(findings, targets, place);
    });
    written.push({ route, projection });
  }

  const subject = `database user ${login.user}`;
  let canRead = true;
  // MySQL cannot grant on a table that is missing, and that table has a finding of its own.
  const reachable = located.filter(({ found, route }) => found || sqlSettings(route.mapping).create);
  const lacking = await lackingNeeds(session, reachable, login);
  // Without such a right on the bookkeeping, its upgrade fails and nothing can be written.
  const isOnlyToAlter = ({ on, privileges }: Need) =>
    privileges.every((privilege) => privilege === OWNERSHIP || privilege === 'ALTER') &&
    reachable.some(({ found, name }) => on && displayName(found ?? name) === displayName(on));
  for (const needs of groupBy(
    lacking,
    (need) => `${need.kind} ${need.privileges} ${isOnlyToAlter(need)}`,
  ).values()) {
    const { kind, privileges } = needs[0] as Need;
    const names = needs.map(({ on }) =>
      on ? displayName(on) : login[kind === 'database' ? 'database' : 'schema'],
    );
    const objects = `${kind}${names.length > 1 ? 's' : ''} ${names.join(', ')}`;
    const onlyToAlter = isOnlyToAlter(needs[0] as Need);
    const problem = `it lacks ${privileges.join(', ')} on the ${objects}${onlyToAlter ? ', so it cannot add columns' : ''}`;
    const fix = `${needs.flatMap((need) => inspector.grantStatements(need, login)).join('; ')};`;
    findings.add(onlyToAlter ? 'warning' : 'error', subject, problem, fix);
    canRead &&= onlyToAlter;
  }
  if (canRead) await findings.check('bookkeeping', () => hasBookkeeping(session));
  return written;
}

async function checkTarget(
  findings: Findings,
  targets: Targets,
  located: LocatedTarget,
): Promise<Projection | undefined> {
  const { route, name, found, target } = located;
  const { mapping, events } = route;
  const subject = subjectOf(mapping);
  const { create, mode } = sqlSettings(mapping);
  if (!found && !create) {
    const { problem, remedy } = missingTable(name);
    findings.add('error', subject, problem, `${remedy} (tailrace plan prints its DDL)`);
    return undefined;
  }
  if (!target) return undefined;
  const columnsAgree = checkColumns(findings, route, target);
  for (const conflict of found ? await typeConflicts(targets.database, mapping, found) : [])
    findings.addAll(conflict.isRefused ? 'error' : 'warning', subject, [conflict]);
  if (found) await checkTable(findings, targets.database, route, found);
  if (!events.length && mode === 'replicate' && !mapping.keyColumns && !target.key) {
    const problem = `"${displayName(target)}" has no primary key, so the records must name theirs`;
    findings.add('warning', subject, problem, 'add one, or set keyColumns');
    return undefined;
  }
  // Without a sample, the columns that `create` will add are not known.
  if (!columnsAgree || (create && !events.length)) return undefined;
  return findings.check(subject, async () => {
    const opened = await targets.bind(located, target);
    findings.addAll('warning', subject, quarantineWarnings(SqlBatch.of([opened]).tally.rejected));
    findings.addAll('warning', subject, unmatchedColumns(target, opened.binding.projection));
    return opened.binding.projection;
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
  return errors.length === 0;
}
