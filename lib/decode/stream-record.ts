import type { BadRecord } from '../event/errors.js';
import type { WAEvent } from '../event/wa-event.js';
import type { Item } from './attribute-value.js';
import type { LoadedRecord } from './loaded.js';

export interface DynamoRecord {
  readonly eventID?: string;
  readonly eventName?: string;
  readonly eventSource?: string;
  readonly eventSourceARN?: string;
  readonly awsRegion?: string;
  readonly userIdentity?: { readonly type?: string; readonly principalId?: string } | null;
  readonly dynamodb?: {
    readonly Keys?: Item;
    readonly NewImage?: Item;
    readonly OldImage?: Item;
    readonly SequenceNumber?: string;
    /** In epoch seconds. */
    readonly ApproximateCreationDateTime?: number;
    readonly ApproximateCreationDateTimePrecision?: string;
    readonly StreamViewType?: string;
  };
}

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
    readonly partitionKey?: string;
    /** In epoch seconds. */
    readonly approximateArrivalTimestamp?: number;
  };
}

/** One element of a Lambda event's `Records`, or a row that a backfill could not write. */
export type StreamRecord = DynamoRecord | KinesisRecord | LoadedRecord;

/** A message that changes no row. It is counted, and is no error. */
export class Marker {
  constructor(readonly kind: 'ddl' | 'heartbeat' | 'transaction' | 'tombstone' | 'control') {}
}

export type Decoded = WAEvent | Marker | BadRecord;
