import { damaged } from './messages.js';
import { type Integer, type StreamReader, unzigzag } from './stream-reader.js';

/** Gives a stream's next value at each call. */
export type Next<T> = () => T;

function fromRuns<T>(readRun: () => readonly T[]): Next<T> {
  let run: readonly T[] = [];
  let at = 0;
  return () => {
    if (at === run.length) {
      run = readRun();
      at = 0;
    }
    return run[at++] as T;
  };
}

function repeat<T>(count: number, next: Next<T>): T[] {
  const values: T[] = [];
  while (values.length < count) values.push(next());
  return values;
}

const MIN_RUN = 3;

export function byteRuns(stream: StreamReader): Next<number> {
  return fromRuns(() => {
    const header = stream.byte();
    return header < 0x80
      ? Array(header + MIN_RUN).fill(stream.byte())
      : repeat(0x100 - header, () => stream.byte());
  });
}

export function booleanRuns(stream: StreamReader): Next<boolean> {
  const nextByte = byteRuns(stream);
  let byte = 0;
  let bit = 0;
  return () => {
    bit >>= 1;
    if (bit === 0) {
      byte = nextByte();
      bit = 0x80;
    }
    return (byte & bit) !== 0;
  };
}

export const signedByte = (byte: number) => (byte << 24) >> 24;

/** Wraps around at 64 bits, as the writers' sums do. */
function add(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a + b)) return a + b;
  return BigInt.asIntN(64, BigInt(a) + BigInt(b));
}

/** `first`, then each value plus the next step. */
function series(count: number, first: Integer, step: (index: number) => Integer): Integer[] {
  const values = [first];
  for (let index = 0; index < count - 1; index++) values.push(add(values[index] as Integer, step(index)));
  return values;
}

type Sign = (stored: Integer) => Integer;

export function integerRuns(stream: StreamReader, version: 1 | 2, isSigned: boolean): Next<Integer> {
  const readRun = version === 1 ? runOfVersion1 : runOfVersion2;
  const sign: Sign = isSigned ? unzigzag : (stored) => stored;
  return fromRuns(() => readRun(stream, sign));
}

function runOfVersion1(stream: StreamReader, sign: Sign): Integer[] {
  const header = stream.byte();
  if (header >= 0x80) return repeat(0x100 - header, () => sign(stream.varint()));
  const step = signedByte(stream.byte());
  return series(header + MIN_RUN, sign(stream.varint()), () => step);
}

const [SHORT_REPEAT, DIRECT, PATCHED_BASE] = [0, 1, 2];
/** The widths in bits, by their five-bit code. */
const WIDTHS = [...Array.from({ length: 24 }, (_, code) => code + 1), 26, 28, 30, 32, 40, 48, 56, 64];
const widthOf = (code: number) => WIDTHS[code & 31] as number;

function runOfVersion2(stream: StreamReader, sign: Sign): Integer[] {
  const header = stream.byte();
  const encoding = header >> 6;
  if (encoding === SHORT_REPEAT) {
    const value = stream.packed(1, 8 * ((header >> 3) + 1)).map(sign)[0];
    return Array((header & 7) + MIN_RUN).fill(value);
  }
  const widthCode = (header >> 1) & 31;
  const count = ((header & 1) << 8) + stream.byte() + 1;
  if (encoding === DIRECT) return stream.packed(count, widthOf(widthCode)).map(sign);
  if (encoding === PATCHED_BASE) return patchedRun(stream, count, widthOf(widthCode));

  const first = sign(stream.varint());
  const firstStep = unzigzag(stream.varint());
  if (widthCode === 0) return series(count, first, () => firstStep);
  const sizes = stream.packed(count - 2, widthOf(widthCode));
  const steps = [firstStep, ...(firstStep < 0 ? sizes.map((size) => -size) : sizes)];
  return series(count, first, (index) => steps[index] as Integer);
}

/** Narrow offsets from a base, and then the high bits of the few that need more. */
function patchedRun(stream: StreamReader, count: number, width: number): Integer[] {
  const [third, fourth] = [stream.byte(), stream.byte()];
  const [baseWidth, patchWidth, gapWidth] = [8 * ((third >> 5) + 1), widthOf(third), (fourth >> 5) + 1];
  const stored = BigInt(stream.packed(1, baseWidth)[0] as Integer);
  const size = BigInt.asUintN(baseWidth - 1, stored);
  const base = narrowed(size === stored ? size : -size);
  const offsets = stream.packed(count, width);

  const entryWidth = WIDTHS.find((each) => each >= gapWidth + patchWidth);
  if (!entryWidth) throw damaged();
  let at = 0;
  for (const entry of stream.packed(fourth & 31, entryWidth).map(BigInt)) {
    at += Number(entry >> BigInt(patchWidth));
    if (at >= count) throw damaged();
    offsets[at] = add(offsets[at] as Integer, narrowed(BigInt.asUintN(patchWidth, entry) << BigInt(width)));
  }
  return offsets.map((offset) => add(base, offset));
}

const narrowed = (value: bigint): Integer => (Number.isSafeInteger(Number(value)) ? Number(value) : value);
