import { type PlainItem, toItem } from '../decode/attribute-value.js';
import type { DynamoRecord } from '../decode/dynamodb.js';
import type { KinesisRecord } from '../decode/kinesis.js';
import { packAggregate } from '../decode/kpl.js';
import type { StreamRecord } from '../decode/record.js';
import { toJson } from '../event/json.js';
import { isStruct, type Value } from '../event/value.js';

const EVENT_NAMES = { insert: 'INSERT', update: 'MODIFY', delete: 'REMOVE' } as const;
const ACCOUNT = 'us-east-1:111122223333';

export interface DynamoChange {
  readonly table: string;
  readonly op: keyof typeof EVENT_NAMES | (typeof EVENT_NAMES)[keyof typeof EVENT_NAMES];
  readonly keys: PlainItem;
  /** The keys are added to both images. */
  readonly newImage?: PlainItem;
  readonly oldImage?: PlainItem;
  readonly sequence: string | number | bigint;
  /** A date, or epoch seconds. Now, by default. */
  readonly time?: Date | number;
  /** When the stream was turned on, such as `2024-01-01T00:00:00.000`. */
  readonly streamLabel?: string;
  /** Time to live removed the item. */
  readonly expired?: boolean;
}

/** A DynamoDB Streams record as Lambda delivers it. */
export function dynamoRecord(change: DynamoChange): DynamoRecord {
  const { table, op, keys, newImage, oldImage, sequence, streamLabel = '2024-01-01T00:00:00.000' } = change;
  const eventName = op in EVENT_NAMES ? EVENT_NAMES[op as keyof typeof EVENT_NAMES] : op;
  return {
    eventID: String(sequence),
    eventName,
    eventSource: 'aws:dynamodb',
    eventSourceARN: `arn:aws:dynamodb:${ACCOUNT}:table/${table}/stream/${streamLabel}`,
    awsRegion: 'us-east-1',
    ...(change.expired && { userIdentity: { type: 'Service', principalId: 'dynamodb.amazonaws.com' } }),
    dynamodb: {
      Keys: toItem(keys),
      ...(eventName !== 'REMOVE' && { NewImage: toItem({ ...keys, ...newImage }) }),
      ...(oldImage && { OldImage: toItem({ ...keys, ...oldImage }) }),
      SequenceNumber: String(sequence),
      ApproximateCreationDateTime: Math.floor(epochSeconds(change.time)),
      StreamViewType: 'NEW_AND_OLD_IMAGES',
    },
  };
}

/** Text and bytes are sent as they are; anything else as JSON, with every digit kept. */
export type Message = object | string | Uint8Array;

export interface KinesisOptions {
  /** By default, higher than that of the record made before. */
  readonly sequence?: string | number | bigint;
  readonly partitionKey?: string;
  /** A date, or epoch seconds. Now, by default. */
  readonly arrival?: Date | number;
}

let lastSequence = 49n * 10n ** 54n;

/** A Kinesis record as Lambda delivers it. */
export function kinesisRecord(message: Message, options: KinesisOptions = {}): KinesisRecord {
  const sequenceNumber = String(options.sequence ?? ++lastSequence);
  return {
    eventID: `shardId-000000000000:${sequenceNumber}`,
    eventSource: 'aws:kinesis',
    eventSourceARN: `arn:aws:kinesis:${ACCOUNT}:stream/changes`,
    kinesis: {
      data: bytesOf(message).toString('base64'),
      sequenceNumber,
      partitionKey: options.partitionKey ?? 'default',
      approximateArrivalTimestamp: epochSeconds(options.arrival),
    },
  };
}

/** Messages packed as the Kinesis Producer Library packs them, for {@link kinesisRecord}. */
export function kplAggregate(messages: readonly Message[]): Uint8Array {
  return packAggregate(messages.map((message) => ({ data: bytesOf(message), partitionKey: 'default' })));
}

export function lambdaEvent<T extends StreamRecord>(records: readonly T[]): { Records: T[] } {
  return { Records: [...records] };
}

function bytesOf(message: Message): Buffer {
  if (message instanceof Uint8Array) return Buffer.from(message);
  return Buffer.from(typeof message === 'string' ? message : toJson(plain(message)));
}

/** Drops undefined members and spells dates, as `JSON.stringify` does. */
function plain(value: unknown): Value {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(plain);
  if (!isStruct(value as Value)) return (value ?? null) as Value;
  const members = Object.entries(value as object).filter(([, member]) => member !== undefined);
  return Object.fromEntries(members.map(([name, member]) => [name, plain(member)]));
}

function epochSeconds(time: Date | number = new Date()): number {
  return time instanceof Date ? time.getTime() / 1000 : time;
}
