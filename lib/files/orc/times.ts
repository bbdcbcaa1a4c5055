import { BadRecord } from '../../event/errors.js';
import { SECONDS_PER_DAY, Temporal } from '../../event/temporal.js';
import { damaged, TIMESTAMP_BASE } from './messages.js';
import type { Integer } from './stream-reader.js';

const FIRST_GREGORIAN_SECOND = Date.UTC(1582, 9, 15) / 1000;
const JULIAN_MARCH_OF_YEAR_0 = -719_470;
const QUARTER_HOUR = 900;

/** Before 1970, Apache's writers round a second up for this many nanoseconds, and Trino's and ours for any. */
export const APACHE_LEAST_FRACTION = 1e6;

/** For writers that count days before 15 October 1582 by the Julian calendar: the same date in ours. */
export function fromJulian(seconds: number): number {
  if (seconds >= FIRST_GREGORIAN_SECOND) return seconds;
  const days = Math.floor(seconds / SECONDS_PER_DAY);
  // In years that start in March, the calendars differ only in the last day of some centuries.
  const century = Math.floor((days - JULIAN_MARCH_OF_YEAR_0) / 36_525);
  return seconds + (2 - century + Math.floor(century / 4)) * SECONDS_PER_DAY;
}

/** Reads a timestamp's two numbers as what a clock showed in the writer's `zone`. */
export function clockReader(
  zone: string,
  leastFraction = APACHE_LEAST_FRACTION,
): (seconds: Integer, nanos: Integer) => [seconds: number, nanos: number] {
  const offsetAt = offsetsOf(zone);
  const base = TIMESTAMP_BASE - offsetAt(TIMESTAMP_BASE);
  return (storedSeconds, storedNanos) => {
    let seconds = base + Number(storedSeconds);
    // Arrow writes a negative fraction before 1970. The others round the seconds toward 1970.
    const signed = typeof storedNanos === 'bigint' ? Number(BigInt.asIntN(64, storedNanos)) : storedNanos;
    const digits = Math.floor(signed / 8);
    const zeros = signed - 8 * digits;
    const nanos = zeros ? digits * 10 ** (zeros + 1) : digits;
    if (Math.abs(nanos) >= 1e9) throw damaged();
    if (nanos < 0 || (seconds < 0 && nanos >= leastFraction)) seconds--;
    return [seconds + offsetAt(seconds), nanos < 0 ? nanos + 1e9 : nanos];
  };
}

function offsetsOf(zone: string): (seconds: number) => number {
  if (/^(?:Etc\/)?(?:UTC|GMT|Z)$/.test(zone)) return () => 0;
  // Java's name for a fixed offset.
  const name = zone.replace(/^GMT(?=[+-]\d\d:\d\d$)/, '');
  if (name === zone && !isZone(zone))
    throw new BadRecord("the writer's time zone is unknown", 'write the file in UTC');
  const offsetAt = (seconds: number) =>
    new Temporal('timestamp', seconds).toWallClock(name).seconds - seconds;
  // Asking is slow, and clocks change on the quarter hour.
  let [knownFor, known] = [Number.NaN, 0];
  return (seconds) => {
    const quarter = Math.floor(seconds / QUARTER_HOUR);
    if (quarter !== knownFor) [knownFor, known] = [quarter, offsetAt(seconds)];
    return known;
  };
}

function isZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}
