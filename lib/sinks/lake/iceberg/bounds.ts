import type { Type } from '../../../event/schema.js';
import { SECONDS_PER_DAY, type Temporal } from '../../../event/temporal.js';
import type { Value } from '../../../event/value.js';

/** A manifest's bounds for one type. A rank orders values as Iceberg does, which for text is by UTF-8 bytes. */
export interface BoundCodec {
  rankOf(value: Value): Rank;
  toBytes(rank: Rank): Buffer;
  toRank(bytes: Buffer): Rank;
}

export type Rank = number | bigint | string;

const INT32 = {
  toBytes: (rank: Rank) => Buffer.from(Int32Array.of(rank as number).buffer),
  toRank: (bytes: Buffer) => bytes.readInt32LE(),
};

const INT64 = {
  toBytes: (rank: Rank) => Buffer.from(BigInt64Array.of(rank as bigint).buffer),
  toRank: (bytes: Buffer) => bytes.readBigInt64LE(),
};

const MICROSECONDS: BoundCodec = { ...INT64, rankOf: (value) => (value as Temporal).toEpoch('microseconds') };

/** Keys are seldom of any other type, and bounds are optional. */
export const BOUND_CODECS: Partial<Record<Type['kind'], BoundCodec>> = {
  int: { ...INT32, rankOf: (value) => value as number },
  date: { ...INT32, rankOf: (value) => (value as Temporal).seconds / SECONDS_PER_DAY },
  long: { ...INT64, rankOf: (value) => value as bigint },
  datetime: MICROSECONDS,
  timestamp: MICROSECONDS,
  string: {
    rankOf: (text) =>
      /[\x80-\uffff]/.test(text as string)
        ? Buffer.from(text as string).toString('latin1')
        : (text as string),
    toBytes: (rank) => Buffer.from(rank as string, 'latin1'),
    toRank: (bytes) => bytes.toString('latin1'),
  },
};
