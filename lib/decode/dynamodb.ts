import { BadRecord, SetupError } from '../event/errors.js';
import { hasNames } from '../event/key-order.js';
import { BY_LOG, hexText, IMAGE_DIGITS } from '../event/order.js';
import { snapshotOffset, sortable } from '../event/position.js';
import { Temporal } from '../event/temporal.js';
import { isNumeric, type Struct } from '../event/value.js';
import { type Format, type Operation, type SourceTable, WAEvent } from '../event/wa-event.js';
import { fromItem, type Item } from './attribute-value.js';
import { type Delivery, orderedEvent, ordering } from './order.js';
import { tableOf } from './tables.js';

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

export const DYNAMODB: Format = {
  name: 'dynamodb',
  absent: 'null',
  wholeBeforeImages: true,
  exactNames: true,
  hasItems: true,
  // The first version of global tables kept its bookkeeping in each item.
  ownPrefix: 'aws:rep:',
  conventions: {},
};

const OPERATIONS = new Map<unknown, Operation>([
  ['INSERT', 'insert'],
  ['MODIFY', 'update'],
  ['REMOVE', 'delete'],
]);

/** Records do not say which key attribute is the partition key, so keys are always in name order. */
export function dynamoTable(name: string, key?: readonly string[]): SourceTable {
  return tableOf(DYNAMODB, undefined, name, { key: key?.toSorted() });
}

/** The table that a table's, stream's or export's ARN names, and the era of a stream. */
export function parseTableArn(arn: string): { name: string; era: number } {
  const [, name = arn, label = ''] = /:table\/([^/]+)(?:\/stream\/(.+))?/.exec(arn) ?? [];
  return { name, era: Math.max(Number(Temporal.parse(label)?.toEpoch('milliseconds') ?? 0), 0) };
}

let latest: { arn: string; names: string[]; table: SourceTable; era: number } | undefined;

// A batch comes from one stream, so remembering the last is enough.
function streamOf(arn: unknown, keys: object): { table: SourceTable; era: number } {
  if (latest && latest.arn === arn && hasNames(keys, latest.names)) return latest;
  if (typeof arn !== 'string' || !arn) {
    throw new BadRecord('the DynamoDB record has no eventSourceARN to name its table', 'add it');
  }
  const { name, era } = parseTableArn(arn);
  const names = Object.keys(keys);
  const table = dynamoTable(name, names);
  latest = { arn, names, table: name === arn ? { ...table, anonymous: true } : table, era };
  return latest;
}

export function decodeDynamoStream(record: DynamoRecord): WAEvent {
  const { op, change, keys } = partsOf(record);
  const { table, era } = streamOf(record.eventSourceARN, keys);
  const view = change.StreamViewType;
  if (view === 'KEYS_ONLY' || view === 'OLD_IMAGE') {
    throw new SetupError(
      `the stream of ${table.name} is ${view}, so it has no new images`,
      'set its view type to NEW_AND_OLD_IMAGES',
    );
  }
  if (typeof change.SequenceNumber !== 'string') {
    throw new BadRecord('the DynamoDB record has no SequenceNumber', 'pass records as Lambda delivers them');
  }
  const seconds = change.ApproximateCreationDateTime;
  const time = typeof seconds === 'number' && seconds > 0 ? creationTime(seconds) : undefined;
  return new WAEvent({
    table,
    op,
    image: imageOf(record, op, 1),
    beforeImage: op === 'update' && change.OldImage ? fromItem(change.OldImage) : undefined,
    omitsOldRows: view === 'NEW_IMAGE',
    hasOldRow: Boolean(change.OldImage),
    era,
    offset: BY_LOG + sortable(change.SequenceNumber),
    time,
    timeIsCommit: time !== undefined,
    expired: isExpiry(record),
    details: () => detailsOf(record),
  });
}

/** A record of Kinesis Data Streams for DynamoDB, which has a time and no sequence number. */
export function decodeDynamoMessage(message: Struct, delivery: Delivery): WAEvent {
  const record = message as DynamoRecord;
  const { op, change, keys } = partsOf(record);
  const stamp = change.ApproximateCreationDateTime;
  const count = isNumeric(stamp) ? Number(String(stamp)) : 0;
  if (typeof message.tableName !== 'string' || !(count > 0)) {
    throw new BadRecord('the DynamoDB message lacks tableName or its creation time', 'mend the producer');
  }
  // Taken now, so that the event does not keep the whole parsed message alive.
  const details = detailsOf(record);
  const image = imageOf(record, op, 2);
  const beforeImage = op === 'update' && change.OldImage ? fromItem(change.OldImage, 2) : undefined;
  const old = op === 'insert' || change.OldImage ? itemDigest(op === 'insert' ? null : change.OldImage) : '';
  const images = itemDigest(op === 'delete' ? null : change.NewImage) + old;
  return orderedEvent(
    ordering({ time: creationTime(count), committed: true, timeOrders: true, images, serial: '' }, delivery),
    {
      table: dynamoTable(message.tableName, Object.keys(keys)),
      op,
      image,
      beforeImage,
      hasOldRow: Boolean(change.OldImage),
      expired: isExpiry(record),
      details: () => details,
    },
  );
}

function itemDigest(item: unknown): string {
  return hexText(hashOf(item) >>> 0, IMAGE_DIGITS);
}

/** FNV-1a, summed over a map's or a set's members, whose order DynamoDB does not keep. Far quicker than a digest of their text. */
function hashOf(value: unknown, seed = 0x811c9dc5, isSet = false): number {
  let code = seed;
  if (typeof value !== 'object' || value === null) {
    const text = String(value);
    for (let at = 0; at < text.length; at++) code = Math.imul(code ^ text.charCodeAt(at), 0x01000193);
    return code ^ (code >>> 15);
  }
  for (const name in value) {
    const member = (value as Record<string, unknown>)[name];
    code =
      (code +
        hashOf(member, isSet ? seed : hashOf(name, seed), name === 'SS' || name === 'NS' || name === 'BS')) |
      0;
  }
  return code;
}

function partsOf(record: DynamoRecord) {
  const op = OPERATIONS.get(record.eventName);
  const change = record.dynamodb;
  const keys = change?.Keys;
  if (!op || !keys || typeof keys !== 'object' || Array.isArray(keys)) {
    throw new BadRecord('the DynamoDB record needs Keys and an eventName of INSERT, MODIFY or REMOVE');
  }
  return { op, change, keys };
}

function imageOf({ dynamodb: change }: DynamoRecord, op: Operation, layers: 1 | 2): Struct {
  const item = op === 'delete' ? (change?.OldImage ?? change?.Keys) : change?.NewImage;
  if (!item) throw new BadRecord('the DynamoDB record has no NewImage', 'stream new and old images');
  for (const name in change?.Keys) {
    if (!Object.hasOwn(item, name)) return { ...fromItem(change.Keys, layers), ...fromItem(item, layers) };
  }
  return fromItem(item, layers);
}

/** Seconds, milliseconds or microseconds. The unit may go unnamed, and since 1973 they cannot be confused. */
function creationTime(count: number): Temporal {
  const perSecond = count < 1e11 ? 1 : count < 1e14 ? 1e3 : 1e6;
  const seconds = Math.floor(count / perSecond);
  const micros = Math.floor(((count - seconds * perSecond) * 1e6) / perSecond);
  return new Temporal('timestamp', seconds, micros * 1000);
}

function isExpiry({ userIdentity }: DynamoRecord): boolean {
  return userIdentity?.type === 'Service' && userIdentity.principalId === 'dynamodb.amazonaws.com';
}

function detailsOf(record: DynamoRecord): Struct {
  return {
    eventID: record.eventID ?? null,
    eventName: record.eventName ?? null,
    eventSourceARN: record.eventSourceARN ?? null,
    awsRegion: record.awsRegion ?? null,
    SequenceNumber: record.dynamodb?.SequenceNumber ?? null,
    ApproximateCreationDateTimePrecision: record.dynamodb?.ApproximateCreationDateTimePrecision ?? null,
    StreamViewType: record.dynamodb?.StreamViewType ?? null,
  };
}

/** Makes events of items as they stood at `time`. Their ids leave it out, so a second load logs nothing. */
export function snapshotMaker(table: SourceTable, era: number, time: Temporal): (item: unknown) => WAEvent {
  const offset = snapshotOffset(time.toEpoch('microseconds'));
  return (item) =>
    new WAEvent({ table, op: 'snapshot', image: fromItem(item), era, offset, identity: 'snapshot', time });
}
