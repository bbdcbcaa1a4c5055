import { type Position, positionOf, sortable } from './position.js';

/*
 * Which of two changes came first. There are three witnesses: the source's log, a clock, and arrival
 * (the Kinesis sequence number, which our own redelivery keeps and a producer's resend does not).
 * The position of a Kinesis record holds all three, so that a stored one can be judged again:
 *
 *   era  place  00000zz  tie  zy  arrival  [zx extra]  zy  rule clock shard
 *
 * `place` is 2 and the log position, 1 and a time, 1z where only arrival tells, or for a load the place
 * of the last change that it is known to follow. Text order is right for nearly every pair, which lets
 * the database judge those alone; `compare` is right for all. Positions are stored, so all of this is
 * part of the format.
 */

export const MARK = '00000zz';
const BY_TIME = '1';
export const BY_LOG = '2';
const BY_ARRIVAL = '1z';
/** Above our own scans and exports, and below every change. */
const BEFORE_CHANGES = '0z';
/** Below every position, whatever text follows it. */
const BELOW_ALL = '000000';
export const CLOCK_DIGITS = 11;
/** From a to p. Packed, digits would differ by what comes before them. */
export const SHARD_LETTERS = 5;
export const IMAGE_DIGITS = 8;
/** Bounds what a position remembers of the changes that share its instant. */
const MAX_LINKS = 32;

/**
 * What orders a record among its row's others.
 * - `log`: its place, then arrival.
 * - `arrival`: it has no place, and its clock is when its statement began, which may be long before it committed.
 * - `images`: its time; within one instant, each change's old image is the new image of the one before.
 * - `load`: it was read beside the log, and follows the changes that were both made and sent before it.
 * - `snapshot`: it was read at a log position, but a transaction that was then open has changes below that.
 */
export const RULES = { log: 'p', arrival: 'a', images: 'i', load: 'l', snapshot: 's' } as const;

export type Rule = keyof typeof RULES;

export interface Witnesses {
  readonly rule: Rule;
  /** A run of sortable numbers. */
  readonly log?: string;
  /** Sortable epoch microseconds, where a time stands in for the log. */
  readonly time?: string;
  /** Orders the records of one place, ahead of arrival. */
  readonly tie?: string;
  readonly arrival: string;
  /** In epoch milliseconds. */
  readonly clock: number;
  readonly shard: string;
  /** Under `images`, digests of the new image and then the old. */
  readonly images?: string;
  /** Under `snapshot`, a change that is no later than this, and is lower in the log, was read by it. */
  readonly coversUntil?: number;
}

/** A record's position within its era. */
export function offsetOf({
  rule,
  log,
  time,
  tie = '',
  arrival,
  clock,
  shard,
  images,
  coversUntil,
}: Witnesses): string {
  const isLoad = rule === 'load' || rule === 'snapshot';
  const place = isLoad ? BEFORE_CHANGES : log ? BY_LOG + log : time ? BY_TIME + time : BY_ARRIVAL;
  const extra =
    rule === 'snapshot'
      ? clockText(coversUntil ?? 0) + BY_LOG + log
      : isLoad && time
        ? BY_TIME + time
        : images;
  const stamp = clockText(clock);
  // Joined, because added strings stay a tree of their pieces, which the garbage collector must walk.
  return [
    place,
    MARK,
    isLoad ? `z${stamp}` : tie,
    'zy',
    arrival,
    extra ? `zx${extra}` : '',
    'zy',
    RULES[rule],
    stamp,
    shard,
  ].join('');
}

function clockText(milliseconds: number): string {
  return hexText(Math.min(Math.max(Math.floor(milliseconds), 0), 16 ** CLOCK_DIGITS - 1), CLOCK_DIGITS);
}

const HEX_PAIRS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));

/** With leading zeros. A number past 31 bits prints itself slowly. */
export function hexText(number: number, digits: number): string {
  let text = '';
  for (let rest = number; text.length < digits; rest = Math.floor(rest / 256))
    text = HEX_PAIRS[rest % 256] + text;
  return text.slice(-digits);
}

/** A position read back. Every part compares as text. */
interface Reading {
  readonly era: string;
  readonly place: string;
  readonly rule: string;
  readonly tie: string;
  readonly arrival: string;
  readonly extra: string;
  readonly clock: string;
  /** Undefined in a position of format 1. */
  readonly shard?: string;
}

const FORM = /^(.*?)00000zz(.*?)zy(.*?)(?:zx(.*?))?zy([a-z])([\da-f]{11})([a-p]{5})/;
/** Format 1 had the log position, 0 for a load or 1, the time and arrival; or 1, the time, 0 or 1, and arrival. */
const FORMER_LOG_FORM = /^(2.*?)([01])0g(\d{13})\d{3}(?![01]0g)(.+)/;
const FORMER_TIME_FORM = /^(10g(\d{13})\d{3})([01])(.+)/;

function read(position: Position): Reading | undefined {
  const era = eraTextOf(position);
  const offset = position.slice(era.length);
  const [, place, tie = '', arrival = '', extra = '', rule = '', clock = '', shard] = FORM.exec(offset) ?? [];
  if (place !== undefined) return { era, place, rule, tie, arrival, extra, clock, shard };
  const logged = FORMER_LOG_FORM.exec(offset);
  const timed = logged ? undefined : FORMER_TIME_FORM.exec(offset);
  const [, former, phase, time, order = ''] =
    logged ?? ((timed ? [0, timed[1], timed[3], timed[2], timed[4]] : []) as string[]);
  if (former === undefined) return undefined;
  const stamp = clockText(Number(time));
  const parts = { era, tie: phase as string, arrival: order, clock: stamp };
  if (phase === '1') return { ...parts, place: former, rule: RULES.log, extra: '' };
  return {
    ...parts,
    place: BEFORE_CHANGES,
    rule: logged ? RULES.snapshot : RULES.load,
    extra: logged ? stamp + former : '',
  };
}

const eraTextOf = (position: Position) => position.slice(0, 2 + Number.parseInt(position.slice(0, 2), 36));
const isLoad = ({ rule }: Reading) => rule === RULES.load || rule === RULES.snapshot;
const shareShard = (a: Reading, b: Reading) => a.shard === b.shard || !a.shard || !b.shard;
const byText = (a: string, b: string) => Number(a > b) - Number(a < b);
const secondsOf = ({ clock }: Reading) => Number.parseInt(clock, 16) / 1000;

/** Positions are full of zeros, which makes the mark slow to look for. */
const hasWitnesses = (position: Position) => position.includes('z') && position.includes(MARK);

const RULE_FROM_END = 1 + CLOCK_DIGITS + SHARD_LETTERS;
const [AS_LOGGED, AS_ARRIVED] = [`zy${RULES.log}`, `zy${RULES.arrival}`];
const hasRule = (position: Position, rule: string) =>
  position.endsWith(rule, position.length - RULE_FROM_END + 1);

/** Spares most pairs from being read. */
function sortAsText(a: Position, b: Position): boolean {
  if (hasRule(a, AS_LOGGED)) return hasRule(b, AS_LOGGED);
  return hasRule(a, AS_ARRIVED) && hasRule(b, AS_ARRIVED) && a.endsWith(b.slice(-SHARD_LETTERS));
}

/** Negative when `a` came first. Zero for two deliveries of one record. */
export function compare(a: Position, b: Position): number {
  if (!a || !b) return Math.sign(a.length - b.length);
  if (sortAsText(a, b)) return byText(a, b);
  if (a.startsWith(b) || b.startsWith(a) || !(hasWitnesses(a) || hasWitnesses(b))) return byText(a, b);
  const [x, y] = [read(a), read(b)];
  if (!x || !y || x.era !== y.era) return byText(a, b);
  if (isLoad(x) && isLoad(y))
    return byText(x.clock, y.clock) || byText(x.extra, y.extra) || byText(x.arrival, y.arrival);
  if (isLoad(x)) return follows(x, y) ? 1 : -1;
  if (isLoad(y)) return follows(y, x) ? -1 : 1;
  if (x.rule === RULES.arrival || y.rule === RULES.arrival) {
    if (x.place.startsWith(BY_LOG) || y.place.startsWith(BY_LOG)) return byText(a, b);
    // Each shard numbers its records by itself, and format 1 did not note the shard.
    return (
      (x.shard === y.shard ? 0 : byText(x.clock, y.clock)) || byText(x.arrival, y.arrival) || byText(a, b)
    );
  }
  // Format 1 also had a binlog's row number in the place.
  const isOnePlace =
    x.place === y.place ||
    (!x.shard && x.place.startsWith(y.place)) ||
    (!y.shard && y.place.startsWith(x.place));
  if (!isOnePlace) return byText(a, b);
  if (!x.shard || !y.shard)
    return byText(x.tie.charAt(0), y.tie.charAt(0)) || byText(x.arrival, y.arrival) || byText(a, b);
  return Number(isReplacedIn(y, x)) - Number(isReplacedIn(x, y)) || byText(a, b);
}

export const isBefore = (a: Position, b: Position) => compare(a, b) < 0;

/** Across shards, a clock can be this far behind for a statement that waited for a lock. */
const LOCK_WAIT_SECONDS = 60;

/** For changes of different rows, which may have come by different shards: whether `a` is known to be the earlier. */
export function isSurelyBefore(a: Position, b: Position): boolean {
  const [x, y] = isBefore(a, b) ? [read(a), read(b)] : [];
  if (!x || !y || isLoad(x) || isLoad(y)) return false;
  if (x.shard === y.shard || x.era !== y.era) return true;
  return x.rule === RULES.arrival ? secondsOf(y) - secondsOf(x) > LOCK_WAIT_SECONDS : x.place !== y.place;
}

/** A producer may stamp a loaded row this long after it read it. */
const LOAD_SECONDS = 3600;

function follows(load: Reading, change: Reading): boolean {
  if (change.rule !== RULES.arrival && change.place <= load.place) {
    // The change is sent again. It may still be the newer, if the row was read long before it was stamped.
    if (change.place < load.place || secondsOf(change) < secondsOf(load) - LOAD_SECONDS) return true;
  }
  // Both were stamped as they were sent, by a clock that is fine enough to tell.
  if (load.extra.startsWith(BY_TIME) && load.rule === RULES.load && change.place.startsWith(`${BY_TIME}0`))
    return change.place < load.extra;
  const wasSentBefore = shareShard(load, change) ? change.arrival < load.arrival : change.clock <= load.clock;
  if (load.rule === RULES.load) return wasSentBefore && change.clock <= load.clock;
  const [coversUntil, readAt] = [load.extra.slice(0, CLOCK_DIGITS), load.extra.slice(CLOCK_DIGITS)];
  return (
    change.place < readAt &&
    !readAt.startsWith(change.place) &&
    ((wasSentBefore && change.clock <= load.clock) || change.clock <= coversUntil)
  );
}

const linksOf = ({ rule, extra }: Reading): string[] =>
  rule === RULES.images ? (extra.match(/.{8}/g) ?? []) : [];

/** Whether the row that `earlier` left is one that `later`, or a change before it in its instant, replaced. */
function isReplacedIn(earlier: Reading, later: Reading): boolean {
  const [[image, old], [latest, ...replaced]] = [linksOf(earlier), linksOf(later)];
  // A change that starts from the latest row may be the next one, even if it goes back to an earlier.
  return image !== undefined && replaced.includes(image) && old !== latest;
}

/** Whether two changes share an instant, and their images show that another lies between them. */
export function lacksLink(a: Position, b: Position): boolean {
  const [x, y] = [read(a), read(b)];
  if (!x || !y || x.era + x.place !== y.era + y.place) return false;
  const [mine, others] = [linksOf(x), linksOf(y)];
  return mine.length > 1 && others.length > 1 && !mine.some((image) => others.includes(image));
}

/** `later`, with what must be remembered of a change that it follows in order to judge the next one. */
export function remembering(later: Position, earlier: Position): Position {
  if (!later.includes(`${MARK}z`) && !later.includes('zx')) return later;
  const [x, y] = [read(later), read(earlier)];
  if (!x || !y || x.era !== y.era) return later;
  if (isLoad(x)) {
    const isHigher = y.rule !== RULES.arrival && y.place > x.place;
    return isHigher ? x.era + y.place + later.slice(x.era.length + x.place.length) : later;
  }
  if (x.place !== y.place || !x.extra) return later;
  const [image, ...replaced] = linksOf(x);
  const known = [...new Set([...replaced, ...linksOf(y).slice(1)])].slice(0, MAX_LINKS);
  return later.replace(`zx${x.extra}`, `zx${image}${known.join('')}`);
}

/** In epoch milliseconds. Undefined unless only arrival orders the position. */
export function arrivalClockOf(position: Position): number | undefined {
  const reading = read(position);
  return reading?.rule === RULES.arrival ? Number.parseInt(reading.clock, 16) : undefined;
}

/** The lake's files have a change's imprint in its position, where it orders nothing. */
export function withImprint(position: Position, imprint: string): Position {
  const end = position.length - RULE_FROM_END - 2;
  return `${position.slice(0, end)}zx${imprint}${position.slice(end)}`;
}

const IMPRINTED = new RegExp(`zx([0-9a-x]+)(?=zy${RULES.arrival})`);

export const imprintIn = (position: Position) => IMPRINTED.exec(position)?.[1];
export const withoutImprint = (position: Position) => position.replace(IMPRINTED, '');

/** A position, and the latest time that the source has given for it or for anything below it. */
export interface Mark {
  readonly position: Position;
  /** In epoch seconds; 0 when it is not known. */
  readonly seconds: number;
  /** That time may be when a statement began, though the position is not a binlog's. */
  readonly mayRunBack?: boolean;
}

/** Whether a load is no news, because it has been seen, and a change that it was read before has followed it. */
export function isLoadSeen(load: Mark, last: Mark): boolean {
  if (load.seconds !== last.seconds || !load.position.includes(`${MARK}z`)) return false;
  const change = read(last.position);
  return change !== undefined && !isLoad(change) && Math.floor(secondsOf(change)) < last.seconds;
}

/**
 * For a change that ranks below `last`: whether that is because the source's positions have restarted.
 * A change that is merely late, or is sent again, was made no later than what is above it.
 */
export function showsRestart(change: Mark, last: Mark): boolean {
  if (!change.seconds || !last.seconds || change.seconds <= last.seconds) return false;
  const [x, y] = [read(change.position), read(last.position)];
  if (x && y && x.place === y.place && !isLoad(x)) return false;
  const gap = change.seconds - last.seconds;
  if (!x || !y) return gap > 60;
  // In one binlog file or the next, a statement that waited for a lock began before the one that it follows.
  const mayRunBack = change.mayRunBack || Math.abs(firstNumberOf(x) - firstNumberOf(y)) <= 1;
  const cameFirst = x.shard === y.shard && x.arrival < y.arrival;
  if (isLoad(x)) return !cameFirst && gap > 60;
  return mayRunBack ? gap > (cameFirst ? LONGEST_STATEMENT_SECONDS : 10) : gap > 1;
}

const LONGEST_STATEMENT_SECONDS = 1800;

function firstNumberOf({ place }: Reading): number {
  return Number(eraTextOf(place.slice(1)).slice(2));
}

export const RESTARTED = {
  problem:
    "the change is later than what is written but has a lower position, so the source's positions have restarted",
  remedy: 'set restartedAt in the mapping, then redrive',
};

/** Whether two positions may be one change's, sent twice. */
export function sharePlace(a: Position, b: Position): boolean {
  const [x, y] = [read(a), read(b)];
  return x && y ? x.era + x.place === y.era + y.place && x.rule !== RULES.arrival : a === b;
}

export function eraOf(position: Position): number {
  return Number(eraTextOf(position).slice(2));
}

/** The position as it would have been, had the era that began before its change been known then. */
export function movedToEra(position: Position, era: number): Position {
  const reading = read(position);
  if (!reading || eraOf(position) >= era || secondsOf(reading) * 1000 < era) return position;
  const offset = position.slice(reading.era.length);
  // What a load was known to follow belongs to the old log.
  return positionOf(
    era,
    reading.shard && isLoad(reading) ? BEFORE_CHANGES + offset.slice(reading.place.length) : offset,
  );
}

/** The rule of a record's own position. Undefined for one that has no witnesses, and sorts as text. */
export function ruleOf(position: Position): string | undefined {
  return hasWitnesses(position) ? position.at(-RULE_FROM_END) : undefined;
}

/** So many key changes tell a carried value's rank, however many it has come through. */
const MAX_HOPS = 5;

/**
 * The rank of a value that had the rank `setAt` and came along with the key change at `movedAt`: above that
 * change, below the next, and among such values by `setAt`. One that is not yet known ranks lowest.
 */
export function carried(movedAt: Position, setAt: Position = BELOW_ALL): Position {
  const hops = [movedAt];
  let first = setAt;
  // The length at the end says where the inner rank begins.
  for (let length = innerLength(first); length; length = innerLength(first)) {
    if (hops.length < MAX_HOPS) hops.push(first.slice(0, -8 - length));
    first = first.slice(-6 - length, -6);
  }
  return hops.reduceRight(
    (inner, hop) => `${hop}${sortable(0)}${inner}zw${String(inner.length).padStart(4, '0')}`,
    first,
  );
}

const innerLength = (rank: Position) => Number(/zw(\d{4})$/.exec(rank)?.[1] ?? 0);
