import { BadRecord } from '../event/errors.js';
import { decodeDynamoStream } from './dynamodb.js';
import type { Decoded, DynamoRecord, KinesisRecord, StreamRecord } from './stream-record.js';

export {
  type Decoded,
  type DynamoRecord,
  type KinesisRecord,
  Marker,
  type StreamRecord,
} from './stream-record.js';

/** Everything in one record, in order. Throws only `SetupError`, for a stream that cannot be used. */
export function decodeRecord(record: StreamRecord): Decoded[] {
  try {
    return [decodeDynamoStream(record)];
  } catch (error) {
    if (error instanceof BadRecord) return [error];
    throw error;
  }
}

/** What Lambda takes as the record's `itemIdentifier`. */
export function sequenceNumberOf(record: StreamRecord): string {
  const { kinesis, dynamodb } = record as Partial<KinesisRecord> & DynamoRecord;
  return kinesis?.sequenceNumber ?? dynamodb?.SequenceNumber ?? '';
}

/** When the record entered its stream. */
export function arrivalOf(record: StreamRecord): Date | undefined {
  const { kinesis, dynamodb } = record as Partial<KinesisRecord> & DynamoRecord;
  const seconds = kinesis?.approximateArrivalTimestamp ?? dynamodb?.ApproximateCreationDateTime;
  return typeof seconds === 'number' && seconds > 0 && seconds < 1e11
    ? new Date(Math.round(seconds * 1000))
    : undefined;
}
