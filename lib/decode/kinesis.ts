import { orBadRecord } from '../event/errors.js';
import { asBuffer } from '../event/value.js';
import type { Decoded } from './decoded.js';
import { digitsOf, epochTime, fromBase64, textOf } from './fields.js';
import { isAggregate, unpackAggregate } from './kpl.js';
import { decodeMessage } from './message.js';
import { type Delivery, partOf, sequenceOrder, shardDigest } from './order.js';

export interface KinesisRecord {
  readonly eventID?: string;
  readonly eventSource?: string;
  readonly eventSourceARN?: string;
  readonly kinesis: {
    /** In base64. */
    readonly data: string;
    readonly sequenceNumber: string;
    /** Set where an aggregate was unpacked before delivery. */
    readonly subSequenceNumber?: number;
    /** Set where the sequence number is not a shard's, but counts the messages of a run of files. */
    readonly shardId?: string;
    readonly partitionKey?: string;
    /** In epoch seconds. */
    readonly approximateArrivalTimestamp?: number;
  };
}

export function decodeKinesis({ kinesis, eventID, eventSourceARN }: KinesisRecord): Decoded | Decoded[] {
  const data = fromBase64(kinesis.data);
  const seconds = kinesis.approximateArrivalTimestamp;
  const delivery: Delivery = {
    order: sequenceOrder(kinesis.sequenceNumber),
    shard: shardOf(textOf(kinesis.shardId), textOf(eventID)),
    partitionKey: textOf(kinesis.partitionKey),
    arrival: typeof seconds === 'number' ? epochTime(Math.round(seconds * 1000), 1000) : undefined,
    streamArn: textOf(eventSourceARN),
  };
  const subSequence = Number(digitsOf(kinesis.subSequenceNumber)?.slice(0, 9) ?? 0);
  if (!isAggregate(data)) return decodeMessage(data, partOf(delivery, subSequence));
  return decodeAggregate(data, delivery);
}

function decodeAggregate(aggregate: Buffer, delivery: Delivery): Decoded[] {
  return unpackAggregate(aggregate).flatMap(({ data, partitionKey }, index) =>
    orBadRecord(() => decodeMessage(data, partOf({ ...delivery, partitionKey }, index))),
  );
}

// A batch comes from one shard, so remembering the last is enough.
let latest: { readonly prefix: string; readonly shard: string } | undefined;

function shardOf(shardId: string | undefined, eventId = ''): string {
  if (shardId) return shardDigest(shardId);
  if (latest && eventId.startsWith(latest.prefix)) return latest.shard;
  const name = /^shardId-\d+/.exec(eventId)?.[0];
  if (name) latest = { prefix: `${name}:`, shard: shardDigest(name) };
  return shardDigest(name ?? '');
}

/** A record of `GetRecords`, as the SDK gives it or the AWS CLI prints it. */
export interface FetchedRecord {
  readonly Data?: Uint8Array | string;
  readonly SequenceNumber?: string;
  readonly PartitionKey?: string;
  /** A number is in epoch seconds. */
  readonly ApproximateArrivalTimestamp?: Date | string | number;
}

export function asLambdaRecord(record: FetchedRecord, origin: string, arn?: string): KinesisRecord {
  const { Data = '', SequenceNumber = '', PartitionKey, ApproximateArrivalTimestamp: arrival } = record;
  return {
    eventID: `${origin}:${SequenceNumber}`,
    eventSource: 'aws:kinesis',
    eventSourceARN: arn,
    kinesis: {
      data: typeof Data === 'string' ? Data : asBuffer(Data).toString('base64'),
      sequenceNumber: SequenceNumber,
      partitionKey: PartitionKey,
      approximateArrivalTimestamp:
        typeof arrival === 'number' || arrival === undefined ? arrival : new Date(arrival).getTime() / 1000,
    },
  };
}
