import type { Repertoire, Type } from '../../../event/schema.js';
import * as notations from './notations.js';

const NO_NUL: Repertoire = {
  forbidden: /\0/,
  problem: 'the text holds U+0000, which PostgreSQL cannot store',
  remedy: 'set replaceNul in the mapping',
};

/** Types that are written as text, and are no text. One that is not here takes just its own. */
const NOTATIONS = new Map<string, notations.Notation>([
  ['interval', notations.interval],
  ['varbit', notations.varbit],
  ['hstore', notations.hstore],
  ['sparsevec', notations.sparseVector],
  ['geometry', notations.postgis],
  ['geography', notations.postgis],
  ['point', notations.point],
  ['lseg', notations.lseg],
  ['path', notations.path],
  ['polygon', notations.polygon],
  ['box', notations.box],
  ['circle', notations.circle],
  ['line', notations.line],
]);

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
      if (modifier < 0) return { kind: 'decimal', unbounded: true };
      // The scale is the low 11 bits, signed.
      return {
        kind: 'decimal',
        precision: (modifier - 4) >> 16,
        scale: ((modifier - 4) << 21) >> 21,
        unbounded: true,
      };
    case 'date':
      return { kind: 'date', unbounded: true };
    case 'uuid':
      return { kind: name };
    case 'time':
      return { kind: 'time', precision: stated };
    case 'timestamp':
      return { kind: 'datetime', precision: stated, unbounded: true };
    case 'timestamptz':
      return { kind: 'timestamp', precision: stated, unbounded: true };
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
    case 'text':
      return { kind: 'string', repertoire: NO_NUL };
    case 'citext':
      return { kind: 'string', spell: notations.ownText, repertoire: NO_NUL };
  }
  if (labels) return { kind: 'string', allowed: labels, spell: notations.ownText, repertoire: NO_NUL };
  return {
    kind: 'string',
    native: name,
    spell: NOTATIONS.get(name) ?? notations.ownText,
    repertoire: NO_NUL,
    ...(name === 'varbit' && { maxLength: stated }),
  };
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
  if ('isDuration' in type && type.isDuration) return 'interval';
  if (type.kind === 'decimal')
    return type.precision ? `numeric(${type.precision},${type.scale ?? 0})` : 'numeric';
  if (type.kind !== 'list') return SIMPLE_TYPES[type.kind];
  return ['list', 'struct', 'json'].includes(type.of.kind) ? 'jsonb' : `${definitionOf(type.of)}[]`;
}
