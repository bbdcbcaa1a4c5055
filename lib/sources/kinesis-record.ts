import type { KinesisRecord } from '../decode/stream-record.js';
import { asBuffer } from '../event/value.js';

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
