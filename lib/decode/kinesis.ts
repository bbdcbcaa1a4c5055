import { orBadRecord } from '../event/errors.js';
import { fromBase64 } from './base64.js';
import { digitsOf, epochTime, textOf } from './fields.js';
import { isAggregate, unpackAggregate } from './kpl.js';
import { decodeMessage } from './message.js';
import { type Delivery, partOf, sequenceOrder } from './order.js';
import type { Decoded, KinesisRecord } from './stream-record.js';

export function decodeKinesis({ kinesis, eventSourceARN }: KinesisRecord): Decoded | Decoded[] {
  const data = fromBase64(kinesis.data);
  const seconds = kinesis.approximateArrivalTimestamp;
  const delivery: Delivery = {
    order: sequenceOrder(kinesis.sequenceNumber),
    partitionKey: textOf(kinesis.partitionKey),
    arrival: typeof seconds === 'number' ? epochTime(Math.round(seconds * 1000), 1000) : undefined,
    streamArn: textOf(eventSourceARN),
  };
  if (!isAggregate(data)) {
    return decodeMessage(
      data,
      partOf(delivery, Number(digitsOf(kinesis.subSequenceNumber)?.slice(0, 9) ?? 0)),
    );
  }
  return unpackAggregate(data).flatMap(({ data, partitionKey }, index) =>
    orBadRecord(() => decodeMessage(data, partOf({ ...delivery, partitionKey }, index))),
  );
}
