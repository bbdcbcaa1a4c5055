import { isUtf8 } from 'node:buffer';
import { BadRecord, orBadRecord, SetupError } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import { isReordered } from '../event/key-order.js';
import { checkDepth, describeValue, isList, isStruct, type Struct } from '../event/value.js';
import { WAEvent } from '../event/wa-event.js';
import { decodeCanal } from './canal.js';
import { isCloudEvent, messageIn } from './cloud-events.js';
import { type Enveloped, isEnvelope, openEnvelope, type RowSchema, splitEnvelope } from './connect.js';
import { decodeDebezium } from './debezium.js';
import { type Decoded, Marker } from './decoded.js';
import { decodeDms } from './dms.js';
import { decodeDynamoMessage, decodeDynamoStream } from './dynamodb.js';
import { type Field, fromBase64, textOf } from './fields.js';
import { decodeGoldenGate } from './goldengate.js';
import { decodeMaxwell } from './maxwell.js';
import { type Delivery, partOf } from './order.js';
import { decodeStriim } from './striim.js';

/** What a producer wrote: one message or an array of them, bare or in envelopes. */
export function decodeMessage(data: Buffer, delivery: Delivery): Decoded | Decoded[] {
  if (!isUtf8(data))
    throw new BadRecord('the record is not UTF-8 text', 'have the producer send JSON, uncompressed');
  return decodeText(data.toString(), delivery, 0);
}

/** `depth` counts the envelopes that have been opened. */
function decodeText(whole: string, delivery: Delivery, depth: number): Decoded | Decoded[] {
  const text = whole.trim();
  if (text === '') return new Marker('tombstone');
  const enveloped = splitEnvelope(text);
  if (enveloped) return decodeEnveloped(enveloped, delivery, depth);
  const decoded = decodeValue(parseJson(text), delivery, depth);
  return Array.isArray(decoded) ? decoded.map((each) => withOrder(each, text)) : withOrder(decoded, text);
}

/** Parsing puts a column such as `2024` before the others. */
function withOrder(decoded: Decoded, message: string): Decoded {
  const isLost =
    decoded instanceof WAEvent &&
    !decoded.table.format.hasItems &&
    !decoded.fields.message &&
    isReordered(decoded.image);
  return isLost ? decoded.with({ message }) : decoded;
}

function decodeValue(
  message: Field,
  delivery: Delivery,
  depth: number,
  schema?: RowSchema,
): Decoded | Decoded[] {
  checkDepth(depth);
  if (message === null) return new Marker('tombstone');
  if (isStruct(message)) return decodeByFormat(message, delivery, depth, schema);
  // A message that was JSON already, and was encoded again.
  if (typeof message === 'string' && /^\s*["[{]/.test(message))
    return decodeText(message, delivery, depth + 1);
  if (!isList(message) || message.length === 0) throw unknownFormat(message);
  return message.flatMap((each, index) =>
    orBadRecord(() => decodeValue(each, partOf(delivery, index), depth + 1)),
  );
}

function decodeByFormat(
  message: Struct,
  delivery: Delivery,
  depth: number,
  schema?: RowSchema,
): Decoded | Decoded[] {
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
    if ('op_type' in message && 'table' in message) return decodeGoldenGate(message, delivery, schema);
    if (typeof message.type === 'string' && 'database' in message) {
      const isCanal = 'isDdl' in message || isList(message.data);
      return isCanal ? decodeCanal(message, delivery) : decodeMaxwell(message, delivery);
    }
    if (isEnvelope(message)) return decodeEnveloped(openEnvelope(message), delivery, depth);
    if (isCloudEvent(message)) return decodeCloudEvent(message, delivery, depth);
  }
  const decoded = decodeDebezium(message, delivery, schema);
  if (!decoded) throw unknownFormat(message);
  return decoded;
}

/** Debezium comes first here, since only the schema's name may show a flattened row for what it is. */
function decodeEnveloped(
  { schema, payload }: Enveloped,
  delivery: Delivery,
  depth: number,
): Decoded | Decoded[] {
  const decoded = isStruct(payload) && decodeDebezium(payload, delivery, schema);
  return decoded || decodeValue(payload, delivery, depth + 1, schema);
}

function decodeCloudEvent(event: Struct, delivery: Delivery, depth: number): Decoded | Decoded[] {
  const text = 'data_base64' in event ? fromBase64(event.data_base64).toString() : event.data;
  if (typeof text === 'string' && !/json/i.test(textOf(event.datacontenttype) ?? 'json')) {
    throw new BadRecord("the CloudEvent's data is not JSON", "set the converter's data.serializer.type=json");
  }
  const data = typeof text === 'string' ? parseJson(text) : text;
  const { schema, payload }: Enveloped =
    isStruct(data) && isEnvelope(data) ? openEnvelope(data) : { payload: data };
  return decodeEnveloped({ schema, payload: messageIn(event, payload) }, delivery, depth);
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
