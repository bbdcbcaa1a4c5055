import { BadRecord } from '../../event/errors.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Sink } from '../../sinks/sink.js';
import { LIBRARY_FORMAT } from './events.js';

/** Writes one table's events through the handlers' sink, and throws for the first that it rejects. */
export async function writeEvents(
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
  throw new BadRecord(`${placeOf(event)}: ${reason}`);
}
