import type { Route } from '../../sinks/sink.js';
import { hasBookkeeping } from '../../sinks/sql/bookkeeping/tables.js';
import type { Session } from '../../sinks/sql/database.js';
import { missingTable } from '../../sinks/sql/describe.js';
import { inspectorOf } from '../../sinks/sql/inspect/inspector.js';
import { OWNERSHIP } from '../../sinks/sql/inspect/privileges.js';
import { displayName } from '../../sinks/sql/table.js';
import { sqlSettings } from '../../sinks/sql/target/own-columns.js';
import { type Draft, Drafter } from '../plan/draft.js';
import { needsOf } from '../plan/grants.js';
import { checkColumns, checkFit } from './columns.js';
import { checking, type Finding, finding } from './finding.js';
import { subjectOf } from './mappings.js';
import { checkTable } from './table.js';

export async function checkDatabase(session: Session, routes: readonly Route[]): Promise<Finding[]> {
  const inspector = inspectorOf(session);
  const login = await inspector.login(session);
  const drafter = new Drafter(session);
  const drafts: Draft[] = [];
  const findings: Finding[] = [];
  for (const route of routes) {
    const ofRoute = await checking(subjectOf(route.mapping), async () => {
      const draft = await drafter.draft(route);
      drafts.push(draft);
      return checkTarget(session, draft);
    });
    findings.push(...ofRoute);
  }

  const subject = `database user ${login.user}`;
  const denied: Finding[] = [];
  // MySQL cannot grant on a table that is missing, and that table has a finding of its own.
  const reachable = drafts.filter(({ found, route }) => found || sqlSettings(route.mapping).create);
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

async function checkTarget(session: Session, draft: Draft): Promise<Finding[]> {
  const { route, name, found, table } = draft;
  const { mapping, events } = route;
  const subject = subjectOf(mapping);
  const { create, mode } = sqlSettings(mapping);
  if (!found && !create) {
    return [finding('error', subject, `${missingTable(name).message} (tailrace plan prints its DDL)`)];
  }
  if (!table) return [];
  const findings = [...checkColumns(route, table), ...(found ? await checkTable(session, route, found) : [])];
  if (!events.length && mode === 'replicate' && !mapping.keyColumns && !table.key) {
    const message = `"${displayName(table)}" has no primary key, so the records must name theirs; add one, or set keyColumns`;
    return [...findings, finding('warning', subject, message)];
  }
  const isBroken = findings.some((each) => each.level === 'error' && each.subject === subject);
  // Without a sample, the columns that `create` will add are not known.
  if (isBroken || (create && !events.length)) return findings;
  return [...findings, ...(await checking(subject, async () => checkFit(session, draft, table)))];
}
