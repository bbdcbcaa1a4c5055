/*
 * A database's own types, which a backfill reads as the engine prints them and Debezium sends in another form.
 * So that both can fill one table, a backfill takes Debezium's form wherever that loses nothing, or the column
 * can hold no other. Otherwise it keeps the engine's value.
 */
import { Decimal } from './decimal.js';
import { geometryOf, outlineOf, planeWkb } from './geometry.js';
import type { Type } from './schema.js';
import { parseType } from './type-name.js';
import type { Struct, Value } from './value.js';

export interface NativeType {
  /** For a column that is created: what Debezium declares, unless that would lose something. */
  readonly type: Type;
  /** What Debezium sends for the engine's value. Undefined if such a column takes no other form, or a mask has replaced the value. */
  readonly sent?: (value: string | Uint8Array, column: Type) => Value | undefined;
  readonly isSentInArrays?: boolean;
}

const POINT = 'struct<x:double,y:double,wkb:binary,srid:int>';
const GEOMETRY = 'struct<wkb:binary,srid:int,extensions:json>';

const postgis: NativeType = {
  ...struct(GEOMETRY, (hex) => {
    const wkb = Buffer.from(hex as string, 'hex');
    return { wkb, srid: geometryOf({ wkb }).srid ?? null, extensions: null };
  }),
  isSentInArrays: true,
};

/** By PostgreSQL's name for the type, or by `mysql` and MySQL's. */
const NATIVE_TYPES: Readonly<Record<string, NativeType>> = {
  oid: { type: { kind: 'long' }, isSentInArrays: true },
  'bit(1)': { type: { kind: 'boolean' }, sent: (text) => text === '1' },
  hstore: { type: { kind: 'json' }, isSentInArrays: true },
  timetz: {
    type: { kind: 'string' },
    sent: (text) => String(text).replace(/\+00$/, 'Z'),
    isSentInArrays: true,
  },
  interval: { type: { kind: 'string', isDuration: true }, sent: microseconds },
  point: struct(POINT, (text) => pointAt(numbersIn(text))),
  lseg: struct(GEOMETRY, (text) => shape('LINESTRING', pointsIn(text), { type: 'lseg' })),
  path: struct(GEOMETRY, (text) =>
    shape('LINESTRING', pointsIn(text), { type: 'path', closed: String(text[0] === '(') }),
  ),
  box: struct(GEOMETRY, (text) => {
    const [x1 = 0, y1 = 0, x2 = 0, y2 = 0] = numbersIn(text);
    return shape('POLYGON', pairsOf([x1, y1, x1, y2, x2, y2, x2, y1, x1, y1]), { type: 'box' });
  }),
  polygon: struct(GEOMETRY, (text) => {
    const points = pointsIn(text);
    const isClosed = `${points[0]}` === `${points.at(-1)}`;
    return shape('POLYGON', isClosed ? points : [...points, ...points.slice(0, 1)], { type: 'polygon' });
  }),
  circle: struct(`struct<center:${POINT},radius:double>`, (text) => {
    const [x = 0, y = 0, radius = 0] = numbersIn(text);
    return { center: pointAt([x, y]), radius };
  }),
  line: struct('struct<a:double,b:double,c:double>', (text) => {
    const [a = 0, b = 0, c = 0] = numbersIn(text);
    return { a, b, c };
  }),
  geometry: postgis,
  geography: postgis,
  vector: { type: parseType('list<double>') },
  halfvec: { type: parseType('list<float>') },
  sparsevec: struct('struct<dimensions:int,vector:json>', (text) => {
    const numbers = numbersIn(text);
    return { dimensions: numbers.pop() ?? 0, vector: pairsOf(numbers) };
  }),
  'mysql time': { type: { kind: 'time', isDuration: true } },
  'mysql point': struct(POINT, (bytes) => {
    const { wkb, srid } = geometryOf(bytes);
    return { ...pointAt(outlineOf({ wkb }).runs.flat(2)), wkb, srid: srid || null };
  }),
  'mysql geometry': struct(GEOMETRY, (bytes) => {
    const { wkb, srid } = geometryOf(bytes);
    return { wkb, srid: srid || null, extensions: null };
  }),
};

/** Debezium's messages give these as text too. */
const SENT_AS_TEXT =
  /^(?:varbit|inet|cidr|macaddr8?|xml|ltree|isbn|tsvector|(?:int[48]|num|date|ts|tstz)range)$/;

/** Under `include.unknown.datatypes`, any other type comes as the bytes of its text. */
const UNKNOWN: NativeType = {
  type: { kind: 'string' },
  sent: (text, { kind }) => (kind === 'binary' ? Buffer.from(text) : undefined),
};

/** `name` may end in `[]`. Undefined for a type that has one form. */
export function nativeType(name: string): NativeType | undefined {
  if (name.endsWith('[]')) {
    const element = nativeType(name.slice(0, -2));
    return element?.isSentInArrays ? { ...element, type: { kind: 'list', of: element.type } } : undefined;
  }
  return Object.hasOwn(NATIVE_TYPES, name)
    ? NATIVE_TYPES[name]
    : SENT_AS_TEXT.test(name)
      ? undefined
      : UNKNOWN;
}

/** The type to declare for a source's column of that native type. */
export function readFrom(name: string): Type | undefined {
  const native = nativeType(name);
  return native && { ...native.type, readFrom: name };
}

/** Only a document or a struct takes the struct, since other producers send such a value as text or bytes. */
function struct(type: string, read: (value: string | Uint8Array) => Struct): NativeType {
  return {
    type: parseType(type),
    sent(value, column) {
      if (typeof value === 'string' && !/^[([{<]|^0[01][\dA-F]+$/.test(value)) return undefined;
      if (column.kind !== 'struct') return column.kind === 'json' ? read(value) : undefined;
      // A column that an older Debezium made has no `extensions`.
      const isHeld = (name: string) => column.fields.some((each) => each.name === name);
      return Object.fromEntries(
        Object.entries(read(value)).filter(([name, each]) => each !== null || isHeld(name)),
      );
    },
  };
}

const numbersIn = (text: string | Uint8Array) =>
  (String(text).match(/[^\s()[\]{}<>,:/]+/g) ?? []).map(Number);

const pairsOf = (numbers: readonly number[]) =>
  Array.from({ length: numbers.length / 2 }, (_, at) => numbers.slice(2 * at, 2 * at + 2));

const pointsIn = (text: string | Uint8Array) => pairsOf(numbersIn(text));

function pointAt([x = 0, y = 0]: readonly number[]): Struct {
  return { x, y, wkb: planeWkb('POINT', [[x, y]]), srid: null };
}

function shape(name: 'LINESTRING' | 'POLYGON', points: readonly number[][], extensions: Struct): Struct {
  return { wkb: planeWkb(name, points), srid: null, extensions };
}

const INTERVAL =
  /^(?:([+-]?\d+) years? ?)?(?:([+-]?\d+) mons? ?)?(?:([+-]?\d+) days? ?)?(?:([+-]?)(\d+):(\d\d):([\d.]+))?$/;

/** 30.4375 days, which is Debezium's month. */
const SECONDS_PER_MONTH = 2_629_800n;

/** For a column of numbers, such as one that Debezium's messages have made. */
function microseconds(text: string | Uint8Array, { kind }: Type): Value | undefined {
  const parts = INTERVAL.exec(String(text));
  if (!parts || (kind !== 'long' && kind !== 'decimal' && kind !== 'double')) return undefined;
  const [, y = 0, m = 0, d = 0, sign = '', h = 0, min = 0, s = 0] = parts;
  const [years, months, days] = [BigInt(y), BigInt(m), BigInt(d)];
  const [hours, minutes, seconds] = [BigInt(sign + h), BigInt(sign + min), Decimal.from(sign + s)];
  const whole = (years * 12n + months) * SECONDS_PER_MONTH + ((days * 24n + hours) * 60n + minutes) * 60n;
  return Decimal.from(whole * 1_000_000n + seconds.unscaled(6));
}
