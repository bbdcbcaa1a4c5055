import type { StreamRecord } from '../decode/record.js';
import { groupBy, sum } from '../event/collections.js';
import { type Diagnosis, within } from '../event/errors.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import type { Rejection } from '../mapping/map-routes.js';
import { nearestName } from '../mapping/names.js';
import { takesTable, unnamedStreams } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import { DecodedBatch } from '../pipeline/deliver.js';
import type { Engine } from '../sinks/sql/database.js';
import { parseTableAddress } from '../sinks/sql/transports/connect.js';
import { readRecords } from '../sources/event-file.js';
import { interleave } from '../sources/source.js';
import { dynamoTableOf, kinesisStreamOf, namesSqlTables } from './locations.js';

/** A sample is held in memory, and a scan is paid for. */
const DEFAULT_LIMITS = { file: 100_000, stream: 10_000, table: 1000 };
/** A stream that keeps a long history takes many empty reads to cross. */
const STREAM_MS = 60_000;
const SCAN_SEGMENTS = 4;

export interface Sample {
  readonly records: number;
  readonly events: readonly WAEvent[];
  /** Why each record that could not be decoded was not, and where the first like it is. */
  readonly undecodable: readonly Diagnosis[];
  readonly markers: number;
  /** The tables whose own DynamoDB streams the records came from. */
  readonly streamedTables: readonly SourceTable[];
  /** The SQL tables that were read, empty ones included. */
  readonly catalogue: readonly { readonly table: SourceTable; readonly engine: Engine }[];
  /** The inputs that hold more than was read. */
  readonly cutShort: readonly string[];
}

/**
 * Reads up to `limit` records from the event files, and as many from each stream and each table.
 * Under `catalogueOnly`, no row of a SQL table is read.
 */
export async function readSample(
  inputs: readonly string[],
  limit?: number,
  catalogueOnly = false,
): Promise<Sample> {
  const files: string[] = [];
  const samples: Partial<Sample>[] = [];
  for (const input of inputs) {
    const [table, stream] = [dynamoTableOf(input), kinesisStreamOf(input)];
    const rows = limit ?? DEFAULT_LIMITS.table;
    if (table !== undefined) samples.push(await scan(table, rows));
    else if (stream !== undefined) samples.push(await readStream(stream, limit ?? DEFAULT_LIMITS.stream));
    else if (namesSqlTables(input)) samples.push(await readTables(input, catalogueOnly ? 0 : rows));
    else files.push(input);
  }
  return joinSamples([await decode(readRecords(files), limit ?? DEFAULT_LIMITS.file, files), ...samples]);
}

export function joinSamples(samples: readonly Partial<Sample>[]): Sample {
  return {
    records: sum(samples, ({ records = 0 }) => records),
    markers: sum(samples, ({ markers = 0 }) => markers),
    events: samples.flatMap(({ events = [] }) => events),
    undecodable: samples.flatMap(({ undecodable = [] }) => undecodable),
    streamedTables: samples.flatMap(({ streamedTables = [] }) => streamedTables),
    catalogue: samples.flatMap(({ catalogue = [] }) => catalogue),
    cutShort: [...new Set(samples.flatMap(({ cutShort = [] }) => cutShort))],
  };
}

async function decode(
  source: AsyncIterable<StreamRecord>,
  limit: number,
  inputs: readonly string[],
): Promise<Partial<Sample>> {
  const records: StreamRecord[] = [];
  let hasMore = false;
  for await (const record of source) {
    hasMore = records.length === limit;
    if (hasMore) break;
    records.push(record);
  }
  const { events, undecodable, markers, streamedTables } = new DecodedBatch(records);
  return {
    records: records.length,
    events,
    undecodable: [...groupBy(undecodable, ({ reason }) => reason.problem).values()].flatMap((same) => {
      const place = (same[0]?.record as { eventID?: string } | null)?.eventID;
      return same.map(({ reason }) => (place ? within(`first at ${place}`, reason) : reason));
    }),
    markers,
    streamedTables: [...streamedTables],
    cutShort: hasMore ? inputs : [],
  };
}

/** From the oldest record that the stream still holds. */
async function readStream(name: string, limit: number): Promise<Partial<Sample>> {
  const { followKinesis } = await import('../sources/kinesis.js');
  const signal = AbortSignal.timeout(STREAM_MS);
  async function* records() {
    for await (const some of followKinesis(name, { signal, catchUpOnly: true, pollInterval: 250 }))
      yield* some;
  }
  const inputs = [`kinesis://${name}`];
  const sample = await decode(records(), limit, inputs);
  return signal.aborted ? { ...sample, cutShort: inputs } : sample;
}

/** The first rows of each table. */
async function readTables(input: string, limit: number): Promise<Partial<Sample>> {
  const [{ reading }, { sqlSource }] = await Promise.all([
    import('./destinations.js'),
    import('../sources/sql-schema.js'),
  ]);
  const address = parseTableAddress(input) as { database: string; table: string };
  return reading(address.database, async (database) => {
    const { members } = await sqlSource(database, address.table);
    const samples: Partial<Sample>[] = [];
    for (const { table, parts } of members) {
      const events: WAEvent[] = [];
      for await (const page of limit
        ? interleave(
            parts.map((part) => part.read()),
            1,
          )
        : [])
        if (events.push(...page.events) > limit) break;
      const cutShort = events.splice(limit).length ? [input] : [];
      samples.push({
        records: events.length,
        events,
        cutShort,
        catalogue: [{ table, engine: database.engine }],
      });
    }
    return joinSamples(samples);
  });
}

/** Takes from each segment in turn, since one large partition could fill a whole sample. */
async function scan(name: string, limit: number): Promise<Partial<Sample>> {
  const { describeTable } = await import('../sources/dynamodb/table.js');
  const { scanSegment } = await import('../sources/dynamodb/scan.js');
  const source = await describeTable(name);
  const pageSize = Math.ceil(limit / SCAN_SEGMENTS);
  const options = { startedAt: Date.now(), totalSegments: SCAN_SEGMENTS, pageSize };
  const open = Array.from({ length: SCAN_SEGMENTS }, (_, segment) =>
    scanSegment(source, { ...options, segment }),
  );
  const events: WAEvent[] = [];
  for (let pages = open[0]; pages && events.length <= limit; pages = open[0]) {
    open.shift();
    const { value: page } = await pages.next();
    events.push(...(page?.events ?? []));
    if (page?.cursor) open.push(pages);
  }
  const cutShort = events.splice(limit).length ? [`dynamodb://${name}`] : [];
  return { records: events.length, events, cutShort };
}

/** The sample's events, for each source table. */
export function byTable(events: readonly WAEvent[]): { table: SourceTable; events: WAEvent[] }[] {
  return Array.from(groupBy(events, ({ table }) => qualifiedName(table)).values(), (own) => ({
    table: (own[0] as WAEvent).table,
    events: own,
  }));
}

/** The tables that no mapping takes or leaves out on purpose, and the mappings that nearly name one. */
export function coverageNotes(
  { events, streamedTables, catalogue }: Sample,
  mappings: readonly Mapping[],
): Diagnosis[] {
  const tables = [...new Set([...byTable(events), ...catalogue].map(({ table }) => table))];
  const names = tables.flatMap((table) => [table.name, qualifiedName(table)]);
  const untaken = tables
    .filter((table) => !streamedTables.includes(table) && unnamedStreams([table], mappings).length)
    .map((table) => ({
      problem: `no mapping takes "${qualifiedName(table)}", so its changes are left out`,
      remedy: 'add one if they are wanted',
    }));
  const nearMisses = mappings.flatMap((mapping) => {
    const { name, source } = mapping;
    const nearest =
      !tables.some((table) => takesTable(mapping, table)) && nearestName(source.normalize('NFKC'), names);
    const remedy = `if its source "${source}" means "${nearest}", write that`;
    return nearest ? { problem: `mapping "${name}" takes none of the sample's tables`, remedy } : [];
  });
  return [...untaken, ...nearMisses];
}

/** Counts the records that would be set aside for each reason, the commonest first. */
export function countReasons(rejected: readonly (Partial<Rejection> & Pick<Rejection, 'reason'>)[]) {
  const problems = rejected.map(({ event, ...why }) => ({
    table: event && qualifiedName(event.table),
    ...why,
  }));
  const groups = groupBy(problems, ({ table, mapping, reason }) => `${table}\0${mapping}\0${reason.problem}`);
  return Array.from(groups.values(), (same) => ({
    ...(same[0] as (typeof problems)[0]),
    records: same.length,
  })).sort((a, b) => b.records - a.records);
}
