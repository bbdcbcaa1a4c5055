// Debezium's dates and times, in each of its `time.precision.mode`s.
import { Decimal } from '../event/decimal.js';
import { unlessBad } from '../event/errors.js';
import { farFromEpoch, isoText } from '../event/far-time.js';
import { durationText, type EpochUnit, NANOS_PER, Temporal, type TemporalKind } from '../event/temporal.js';
import { isNumeric, type Struct, type Value } from '../event/value.js';

/** The JDBC driver's stand-ins for PostgreSQL's infinity and -infinity, as Debezium passes them on. */
const INFINITIES = new Map(
  [
    ['9223372036825200000', '-9223372036832400000'],
    // As milliseconds, as nanoseconds, and as text.
    ['9223372036825200', '-9223372036832400'],
    ['9223372036854775807', '-9223372036854775808'],
    ['+294247-01-10T03:00:25.2', '-290308-12-21T20:59:27.6'],
    ['-5877611-06-21', '-5877611-06-22'],
    // The last and first days that 32 bits can count, which are PostgreSQL's own stand-ins.
    ['+5881580-07-11', '-5877641-06-23'],
  ].flatMap(([last, first]) => [[last, 'infinity'] as const, [first, '-infinity'] as const]),
);

export function infinityOf(value: Value): string | undefined {
  return value instanceof Decimal ? INFINITIES.get(value.text) : undefined;
}

/** A time outside the years 1 to 9999 becomes text, for the target's column to judge. */
export function countedTime(kind: TemporalKind, unit: EpochUnit, count: number | bigint | Decimal) {
  if (typeof count === 'number' && !Number.isSafeInteger(count)) return count;
  const time = infinityOf(count) ?? unlessBad(() => Temporal.fromEpoch(kind, count, unit));
  if (time || kind === 'time') return time ?? count;
  const text = isoText(farFromEpoch(kind, Decimal.from(count).toBigInt(), unit));
  return INFINITIES.get(text) ?? text;
}

/** `isostring` ends even wall-clock values with a Z. */
export function withoutZone(text: string): string {
  const bare = text.replace(/Z$/, '');
  return INFINITIES.get(bare) ?? bare;
}

/** Whether `isostring` text stands for an infinity. */
export const isInfinityText = (text: string) => /^[+-]/.test(text) && INFINITIES.has(text.replace(/Z$/, ''));

const WRAPS = Array.from({ length: 19 }, (_, index) => BigInt(index - 4) * 2n ** 64n);

/**
 * Nanoseconds overflow 64 bits outside 1677 to 2262, and Debezium lets them wrap. SQL Server counts in
 * hundreds of them, and just one number of wraps within its years gives a whole hundred again.
 */
export function unwrapped(nanos: Exclude<Value, null>): Exclude<Value, null> {
  if (!isNumeric(nanos) || String(nanos).endsWith('00')) return nanos;
  const count = Decimal.from(nanos).toBigInt();
  const wrap = WRAPS.find((each) => (count + each) % 100n === 0n);
  return wrap === undefined ? nanos : Decimal.from(count + wrap);
}

const digits = (part: Value | undefined, length = 2) =>
  String(Math.abs(isNumeric(part) ? Number(part) : 0)).padStart(length, '0');

/** The text of a date or a time in the `structured` mode. Undefined for any other map. */
export function structuredTime(time: Struct): string | undefined {
  const { year, month, day, hour, minute, second, nanos, offsetSeconds, specialValue } = time;
  if (specialValue === 'POSITIVE_INFINITY') return 'infinity';
  if (specialValue === 'NEGATIVE_INFINITY') return '-infinity';
  const parts: string[] = [];
  if (typeof year === 'number')
    parts.push(`${year < 0 ? '-' : ''}${digits(year, 4)}-${digits(month)}-${digits(day)}`);
  if (typeof hour === 'number')
    parts.push(`${digits(hour)}:${digits(minute)}:${digits(second)}.${digits(nanos, 9)}`);
  if (parts.length === 0) return undefined;
  if (!Number.isSafeInteger(offsetSeconds)) return parts.join('T');
  const offset = durationText(BigInt(offsetSeconds as number) * NANOS_PER.seconds);
  return parts.join('T') + (offsetSeconds === 0 ? 'Z' : offset.replace(/^(?!-)/, '+'));
}

/** A `structured` duration as SQL writes one. Undefined for any other map. */
export function structuredDuration(duration: Struct): string | undefined {
  const parts = ['years', 'months', 'days', 'hours', 'minutes', 'seconds', 'nanos'].map(
    (name) => duration[name],
  );
  if (!parts.every(Number.isSafeInteger)) return undefined;
  const [years = 0n, months = 0n, days = 0n, hours = 0n, minutes = 0n, seconds = 0n, nanos = 0n] = parts.map(
    (part) => BigInt(part as number),
  );
  const clock = durationText(((hours * 60n + minutes) * 60n + seconds) * NANOS_PER.seconds + nanos);
  return years || months || days ? `${years} years ${months} months ${days} days ${clock}` : clock;
}
