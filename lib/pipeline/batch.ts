import { Marker } from '../decode/decoded.js';
import { loadedRecord } from '../decode/loaded.js';
import type { StreamRecord } from '../decode/record.js';
import { decodeRecord } from '../decode/record.js';
import type { Diagnosis } from '../event/errors.js';
import { BadRecord } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import type { SourceTable, WAEvent } from '../event/wa-event.js';

/** Records and the events in them. One decoding serves every sink. */
export class DecodedBatch {
  readonly events: WAEvent[] = [];
  readonly undecodable: { readonly record: StreamRecord; readonly reason: Diagnosis }[] = [];
  /** The tables whose own DynamoDB streams these records came from. */
  readonly streamedTables = new Set<SourceTable>();
  markers = 0;
  readonly #recordOfEvent: StreamRecord[] = [];

  /** `loaded` are rows that a backfill read, which came in no record. */
  constructor(
    readonly records: readonly StreamRecord[],
    readonly loaded: readonly WAEvent[] = [],
  ) {
    for (const record of records) {
      for (const decoded of decodeRecord(record)) {
        if (decoded instanceof Marker) this.markers++;
        else if (decoded instanceof BadRecord) this.undecodable.push({ record, reason: decoded });
        else {
          this.events.push(decoded);
          this.#recordOfEvent.push(record);
          if ('dynamodb' in record) this.streamedTables.add(decoded.table);
        }
      }
    }
    for (const event of loaded) this.events.push(event);
  }

  /** Finds the record that an event came in. A loaded row is given one, so that it can be kept. */
  readonly recordOf = memoizeWeakly((event: WAEvent): StreamRecord => {
    this.#places ??= new Map(this.events.map((each, place) => [each, place]));
    return this.#recordOfEvent[this.#places.get(event) as number] ?? loadedRecord(event);
  });

  #places: Map<WAEvent, number> | undefined;
}
