import { decodeBytes } from '../event/coerce.js';
import { Decimal } from '../event/decimal.js';
import { BadRecord } from '../event/errors.js';
import type { Type } from '../event/schema.js';
import type { Value } from '../event/value.js';
import { digitsOf } from './fields.js';
import type { WireType } from './tables.js';
import { jsonDocument, temporalText } from './text-types.js';

const BINARY = /binary$|blob$|^geom|point$|linestring$|polygon$/;

/** A MySQL column's declaration, such as `decimal(8,3) unsigned`, for values that Canal sends as text. */
export function mysqlType(declaration: string): WireType {
  const name = /^\w*/.exec(declaration)?.[0].toLowerCase() ?? '';
  const [, size, scale = 0] = /^[\w ]+\((\d{1,2})(?:, ?(\d{1,2}))?\)/.exec(declaration) ?? [];
  const unsigned = /unsigned/i.test(declaration);
  switch (name) {
    case 'bool':
    case 'boolean':
    case 'tinyint':
    case 'smallint':
    case 'mediumint':
    case 'year':
      return number({ kind: 'int' });
    case 'int':
    case 'integer':
      return number({ kind: unsigned ? 'long' : 'int' });
    case 'bigint':
    case 'serial':
      return number(
        unsigned || name === 'serial' ? { kind: 'decimal', precision: 20, scale: 0 } : { kind: 'long' },
      );
    case 'float':
      return number({ kind: 'float' });
    case 'real':
    case 'double':
      return number({ kind: 'double' });
    case 'dec':
    case 'decimal':
    case 'fixed':
    case 'numeric':
      return number(
        size ? { kind: 'decimal', precision: Number(size), scale: Number(scale) } : { kind: 'decimal' },
      );
    case 'date':
    case 'time':
    case 'datetime':
    case 'timestamp':
      return temporalText(name);
    case 'bit':
      return bits(Number(size ?? 64));
    case 'json':
      return jsonDocument;
    case 'enum':
    case 'set':
      return labelled(name, declaration);
    default:
      if (!BINARY.test(name)) return { type: { kind: 'string' } };
      return {
        type: { kind: 'binary' },
        read: (value) => (typeof value === 'string' ? decodeBytes(value, 'latin1') : value),
      };
  }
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

/** The binlog holds an enum as its label's number from 1, and a set as a bit mask. */
function labelled(kind: 'enum' | 'set', declaration: string): WireType {
  const labels = Array.from(declaration.matchAll(/'((?:[^']|'')*)'/g), ([, label = '']) =>
    label.replaceAll("''", "'"),
  );
  const read = (value: Value) => {
    const digits = digitsOf(value);
    if (!digits || labels.length === 0) return value;
    const number = BigInt(digits);
    if (kind === 'enum' ? number > labels.length : number >> BigInt(labels.length) > 0n) {
      throw new BadRecord(`the value is not among the ${kind}'s labels`, "refresh Canal's table metadata");
    }
    if (kind === 'enum') return labels[Number(number) - 1] ?? '';
    return labels.filter((_, bit) => (number >> BigInt(bit)) & 1n).join(',');
  };
  return { type: { kind: 'string' }, read };
}
