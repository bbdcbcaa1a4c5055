import { tzOffset } from '@date-fns/tz/tzOffset';
import type { Decimal } from './decimal.js';
import { BadRecord } from './errors.js';

/** `timestamp` is an instant; the others are what a calendar or a wall clock shows. */
export type TemporalKind = 'date' | 'time' | 'datetime' | 'timestamp';

export const NANOS_PER = {
  days: 86_400_000_000_000n,
  seconds: 1_000_000_000n,
  milliseconds: 1_000_000n,
  microseconds: 1000n,
  nanoseconds: 1n,
} as const;
export type EpochUnit = keyof typeof NANOS_PER;

const NANOS_IN = { ...NANOS_PER, hours: 3600n * NANOS_PER.seconds, minutes: 60n * NANOS_PER.seconds };
export type TimeUnit = keyof typeof NANOS_IN;
/** Whole numbers of units. A day is 24 hours. */
export type Span = Partial<Record<TimeUnit | 'months' | 'years', number | bigint>>;
/** Text is ISO 8601, and a `Date` is a timestamp. */
export type TemporalInput = Temporal | Date | string;

export const SECONDS_PER_DAY = 86_400;
const NANOS_BY_DIGITS = [1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1000, 100, 10, 1];
const YEAR_1 = -62_135_596_800;
const YEAR_10000 = 253_402_300_800;
/** From the first of March of the year 0. */
const DAYS_BEFORE_1970 = 719_468;
export const SECONDS_IN_400_YEARS = 146_097 * SECONDS_PER_DAY;

// GoldenGate puts a colon between the date and the time.
const DATE_TIME =
  /^\d{4}-\d\d-\d\d(?:[T :]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)? ?(?:Z|UTC|[+-]\d\d(?::?[0-5]\d|(?::[0-5]\d){2})?)?)?$/i;
const AS_WE_WRITE_IT = /^.{10}T\d\d:\d\d:\d\d(?:\.\d*[1-9])?Z?$/;
const TIME = /^(-?)(\d{1,3}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$/;

/** A date or time, exact to the nanosecond, in the years 1 to 9999. */
export class Temporal {
  /** The text that it was read from, which is often the text to write. */
  #source: string | undefined;

  /** `seconds` counts from 1970, or from midnight for a time; `nanos` is never negative. */
  constructor(
    readonly kind: TemporalKind,
    readonly seconds: number,
    readonly nanos = 0,
  ) {
    if (!(seconds >= YEAR_1 && seconds < YEAR_10000)) {
      throw new BadRecord('the time is outside the years 1 to 9999', 'check its epoch unit');
    }
  }

  static from(value: TemporalInput): Temporal {
    if (value instanceof Temporal) return value;
    if (value instanceof Date) {
      if (Number.isNaN(value.getTime())) throw new BadRecord('the Date is invalid');
      return Temporal.fromEpoch('timestamp', value.getTime(), 'milliseconds');
    }
    const parsed = Temporal.parse(value);
    if (!parsed) throw new BadRecord('the text is not a date or a time', 'write it as ISO 8601');
    return parsed;
  }

  static fromEpoch(kind: TemporalKind, count: bigint | number | Decimal, unit: EpochUnit): Temporal {
    const total =
      typeof count === 'object'
        ? (count.unscaled(9) * NANOS_PER[unit]) / NANOS_PER.seconds
        : BigInt(count) * NANOS_PER[unit];
    const [seconds, nanos] = [Number(total / NANOS_PER.seconds), Number(total % NANOS_PER.seconds)];
    return nanos < 0 ? new Temporal(kind, seconds - 1, nanos + 1e9) : new Temporal(kind, seconds, nanos);
  }

  /** Reads ISO 8601 or SQL notation. The text decides the kind; impossible dates give undefined. */
  static parse(text: string): Temporal | undefined {
    if (!DATE_TIME.test(text)) return parseTime(text);
    const year = pairAt(text, 0) * 100 + pairAt(text, 2);
    const month = pairAt(text, 5);
    const day = pairAt(text, 8);
    if (year < 1 || month < 1 || month > 12 || day < 1) return undefined;
    const date = midnight(year, month, day);
    if (day > 28 && date >= midnight(year, month + 1, 1)) return undefined;
    if (text.length === 10) return new Temporal('date', date);

    const hour = pairAt(text, 11);
    const minute = pairAt(text, 14);
    const second = text[16] === ':' ? pairAt(text, 17) : 0;
    if (hour > 23 || minute > 59 || second > 59) return undefined;
    let end = text[16] === ':' ? 19 : 16;
    let nanos = 0;
    if (text[end] === '.' || text[end] === ',') {
      for (let unit = 1e8; isDigit(text.charCodeAt(++end)); unit /= 10)
        nanos += (text.charCodeAt(end) - ZERO) * unit;
    }
    const zone = text.slice(end).trimStart();
    const seconds = date + hour * 3600 + minute * 60 + second - offsetSeconds(zone);
    const time = new Temporal(zone ? 'timestamp' : 'datetime', seconds, nanos);
    time.#source = text;
    return time;
  }

  /** Whole units since 1970, or since midnight for a time, rounded down. */
  toEpoch(unit: Exclude<EpochUnit, 'days'>): bigint {
    const perSecond = NANOS_PER.seconds / NANOS_PER[unit];
    return BigInt(this.seconds) * perSecond + BigInt(this.nanos) / NANOS_PER[unit];
  }

  /** To the millisecond. A value with no zone is taken as UTC; {@link toInstant} gives it another. */
  toDate(): Date {
    return new Date(Number(this.toEpoch('milliseconds')));
  }

  /** -1 if this is the earlier, 1 if it is the later, and otherwise 0. */
  compare(other: TemporalInput): number {
    return Math.sign(this.since(other, 'nanoseconds'));
  }

  equals(other: TemporalInput): boolean {
    return this.compare(other) === 0;
  }

  /** How long after `other` this is, with any fraction of the unit. A value with no zone is taken as UTC. */
  since(other: TemporalInput, unit: TimeUnit): number {
    const start = Temporal.from(other);
    if ((this.kind === 'time') !== (start.kind === 'time')) {
      throw new BadRecord(`a ${this.kind} cannot be compared with a ${start.kind}`);
    }
    return Number(this.toEpoch('nanoseconds') - start.toEpoch('nanoseconds')) / Number(NANOS_IN[unit]);
  }

  /** Months come first, and stop at a shorter month's end. A date that gains a time of day is a datetime. */
  plus({ years = 0, months = 0, ...rest }: Span): Temporal {
    const wholeMonths = Number(BigInt(years) * 12n + BigInt(months));
    if (wholeMonths && this.kind === 'time') throw new BadRecord('months cannot be added to a time');
    let nanos = BigInt(addMonths(this.seconds, wholeMonths)) * NANOS_PER.seconds + BigInt(this.nanos);
    for (const [unit, count = 0] of Object.entries(rest)) nanos += BigInt(count) * NANOS_IN[unit as TimeUnit];
    const kind = this.kind === 'date' && nanos % NANOS_PER.days !== 0n ? 'datetime' : this.kind;
    return Temporal.fromEpoch(kind, nanos, 'nanoseconds');
  }

  minus(span: Span): Temporal {
    return this.plus(Object.fromEntries(Object.entries(span).map(([unit, count = 0]) => [unit, -count])));
  }

  /** Rounds to `digits` places after the second. The last moment of 9999, or of a day's times, stays within it. */
  round(digits: number): Temporal {
    const step = NANOS_BY_DIGITS[digits] as number;
    if (this.nanos % step === 0) return this;
    const isLastSecond = this.seconds + 1 === (this.kind === 'time' ? SECONDS_PER_DAY : YEAR_10000);
    const nanos = Math.min(Math.round(this.nanos / step) * step, isLastSecond ? 1e9 - step : 1e9);
    return new Temporal(this.kind, this.seconds + Math.floor(nanos / 1e9), nanos % 1e9);
  }

  /** What a wall clock in `zone` shows at this instant. */
  toWallClock(zone: string): Temporal {
    return new Temporal('datetime', this.seconds + zoneOffset(zone, this.seconds), this.nanos);
  }

  /** When a wall clock in `zone` shows this. Around a clock change, the later reading, as in SQL. */
  toInstant(zone: string): Temporal {
    const after = zoneOffset(zone, this.seconds + SECONDS_PER_DAY);
    const holds = zoneOffset(zone, this.seconds - after) === after;
    const offset = holds ? after : zoneOffset(zone, this.seconds - SECONDS_PER_DAY);
    return new Temporal('timestamp', this.seconds - offset, this.nanos);
  }

  /** ISO 8601, without trailing zeros. */
  toString(): string {
    if (this.#source && AS_WE_WRITE_IT.test(this.#source)) return this.#source;
    if (this.kind === 'time') {
      if (this.seconds >= 0) return clockText(this.seconds, this.nanos);
      return `-${clockText(-this.seconds - Math.sign(this.nanos), (1e9 - this.nanos) % 1e9)}`;
    }
    const days = Math.floor(this.seconds / SECONDS_PER_DAY);
    const date = dateText(days);
    if (this.kind === 'date') return date;
    const clock = clockText(this.seconds - days * SECONDS_PER_DAY, this.nanos);
    return `${date}T${clock}${this.kind === 'timestamp' ? 'Z' : ''}`;
  }

  toJSON(): string {
    return this.toString();
  }

  /** Milliseconds for `<` and `>`, as a `Date` gives, and text for everything else. */
  [Symbol.toPrimitive](hint: string): number | string {
    return hint === 'number' ? this.seconds * 1000 + this.nanos / 1e6 : this.toString();
  }
}

const ZERO = 48;
const isDigit = (code: number) => code >= ZERO && code < ZERO + 10;
const pairAt = (text: string, at: number) =>
  (text.charCodeAt(at) - ZERO) * 10 + text.charCodeAt(at + 1) - ZERO;

/** As `Date.UTC`, which is slower, and reads the years 0 to 99 as 19xx. A month or a day may overflow. */
function midnight(year: number, month: number, day: number): number {
  // Counted from March, a year has its leap day last.
  const months = year * 12 + month - 3;
  const years = Math.floor(months / 12);
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  const daysInYear = Math.floor((153 * (months - years * 12) + 2) / 5) + day - 1;
  return (years * 365 + leapDays + daysInYear - DAYS_BEFORE_1970) * SECONDS_PER_DAY;
}

function addMonths(seconds: number, months: number): number {
  const date = new Date(seconds * 1000);
  const [year, month, day] = [date.getUTCFullYear(), date.getUTCMonth() + 1, date.getUTCDate()];
  const lastDay = midnight(year, month + months + 1, 0);
  return seconds - midnight(year, month, day) + Math.min(midnight(year, month + months, day), lastDay);
}

// MySQL's TIME is a duration, so it may be negative or pass 24 hours.
function parseTime(text: string): Temporal | undefined {
  const parts = TIME.exec(text);
  if (!parts) return undefined;
  const seconds = Number(parts[2]) * 3600 + Number(parts[3]) * 60 + Number(parts[4] ?? 0);
  const nanos = seconds * 1e9 + Number((parts[5] ?? '').padEnd(9, '0'));
  return Temporal.fromEpoch('time', parts[1] ? -nanos : nanos, 'nanoseconds');
}

function offsetSeconds(offset: string): number {
  if (offset[0] !== '+' && offset[0] !== '-') return 0;
  // PostgreSQL gives the offsets of old local times to the second.
  const [hours = 0, minutes = 0, seconds = 0] = offset.match(/\d\d/g)?.map(Number) ?? [];
  return (hours * 3600 + minutes * 60 + seconds) * (offset[0] === '-' ? -1 : 1);
}

function zoneOffset(zone: string, seconds: number): number {
  return zone === 'UTC' ? 0 : Math.round(tzOffset(zone, new Date(seconds * 1000)) * 60);
}

const twoDigits = (n: number) => (n < 10 ? `0${n}` : `${n}`);

function dateText(days: number): string {
  const date = new Date(days * SECONDS_PER_DAY * 1000);
  const year = String(date.getUTCFullYear()).padStart(4, '0');
  return `${year}-${twoDigits(date.getUTCMonth() + 1)}-${twoDigits(date.getUTCDate())}`;
}

function clockText(seconds: number, nanos: number): string {
  const minutes = Math.floor(seconds / 60);
  const clock = `${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}:${twoDigits(seconds % 60)}`;
  if (nanos === 0) return clock;
  let fraction = (1e9 + nanos) | 0;
  while (fraction % 10 === 0) fraction = (fraction / 10) | 0;
  return `${clock}.${String(fraction).slice(1)}`;
}

/** A length of time as hours, minutes and seconds, such as `-36:00:00.5`. */
export function durationText(nanos: bigint): string {
  const length = nanos < 0n ? -nanos : nanos;
  return (
    (nanos < 0n ? '-' : '') +
    clockText(Number(length / NANOS_PER.seconds), Number(length % NANOS_PER.seconds))
  );
}

export function nowSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
