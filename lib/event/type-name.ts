import { SetupError } from './errors.js';
import type { Column, Type } from './schema.js';
import { MAX_DEPTH } from './value.js';

const SIMPLE_KINDS = [
  'string',
  'boolean',
  'int',
  'long',
  'float',
  'double',
  'date',
  'time',
  'timestamp',
  'datetime',
  'binary',
  'uuid',
  'json',
] as const;
export const MAX_PRECISION = 1000;

/** Reads a type as mappings write it, such as `list<struct<sku:string,px:decimal(38,5)>>`. */
export function parseType(name: string, depth = 0): Type {
  if (depth > MAX_DEPTH) throw new SetupError(`a type may nest ${MAX_DEPTH} levels at most`);
  const text = name.trim();
  const simple = SIMPLE_KINDS.find((kind) => kind === text.toLowerCase());
  if (simple) return { kind: simple };
  const decimal = /^decimal(?:\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?$/i.exec(text);
  if (decimal) return decimalType(decimal[1], decimal[2]);
  const bits = /^bit\s*\(\s*([1-9]\d{0,4})\s*\)$/i.exec(text);
  if (bits) return { kind: 'bits', length: Number(bits[1]) };
  const [, container, inside = ''] = /^(list|struct)\s*<(.*)>$/is.exec(text) ?? [];
  if (container?.toLowerCase() === 'list') return { kind: 'list', of: parseType(inside, depth + 1) };
  if (container) return { kind: 'struct', fields: parseFields(inside, depth + 1) };
  throw new SetupError(
    `unknown type ${JSON.stringify(text)}`,
    `use ${SIMPLE_KINDS.join(', ')}, decimal(p,s), bit(n), list<T> or struct<name:T,…>`,
  );
}

/** The inverse of {@link parseType}, but that bits are shown as the text that holds them. Limits are left out. */
export function formatType(type: Type): string {
  if (type.kind === 'list') return `list<${formatType(type.of)}>`;
  if (type.kind === 'struct') {
    return `struct<${type.fields.map((each) => `${each.name}:${formatType(each.type)}`).join(',')}>`;
  }
  if (type.kind === 'decimal' && type.precision) return `decimal(${type.precision},${type.scale ?? 0})`;
  return type.kind === 'bits' ? 'string' : type.kind;
}

/** {@link formatType} for a source's column, whose bits must be known for bits when it is read again. */
export function formatSourceType(type: Type): string {
  return type.kind === 'bits' ? `bit(${type.length})` : formatType(type);
}

function decimalType(precisionText: string | undefined, scaleText = '0'): Type {
  if (precisionText === undefined) return { kind: 'decimal' };
  const [precision, scale] = [Number(precisionText), Number(scaleText)];
  if (precision < 1 || precision > MAX_PRECISION || scale > precision) {
    throw new SetupError(
      `decimal(${precision},${scale}) needs a precision from 1 to ${MAX_PRECISION} and a scale no greater than it`,
    );
  }
  return { kind: 'decimal', precision, scale };
}

function parseFields(text: string, depth: number): Column[] {
  const fields = new Map<string, Column>();
  for (const member of splitMembers(text)) {
    const [, name, type] = /^\s*([^:<>]*[^:<>\s])\s*:(.*)$/s.exec(member) ?? [];
    if (!name || !type) throw new SetupError('write each field of a struct as name:type');
    if (fields.has(name)) throw new SetupError(`a struct names the field "${name}" twice`);
    fields.set(name, { name, type: parseType(type, depth) });
  }
  return [...fields.values()];
}

function* splitMembers(text: string): Iterable<string> {
  let open = 0;
  let start = 0;
  for (const { 0: mark, index } of text.matchAll(/[<(),>]/g)) {
    if (mark !== ',') open += '<('.includes(mark) ? 1 : -1;
    else if (open === 0) {
      yield text.slice(start, index);
      start = index + 1;
    }
  }
  yield text.slice(start);
}
