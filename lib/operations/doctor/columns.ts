import { formatType } from '../../event/type-name.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import { matchName, suggest } from '../../mapping/names.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../../sinks/sink.js';
import type { Session } from '../../sinks/sql/database.js';
import { blankTarget } from '../../sinks/sql/describe.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { widerType } from '../../sinks/sql/evolve.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
import { Batch } from '../../sinks/sql/target/batch.js';
import { Binding } from '../../sinks/sql/target/binding.js';
import { ownColumns, sqlSettings } from '../../sinks/sql/target/own-columns.js';
import { type Draft, STAND_IN_KEY } from '../plan/draft.js';
import { quarantineWarnings } from '../plan/reasons.js';
import { type Finding, finding } from './finding.js';
import { subjectOf } from './mappings.js';

/** Lists every column that mapping and table disagree on, where the sink would stop at the first. */
export function checkColumns({ mapping, events }: Route, table: Table): Finding[] {
  const settings = sqlSettings(mapping);
  const subject = subjectOf(mapping);
  const name = displayName(table);
  const names = table.columns.map((column) => column.name);
  const { declared } = columnRulesOf(mapping);
  const written = [...declared, ...ownColumns(settings)]
    .map((column) => column.name)
    .concat(mapping.restColumn ?? []);

  const missing = [...new Set([...written, ...(mapping.keyColumns ?? [])])]
    .filter((column) => !settings.create && !matchName(column, names))
    .map(
      (column) =>
        `"${name}" has no column "${column}"; ${suggest(column, names, 'add it, or change the mapping')}`,
    );

  const proposed = proposeSchema(mapping, events).columns.map((column) => column.name);
  const filled = new Set([...written, ...proposed].map((column) => matchName(column, names)));
  const isKnown =
    mapping.otherColumns === 'ignore' || (proposed.length > 0 && events.some(({ op }) => op !== 'delete'));
  const unfilled = table.columns
    .filter(
      (column) =>
        isKnown && column.notNull && !column.hasDefault && !column.generated && !filled.has(column.name),
    )
    .map(
      (column) =>
        `nothing fills the required column "${column.name}" of "${name}"; map it under columns, or give it a default`,
    );

  const narrow = declared.flatMap(({ name: wanted, type }) => {
    const held = table.columns[names.indexOf(matchName(wanted, names) ?? '')];
    if (!type || !held || settings.create || !widerType(held.type, type)) return [];
    return `the column "${held.name}" of "${name}" is ${formatType(held.type)}, narrower than the mapping's ${formatType(type)}; widen it`;
  });
  return [
    ...[...missing, ...unfilled].map((message) => finding('error', subject, message)),
    ...narrow.map((message) => finding('warning', subject, message)),
  ];
}

/** Fits the mapping to the table as the sink does, and takes the sample through it. */
export function checkFit(session: Session, { route, refused }: Draft, table: Table): Finding[] {
  const subject = subjectOf(route.mapping);
  const binding = new Binding(route, table, dialectOf(session), STAND_IN_KEY);
  const { rejected } = new Batch([{ route, binding, refused, target: blankTarget(table) }]);
  return [
    ...quarantineWarnings(rejected),
    ...Array.from(
      binding.projection.unmatched,
      (column) =>
        `the source column "${column}" has no column in "${displayName(table)}"; add one, or exclude it`,
    ),
  ].map((message) => finding('warning', subject, message));
}
