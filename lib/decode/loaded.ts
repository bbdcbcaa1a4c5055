import { mapValues } from '../event/collections.js';
import { Decimal } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import { toText } from '../event/json.js';
import { memoize } from '../event/memoize.js';
import { readFrom } from '../event/native-types.js';
import { Temporal, type TemporalKind } from '../event/temporal.js';
import { formatSourceType, parseType } from '../event/type-name.js';
import { checkDepth, isList, Json, type Struct, type Value } from '../event/value.js';
import { type Format, type Operation, type SourceTable, WAEvent } from '../event/wa-event.js';
import { DYNAMODB } from './dynamodb.js';
import { fromBase64 } from './fields.js';

/** Rows read from a SQL table. */
export const SQL_TABLE: Format = {
  name: 'sql',
  absent: 'null',
  wholeBeforeImages: true,
  conventions: { jsonText: true },
};

/** A row that a backfill read, as quarantine keeps it. It is stored, so its shape is part of the format. */
export interface LoadedRecord {
  readonly loaded: {
    readonly table: EncodedTable;
    readonly op: Operation;
    readonly image: EncodedStruct;
    readonly beforeImage?: EncodedStruct;
    readonly offset: string;
    readonly identity?: string;
    readonly identityIsShared?: boolean;
    /** In ISO 8601. */
    readonly time: string;
  };
}

interface EncodedTable extends Pick<SourceTable, 'schema' | 'name' | 'key'> {
  readonly format: string;
  readonly types?: readonly (readonly [column: string, type: string, readFrom?: string])[];
}

/** JSON that keeps each value's kind and every digit. */
type Encoded =
  | null
  | boolean
  | string
  | { readonly number: string }
  | { readonly long: string }
  | { readonly decimal: string }
  | { readonly json: string }
  | { readonly bytes: string }
  | { readonly time: readonly [kind: TemporalKind, seconds: number, nanos: number] }
  | { readonly list: readonly Encoded[] }
  | { readonly map: EncodedStruct };

interface EncodedStruct {
  readonly [name: string]: Encoded;
}

export function loadedRecord({ table, op, image, beforeImage, time, fields }: WAEvent): LoadedRecord {
  const { format, schema, name, key } = table;
  const types =
    table.types &&
    [...table.types].map(
      ([column, type]) =>
        [column, formatSourceType(type), ...(type.readFrom ? [type.readFrom] : [])] as [string, string],
    );
  return {
    loaded: {
      table: { format: format.name, schema, name, key, types },
      op,
      image: mapValues(image, encode),
      beforeImage: beforeImage && mapValues(beforeImage, encode),
      offset: fields.offset,
      identity: fields.identity,
      identityIsShared: fields.identityIsShared,
      time: String(time),
    },
  };
}

const tableOf = memoize(
  (_key, { format, types, ...names }: EncodedTable): SourceTable => ({
    ...names,
    format: format === DYNAMODB.name ? DYNAMODB : SQL_TABLE,
    types:
      types &&
      new Map(
        types.map(([column, type, native]) => [column, (native && readFrom(native)) || parseType(type)]),
      ),
  }),
);

export function decodeLoaded({ loaded }: LoadedRecord): WAEvent {
  try {
    const { table, op, image, beforeImage, offset, identity, identityIsShared, time } = loaded;
    return new WAEvent({
      op,
      offset,
      identity,
      identityIsShared,
      table: tableOf(JSON.stringify(table), table),
      image: decodeStruct(image, 0),
      beforeImage: beforeImage && decodeStruct(beforeImage, 0),
      time: Temporal.parse(time),
    });
  } catch {
    throw new BadRecord('the backfilled row is damaged', 'run the backfill again');
  }
}

function encode(value: Value): Encoded {
  if (value === null || typeof value === 'boolean' || typeof value === 'string') return value;
  if (typeof value === 'number') return { number: Object.is(value, -0) ? '-0' : String(value) };
  if (typeof value === 'bigint') return { long: String(value) };
  if (value instanceof Decimal) return { decimal: value.text };
  if (value instanceof Json) return { json: value.text };
  if (value instanceof Uint8Array) return { bytes: toText(value) };
  if (value instanceof Temporal) return { time: [value.kind, value.seconds, value.nanos] };
  return isList(value) ? { list: value.map(encode) } : { map: mapValues(value, encode) };
}

function decode(encoded: Encoded, depth: number): Value {
  if (encoded === null || typeof encoded !== 'object') return encoded;
  if ('number' in encoded) return Number(encoded.number);
  if ('long' in encoded) return BigInt(encoded.long);
  if ('decimal' in encoded) return Decimal.from(encoded.decimal);
  if ('json' in encoded) return new Json(encoded.json);
  if ('bytes' in encoded) return fromBase64(encoded.bytes);
  if ('time' in encoded) return new Temporal(...encoded.time);
  checkDepth(depth + 1);
  return 'list' in encoded
    ? encoded.list.map((each) => decode(each, depth + 1))
    : decodeStruct(encoded.map, depth + 1);
}

function decodeStruct(struct: EncodedStruct, depth: number): Struct {
  return mapValues(struct, (encoded) => decode(encoded, depth));
}
