import { Marker } from '../decode/decoded.js';
import { decodeRecord, type StreamRecord } from '../decode/record.js';
import { BadRecord, SetupError } from '../event/errors.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import { takesTable } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import type { Sink } from '../sinks/sink.js';
import type { Problem } from './quarantine.js';
import { writeEvents } from './routing.js';
import { emptySummary, type Summary } from './summary.js';

/** Records and the events in them. One decoding serves every sink. */
export class DecodedBatch {
  readonly events: WAEvent[] = [];
  readonly undecodable: { readonly record: StreamRecord; readonly reason: string }[] = [];
  /** The tables whose own DynamoDB streams these records came from. */
  readonly streamedTables = new Set<SourceTable>();
  markers = 0;
  readonly #recordOfEvent: StreamRecord[] = [];

  constructor(readonly records: readonly StreamRecord[]) {
    for (const record of records) {
      for (const decoded of decodeRecord(record)) {
        if (decoded instanceof Marker) this.markers++;
        else if (decoded instanceof BadRecord) this.undecodable.push({ record, reason: decoded.message });
        else {
          this.events.push(decoded);
          this.#recordOfEvent.push(record);
          if ('dynamodb' in record) this.streamedTables.add(decoded.table);
        }
      }
    }
  }

  recordsByEvent(): Map<WAEvent, StreamRecord> {
    return new Map(this.events.map((event, index) => [event, this.#recordOfEvent[index] as StreamRecord]));
  }
}

export interface Delivered {
  readonly summary: Summary;
  /** The records that must be kept, because some part of them was not written. */
  readonly problems: ReadonlyMap<StreamRecord, Problem[]>;
  /** The records that there was no time for. */
  readonly unfinished: ReadonlySet<StreamRecord>;
  readonly waitingDue: boolean;
}

/** Writes a batch to one sink, and says which records are left over. It stores none of those. */
export async function deliver(
  batch: DecodedBatch,
  mappings: readonly Mapping[],
  sink: Sink,
  deadline?: number,
): Promise<Delivered> {
  for (const table of batch.streamedTables) checkNamed(table, mappings);
  const {
    applied,
    stale,
    leftOut,
    rejected,
    unfinished = [],
    waitingDue = false,
  } = await writeEvents(batch.events, mappings, sink, deadline);
  const recordOf = rejected.length || unfinished.length ? batch.recordsByEvent() : undefined;
  const problems = new Map<StreamRecord, Problem[]>();
  const summary = {
    ...emptySummary(),
    records: batch.records.length,
    applied,
    stale,
    leftOut,
    markers: batch.markers,
  };
  const note = (record: StreamRecord, problem: Problem) => {
    summary[problem.waiting ? 'waiting' : 'quarantined']++;
    const known = problems.get(record) ?? [];
    const isKnown = known.some(
      ({ table, mapping, reason }) =>
        table === problem.table && mapping === problem.mapping && reason === problem.reason,
    );
    if (!isKnown) problems.set(record, [...known, problem]);
  };
  if (mappings.some((mapping) => mapping[sink.name])) {
    for (const { record, reason } of batch.undecodable) note(record, { reason });
  }
  for (const { event, ...why } of rejected)
    note(recordOf?.get(event) as StreamRecord, { table: qualifiedName(event.table), ...why });
  return {
    summary,
    problems,
    waitingDue,
    unfinished: new Set(unfinished.map((event) => recordOf?.get(event) as StreamRecord)),
  };
}

/** A table's own stream is attached on purpose, so a mapping that misses it is a mistake. */
export function checkNamed(table: SourceTable, mappings: readonly Mapping[]): void {
  if (mappings.length && !mappings.some((mapping) => takesTable({ ...mapping, excludeSources: [] }, table))) {
    throw new SetupError(`no mapping has the source "${table.name}"`, "add one, minding the name's case");
  }
}
