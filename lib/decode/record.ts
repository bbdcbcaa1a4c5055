import { asBadRecord, BadRecord, orBadRecord } from '../event/errors.js';
import { WAEvent } from '../event/wa-event.js';
import type { Decoded } from './decoded.js';
import { type DynamoRecord, decodeDynamoStream } from './dynamodb.js';
import { decodeKinesis, type KinesisRecord } from './kinesis.js';
import { decodeLoaded, type LoadedRecord } from './loaded.js';
import { checkReadable } from './rows.js';

/** One element of a Lambda event's `Records`, or a row that a backfill could not write. */
export type StreamRecord = DynamoRecord | KinesisRecord | LoadedRecord;

/** Everything in one record, in order. Throws only `SetupError`, for a stream that cannot be used. */
export function decodeRecord(record: StreamRecord): Decoded[] {
  return [decodeForMappings(record)].flat().map((decoded) =>
    orBadRecord(() => {
      if (decoded instanceof WAEvent) checkReadable(decoded.fields.unreadable);
      return decoded;
    }),
  );
}

/** As {@link decodeRecord}, but a column that cannot be read is left to refuse its row where a mapping uses it. */
export function decodeForMappings(record: StreamRecord): Decoded | Decoded[] {
  try {
    if (typeof record === 'object' && record !== null) {
      if ('dynamodb' in record) return decodeDynamoStream(record);
      if ('kinesis' in record && record.kinesis) return decodeKinesis(record);
      if ('loaded' in record) return decodeLoaded(record);
    }
    return new BadRecord('the record is from neither DynamoDB Streams nor Kinesis', 'check the event source');
  } catch (error) {
    return asBadRecord(error);
  }
}

/** What Lambda takes as the record's `itemIdentifier`. */
export function sequenceNumberOf(record: StreamRecord): string {
  const { kinesis, dynamodb } = (record ?? {}) as Partial<KinesisRecord> & DynamoRecord;
  return kinesis?.sequenceNumber ?? dynamodb?.SequenceNumber ?? '';
}

/** When the record entered its stream, or the moment that a backfilled row shows. */
export function arrivalOf(record: StreamRecord): Date | undefined {
  const { kinesis, dynamodb, loaded } = (record ?? {}) as Partial<KinesisRecord & LoadedRecord> &
    DynamoRecord;
  const seconds = loaded
    ? Date.parse(loaded.time) / 1000
    : (kinesis?.approximateArrivalTimestamp ?? dynamodb?.ApproximateCreationDateTime);
  return typeof seconds === 'number' && seconds > 0 && seconds < 1e11
    ? new Date(Math.round(seconds * 1000))
    : undefined;
}
