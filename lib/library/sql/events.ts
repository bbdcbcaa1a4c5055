import { BadRecord, within } from '../../event/errors.js';
import { sortable } from '../../event/position.js';
import type { Schema } from '../../event/schema.js';
import { Temporal } from '../../event/temporal.js';
import type { Format, SourceTable, WAEvent } from '../../event/wa-event.js';
import { FILE_CONVENTIONS } from '../../files/text.js';
import type { Mapping } from '../../mapping/settings.js';
import { validateMapping } from '../../mapping/validate.js';
import type { Sink } from '../../sinks/sink.js';
import type { Database } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { retrying } from '../../sinks/sql/failure.js';

export const LIBRARY_FORMAT: Format = {
  name: 'library',
  absent: 'null',
  wholeBeforeImages: true,
  replacesRows: true,
  conventions: FILE_CONVENTIONS,
};

/** Describes the library's rows as a source of events. */
export function sourceTable(name: string, { columns, key }: Schema): SourceTable {
  return {
    format: LIBRARY_FORMAT,
    name,
    key,
    types: new Map(columns.map((column) => [column.name, column.type])),
  };
}

/** A mapping of any source table. `columns` gives each target column's source; without it they match by name. */
export function libraryMapping(name: string, columns: Map<string, string> | undefined, settings: object) {
  return validateMapping(
    { name, source: '*', columns: columns && Object.fromEntries(columns), ...settings },
    name,
  );
}

/** Gives an event's place and time. Each call's is later than the last's. */
export type Clock = () => { offset: string; time: Temporal };

/**
 * Counts on from the database's own time, so that positions keep rising when a program is started
 * again, even on a machine whose clock is behind.
 */
export async function clockOf(database: Database): Promise<Clock> {
  const [[now] = []] = await retrying(() => database.query(dialectOf(database).now));
  const started = performance.now();
  let count = 0;
  return () => {
    const micros = Number(now) + Math.floor((performance.now() - started) * 1000);
    const time = new Temporal('timestamp', Math.floor(micros / 1e6), (micros % 1e6) * 1000);
    // One writer's own changes need no witness but its clock.
    return { offset: `1${sortable(micros)}1${sortable(count++)}`, time };
  };
}

/** Writes one table's events through the handlers' sink, and throws for the first that it rejects. */
export async function writeOrThrow(
  sink: Sink,
  mapping: Mapping,
  events: readonly WAEvent[],
  placeOf: (event: WAEvent) => string,
): Promise<void> {
  const [first] = events;
  if (!first) return;
  const { rejected, stale } = await sink.write([{ mapping, table: first.table, events }]);
  // A stream's changes may be replays. The library's own rows are new, so one that loses is lost.
  if (stale > 0 && mapping.sql?.mode === 'replicate' && first.table.format === LIBRARY_FORMAT) {
    throw new BadRecord(
      `a later change from another writer holds the key of ${stale} of the rows`,
      'write to a table that nothing else replicates into',
    );
  }
  if (rejected.length === 0) return;
  const { event, reason } = rejected.reduce((a, b) => (b.event.position < a.event.position ? b : a));
  throw new BadRecord(within(placeOf(event), reason));
}
