import { fromItem } from '../../decode/attribute-value.js';
import { snapshotOffset } from '../../event/position.js';
import type { Temporal } from '../../event/temporal.js';
import { type SourceTable, WAEvent } from '../../event/wa-event.js';

/** Makes events of items as they stood at `time`. Their ids leave it out, so a second load logs nothing. */
export function snapshotMaker(table: SourceTable, era: number, time: Temporal): (item: unknown) => WAEvent {
  const offset = snapshotOffset(time.toEpoch('microseconds'));
  return (item) =>
    new WAEvent({ table, op: 'snapshot', image: fromItem(item), era, offset, identity: 'snapshot', time });
}
