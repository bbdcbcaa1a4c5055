import type { StreamRecord } from '../decode/record.js';
import { groupBy, sum } from '../event/collections.js';
import { type Diagnosis, within } from '../event/errors.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../event/wa-event.js';
import type { Rejection } from '../mapping/map-routes.js';
import { nearestName } from '../mapping/names.js';
import { takesTable, unnamedStreams } from '../mapping/route.js';
import type { Mapping } from '../mapping/settings.js';
import { DecodedBatch } from '../pipeline/deliver.js';
import { readRecords } from '../sources/event-file.js';
import { dynamoTableOf } from './locations.js';

/** A sample is held in memory, and a scan is paid for. */
const DEFAULT_LIMITS = { file: 100_000, table: 1000 };
const SCAN_SEGMENTS = 4;

export interface Sample {
  readonly records: number;
  readonly events: readonly WAEvent[];
  /** Why each record that could not be decoded was not, and where the first like it is. */
  readonly undecodable: readonly Diagnosis[];
  readonly markers: number;
  /** The tables whose own DynamoDB streams the records came from. */
  readonly streamedTables: readonly SourceTable[];
  /** The inputs that hold more than was read. */
  readonly cutShort: readonly string[];
}

/** Reads up to `limit` records from the event files, and as many items from each `dynamodb://Table`. */
export async function readSample(inputs: readonly string[], limit?: number): Promise<Sample> {
  const files = inputs.filter((input) => dynamoTableOf(input) === undefined);
  const samples: Partial<Sample>[] = [await readFiles(files, limit ?? DEFAULT_LIMITS.file)];
  for (const table of inputs.flatMap((input) => dynamoTableOf(input) ?? [])) {
    samples.push(await scan(table, limit ?? DEFAULT_LIMITS.table));
  }
  return joinSamples(samples);
}

export function joinSamples(samples: readonly Partial<Sample>[]): Sample {
  return {
    records: sum(samples, ({ records = 0 }) => records),
    markers: sum(samples, ({ markers = 0 }) => markers),
    events: samples.flatMap(({ events = [] }) => events),
    undecodable: samples.flatMap(({ undecodable = [] }) => undecodable),
    streamedTables: samples.flatMap(({ streamedTables = [] }) => streamedTables),
    cutShort: samples.flatMap(({ cutShort = [] }) => cutShort),
  };
}

async function readFiles(files: readonly string[], limit: number): Promise<Sample> {
  const records: StreamRecord[] = [];
  let hasMore = false;
  for await (const record of readRecords(files)) {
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
    cutShort: hasMore ? files : [],
  };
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
export function coverageNotes({ events, streamedTables }: Sample, mappings: readonly Mapping[]): Diagnosis[] {
  const tables = byTable(events).map(({ table }) => table);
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
