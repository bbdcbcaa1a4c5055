import { hash } from 'node:crypto';
import { BadRecord } from '../event/errors.js';

// https://github.com/awslabs/amazon-kinesis-producer/blob/master/aggregation-format.md
export const KPL_MAGIC = Buffer.from([0xf3, 0x89, 0x9a, 0xc2]);
const CHECKSUM_BYTES = 16;

export function isAggregate(data: Buffer): boolean {
  return data[0] === KPL_MAGIC[0] && KPL_MAGIC.equals(data.subarray(0, KPL_MAGIC.length));
}

/** The records that the Kinesis Producer Library packed into one. */
export function unpackAggregate(data: Buffer): { data: Buffer; partitionKey?: string }[] {
  const body = data.subarray(KPL_MAGIC.length, -CHECKSUM_BYTES);
  if (!hash('md5', body, 'buffer').equals(data.subarray(-CHECKSUM_BYTES))) throw damaged();
  const partitionKeys: string[] = [];
  const records: Buffer[] = [];
  readFields(body, (number, value) => {
    if (typeof value === 'number') return;
    if (number === 1) partitionKeys.push(value.toString());
    if (number === 3) records.push(value);
  });
  if (records.length === 0) throw damaged();
  return records.map((record) => {
    let partitionKey: string | undefined;
    let data: Buffer | undefined;
    readFields(record, (number, value) => {
      if (number === 1 && typeof value === 'number') partitionKey = partitionKeys[value];
      if (number === 3 && typeof value !== 'number') data = value;
    });
    if (!data) throw damaged();
    return { data, partitionKey };
  });
}

export function packAggregate(records: readonly { data: Buffer; partitionKey?: string }[]): Buffer {
  const partitionKeys = [...new Set(records.map(({ partitionKey = '' }) => partitionKey))];
  const body = Buffer.concat([
    ...partitionKeys.map((key) => fieldOf(1, Buffer.from(key))),
    ...records.map(({ data, partitionKey = '' }) =>
      fieldOf(3, Buffer.concat([fieldOf(1, partitionKeys.indexOf(partitionKey)), fieldOf(3, data)])),
    ),
  ]);
  return Buffer.concat([KPL_MAGIC, body, hash('md5', body, 'buffer')]);
}

function fieldOf(number: number, value: number | Buffer): Buffer {
  const isNumber = typeof value === 'number';
  const head = [number * 8 + (isNumber ? VARINT : BYTES)];
  let rest = isNumber ? value : value.length;
  for (; rest >= 0x80; rest >>>= 7) head.push((rest & 0x7f) | 0x80);
  return Buffer.concat([Buffer.from([...head, rest]), ...(isNumber ? [] : [value])]);
}

const VARINT = 0;
const BYTES = 2;

/** Walks a protobuf message. An aggregate holds only these two wire types. */
function readFields(message: Buffer, visit: (number: number, value: number | Buffer) => void): void {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let shift = 0; shift < 70 && at < message.length; shift += 7) {
      const byte = message[at++] as number;
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw damaged();
  };
  while (at < message.length) {
    const tag = varint();
    const value = varint();
    const number = Math.floor(tag / 8);
    if (tag % 8 === VARINT) visit(number, value);
    else if (tag % 8 === BYTES && value <= message.length - at) {
      visit(number, message.subarray(at, at + value));
      at += value;
    } else throw damaged();
  }
}

function damaged(): BadRecord {
  return new BadRecord('the KPL aggregate is damaged or cut short', 'have the producer send it again');
}
