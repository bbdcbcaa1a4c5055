import { Decimal } from '../event/decimal.js';
import { toJson } from '../event/json.js';
import type { Type } from '../event/schema.js';
import { type EpochUnit, Temporal, type TemporalKind } from '../event/temporal.js';
import { Json, type Value } from '../event/value.js';

/** How a part of an Avro or Parquet schema is read: its type, and the exact value of what is stored. */
export interface ValueDecoder {
  readonly type: Type;
  decode(stored: unknown): Value;
}

/** `decode` sees no nulls. Without it, the stored form is already exact. */
export function decoder<T>(type: Type, decode = (stored: T) => stored as Value): ValueDecoder {
  return { type, decode: (stored) => (stored === null || stored === undefined ? null : decode(stored as T)) };
}

export function listDecoder(item: ValueDecoder): ValueDecoder {
  return decoder({ kind: 'list', of: item.type }, (items: unknown[]) => items.map(item.decode));
}

/** Reads one member of a stored record. */
export function memberDecoder(name: string, { type, decode }: ValueDecoder): ValueDecoder {
  return decoder(type, (record: Record<string, unknown>) => decode(record[name]));
}

/** Each field's decoder takes the whole record. */
export function structDecoder(fields: readonly (ValueDecoder & { name: string })[]): ValueDecoder {
  return decoder({ kind: 'struct', fields: fields.map(({ name, type }) => ({ name, type })) }, (record) =>
    Object.fromEntries(fields.map(({ name, decode }) => [name, decode(record)])),
  );
}

export function jsonDecoder<T>(decode: (stored: T) => Value): ValueDecoder {
  return decoder({ kind: 'json' }, (stored: T) => new Json(toJson(decode(stored))));
}

export function timeDecoder(kind: TemporalKind, unit: EpochUnit): ValueDecoder {
  const type = unit === 'nanoseconds' ? { kind, precision: 9 } : { kind };
  return decoder(type, (count: bigint | number) => Temporal.fromEpoch(kind, count, unit));
}

export function decimalDecoder({ precision, scale = 0 }: { precision?: number; scale?: number }) {
  const decode = (digits: number | bigint | Uint8Array) => Decimal.fromUnscaled(digits, scale);
  return decoder({ kind: 'decimal', precision, scale }, decode);
}
