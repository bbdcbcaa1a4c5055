import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Item } from '../../decode/attribute-value.js';
import type { Part, Source } from '../source.js';
import { getItems, ReadCapacity, scanSegment } from './scan.js';
import { describeInFirstEra, type TableDescription } from './table.js';

const SEGMENT_BYTES = 2 ** 28;
const MAX_SEGMENTS = 10_000;

/** Plain data, so it can be handed to a worker. */
export interface Segment {
  readonly table: TableDescription;
  readonly segment: number;
  readonly totalSegments: number;
}

export interface ScanSettings {
  readonly concurrency: number;
  /** Units a second, for all the segments together. */
  readonly readCapacity: number;
  /** As many as a scan that is being resumed had. By default the table's size decides. */
  readonly segments?: number;
}

export function segmentsOf(table: TableDescription, { concurrency, segments }: ScanSettings): Segment[] {
  const totalSegments =
    segments ?? Math.min(Math.max(Math.ceil(table.sizeBytes / SEGMENT_BYTES), concurrency), MAX_SEGMENTS);
  return Array.from({ length: totalSegments }, (_, segment) => ({ table, segment, totalSegments }));
}

export function segmentPart(
  { table, segment, totalSegments }: Segment,
  capacity: ReadCapacity,
  client: DynamoDBClient,
): Part {
  return {
    id: `${segment}/${totalSegments}`,
    read: (cursor) =>
      scanSegment(table, { segment, totalSegments, cursor: cursor as Item, capacity, client }),
  };
}

export async function scanSource(name: string, settings: ScanSettings): Promise<Source> {
  const client = new DynamoDBClient({});
  const table = await describeInFirstEra(name, client);
  const capacity = new ReadCapacity(settings.readCapacity);
  return {
    tables: [table.table],
    parts: segmentsOf(table, settings).map((segment) => segmentPart(segment, capacity, client)),
    width: settings.concurrency,
    rowCount: table.itemCount,
    async lookUp(keys) {
      await capacity.reserve(keys.length);
      return getItems(table, keys, client);
    },
  };
}
