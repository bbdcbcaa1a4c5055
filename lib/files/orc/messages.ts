import protobuf from 'protobufjs';
import { BadRecord } from '../../event/errors.js';

export const MAGIC = 'ORC';

/** Timestamps count seconds from 2015. */
export const TIMESTAMP_BASE = 1_420_070_400;

/** Attributes of a type, for what ORC has no word for. Other readers pass over them. */
export const KIND_ATTRIBUTE = 'tailrace.kind';
export const PRECISION_ATTRIBUTE = 'tailrace.precision';

// Each enumeration is in the order of its numbers.
export const COMPRESSIONS = ['NONE', 'ZLIB', 'SNAPPY', 'LZO', 'LZ4', 'ZSTD', 'BROTLI'] as const;
const CALENDARS = ['UNKNOWN', 'JULIAN_GREGORIAN', 'PROLEPTIC_GREGORIAN'] as const;
const ENCODINGS = ['DIRECT', 'DICTIONARY', 'DIRECT_V2', 'DICTIONARY_V2'] as const;
const STREAMS = ['PRESENT', 'DATA', 'LENGTH', 'DICTIONARY_DATA', 'DICTIONARY_COUNT', 'SECONDARY'] as const;
// biome-ignore format: a list that is read by its numbers
const KINDS = [
  'BOOLEAN', 'BYTE', 'SHORT', 'INT', 'LONG', 'FLOAT', 'DOUBLE', 'STRING', 'BINARY', 'TIMESTAMP',
  'LIST', 'MAP', 'STRUCT', 'UNION', 'DECIMAL', 'DATE', 'VARCHAR', 'CHAR', 'TIMESTAMP_INSTANT',
] as const;

export type StreamKind = (typeof STREAMS)[number];
export type OrcKind = (typeof KINDS)[number];

const enumeration = (name: string, values: readonly string[]) =>
  `enum ${name} { ${values.map((value, number) => `${value} = ${number};`).join(' ')} }`;

// The fields that we use, numbered as the specification numbers them. Version 3 of the syntax keeps
// values of an enumeration that are not listed, and `optional` writes a zero as ORC's readers expect.
const { root } = protobuf.parse(`
  syntax = "proto3";
  message PostScript {
    ${enumeration('Compression', COMPRESSIONS)}
    optional uint64 footerLength = 1;
    optional Compression compression = 2;
    optional uint64 compressionBlockSize = 3;
    repeated uint32 version = 4;
    optional uint64 metadataLength = 5;
    optional uint32 writerVersion = 6;
    optional string magic = 8000;
  }
  message Footer {
    ${enumeration('Calendar', CALENDARS)}
    message Encryption {}
    optional uint64 headerLength = 1;
    optional uint64 contentLength = 2;
    repeated Stripe stripes = 3;
    repeated Type types = 4;
    optional uint64 numberOfRows = 6;
    repeated Statistics statistics = 7;
    optional uint32 rowIndexStride = 8;
    optional uint32 writer = 9;
    optional Encryption encryption = 10;
    optional Calendar calendar = 11;
  }
  message Stripe {
    optional uint64 offset = 1;
    optional uint64 indexLength = 2;
    optional uint64 dataLength = 3;
    optional uint64 footerLength = 4;
    optional uint64 numberOfRows = 5;
  }
  message Type {
    ${enumeration('Kind', KINDS)}
    message Attribute { optional string key = 1; optional string value = 2; }
    optional Kind kind = 1;
    repeated uint32 subtypes = 2;
    repeated string fieldNames = 3;
    optional uint32 precision = 5;
    optional uint32 scale = 6;
    repeated Attribute attributes = 7;
  }
  message StripeFooter {
    ${enumeration('StreamKind', STREAMS)}
    ${enumeration('EncodingKind', ENCODINGS)}
    message Stream { optional StreamKind kind = 1; optional uint32 column = 2; optional uint64 length = 3; }
    message Encoding { optional EncodingKind kind = 1; optional uint32 dictionarySize = 2; }
    repeated Stream streams = 1;
    repeated Encoding columns = 2;
    optional string writerTimezone = 3;
  }
  message Metadata {
    message StripeStatistics { repeated Statistics columns = 1; }
    repeated StripeStatistics stripes = 1;
  }
  message Statistics {
    message Integers { optional sint64 minimum = 1; optional sint64 maximum = 2; }
    message Doubles { optional double minimum = 1; optional double maximum = 2; optional double sum = 3; }
    message Texts { optional string minimum = 1; optional string maximum = 2; optional sint64 sum = 3; }
    message Booleans { repeated uint64 count = 1; }
    message Binaries { optional sint64 sum = 1; }
    message Timestamps { optional sint64 minimum = 3; optional sint64 maximum = 4; }
    optional uint64 numberOfValues = 1;
    optional Integers integers = 2;
    optional Doubles doubles = 3;
    optional Texts strings = 4;
    optional Booleans booleans = 5;
    optional Texts decimals = 6;
    optional Integers dates = 7;
    optional Binaries binaries = 8;
    optional Timestamps timestamps = 9;
    optional bool hasNull = 10;
  }`);

export interface OrcType {
  readonly kind?: OrcKind;
  readonly subtypes: readonly number[];
  readonly fieldNames: readonly string[];
  readonly precision?: number;
  readonly scale?: number;
  readonly attributes: readonly { readonly key?: string; readonly value?: string }[];
}

export interface Stripe {
  readonly offset?: number;
  readonly indexLength?: number;
  readonly dataLength?: number;
  readonly footerLength?: number;
  readonly numberOfRows?: number;
}

/** A column's count of values and `hasNull`, and the member of `Statistics` for its type. */
export type Statistics = Record<string, unknown>;

export interface Messages {
  PostScript: {
    readonly footerLength?: number;
    readonly compression?: (typeof COMPRESSIONS)[number];
    readonly compressionBlockSize?: number;
    readonly version: readonly number[];
    readonly metadataLength?: number;
    readonly writerVersion?: number;
    readonly magic?: string;
  };
  Footer: {
    readonly headerLength?: number;
    readonly contentLength?: number;
    readonly stripes: readonly Stripe[];
    readonly types: readonly OrcType[];
    readonly numberOfRows?: number;
    readonly statistics: readonly Statistics[];
    readonly rowIndexStride?: number;
    readonly writer?: number;
    readonly encryption?: object;
    readonly calendar?: (typeof CALENDARS)[number];
  };
  StripeFooter: {
    readonly streams: readonly { kind?: StreamKind; column?: number; length?: number }[];
    readonly columns: readonly { kind?: (typeof ENCODINGS)[number]; dictionarySize?: number }[];
    readonly writerTimezone?: string;
  };
  Metadata: { readonly stripes: readonly { readonly columns: readonly Statistics[] }[] };
}

export function encodeMessage<N extends keyof Messages>(name: N, message: Messages[N]): Uint8Array {
  const type = root.lookupType(name);
  return type.encode(type.fromObject(message)).finish();
}

export function decodeMessage<N extends keyof Messages>(name: N, bytes: Uint8Array): Messages[N] {
  const type = root.lookupType(name);
  try {
    return type.toObject(type.decode(bytes), { longs: Number, enums: String, arrays: true }) as Messages[N];
  } catch {
    throw damaged();
  }
}

export const damaged = () => new BadRecord('the ORC file is damaged or cut short', 'copy or write it again');
