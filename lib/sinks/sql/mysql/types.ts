import { labelsIn } from '../../../event/conversions.js';
import type { Repertoire, Type } from '../../../event/schema.js';
import type { TargetColumn } from '../table.js';

export interface CatalogueType {
  /** As in `varchar`. */
  readonly name: string;
  /** As in `int(10) unsigned` or `enum('a','b')`. */
  readonly full: string;
  readonly characters: number;
  readonly bytes: number;
  readonly charset: string | null;
  readonly checkedAsJson: boolean;
  readonly notNull: boolean;
  readonly srid: number | undefined;
}

const INTEGER_BITS: Record<string, bigint> = {
  tinyint: 8n,
  smallint: 16n,
  mediumint: 24n,
  int: 32n,
  bigint: 64n,
};

const FORBIDDEN: Record<string, RegExp> = {
  utf8: /[\ud800-\udfff]/,
  utf8mb3: /[\ud800-\udfff]/,
  ascii: /\P{ASCII}/u,
};

/** Strict mode refuses what other character sets cannot hold. */
function repertoireOf(charset: string | null): Repertoire | undefined {
  const forbidden = FORBIDDEN[charset ?? ''];
  return (
    forbidden && {
      forbidden,
      problem: `the text has a character that ${charset} lacks`,
      remedy: 'convert the column to utf8mb4',
    }
  );
}

type Typed = Pick<TargetColumn, 'type' | 'sqlType' | 'padded'>;

export function typeOf(column: CatalogueType): Typed {
  const { name, full, characters, bytes, charset, checkedAsJson, notNull, srid } = column;
  const [size = 0, scale = 0] = /\(([\d,]+)\)/.exec(full)?.[1]?.split(',').map(Number) ?? [];
  const bits = INTEGER_BITS[name];
  if (bits) {
    const unsigned = full.includes('unsigned');
    const min = unsigned ? 0n : -(2n ** (bits - 1n));
    const max = min + 2n ** bits - 1n;
    return {
      type: { kind: max < 2n ** 31n ? 'int' : 'long', min, max },
      sqlType: unsigned ? 'UNSIGNED' : 'SIGNED',
    };
  }
  const repertoire = repertoireOf(charset);
  if (checkedAsJson) return { type: { kind: 'json', repertoire }, sqlType: 'TEXT' };
  switch (name) {
    case 'year':
      return { type: { kind: 'int', min: 1901n, max: 2155n, keepsZero: true }, sqlType: 'SIGNED' };
    case 'decimal':
      return { type: { kind: 'decimal', precision: size, scale }, sqlType: `DECIMAL(${size},${scale})` };
    case 'float':
    case 'double':
      return { type: { kind: name, finite: true }, sqlType: name.toUpperCase() };
    case 'date':
      return { type: { kind: 'date', keepsZero: notNull }, sqlType: 'DATE' };
    case 'time':
      return { type: { kind: 'time', precision: size }, sqlType: 'TIME(6)' };
    case 'datetime':
    case 'timestamp':
      return { type: { kind: name, precision: size, keepsZero: notNull }, sqlType: 'DATETIME(6)' };
    case 'bit':
      return { type: { kind: 'bits', length: size }, sqlType: 'UNSIGNED' };
    case 'json':
      return { type: { kind: 'json' }, sqlType: 'JSON' };
    case 'enum':
      return { type: { kind: 'string', allowed: labelsIn(full) }, sqlType: 'TEXT' };
    case 'set':
      return { type: { kind: 'string', members: labelsIn(full) }, sqlType: 'SET' };
    case 'char':
    case 'varchar':
      return {
        type: { kind: 'string', maxLength: characters, repertoire },
        sqlType: 'TEXT',
        padded: name === 'char',
      };
  }
  if (/^geom|point$|linestring$|polygon$/.test(name))
    return { type: { kind: 'binary', spatial: { srid, isPoint: name === 'point' } }, sqlType: 'BINARY' };
  if (/binary|blob/.test(name))
    return { type: { kind: 'binary', maxBytes: bytes }, sqlType: 'BINARY', padded: name === 'binary' };
  const maxBytes = charset?.startsWith('utf8') ? bytes : undefined;
  return { type: { kind: 'string', maxBytes, maxLength: bytes || undefined, repertoire }, sqlType: 'TEXT' };
}

const SIMPLE_TYPES: Partial<Record<Type['kind'], string>> = {
  boolean: 'BOOLEAN',
  int: 'INT',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  time: 'TIME(6)',
  datetime: 'DATETIME(6)',
  // TIMESTAMP ends in 2038.
  timestamp: 'DATETIME(6)',
  uuid: 'CHAR(36) CHARACTER SET ascii',
};

/** `keyBytes` is this column's share of the primary key, if it is part of it. */
export function definitionOf(type: Type, quotedName: string, collation: string, keyBytes?: number): string {
  const simple = SIMPLE_TYPES[type.kind];
  if (simple) return simple;
  if (type.kind === 'decimal' && type.precision && type.precision <= 65 && (type.scale ?? 0) <= 30) {
    return `DECIMAL(${type.precision},${type.scale ?? 0})`;
  }
  if (type.kind === 'binary') return keyBytes ? `VARBINARY(${keyBytes})` : 'LONGBLOB';
  const text = `${keyBytes ? `VARCHAR(${keyBytes >> 2})` : 'LONGTEXT'} CHARACTER SET utf8mb4 COLLATE ${collation}`;
  // MySQL's own JSON type would round long numbers.
  return ['json', 'list', 'struct'].includes(type.kind) ? `${text} CHECK (JSON_VALID(${quotedName}))` : text;
}
