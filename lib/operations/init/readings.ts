import { type EpochUnit, Temporal } from '../../event/temporal.js';
import { describeValue, isNumeric, type Value } from '../../event/value.js';
import { snakeCase } from '../../mapping/names.js';
import type { OutlineColumn } from './text.js';

const TIME_NAME =
  /(?:^|_)(?:at|on|ts|ttl|epoch|since|until|expir[a-z]*|created|updated|modified|deleted|last_(?:seen|login))(?:_(?:ms|s|sec|seconds|millis))?$|(?:^|_)(?:date|time|datetime|timestamp)(?:_|$)/;
const PER_SECOND = { seconds: 1, milliseconds: 1e3, microseconds: 1e6, nanoseconds: 1e9 };
/** The years 2000 and 2100. The span is narrower than the step from one unit to the next. */
const [EARLIEST, LATEST] = [946_684_800, 4_102_444_800];
/** With a leading zero it is a code, which must stay text. */
const AMOUNT = /^-?(?:0|[1-9]\d{0,29})(?:\.\d{1,30})?$/;

/**
 * What a column's sampled values suggest, where the source declares no types. `values` hold no null.
 * A key is never given another meaning, since two rows might come to share it.
 */
export function readingOf(name: string, values: readonly Value[], isKey: boolean): Partial<OutlineColumn> {
  const epoch = !isKey && TIME_NAME.test(snakeCase(name)) ? epochOf(values) : undefined;
  if (epoch) return { type: 'timestamp', epoch, isNeeded: true, hint: 'its name and values look like times' };
  if (new Set(values.map(describeValue)).size < 2) return { hint: narrowerFit(values) };
  const isAmount = (value: Value) => isNumeric(value) || (typeof value === 'string' && AMOUNT.test(value));
  return !isKey && values.every(isAmount)
    ? { type: 'decimal', isNeeded: true, hint: 'a number that is sometimes sent as text' }
    : { isNeeded: true, hint: 'the sample has values of several kinds' };
}

function epochOf(values: readonly Value[]): EpochUnit | undefined {
  const numbers = values.map((value) => (isNumeric(value) ? Number(String(value)) : Number.NaN));
  const fits = ([, scale]: [string, number]) =>
    numbers.length > 0 && numbers.every((number) => number >= EARLIEST * scale && number < LATEST * scale);
  return Object.entries(PER_SECOND).find(fits)?.[0] as EpochUnit | undefined;
}

function narrowerFit(values: readonly Value[]): string | undefined {
  const kinds = new Set(
    values.map((value) => {
      if (isNumeric(value)) return /^-?\d{1,18}$/.test(String(value)) ? 'long' : undefined;
      return typeof value === 'string' ? Temporal.parse(value)?.kind : undefined;
    }),
  );
  const [kind] = kinds;
  return kinds.size === 1 && kind ? `every sampled value fits ${kind}` : undefined;
}
