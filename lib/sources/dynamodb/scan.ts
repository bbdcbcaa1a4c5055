import { setTimeout as sleep } from 'node:timers/promises';
import {
  type AttributeValue,
  BatchGetItemCommand,
  DynamoDBClient,
  ScanCommand,
} from '@aws-sdk/client-dynamodb';
import pRetry from 'p-retry';
import { fromItem, type Item, toItem } from '../../decode/attribute-value.js';
import { snapshotMaker } from '../../decode/dynamodb.js';
import { coerce } from '../../event/coerce.js';
import { slices } from '../../event/collections.js';
import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { toJson } from '../../event/json.js';
import { Temporal } from '../../event/temporal.js';
import { field, type Struct } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import type { Part, Source } from '../source.js';
import { describeInFirstEra, type TableDescription } from './table.js';

export interface ScanOptions {
  /** The time that the items bear, in epoch milliseconds. By default, when their page was asked for. */
  readonly startedAt?: number;
  readonly segment?: number;
  readonly totalSegments?: number;
  /** A page's cursor, to go on after that page. */
  readonly cursor?: Item;
  readonly capacity?: ReadCapacity;
  /** The most items in a page. By default a page is 1 MB, or about a second's capacity. */
  readonly pageSize?: number;
  readonly client?: DynamoDBClient;
}

/** What a full page of 1 MB costs when read consistently. */
const PAGE_UNITS = 256;
const MAX_KEYS = 100;

/** One segment of a parallel Scan, read consistently. A page's cursor is an item's key, and the last has none. */
export async function* scanSegment(source: TableDescription, options: ScanOptions) {
  const { segment = 0, totalSegments = 1, capacity, client = new DynamoDBClient({}) } = options;
  const budget = Math.min(capacity?.unitsPerSecond ?? PAGE_UNITS, PAGE_UNITS);
  let start = options.cursor && keyOf(source, fromItem(options.cursor));
  let unitsPerItem = 1;
  do {
    const affordable = budget < PAGE_UNITS ? Math.ceil(budget / unitsPerItem) : undefined;
    const Limit = options.pageSize ?? affordable;
    const expected = Limit ? Math.min(Limit * unitsPerItem, PAGE_UNITS) : PAGE_UNITS;
    await capacity?.reserve(expected);
    const toEvent = snapshotsAt(source, options.startedAt ?? Date.now());
    const command = new ScanCommand({
      TableName: source.table.name,
      Segment: segment,
      TotalSegments: totalSegments,
      ExclusiveStartKey: start,
      Limit,
      ConsistentRead: true,
      ReturnConsumedCapacity: 'TOTAL',
    });
    const page = await despiteThrottling(() => client.send(command));
    const { Items: items = [], ConsumedCapacity: { CapacityUnits: used = expected } = {} } = page;
    capacity?.adjust(used - expected);
    if (items.length > 0 && used > 0) unitsPerItem = used / items.length;
    start = page.LastEvaluatedKey;
    yield { events: items.map(toEvent), cursor: start && toItem(fromItem(start)) };
  } while (start);
}

/** The items that exist now under these keys, read consistently, in no order. */
export async function getItems(
  source: TableDescription,
  keys: readonly Struct[],
  client = new DynamoDBClient({}),
) {
  const { name } = source.table;
  const toEvent = snapshotsAt(source, Date.now());
  const attributes = keys.map((key) => keyOf(source, key));
  const distinct = new Map(attributes.map((key) => [toJson(fromItem(key)), key]));
  const events: WAEvent[] = [];
  for (let Keys of slices(distinct.values(), MAX_KEYS)) {
    while (Keys.length > 0) {
      const command = new BatchGetItemCommand({ RequestItems: { [name]: { Keys, ConsistentRead: true } } });
      // DynamoDB serves at least one key or throws, so this ends.
      const answer = await despiteThrottling(() => client.send(command));
      events.push(...(answer.Responses?.[name] ?? []).map(toEvent));
      Keys = answer.UnprocessedKeys?.[name]?.Keys ?? [];
    }
  }
  return events;
}

function snapshotsAt({ table, era }: TableDescription, epochMillis: number) {
  return snapshotMaker(table, era, Temporal.fromEpoch('timestamp', epochMillis, 'milliseconds'));
}

const KEY_KINDS = { S: 'string', N: 'decimal', B: 'binary' } as const;

function keyOf({ keyTypes }: TableDescription, row: Struct): Record<string, AttributeValue> {
  const attributes = keyTypes.map(([name, type]) => {
    const value = coerce(field(row, name) ?? null, { kind: KEY_KINDS[type] });
    if (value === null)
      throw new BadRecord(`the key lacks ${JSON.stringify(name)}`, 'give every key attribute');
    return [name, { [type]: value instanceof Decimal ? value.canonical() : value }];
  });
  return Object.fromEntries(attributes);
}

/** Outlasts throttling, which the SDK gives up on within a second or two. */
function despiteThrottling<T>(request: () => Promise<T>): Promise<T> {
  return pRetry(request, {
    maxTimeout: 20_000,
    randomize: true,
    shouldRetry: ({ error }) => /Throttling|ThroughputExceeded|RequestLimitExceeded/.test(error.name),
  });
}

/** A cap on read capacity units a second, to share between the segments of a scan. */
export class ReadCapacity {
  #freeAt = 0;

  constructor(readonly unitsPerSecond: number) {}

  /** Waits for a turn, and books the units that a request is expected to use. */
  async reserve(units: number, signal?: AbortSignal): Promise<void> {
    const now = Date.now();
    const turn = Math.max(this.#freeAt, now);
    this.#freeAt = turn;
    this.adjust(units);
    if (turn > now) await sleep(turn - now, undefined, { signal });
  }

  /** Books what a request used beyond its reservation, or gives back what it did not. */
  adjust(units: number): void {
    this.#freeAt += (units / this.unitsPerSecond) * 1000;
  }
}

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
  { table, ...share }: Segment,
  capacity: ReadCapacity,
  client: DynamoDBClient,
): Part {
  return {
    id: `${share.segment}/${share.totalSegments}`,
    read: (cursor) => scanSegment(table, { ...share, cursor: cursor as Item, capacity, client }),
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
