import type { Repertoire, Type } from '../../../event/schema.js';

const NO_NUL: Repertoire = {
  forbidden: /\0/,
  problem: 'the text holds U+0000, which PostgreSQL cannot store',
  remedy: 'set replaceNul in the mapping',
};

// PostgreSQL would read a bare number as seconds.
const NO_BARE_NUMBER: Repertoire = {
  forbidden: /\0|^\s*[+-]?[\d.]+\s*$/,
  problem: 'a number stands for an interval, and its unit is unknown',
  remedy: 'send it as text, such as PT90S',
};

/** The type of a column of the built-in type `name`, with the modifier that the catalogue gives it. */
export function typeOf(name: string, modifier: number, labels: string[] | null): Type {
  const stated = modifier >= 0 ? modifier : undefined;
  switch (name) {
    case 'bool':
      return { kind: 'boolean' };
    case 'int2':
      return { kind: 'int', min: -32768n, max: 32767n };
    case 'int4':
      return { kind: 'int' };
    case 'int8':
      return { kind: 'long' };
    case 'float4':
      return { kind: 'float' };
    case 'float8':
      return { kind: 'double' };
    case 'numeric':
      if (modifier < 0) return { kind: 'decimal' };
      // The scale is the low 11 bits, signed.
      return { kind: 'decimal', precision: (modifier - 4) >> 16, scale: ((modifier - 4) << 21) >> 21 };
    case 'date':
    case 'uuid':
      return { kind: name };
    case 'time':
      return { kind: 'time', precision: stated };
    case 'timestamp':
      return { kind: 'datetime', precision: stated };
    case 'timestamptz':
      return { kind: 'timestamp', precision: stated };
    case 'bytea':
      return { kind: 'binary' };
    case 'bit':
      return { kind: 'bits', length: stated ?? 1 };
    case 'json':
    case 'jsonb':
      return { kind: 'json', repertoire: NO_NUL };
    case 'varchar':
    case 'bpchar':
      return { kind: 'string', maxLength: stated && stated - 4, repertoire: NO_NUL };
    case 'name':
    case 'char':
      return { kind: 'string', maxBytes: name === 'name' ? 63 : 1, repertoire: NO_NUL };
    case 'interval':
      return { kind: 'string', repertoire: NO_BARE_NUMBER };
    default:
      return { kind: 'string', allowed: labels ?? undefined, repertoire: NO_NUL };
  }
}

const SIMPLE_TYPES = {
  string: 'text',
  bits: 'text',
  boolean: 'boolean',
  int: 'integer',
  long: 'bigint',
  float: 'real',
  double: 'double precision',
  date: 'date',
  time: 'time',
  datetime: 'timestamp',
  timestamp: 'timestamptz',
  binary: 'bytea',
  uuid: 'uuid',
  json: 'jsonb',
  struct: 'jsonb',
} as const satisfies Record<Exclude<Type['kind'], 'decimal' | 'list'>, string>;

export function definitionOf(type: Type): string {
  if (type.kind === 'decimal')
    return type.precision ? `numeric(${type.precision},${type.scale ?? 0})` : 'numeric';
  if (type.kind !== 'list') return SIMPLE_TYPES[type.kind];
  return ['list', 'struct', 'json'].includes(type.of.kind) ? 'jsonb' : `${definitionOf(type.of)}[]`;
}
