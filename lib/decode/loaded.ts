import { Decimal } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import { toText } from '../event/json.js';
import { Temporal, type TemporalKind } from '../event/temporal.js';
import { formatType, parseType } from '../event/type-name.js';
import { checkDepth, isList, Json, type Struct, type Value } from '../event/value.js';
import { type Format, type Operation, type SourceTable, WAEvent } from '../event/wa-event.js';
import { fromBase64 } from './base64.js';
import { Cache } from './cache.js';
import { DYNAMODB } from './dynamodb.js';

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
    readonly table: SpeltTable;
    readonly op: Operation;
    readonly image: SpeltStruct;
    readonly beforeImage?: SpeltStruct;
    readonly offset: string;
    readonly identity?: string;
    readonly identityIsShared?: boolean;
    /** In ISO 8601. */
    readonly time: string;
  };
}

interface SpeltTable extends Pick<SourceTable, 'schema' | 'name' | 'key'> {
  readonly format: string;
  readonly types?: readonly (readonly [column: string, type: string])[];
}

/** JSON that keeps each value's kind and every digit. */
type Spelt =
  | null
  | boolean
  | string
  | { readonly number: string }
  | { readonly long: string }
  | { readonly decimal: string }
  | { readonly json: string }
  | { readonly bytes: string }
  | { readonly time: readonly [kind: TemporalKind, seconds: number, nanos: number] }
  | { readonly list: readonly Spelt[] }
  | { readonly map: SpeltStruct };

interface SpeltStruct {
  readonly [name: string]: Spelt;
}

export function loadedRecord({ table, op, image, beforeImage, time, fields }: WAEvent): LoadedRecord {
  const { format, schema, name, key } = table;
  const types = table.types && [...table.types].map(([column, type]) => [column, formatType(type)] as const);
  return {
    loaded: {
      table: { format: format.name, schema, name, key, types },
      op,
      image: mapValues(image, spell),
      beforeImage: beforeImage && mapValues(beforeImage, spell),
      offset: fields.offset,
      identity: fields.identity,
      identityIsShared: fields.identityIsShared,
      time: String(time),
    },
  };
}

const tables = new Cache<SourceTable>();

export function decodeLoaded({ loaded }: LoadedRecord): WAEvent {
  try {
    const { table, op, image, beforeImage, offset, identity, identityIsShared, time } = loaded;
    return new WAEvent({
      table: tables.get(JSON.stringify(table), () => tableOf(table)),
      op,
      image: readStruct(image, 0),
      beforeImage: beforeImage && readStruct(beforeImage, 0),
      offset,
      identity,
      identityIsShared,
      time: Temporal.parse(time),
    });
  } catch {
    throw new BadRecord('the backfilled row is damaged', 'run the backfill again');
  }
}

function tableOf({ format, types, ...names }: SpeltTable): SourceTable {
  return {
    ...names,
    format: format === DYNAMODB.name ? DYNAMODB : SQL_TABLE,
    types: types && new Map(types.map(([column, type]) => [column, parseType(type)])),
  };
}

function spell(value: Value): Spelt {
  if (value === null || typeof value === 'boolean' || typeof value === 'string') return value;
  if (typeof value === 'number') return { number: String(value) };
  if (typeof value === 'bigint') return { long: String(value) };
  if (value instanceof Decimal) return { decimal: value.text };
  if (value instanceof Json) return { json: value.text };
  if (value instanceof Uint8Array) return { bytes: toText(value) };
  if (value instanceof Temporal) return { time: [value.kind, value.seconds, value.nanos] };
  return isList(value) ? { list: value.map(spell) } : { map: mapValues(value, spell) };
}

function read(spelt: Spelt, depth: number): Value {
  if (spelt === null || typeof spelt !== 'object') return spelt;
  if ('number' in spelt) return Number(spelt.number);
  if ('long' in spelt) return BigInt(spelt.long);
  if ('decimal' in spelt) return Decimal.from(spelt.decimal);
  if ('json' in spelt) return new Json(spelt.json);
  if ('bytes' in spelt) return fromBase64(spelt.bytes);
  if ('time' in spelt) return new Temporal(...spelt.time);
  checkDepth(depth + 1);
  return 'list' in spelt ? spelt.list.map((each) => read(each, depth + 1)) : readStruct(spelt.map, depth + 1);
}

function readStruct(struct: SpeltStruct, depth: number): Struct {
  return mapValues(struct, (spelt) => read(spelt, depth));
}

function mapValues<A, B>(struct: Readonly<Record<string, A>>, convert: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(struct).map(([name, value]) => [name, convert(value)]));
}
