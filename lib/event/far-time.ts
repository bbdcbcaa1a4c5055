import { unlessBad } from './errors.js';
import { type EpochUnit, NANOS_PER, SECONDS_IN_400_YEARS, Temporal, type TemporalKind } from './temporal.js';

/** A time of any year. The calendar repeats every 400 years, so it is `near` and a number of those cycles. */
export interface FarTime {
  readonly near: Temporal;
  readonly cycles: number;
}

const CYCLE_NANOS = BigInt(SECONDS_IN_400_YEARS) * NANOS_PER.seconds;

export function farFromEpoch(kind: TemporalKind, count: bigint, unit: EpochUnit): FarTime {
  const nanos = count * NANOS_PER[unit];
  return {
    near: Temporal.fromEpoch(kind, nanos % CYCLE_NANOS, 'nanoseconds'),
    cycles: Number(nanos / CYCLE_NANOS),
  };
}

/** Reads ISO 8601's `+20223-08-01` and `-0043-03-15`, and PostgreSQL's `20223-08-01` and `0044-03-15 BC`. */
export function parseFar(text: string): FarTime | undefined {
  const [, digits, rest, bc] = /^([+-]?\d{4,9})(-\d\d-\d\d.{0,40}?)( BC)?$/.exec(text) ?? [];
  if (!digits) return undefined;
  const year = bc ? 1 - Number(digits) : Number(digits);
  const cycles = Math.floor((year - 2400) / 400);
  const near = unlessBad(() => Temporal.parse(`${year - cycles * 400}${rest}`));
  return near && { near, cycles };
}

function partsOf({ near, cycles }: FarTime): [year: number, rest: string] {
  const text = String(near);
  return [Number(text.slice(0, 4)) + cycles * 400, text.slice(4)];
}

const fourDigits = (year: number) => String(year).padStart(4, '0');

/** In ISO 8601, whose year 0 is 1 BC. */
export function isoText(time: FarTime): string {
  const [year, rest] = partsOf(time);
  return `${year < 0 ? '-' : year > 9999 ? '+' : ''}${fourDigits(Math.abs(year))}${rest}`;
}

export function postgresText(time: FarTime): string {
  const [year, rest] = partsOf(time);
  return year > 0 ? fourDigits(year) + rest : `${fourDigits(1 - year)}${rest} BC`;
}
