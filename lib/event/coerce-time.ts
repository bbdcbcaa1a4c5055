import { Decimal } from './decimal.js';
import { asBadRecord, BadRecord } from './errors.js';
import { parseFar, postgresText } from './far-time.js';
import type { Conventions, Type } from './schema.js';
import { type EpochUnit, SECONDS_PER_DAY, Temporal, type TemporalKind } from './temporal.js';
import { isNumeric, misfit, type Value } from './value.js';

/** How MySQL writes "no date". */
const ZERO_DATE = /^0000-00-00(?:[T :]00:00:00(?:\.0+)?Z?)?$/;
const INFINITY = /^-?infinity$/i;

/** What `coercerFor` gives for a date or a time. */
export function toTemporal(
  type: Extract<Type, { kind: TemporalKind }>,
  { timeZone = 'UTC', epoch }: Conventions,
) {
  const { kind, unbounded, keepsZero } = type;
  const digits = ('precision' in type ? type.precision : undefined) ?? 6;
  const fit = (time: Temporal) => toKind(time, kind, timeZone).round(digits);

  function ordinary(value: Exclude<Value, null>): Value {
    const found = readTemporal(value, kind, epoch);
    if (found) return fit(found);
    const text = typeof value === 'string' ? value : '';
    if (ZERO_DATE.test(text)) return keepsZero ? `0000-00-00${kind === 'date' ? '' : ' 00:00:00'}` : null;
    if (!INFINITY.test(text) && !parseFar(text)) throw misfit(value, `an ISO 8601 ${kind}`);
    throw new BadRecord(
      'the time is infinite or outside the years 1 to 9999, which the column cannot hold',
      'use a text column',
    );
  }

  function anyYear(value: Exclude<Value, null>): Value {
    try {
      return ordinary(value);
    } catch (error) {
      return farTime(value, asBadRecord(error));
    }
  }

  function farTime(value: Value, fault: BadRecord): Value {
    // A zone can carry a time that was within the years out of them.
    const text = typeof value === 'string' || value instanceof Temporal ? String(value) : '';
    if (INFINITY.test(text)) return text.toLowerCase();
    const far = parseFar(text);
    if (!far) throw fault;
    return postgresText({ ...far, near: fit(far.near) });
  }

  return unbounded && kind !== 'time' ? anyYear : ordinary;
}

function readTemporal(value: Value, kind: TemporalKind, unit: EpochUnit | undefined): Temporal | undefined {
  if (value instanceof Temporal) return value;
  if (typeof value === 'string' && !(unit && /^-?\d+(?:\.\d+)?$/.test(value))) {
    return Temporal.parse(value);
  }
  if (typeof value !== 'string' && !isNumeric(value)) return undefined;
  if (!unit) {
    throw new BadRecord(
      'a number stands for a time, and its unit is unknown',
      "set the column's epoch, such as milliseconds",
    );
  }
  const counted = kind === 'time' ? 'time' : unit === 'days' ? 'datetime' : 'timestamp';
  return Temporal.fromEpoch(counted, Decimal.from(value), unit);
}

function toKind(value: Temporal, kind: TemporalKind, zone: string): Temporal {
  if (value.kind === kind) return value;
  if (value.kind === 'time' || kind === 'time') throw misfit(value, `a ${kind}`);
  if (kind === 'timestamp') return value.toInstant(zone);
  const { seconds, nanos } = value.kind === 'timestamp' ? value.toWallClock(zone) : value;
  if (kind === 'date' && (nanos !== 0 || seconds % SECONDS_PER_DAY !== 0)) {
    throw new BadRecord('the value has a time of day, which a date would lose', 'use a timestamp');
  }
  return new Temporal(kind, seconds, nanos);
}
