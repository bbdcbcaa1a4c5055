import { BadRecord, type Diagnosis, orBadRecord, SetupError } from '../../../event/errors.js';
import type { Mark } from '../../../event/order.js';
import { nowSeconds } from '../../../event/temporal.js';
import { field } from '../../../event/value.js';
import type { WAEvent } from '../../../event/wa-event.js';
import { columnRulesOf, rootOf } from '../../../mapping/column-rules.js';
import { emptyTally, type Tally } from '../../../mapping/map-routes.js';
import { fold } from '../../../mapping/names.js';
import { tellsLeftOut } from '../../../mapping/projection.js';
import { mergesSources, type Route } from '../../../mapping/route.js';
import { Identities } from '../../../mapping/row-change.js';
import { hasWholeOldRow, selectorOf } from '../../../mapping/select.js';
import type { Mapping } from '../../../mapping/settings.js';
import { displayName, type TableName } from '../table.js';
import { tableWritten } from './awaits.js';
import { keysFitting } from './source-schema.js';

// What becomes of a route's events while `create` has not made its table.

/** Whether the mapping would do anything with the route's events, given a table. */
export function takesAny({ mapping, events }: Route): boolean {
  const selector = selectorOf(mapping);
  return events.some((event) => orBadRecord(() => selector.select(event, tellsLeftOut(event))));
}

/** The event as the mapping reads it, if it writes a row or removes one that may yet be written. */
function asRow(mapping: Mapping, decoded: WAEvent): WAEvent | BadRecord | undefined {
  const selected = orBadRecord(() => selectorOf(mapping).select(decoded));
  if (!selected || selected instanceof BadRecord) return selected;
  return selected.op === 'truncate' || selected.filter === 'wasOut' ? undefined : selected.event;
}

function rowsOf({ mapping, events }: Route): WAEvent[] {
  return events.flatMap((event) => {
    const row = asRow(mapping, event);
    return row && !(row instanceof BadRecord) ? row : [];
  });
}

export const hasRows = (route: Route) => rowsOf(route).length > 0;

/** The truncates that the table must know of once it is made, so that older changes stay out of it. */
export function earlyTruncatesOf({ mapping, events, isShared }: Route): Mark[] {
  if (mapping.sql?.mode === 'log' || isShared || mergesSources(mapping)) return [];
  const identities = new Identities(mapping, undefined);
  return events
    .filter(({ op }) => op === 'truncate')
    .map((event) => ({
      position: identities.positionOf(event),
      seconds: event.time?.seconds ?? nowSeconds(),
    }));
}

export function keyIsMissing(name: TableName): SetupError {
  return new SetupError(
    `cannot create "${name.name}" without its key`,
    'set keyColumns to columns that the records hold',
  );
}

/** For rows that do not show the table's key. False if the fault is the set-up's, so that no others would. */
export function laterRowsMayShowKey(route: Route): boolean {
  const { keyColumns, explode } = route.mapping;
  const rows = rowsOf(route);
  if (!keyColumns) {
    const { key } = route.table;
    if (!key) return (keysFitting(rows)?.length ?? 0) > 1;
    return !rows.some(({ image }) => key.every((name) => (field(image, name) ?? null) !== null));
  }
  // A row that lists all of its table's columns shows which there can be.
  const whole = rows.find(
    ({ op, table: { format } }) =>
      (op === 'insert' || op === 'snapshot') && !format.hasItems && !format.omitsNulls,
  );
  if (!whole || explode) return true;
  const { declared } = columnRulesOf(route.mapping);
  const isNull = (path: string) =>
    Object.entries(whole.image).some(
      ([name, value]) => fold(name) === fold(rootOf(path)) && (value === null || path !== rootOf(path)),
    );
  return keyColumns.some((key) => (declared.find(({ name }) => name === key)?.reads ?? [key]).some(isNull));
}

/** The rows wait for one that shows how to make the table. */
export function withoutTable({ mapping, events }: Route, name: TableName): Tally {
  const tally = emptyTally();
  const reason: Diagnosis = {
    problem: `"${displayName(name)}" cannot be created until a record shows its columns and its key`,
    remedy: 'set keyColumns to columns that the records hold, and give each a type',
  };
  const awaits = [tableWritten(name)];
  for (const event of events) {
    const row = asRow(mapping, event);
    // A whole old row that has no key was never written.
    if (!row || (event.op === 'delete' && mapping.keyColumns && !mapping.explode && hasWholeOldRow(event)))
      tally.leftOut++;
    else if (row instanceof BadRecord) tally.rejected.push({ event, mapping: mapping.name, reason: row });
    else tally.rejected.push({ event, mapping: mapping.name, reason, waiting: true, awaits });
  }
  return tally;
}
