import { Decimal } from './decimal.js';
import { BadRecord } from './errors.js';
import { memoizeWeakly } from './memoize.js';
import { nativeType } from './native-types.js';
import type { Type } from './schema.js';
import { durationText, NANOS_PER } from './temporal.js';
import { isList, isNumeric, Json, type Value } from './value.js';

/**
 * Gives a source's value the form that its meaning has in the target's column, ready to be coerced.
 * `declared` is the type that the mapping states for that column.
 */
export type Conversion = (value: Value, target: Type, declared?: Type) => Value;

/** For the types whose values would be misread if they were taken as they look. */
export function conversionFrom(source: Type): Conversion | undefined {
  if (source.readFrom) return fromNative(source.readFrom);
  if (source.kind === 'bits') return fromBits(source.length);
  if (source.kind === 'long' && source.isDuration) return fromMicroseconds;
  if (source.kind === 'string' && source.numbers)
    return source.numbers === 'bits' ? fromBits() : fromNumbered(source.numbers);
  return source.kind === 'uuid' ? fromUuid : undefined;
}

const conversionsOf = memoizeWeakly(
  (types: ReadonlyMap<string, Type>) =>
    new Map(
      [...types].flatMap(([name, type]) => {
        const conversion = conversionFrom(type);
        return conversion ? [[name, conversion] as const] : [];
      }),
    ),
);

/** By source column. Undefined for the many tables that need none. */
export function conversionsFor(types: ReadonlyMap<string, Type> | undefined) {
  const conversions = types && conversionsOf(types);
  return conversions?.size ? conversions : undefined;
}

export function isNumberType({ kind }: Type): boolean {
  return kind === 'int' || kind === 'long' || kind === 'decimal' || kind === 'float' || kind === 'double';
}

function fromNative(name: string): Conversion | undefined {
  const { type: declaredAs, sent } = nativeType(name) ?? {};
  if (!declaredAs || !sent) return undefined;
  const onward = conversionFrom(declaredAs);
  const convert: Conversion = (value, target, declared) => {
    const type = declared ?? target;
    if (isList(value))
      return value.map((each) => convert(each, elementOf(target), declared && elementOf(declared)));
    const isOwn = target.kind === 'string' && target.native !== undefined;
    if (
      (isOwn && !declared) ||
      declared?.kind === 'string' ||
      !(typeof value === 'string' || value instanceof Uint8Array)
    )
      return value;
    const form = sent(value, type) ?? value;
    return onward ? onward(form, target, declared) : form;
  };
  return convert;
}

const elementOf = (type: Type) => (type.kind === 'list' ? type.of : type);

const fromBits =
  (length?: number): Conversion =>
  (value, target, type = target) => {
    if (typeof value !== 'string' || !/^[01]+$/.test(value)) return value;
    const number = BigInt(`0b${value}`);
    if (isNumberType(type) || type.kind === 'boolean') return Decimal.from(number);
    if (type.kind === 'json') return new Json(`"${value}"`);
    if (type.kind === 'binary')
      return Buffer.from(number.toString(16).padStart(Math.ceil(value.length / 8) * 2, '0'), 'hex');
    // Debezium gives a varbit's limit and not its length, so the zeros before it are only our padding.
    const isVarbit = type.kind === 'string' && type.native === 'varbit' && type.maxLength === length;
    return isVarbit ? number.toString(2) : value;
  };

/** As text it takes PostgreSQL's notation, which a backfill gives too. */
const fromMicroseconds: Conversion = (value, target, declared) => {
  const { kind } = declared ?? target;
  const isDuration = kind === 'time' || (kind === 'string' && !declared);
  if (!isDuration || !isNumeric(value)) return value;
  return durationText(Decimal.from(value).toBigInt() * NANOS_PER.microseconds);
};

const fromUuid: Conversion = (value, target, type = target) =>
  type.kind === 'binary' && typeof value === 'string' && /^[\da-f-]{36}$/i.test(value)
    ? Buffer.from(value.replaceAll('-', ''), 'hex')
    : value;

const fromNumbered =
  (kind: 'enum' | 'set'): Conversion =>
  (value, target, declared) => {
    const labels = target.kind === 'string' ? (kind === 'enum' ? target.allowed : target.members) : undefined;
    if (labels) return labelled(kind, labels, value);
    if (declared || isNumberType(target) || labelNumber(value) === undefined) return value;
    throw new BadRecord(
      `the ${kind} comes as a number, and neither the message nor the column lists its labels`,
      "set content-compatible=true in TiCDC's sink URI, or declare the column's type to keep the number",
    );
  };

function labelNumber(value: Value): bigint | undefined {
  const text = typeof value === 'string' || isNumeric(value) ? String(value) : '';
  // A set's 64th member may make its mask negative.
  return /^-?\d{1,20}$/.test(text) ? BigInt.asUintN(64, BigInt(text)) : undefined;
}

/** A binlog holds an enum as its label's number from 1, and a set as a bit mask. */
export function labelled(kind: 'enum' | 'set', labels: readonly string[], value: Value): Value {
  const number = labelNumber(value);
  if (number === undefined) return value;
  if (kind === 'enum' ? number > labels.length : number >> BigInt(labels.length) > 0n) {
    throw new BadRecord(
      `the value is not among the ${kind}'s labels`,
      "refresh the producer's table metadata, or add the label",
    );
  }
  if (kind === 'enum') return labels[Number(number) - 1] ?? '';
  return labels.filter((_, bit) => (number >> BigInt(bit)) & 1n).join(',');
}

/** The labels in a declaration such as `enum('a','it''s')`. */
export function labelsIn(declaration: string): string[] {
  const escapes: Record<string, string> = { 0: '\0', n: '\n', r: '\r', '\\': '\\' };
  return Array.from(declaration.matchAll(/'((?:[^']|'')*)'/g), ([, label = '']) =>
    label
      .replaceAll("''", "'")
      .replace(/\\([0nr\\])/g, (_, character: string) => escapes[character] as string),
  );
}
