import { BadRecord } from '../event/errors.js';
import type { TableDefinition, WAEvent } from '../event/wa-event.js';
/** A message that changes no row. It is counted, and is no error. */
export class Marker {
  constructor(
    readonly kind: 'ddl' | 'heartbeat' | 'transaction' | 'tombstone' | 'control',
    /** Where the message lists a table's columns or key. */
    readonly definition?: TableDefinition,
  ) {}
}

export type Decoded = WAEvent | Marker | BadRecord;

export function unknownOperation(format: string, part: string, known: Iterable<unknown>): BadRecord {
  return new BadRecord(
    `the ${format} message's "${part}" is none of ${[...known].join(', ')}`,
    "use the producer's default names",
  );
}
