import { asDecimal } from './coerce-number.js';
import { type Coercer, type Conventions, misfit } from './coercer.js';
import { BadRecord } from './errors.js';
import { type EpochUnit, SECONDS_PER_DAY, Temporal, type TemporalKind } from './temporal.js';
import { isNumeric, type Value } from './value.js';

/** MySQL's spelling of "no date". */
const ZERO_DATE = /^0000-00-00(?:[T ]00:00:00(?:\.0+)?Z?)?$/;

export function toTemporal(
  kind: TemporalKind,
  precision: number | undefined,
  conventions: Conventions,
): Coercer {
  const { timeZone = 'UTC', datesAreDays } = conventions;
  const unit = conventions.epoch ?? (kind === 'date' && datesAreDays ? 'days' : undefined);
  return (value) => {
    const found = read(value, kind, unit);
    if (found) return convert(found, kind, timeZone).round(precision ?? 6);
    if (typeof value === 'string' && ZERO_DATE.test(value)) return null;
    throw misfit(value, `an ISO 8601 ${kind}`);
  };
}

function read(value: Value, kind: TemporalKind, unit: EpochUnit | undefined): Temporal | undefined {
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
  return Temporal.fromEpoch(counted, asDecimal(value), unit);
}

function convert(value: Temporal, kind: TemporalKind, zone: string): Temporal {
  if (value.kind === kind) return value;
  if (value.kind === 'time' || kind === 'time') throw misfit(value, `a ${kind}`);
  if (kind === 'timestamp') return value.toInstant(zone);
  const { seconds, nanos } = value.kind === 'timestamp' ? value.toWallClock(zone) : value;
  if (kind === 'date' && (nanos !== 0 || seconds % SECONDS_PER_DAY !== 0)) {
    throw new BadRecord('the value has a time of day, which a date would lose', 'use a timestamp');
  }
  return new Temporal(kind, seconds, nanos);
}
