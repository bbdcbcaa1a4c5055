import { Decimal } from '../event/decimal.js';
import { unlessBad } from '../event/errors.js';
import { toText } from '../event/json.js';
import { SECONDS_PER_DAY, Temporal } from '../event/temporal.js';
import type { Value } from '../event/value.js';
import { isNumeric } from '../event/value.js';
import type { Format } from '../event/wa-event.js';

/**
 * What a key column has lost of the source's value, as text; empty if nothing. Two source keys that give
 * one target key differ in this. It must not depend on how a feed happens to write a value, or one row
 * would be taken for two.
 */
export function lossOf(given: Value | undefined, fitted: Value | undefined, format: Format): string {
  if (given === fitted || given === undefined || given === null || fitted === undefined || fitted === null)
    return '';
  // An item's key is always written the same way, so every difference counts.
  if (typeof given === 'string' && format.hasItems) return given === toText(fitted) ? '' : given;
  if (isNumeric(fitted)) {
    const text = toText(given);
    if (text === String(fitted)) return '';
    if (typeof given === 'string' && !/^-?(?:0|[1-9]\d*)?(?:\.\d*)?(?:e[-+]?\d+)?$/i.test(text)) return text;
    const [exact, kept] = [text, toText(fitted)].map((each) =>
      unlessBad(() => Decimal.from(each).canonical()),
    );
    return exact === kept ? '' : (exact ?? '');
  }
  if (fitted instanceof Temporal) {
    const time = typeof given === 'string' ? Temporal.parse(given) : given;
    if (!(time instanceof Temporal)) return '';
    const isCut =
      time.nanos !== fitted.nanos || (fitted.kind === 'date' && time.seconds % SECONDS_PER_DAY !== 0);
    return isCut ? `${time.seconds}.${time.nanos}` : '';
  }
  return typeof given === 'string' && typeof fitted === 'string' ? given : '';
}
