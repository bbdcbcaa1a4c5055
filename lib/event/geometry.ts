import { bytesIn } from './bytes.js';
import { BadRecord, unlessBad } from './errors.js';
import { parseJson } from './json.js';
import { asBuffer, checkDepth, isStruct, Json, misfit, type Value } from './value.js';

/** In the order of their codes in well-known binary (WKB), from 1. */
const SHAPES = [
  'POINT',
  'LINESTRING',
  'POLYGON',
  'MULTIPOINT',
  'MULTILINESTRING',
  'MULTIPOLYGON',
  'GEOMETRYCOLLECTION',
] as const;
const [POINT, LINESTRING, POLYGON, MULTIPOINT, COLLECTION] = [1, 2, 3, 4, 7];

/** PostGIS's extended WKB sets this in a shape's code when an SRID follows. */
const HAS_SRID = 0x2000_0000;

export interface Geometry {
  /** With no SRID in it. */
  readonly wkb: Buffer;
  readonly srid?: number;
}

const WKT = RegExp(
  `^(?:SRID=(\\d{1,9});)?((?:${SHAPES.join('|')}|GEOMCOLLECTION)\\s*(?:\\(|EMPTY).*)$`,
  'is',
);

/**
 * Reads Debezium's `{wkb, srid}`, well-known text (WKT), PostGIS's hex, or MySQL's own bytes, which are an
 * SRID and then WKB. `decode` gives the bytes that any other text stands for.
 */
export function geometryOf(given: Exclude<Value, null>, decode?: (text: string) => Uint8Array): Geometry {
  const value = given instanceof Json ? parseJson(given.text) : given;
  if (isStruct(value)) {
    const wkb = typeof value.wkb === 'string' ? bytesIn(value.wkb, 'base64') : value.wkb;
    if (!(wkb instanceof Uint8Array)) throw misfit(value, 'a geometry');
    const geometry = fromExtended(asBuffer(wkb));
    return typeof value.srid === 'number' ? { ...geometry, srid: value.srid } : geometry;
  }
  if (typeof value === 'string') {
    const [, srid, wkt] = WKT.exec(value) ?? [];
    if (wkt) return { wkb: fromWkt(wkt), srid: srid ? Number(srid) : undefined };
    const hex = /^01/.test(value) ? bytesIn(value, 'hex') : undefined;
    const extended = hex && unlessBad(() => whole(fromExtended(hex)));
    if (extended) return extended;
  }
  const bytes = typeof value === 'string' ? decode?.(value) : value;
  if (!(bytes instanceof Uint8Array) || bytes.length < 4) throw misfit(value, 'a geometry');
  return whole({ wkb: asBuffer(bytes).subarray(4), srid: asBuffer(bytes).readUInt32LE() });
}

/** The bytes that MySQL keeps. A geometry that names no SRID takes the column's. */
export function mysqlGeometry(geometry: Geometry, columnSrid: number | undefined): Buffer {
  const { wkb, srid = columnSrid ?? 0 } = whole(geometry);
  if (srid !== (columnSrid ?? srid) || srid >>> 0 !== srid) {
    throw new BadRecord("the geometry's SRID is not the column's", 'give the column the same SRID, or none');
  }
  return Buffer.concat([uint32(srid), wkb]);
}

/** Extended WKB in hex, which is PostGIS's own text. */
export function postgisText({ wkb, srid }: Geometry): string {
  if (!srid) return wkb.toString('hex').toUpperCase();
  const head = Buffer.alloc(9, wkb[0]);
  const write = (number: number, at: number) =>
    wkb[0] ? head.writeUInt32LE(number >>> 0, at) : head.writeUInt32BE(number >>> 0, at);
  write(wordAt(wkb, 1, wkb[0]) | HAS_SRID, 1);
  write(srid, 5);
  return Buffer.concat([head, wkb.subarray(5)])
    .toString('hex')
    .toUpperCase();
}

/** A point, a line, or a polygon of one ring. */
export function planeWkb(shape: (typeof SHAPES)[0 | 1 | 2], points: readonly (readonly number[])[]): Buffer {
  const counts = { POINT: [], LINESTRING: [points.length], POLYGON: [1, points.length] }[shape];
  const words = [SHAPES.indexOf(shape) + 1, ...counts].map(uint32);
  return Buffer.concat([Buffer.of(1), ...words, Buffer.from(Float64Array.from(points.flat()).buffer)]);
}

/** The shape's name, and its points as `[x, y]`, in a run for each line or ring. */
export function outlineOf({ wkb }: Geometry): { shape: (typeof SHAPES)[number]; runs: number[][][] } {
  const runs: number[][][] = [];
  let at = 0;
  const skip = (bytes: number) => {
    at += bytes;
    if (at > wkb.length) throw damaged();
    return at - bytes;
  };
  function readShape(depth: number): number {
    checkDepth(depth);
    const order = wkb[skip(1)];
    const word = () => wordAt(wkb, skip(4), order);
    const number = () => (order ? wkb.readDoubleLE(skip(8)) : wkb.readDoubleBE(skip(8)));
    const readRun = (count: number) => {
      const points: number[][] = [];
      while (points.length < count) points.push([number(), number()]);
      runs.push(points);
    };
    const code = word();
    if (code < POINT || code > COLLECTION) {
      throw new BadRecord(
        'the geometry is curved, has a third dimension, or is damaged',
        'use a PostGIS or json column',
      );
    }
    if (code <= LINESTRING) readRun(code === POINT ? 1 : word());
    else for (let left = word(); left > 0; left--) code === POLYGON ? readRun(word()) : readShape(depth + 1);
    return code;
  }
  const shape = SHAPES[readShape(0) - 1] as (typeof SHAPES)[number];
  if (at < wkb.length) throw damaged();
  return { shape, runs };
}

function whole(geometry: Geometry): Geometry {
  outlineOf(geometry);
  return geometry;
}

function fromExtended(bytes: Buffer): Geometry {
  if (bytes.length < 9) throw damaged();
  const code = wordAt(bytes, 1, bytes[0]);
  if (!(code & HAS_SRID)) return { wkb: bytes };
  const plain = uint32((code ^ HAS_SRID) >>> 0);
  const wkb = Buffer.concat([bytes.subarray(0, 1), bytes[0] ? plain : plain.reverse(), bytes.subarray(9)]);
  return { wkb, srid: wordAt(bytes, 5, bytes[0]) };
}

function fromWkt(text: string): Buffer {
  const tokens =
    text
      .toUpperCase()
      .replaceAll('GEOMCOLLECTION', 'GEOMETRYCOLLECTION')
      .match(/[(),]|[^\s(),]+/g) ?? [];
  let at = 0;
  const takes = (token: string) => tokens[at] === token && ++at > 0;
  function coordinate(): Buffer {
    const number = Number(tokens[at++]);
    if (!Number.isFinite(number)) throw damaged();
    return Buffer.from(Float64Array.of(number).buffer);
  }
  function point(): Buffer {
    // A multipoint's members may go without their brackets.
    const isBracketed = takes('(');
    const bytes = Buffer.concat([coordinate(), coordinate()]);
    if (isBracketed && !takes(')')) throw damaged();
    return bytes;
  }
  function list(item: () => Buffer): Buffer {
    if (takes('EMPTY')) return uint32(0);
    if (!takes('(')) throw damaged();
    const items: Buffer[] = [];
    while (!takes(')')) {
      if (items.length > 0 && !takes(',')) throw damaged();
      items.push(item());
    }
    return Buffer.concat([uint32(items.length), ...items]);
  }
  function body(code: number, depth: number): Buffer {
    if (code === POINT) return point();
    if (code === LINESTRING) return list(point);
    if (code === POLYGON) return list(() => list(point));
    return list(() => shape(depth + 1, code === COLLECTION ? undefined : code - MULTIPOINT + POINT));
  }
  function shape(depth: number, code = SHAPES.findIndex(takes) + 1): Buffer {
    checkDepth(depth);
    if (code === 0) throw damaged();
    return Buffer.concat([Buffer.of(1), uint32(code), body(code, depth)]);
  }
  const wkb = shape(0);
  if (at < tokens.length) throw damaged();
  return wkb;
}

/** `order` is WKB's first byte: 1 for little-endian. */
function wordAt(bytes: Buffer, at: number, order: number | undefined): number {
  return order ? bytes.readUInt32LE(at) : bytes.readUInt32BE(at);
}

function uint32(number: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(number);
  return bytes;
}

function damaged(): BadRecord {
  return new BadRecord(
    'the value does not read as a geometry',
    "change the column's type or mend the source",
  );
}
