// The text of PostgreSQL's own types, for values that a producer sends in another form.
import { isUtf8 } from 'node:buffer';
import { decodeBytes } from '../../../event/bytes.js';
import { Decimal } from '../../../event/decimal.js';
import { BadRecord } from '../../../event/errors.js';
import { geometryOf, outlineOf, postgisText } from '../../../event/geometry.js';
import { parseJson, toText } from '../../../event/json.js';
import type { Conventions } from '../../../event/schema.js';
import { durationText, NANOS_PER } from '../../../event/temporal.js';
import { asBuffer, isList, isNumeric, isStruct, Json, misfit, type Value } from '../../../event/value.js';

type Present = Exclude<Value, null>;
export type Notation = (value: Present, conventions: Conventions) => string;

/** Debezium sends a type that it does not know as the bytes of its text. */
export function ownText(value: Present): string {
  if (!(value instanceof Uint8Array)) return toText(value);
  if (!isUtf8(value)) throw misfit(value, 'text');
  return asBuffer(value).toString();
}

export const interval: Notation = (value, { epoch }) => {
  const text = ownText(value);
  if (/^\s*[+-]?[\d.]+\s*$/.test(text)) {
    if (epoch)
      return durationText((Decimal.from(text.trim()).unscaled(9) * NANOS_PER[epoch]) / NANOS_PER.seconds);
    // PostgreSQL would read it as seconds.
    throw new BadRecord(
      'a number stands for an interval, and its unit is unknown',
      "set the column's epoch, which for Debezium is microseconds",
    );
  }
  // In standard SQL, as Oracle writes it, the sign of the days is that of the time too.
  return text.replace(/^(-\d+) (?=\d+:)/, '$1 -');
};

/** A number is not its digits: 10 is `1010`. */
export const varbit: Notation = (value) =>
  typeof value === 'boolean' || (isNumeric(value) && /^\d+$/.test(String(value)))
    ? BigInt(typeof value === 'boolean' ? value : String(value)).toString(2)
    : ownText(value);

export const hstore: Notation = (given) => {
  const text = ownText(given);
  if (!/^\s*\{/.test(text)) return text;
  const quoted = (each: Value) => (each === null ? 'NULL' : `"${toText(each).replace(/["\\]/g, '\\$&')}"`);
  const pairs = Object.entries(parseJson(text) as object);
  return pairs.map(([key, each]) => `${quoted(key)}=>${quoted(each)}`).join(', ');
};

/** pgvector's, which Debezium sends as `{dimensions, vector}`. */
export const sparseVector: Notation = (given) => {
  const value = opened(given);
  if (!isStruct(value) || typeof value.vector !== 'object' || !value.vector) return ownText(given);
  const pairs = isList(value.vector) ? value.vector : Object.entries(value.vector);
  const members = pairs.map((pair) => (isList(pair) ? pair.map((each) => toText(each ?? '')).join(':') : ''));
  return `{${members.join(',')}}/${toText(value.dimensions ?? '')}`;
};

/** PostGIS reads WKT and its own hex by itself, in any number of dimensions. */
export const postgis: Notation = (value, conventions) =>
  typeof value === 'string' && /^0[01][\da-f]+$|\(|EMPTY$/i.test(value) && !value.startsWith('00000000')
    ? value
    : postgisText(read(value, conventions));

const opened = (value: Present) => (value instanceof Json ? parseJson(value.text) : value);

const read = (value: Present, { binaryText }: Conventions) =>
  geometryOf(value, (text) => decodeBytes(text, binaryText));

const pointText = (coordinates: readonly (Value | undefined)[]) =>
  `(${coordinates.map((each) => toText(each ?? '')).join(',')})`;

/** A type that holds one shape of one line or ring. `spell` is given its points as text. */
function planar(
  wanted: string,
  spell: (points: string[], isClosed: boolean) => string | undefined,
): Notation {
  return (given, conventions) => {
    const value = opened(given);
    // No WKT and no encoding of bytes begins with a bracket or has a comma in it alone.
    const text = value instanceof Uint8Array ? asBuffer(value).toString('latin1') : value;
    if (typeof text === 'string' && /^\s*[([]*[\s\d.e+-]+,|^\(.*\)$/i.test(text)) return text;
    if (wanted === 'POINT' && isStruct(value) && 'x' in value) return pointText([value.x, value.y]);
    const { shape, runs } = outlineOf(read(given, conventions));
    const isClosed = isStruct(value) && isStruct(value.extensions) && value.extensions.closed === 'true';
    const spelt = shape === wanted && runs.length === 1 && spell(runs.flat().map(pointText), isClosed);
    if (!spelt)
      throw new BadRecord("the geometry does not have the column's shape", 'use a PostGIS or json column');
    return spelt;
  };
}

export const point = planar('POINT', ([only]) => only);
export const lseg = planar('LINESTRING', (points) => (points.length === 2 ? `[${points}]` : undefined));
export const path = planar('LINESTRING', (points, isClosed) => (isClosed ? `(${points})` : `[${points}]`));
// A ring ends where it began.
export const polygon = planar('POLYGON', (points) => `(${points.slice(0, Math.max(points.length - 1, 1))})`);
export const box = planar('POLYGON', (points) =>
  points.length === 5 ? `${points[0]},${points[2]}` : undefined,
);

export const circle: Notation = (given) => {
  const value = opened(given);
  if (!isStruct(value) || !isStruct(value.center)) return ownText(given);
  return `<${pointText([value.center.x, value.center.y])},${toText(value.radius ?? '')}>`;
};

export const line: Notation = (given) => {
  const value = opened(given);
  if (isStruct(value)) return `{${[value.a, value.b, value.c].map((each) => toText(each ?? ''))}}`;
  // DMS puts the three coefficients in round brackets.
  return ownText(given).replace(/^\(([^(),]+,[^(),]+,[^(),]+)\)$/, '{$1}');
};
