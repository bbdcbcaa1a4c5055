import { Temporal } from './temporal.js';
import { isStruct, type Struct, type Value } from './value.js';

/*
 * Where only arrival orders a feed, a change that the producer sends late looks like a statement that waited
 * for a lock. Their images tell them apart, so each such change has an imprint on the key that it writes:
 *
 *   kind  sending  clock  columns  new  old
 *
 * All but `kind` are digests. `sending` is of what the producer calls the message, and `columns` is of the
 * images' names. An entry's trail is its key's last few imprints, the newest first. Both are stored.
 */

/** Where each part starts, and its length. */
export const PARTS = {
  kind: [0, 1],
  change: [8, 15],
  columns: [11, 2],
  images: [13, 10],
  new: [13, 5],
  old: [18, 5],
} as const;

export const IMPRINT_LENGTH = 23;
export const TRAIL_LENGTH = 6 * IMPRINT_LENGTH;
/** The kind of an imprint that no other change has. */
export const UNIQUE = 'u';
/** Stand for an image where there is no row, and where the record does not give it. No digest has these letters. */
export const NO_ROW = 'xxxxx';
export const UNKNOWN = 'wwwww';

/** What a producer calls a message. It stays the same when a failed put is tried again. */
export interface Sending {
  readonly names: readonly (Value | undefined)[];
  /** No other change has them. */
  readonly isUnique?: boolean;
}

const DIGITS = Uint8Array.from('0123456789abcdefghijklmnopqrstuv', (digit) => digit.charCodeAt(0));
const SEED = 0x811c9dc5 | 0;
const codes: number[] = Array(IMPRINT_LENGTH).fill(0);

function write(from: number, length: number, bits: number): void {
  for (let at = 0; at < length; at++) codes[from + at] = DIGITS[(bits >>> (5 * at)) & 31] as number;
}

/**
 * A null image is a row that is not there. With neither image, or with two that have different columns, the
 * images are unknown: only those that cover the same columns can show an order.
 */
export function imprintOf(
  { names, isUnique }: Sending,
  seconds: number,
  before?: Struct | null,
  after?: Struct | null,
  isLeftOut?: (column: string) => boolean,
): string {
  let sending = SEED;
  for (const name of names) sending = hashOf(name ?? null, sending);
  const row = before === undefined || after === undefined ? undefined : (after ?? before);
  const other = after && before;
  let [columns, old, now, count] = [0, 0, 0, 0];
  let isKnown = Boolean(row);
  for (const name in row) {
    const column = hashOfName(name, count++);
    if (isLeftOut?.(name)) continue;
    const value = row[name] as Value;
    const hash = typeof value === 'string' ? hashOfText(value, column) : hashOf(value, column);
    const former = other ? other[name] : value;
    if (former === undefined) isKnown = false;
    columns = (columns + column) | 0;
    now = (now + hash) | 0;
    old = (old + (former === value ? hash : hashOf(former ?? null, column))) | 0;
  }
  if (other && Object.keys(other).length !== count) isKnown = false;
  codes[0] = (isUnique ? UNIQUE : '0').charCodeAt(0);
  write(1, 7, sending);
  write(8, 3, seconds);
  if (!isKnown) codes.fill(UNKNOWN.charCodeAt(0), PARTS.columns[0]);
  else {
    write(11, 2, columns);
    if (after) write(13, 5, now);
    else codes.fill(NO_ROW.charCodeAt(0), 13, 18);
    if (before) write(18, 5, old);
    else codes.fill(NO_ROW.charCodeAt(0), 18);
  }
  return String.fromCharCode.apply(null, codes);
}

/** The imprint of a change that has the same new image, and finds no row. */
export const fromNoRow = (imprint: string) =>
  imprint.endsWith(UNKNOWN) ? imprint : imprint.slice(0, PARTS.old[0]) + NO_ROW;

function mix(seed: number, bits: number): number {
  const product = Math.imul(seed ^ bits, 0x85ebca6b);
  const folded = Math.imul(product ^ (product >>> 15), 0xc2b2ae35);
  return folded ^ (folded >>> 16);
}

function hashOfText(text: string, seed: number): number {
  const { length } = text;
  let hash = length & 1 ? Math.imul(seed ^ text.charCodeAt(length - 1), 0x01000193) : seed;
  for (let at = 1; at < length; at += 2) {
    hash = Math.imul(hash ^ text.charCodeAt(at - 1) ^ (text.charCodeAt(at) << 16), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return mix(hash, length);
}

// Neighbouring rows mostly have the same columns.
const [lastNames, lastHashes]: [string[], number[]] = [[], []];

function hashOfName(name: string, place: number): number {
  if (lastNames[place] !== name) [lastNames[place], lastHashes[place]] = [name, hashOfText(name, SEED)];
  return lastHashes[place] as number;
}

function hashOf(value: Value, seed: number): number {
  if (typeof value === 'string') return hashOfText(value, seed);
  if (value === null) return mix(seed, -1);
  if (Number.isSafeInteger(value)) return mix(mix(seed, value as number), (value as number) / 2 ** 32);
  if (value instanceof Temporal) return mix(hashOf(value.seconds, seed), value.nanos);
  if (value instanceof Uint8Array) return value.reduce(mix, seed);
  if (!Array.isArray(value) && !isStruct(value)) return hashOfText(String(value), seed);
  let hash = seed;
  for (const name in value)
    hash = (hash + hashOf((value as Struct)[name] as Value, hashOfText(name, seed))) | 0;
  return mix(hash, 0);
}

function partOf(imprint: string, part: keyof typeof PARTS): string {
  const [start, length] = PARTS[part];
  return imprint.slice(start, start + length);
}

/** Whether `later` starts from the row that `earlier` left. Undefined where either does not say. */
export function startsFrom(later: string, earlier: string): boolean | undefined {
  const [old, left] = [partOf(later, 'old'), partOf(earlier, 'new')];
  return old === UNKNOWN || left === UNKNOWN ? undefined : old === left;
}

function placeIn(trail: string, imprint: string): number {
  for (let at = 0; at < trail.length; at += IMPRINT_LENGTH) if (trail.startsWith(imprint, at)) return at;
  return -1;
}

/** The trail once a change has been written. One that it has seen takes it back, since the rest may come again too. */
export function extended(trail: string | undefined, imprint: string): string {
  if (!trail) return imprint;
  const at = placeIn(trail, imprint);
  return at < 0 ? (imprint + trail).slice(0, TRAIL_LENGTH) : trail.slice(at);
}

/**
 * What its imprint shows of a change that arrived after those of a trail.
 * - `resent`: it is one of them.
 * - `late`: it belongs before the newest, unless a change between the two has yet to be delivered.
 */
export type Lateness = 'resent' | 'late';

/** `clocks` compares the change's clock with the newest's. A change that merely fails to link is not late. */
export function latenessOf(imprint: string, trail: string, clocks: number): Lateness | undefined {
  const at = placeIn(trail, imprint);
  const isUnique = imprint.startsWith(UNIQUE);
  if (at === 0) return undefined;
  const isNext = startsFrom(imprint, trail);
  if (isNext !== false && !(isUnique && at > 0 && clocks <= 0)) return undefined;
  const { chain, beyond } = chainOf(trail);
  if (isUnique && at > 0) {
    // A producer that lost the change before this one has restarted, and has sent that in the meantime.
    const cameEarly = imprint === chain.at(-1) && (beyond || partOf(imprint, 'old') !== NO_ROW);
    if (isNext && (!chain.includes(imprint) || (cameEarly && clocks === 0))) return undefined;
    // Nothing shows that the newest follows it, and the newest may be a resend from before the trail began.
    if (clocks > 0 && !chain.includes(imprint)) return undefined;
    // In a full trail, the newest may itself be a resend from further back.
    return clocks < 0 || trail.length < TRAIL_LENGTH ? 'resent' : 'late';
  }
  const image = partOf(imprint, 'new');
  if (image === partOf(trail, 'new')) return undefined;
  const isAlike = (other: string) => partOf(other, 'change') === partOf(imprint, 'change');
  if (chain.includes(imprint) || (clocks < 0 && !isUnique && chain.some(isAlike))) return 'late';
  if (clocks > 0 || image !== partOf(chain.at(-1) as string, 'old')) return undefined;
  // It must fill the gap below the chain. With nothing below that, any delete would seem to lead to any insert.
  const fillsGap = beyond ? startsFrom(imprint, beyond) : image !== NO_ROW && trail.length < TRAIL_LENGTH;
  return fillsGap ? 'late' : undefined;
}

/** The newest imprints, for as long as each has the columns of the one before and starts from it, and the first that is beyond those. */
function chainOf(trail: string): { chain: string[]; beyond?: string } {
  const chain: string[] = [];
  for (let at = 0; at < trail.length; at += IMPRINT_LENGTH) {
    const [imprint, later] = [trail.slice(at, at + IMPRINT_LENGTH), chain.at(-1)];
    if (later && !(startsFrom(later, imprint) && partOf(later, 'columns') === partOf(imprint, 'columns')))
      return { chain, beyond: imprint };
    chain.push(imprint);
  }
  return { chain };
}
