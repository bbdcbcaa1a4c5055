import { type Decoded, Marker } from '../decode/decoded.js';
import { loadedRecord } from '../decode/loaded.js';
import { decodeForMappings, type StreamRecord } from '../decode/record.js';
import { distinct, groupBy } from '../event/collections.js';
import { BadRecord, type Diagnosis, messageOf, throwAny } from '../event/errors.js';
import { memoizeWeakly } from '../event/memoize.js';
import type { TableDefinition } from '../event/wa-event.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import type { Tally } from '../mapping/map-routes.js';
import { emptyTally } from '../mapping/map-routes.js';
import type { Route } from '../mapping/route.js';
import { mappingsFor, sinksOf, unnamedStreams } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import type { Sink, SinkResult } from '../sinks/sink.js';
import { waitOf } from './goals.js';
import type { Problem, Wait } from './quarantine.js';
import { routeEvents } from './routing.js';

/**
 * What became of some records. A record can hold many events, and each mapping counts an event once.
 * `markers` are DDL, heartbeats and other messages that change no row.
 */
export type Summary = ReturnType<typeof emptySummary>;

export function emptySummary() {
  return { records: 0, applied: 0, stale: 0, leftOut: 0, markers: 0, quarantined: 0, waiting: 0 };
}

export function addTo(total: Summary, more: Partial<Summary>): Summary {
  for (const name of Object.keys(total) as (keyof Summary)[]) total[name] += more[name] ?? 0;
  return total;
}

export interface Delivered extends Pick<SinkResult, 'signs'> {
  readonly summary: Summary;
  /** The records that must be kept, because some part of them was not written. */
  readonly problems: ReadonlyMap<StreamRecord, Problem[]>;
  /** For those of them that may only be early. */
  readonly waits: ReadonlyMap<StreamRecord, Wait>;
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
  throwAny(unnamedStreams(batch.streamedTables, mappings));
  const routing = emptyTally();
  const routes = routeEvents(batch.events, mappings, sink.name, routing);
  for (const definition of batch.definitions)
    for (const mapping of mappingsFor(definition.table, mappings, sink.name))
      await sink.define?.(mapping, definition, deadline);
  const undecodable = sinksOf(mappings).includes(sink.name) ? batch.undecodable : [];
  return deliverRoutes(batch, { routes, routing, undecodable }, sink, deadline);
}

export interface Routed {
  readonly routes: readonly Route[];
  /** What became of the events that are in no route. */
  readonly routing: Tally;
  readonly undecodable?: DecodedBatch['undecodable'];
}

export async function deliverRoutes(
  batch: DecodedBatch,
  { routes, routing, undecodable = [] }: Routed,
  sink: Sink,
  deadline?: number,
): Promise<Delivered> {
  const written: SinkResult = routes.length ? await sink.write(routes, deadline) : emptyTally();
  const records = batch.records.length + batch.loaded.length;
  const summary = addTo(addTo({ ...emptySummary(), records, markers: batch.markers }, routing), written);

  const problems = new Map<StreamRecord, Problem[]>();
  function note(record: StreamRecord, problem: Problem): void {
    summary[problem.waiting ? 'waiting' : 'quarantined']++;
    problems.set(record, distinct([...(problems.get(record) ?? []), problem]));
  }
  for (const { record, reason } of undecodable) note(record, { reason: messageOf(reason) });
  for (const { event, reason, awaits, ...why } of [...routing.rejected, ...written.rejected]) {
    note(batch.recordOf(event), { table: qualifiedName(event.table), ...why, reason: messageOf(reason) });
  }
  const early = groupBy(
    written.rejected.filter(({ waiting }) => waiting),
    ({ event }) => batch.recordOf(event),
  );
  const waits = new Map(Array.from(early, ([record, own]) => [record, waitOf(own, routes, sink.name)]));
  const unfinished = new Set(written.unfinished?.map(batch.recordOf));
  const { waitingDue = false, signs } = written;
  return { summary, problems, waits, unfinished, waitingDue, signs };
}

/** Records and the events in them. One decoding serves every sink. */
export class DecodedBatch {
  readonly events: WAEvent[] = [];
  readonly undecodable: { readonly record: StreamRecord; readonly reason: Diagnosis }[] = [];
  /** The tables whose own DynamoDB streams these records came from. */
  readonly streamedTables = new Set<SourceTable>();
  readonly definitions: TableDefinition[] = [];
  markers = 0;
  readonly #recordOfEvent: StreamRecord[] = [];

  /** `loaded` are rows that a backfill read, which came in no record. */
  constructor(
    readonly records: readonly StreamRecord[],
    readonly loaded: readonly WAEvent[] = [],
  ) {
    for (const record of records) {
      const decoded = decodeForMappings(record);
      if (Array.isArray(decoded)) for (const each of decoded) this.#add(each, record);
      else this.#add(decoded, record);
    }
    if (this.definitions.length) this.#attachDefinitions();
    for (const event of loaded) this.events.push(event);
  }

  #add(decoded: Decoded, record: StreamRecord): void {
    if (decoded instanceof Marker) {
      this.markers++;
      if (decoded.definition) this.definitions.push(decoded.definition);
    } else if (decoded instanceof BadRecord) this.undecodable.push({ record, reason: decoded });
    else {
      this.events.push(decoded);
      this.#recordOfEvent.push(record);
      if ('dynamodb' in record) this.streamedTables.add(decoded.table);
    }
  }

  /** So that a preview, which stores nothing, knows them too. */
  #attachDefinitions(): void {
    const latest = new Map(this.definitions.map((each) => [qualifiedName(each.table), each]));
    for (const [place, event] of this.events.entries()) {
      const definition = latest.get(qualifiedName(event.table));
      if (definition) this.events[place] = event.with({ definition });
    }
  }

  /** Finds the record that an event came in. A loaded row is given one, so that it can be kept. */
  readonly recordOf = memoizeWeakly((event: WAEvent): StreamRecord => {
    this.#places ??= new Map(this.events.map((each, place) => [each, place]));
    return this.#recordOfEvent[this.#places.get(event) as number] ?? loadedRecord(event);
  });

  #places: Map<WAEvent, number> | undefined;
}
