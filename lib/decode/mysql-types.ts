import { decodeBytes } from '../event/bytes.js';
import { labelled, labelsIn } from '../event/conversions.js';
import { Decimal } from '../event/decimal.js';
import type { Type } from '../event/schema.js';
import type { TemporalKind } from '../event/temporal.js';
import type { Value } from '../event/value.js';
import { jsonDocument, temporalText, type WireType } from './rows.js';

const SPATIAL = /^geom|point$|linestring$|polygon$/;

/** A MySQL column's declaration, such as `decimal(8,3) unsigned`, for values that Canal sends as text. */
export function mysqlType(declaration: string): WireType {
  const name = /^\w*/.exec(declaration)?.[0].toLowerCase() ?? '';
  const [, size, scale = 0] = /^[\w ]+\((\d{1,2})(?:, ?(\d{1,2}))?\)/.exec(declaration) ?? [];
  const unsigned = /unsigned/i.test(declaration);
  const is = (...names: string[]) => names.includes(name);
  if (is('bool', 'boolean', 'tinyint', 'smallint', 'mediumint', 'year')) return number({ kind: 'int' });
  if (is('int', 'integer')) return number({ kind: unsigned ? 'long' : 'int' });
  if (is('bigint') && !unsigned) return number({ kind: 'long' });
  if (is('bigint', 'serial')) return number({ kind: 'decimal', precision: 20, scale: 0 });
  if (is('float')) return number({ kind: 'float' });
  if (is('real', 'double')) return number({ kind: 'double' });
  if (is('dec', 'decimal', 'fixed', 'numeric')) {
    return number({ kind: 'decimal', ...(size && { precision: Number(size), scale: Number(scale) }) });
  }
  if (is('time')) return { ...temporalText('time'), type: { kind: 'time', isDuration: true } };
  if (is('date', 'datetime', 'timestamp')) return temporalText(name as TemporalKind);
  if (is('bit')) return bits(Number(size ?? 64));
  if (is('json')) return jsonDocument;
  if (name === 'enum' || name === 'set') return withLabels(name, labelsIn(declaration));
  if (!/binary$|blob$/.test(name) && !SPATIAL.test(name)) return { type: { kind: 'string' } };
  const read = (value: Value) => (typeof value === 'string' ? decodeBytes(value, 'latin1') : value);
  if (!SPATIAL.test(name)) return { type: { kind: 'binary' }, read };
  return { type: { kind: 'binary', readFrom: name === 'point' ? 'mysql point' : 'mysql geometry' }, read };
}

function number(type: Type): WireType {
  return { type, read: (value) => (typeof value === 'string' && value ? Decimal.from(value) : value) };
}

function bits(length: number): WireType {
  const read = (value: Value) => {
    if (typeof value !== 'string' || !/^-?\d{1,20}$/.test(value)) return value;
    const unsigned = BigInt.asUintN(64, BigInt(value));
    return length === 1 ? unsigned !== 0n : unsigned.toString(2).padStart(length, '0');
  };
  return { type: length === 1 ? { kind: 'boolean' } : { kind: 'bits', length }, read };
}

/** TiCDC lists no labels, unless it is set to be content-compatible. */
function withLabels(kind: 'enum' | 'set', labels: readonly string[]): WireType {
  if (labels.length === 0) return { type: { kind: 'string', numbers: kind } };
  return { type: { kind: 'string' }, read: (value) => labelled(kind, labels, value) };
}
