import { asDecimal, coerce } from '../../event/coerce.js';
import { Decimal } from '../../event/decimal.js';
import { BadRecord } from '../../event/errors.js';
import { type EpochUnit, NANOS_PER, Temporal } from '../../event/temporal.js';
import type { Scope } from './scope.js';
import { type Builtin, DECIMAL, INT, type Present, strict } from './term.js';

/** Where each part stands in ISO 8601 text. */
const PARTS = {
  year: [0, 4],
  month: [5, 7],
  day: [8, 10],
  hour: [11, 13],
  minute: [14, 16],
  second: [17, 19],
} as const;
type Part = keyof typeof PARTS;
const START_OF_YEAR = '0001-01-01T00:00:00';

/** For each function that takes a unit: which argument it is, and the choices. The compiler checks them. */
export const UNITS: Record<string, readonly [argument: number, choices: readonly string[]]> = {
  FROM_EPOCH: [1, Object.keys(NANOS_PER)],
  TO_EPOCH: [1, Object.keys(NANOS_PER)],
  DATE_TRUNC: [0, Object.keys(PARTS)],
};

function read({ timeZone }: Scope, value: Present, kind: 'datetime' | 'timestamp'): Temporal {
  const time = coerce(value, { kind, precision: 9 }, { timeZone });
  if (time === null)
    throw new BadRecord('a zero date has no time', 'wrap it in CAST(… AS timestamp), which makes it null');
  return time as Temporal;
}

const wallClock = (scope: Scope, value: Present) => read(scope, value, 'datetime').toString();

const part = (name: Part) =>
  strict(INT, [1, 1], (scope, value: Present) => Number(wallClock(scope, value).slice(...PARTS[name])));

export const TIME: Record<string, Builtin> = {
  ...Object.fromEntries(Object.keys(PARTS).map((name) => [name.toUpperCase(), part(name as Part)])),
  DATE: strict(
    { kind: 'date' },
    [1, 1],
    (scope, value: Present) => Temporal.parse(wallClock(scope, value).slice(0, 10)) ?? null,
  ),
  DATE_TRUNC: strict({ kind: 'timestamp' }, [2, 2], (scope, unit: Part, value: Present) => {
    const [, end] = PARTS[unit];
    const instant = read(scope, value, 'timestamp');
    const clock = instant.toWallClock(scope.timeZone);
    const start = read(scope, clock.toString().slice(0, end) + START_OF_YEAR.slice(end), 'datetime');
    if (end <= PARTS.day[1]) return start.toInstant(scope.timeZone);
    // An hour that a clock change repeats keeps its own offset.
    return new Temporal('timestamp', instant.seconds - (clock.seconds - start.seconds));
  }),
  FROM_EPOCH: strict({ kind: 'timestamp' }, [2, 2], (_, count: Present, unit: EpochUnit) =>
    Temporal.fromEpoch('timestamp', asDecimal(count), unit),
  ),
  TO_EPOCH: strict(DECIMAL, [2, 2], (scope, value: Present, unit: EpochUnit) => {
    const nanos = read(scope, value, 'timestamp').toEpoch('nanoseconds');
    const whole = nanos / NANOS_PER[unit];
    return Decimal.from(nanos % NANOS_PER[unit] < 0n ? whole - 1n : whole);
  }),
};
