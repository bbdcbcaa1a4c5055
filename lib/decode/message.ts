import { isUtf8 } from 'node:buffer';
import { BadRecord, orBadRecord, SetupError } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import { describeValue, isList, isStruct, type Struct } from '../event/value.js';
import { decodeCanal } from './canal.js';
import { decodeDebezium } from './debezium.js';
import { type Enveloped, openEnvelope, splitEnvelope } from './debezium-schema.js';
import { type Decoded, Marker } from './decoded.js';
import { decodeDms } from './dms.js';
import { decodeDynamoMessage, decodeDynamoStream } from './dynamodb.js';
import type { Field } from './fields.js';
import { decodeGoldenGate } from './goldengate.js';
import { decodeMaxwell } from './maxwell.js';
import { type Delivery, partOf } from './order.js';
import { decodeStriim } from './striim.js';

/** What a producer wrote: one message, or an array of them. */
export function decodeMessage(data: Buffer, delivery: Delivery): Decoded | Decoded[] {
  if (!isUtf8(data))
    throw new BadRecord('the record is not UTF-8 text', 'have the producer send JSON, uncompressed');
  const text = data.toString().trim();
  if (text === '') return new Marker('tombstone');
  const enveloped = splitEnvelope(text);
  if (enveloped) return decodeEnveloped(enveloped, delivery);
  const message = parseJson(text);
  if (!isList(message) || message.length === 0) return decodeByFormat(message, delivery);
  return message.flatMap((each, index) => orBadRecord(() => decodeByFormat(each, partOf(delivery, index))));
}

function decodeByFormat(message: Field, delivery: Delivery): Decoded | Decoded[] {
  if (message === null) return new Marker('tombstone');
  if (!isStruct(message)) throw unknownFormat(message);
  // A flattened row's columns may have any of the names below.
  if (!('__op' in message || '__deleted' in message)) {
    const { metadata } = message;
    if (isStruct(metadata)) {
      if ('OperationName' in metadata) return decodeStriim(message, metadata, delivery);
      if ('record-type' in metadata || 'table-name' in metadata)
        return decodeDms(message, metadata, delivery);
    }
    if (isStruct(message.dynamodb)) {
      return 'tableName' in message ? decodeDynamoMessage(message, delivery) : decodeForwarded(message);
    }
    if ('op_type' in message && 'table' in message) return decodeGoldenGate(message, delivery);
    if (typeof message.type === 'string' && 'database' in message) {
      const isCanal = 'isDdl' in message || isList(message.data);
      return isCanal ? decodeCanal(message, delivery) : decodeMaxwell(message, delivery);
    }
    if ('payload' in message && ('schema' in message || Object.keys(message).length === 1)) {
      return decodeEnveloped(openEnvelope(message), delivery);
    }
  }
  return decodeEnveloped({ schema: undefined, payload: message }, delivery);
}

function decodeEnveloped({ schema, payload }: Enveloped, delivery: Delivery): Decoded {
  if (payload === null) return new Marker('tombstone');
  const decoded = isStruct(payload) && decodeDebezium(payload, delivery, schema);
  if (!decoded) throw unknownFormat(payload);
  return decoded;
}

/** A DynamoDB Streams record that something passed on to Kinesis, where it must not hold up other tables. */
function decodeForwarded(message: Struct): Decoded {
  try {
    return decodeDynamoStream(message);
  } catch (error) {
    throw error instanceof SetupError ? new BadRecord(error) : error;
  }
}

const NAMES_SHOWN = 8;

function unknownFormat(message: Field): BadRecord {
  // A name that does not look like a field's may be data.
  const names = isStruct(message)
    ? Object.keys(message).filter((name) => /^[a-z_][a-z_-]{0,29}$/i.test(name))
    : [];
  const seen = names.length
    ? `an object with the fields ${names.slice(0, NAMES_SHOWN).join(', ')}${names.length > NAMES_SHOWN ? ', …' : ''}`
    : describeValue(message ?? null);
  return new BadRecord(
    `the format is unknown: found ${seen}`,
    'send DynamoDB, DMS, Debezium, Maxwell, Canal, GoldenGate or Striim JSON',
  );
}
