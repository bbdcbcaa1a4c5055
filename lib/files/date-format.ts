import { utc } from '@date-fns/utc';
import { parse } from 'date-fns/parse';
import { SetupError } from '../event/errors.js';
import { memoize } from '../event/memoize.js';

/** Two digits are a year from 1969 to 2068, as in POSIX. */
const REFERENCE = Date.UTC(2019, 0, 1);

/** Rewrites text in one of these Unicode formats, such as `dd/MM/yyyy`, as ISO 8601. Other text is left as it is. */
export function dateRewriter(formats: readonly string[]): (text: string) => string {
  const readers = formats.map(readerOf);
  const rewrite = memoize((text) =>
    readers.reduce<string | undefined>((iso, read) => iso ?? read(text), undefined),
  );
  return (text) => (/\d/.test(text) && rewrite(text)) || text;
}

function readerOf(format: string): (text: string) => string | undefined {
  const letters = format.replace(/'[^']*'/g, '');
  const [hasDate, hasTime, hasZone] = [/[yMd]/, /[Hhms]/, /[Xx]/].map((parts) => parts.test(letters));
  const isWhole =
    (hasDate ? /y/.test(letters) && /M/.test(letters) : hasTime) &&
    (!hasTime || /H/.test(letters) || (/h/.test(letters) && /a/.test(letters)));
  // The library keeps milliseconds, and reads Y and D as the week's year and the day of the year.
  if (!isWhole || /[^yMdHhmsSaEXx\W\d_]|S{4}|h.*H|H.*[ha]/.test(letters)) {
    throw new SetupError(
      `"${format}" is not a date format`,
      'write it with yyyy, MM or MMM, dd, HH or hh with a, mm, ss, SSS and XXX, such as dd/MM/yyyy',
    );
  }
  return (text) => {
    const date = parse(text, format, REFERENCE, { in: utc });
    // The library would take 03/01/24 for a day in the year 24.
    if (!(date.getFullYear() >= 1000)) return undefined;
    return date.toISOString().slice(hasDate ? 0 : 11, hasTime ? (hasZone && hasDate ? undefined : -1) : 10);
  };
}
