import { SetupError } from '../../event/errors.js';

/** How a file writes numbers and nulls. */
export interface Notation {
  /** Numbers are written as `1234,5`. */
  readonly decimalComma?: boolean;
  /** What stands between groups of digits. A point means that the comma is the decimal point. */
  readonly thousands?: string;
  /** Words that stand for null, such as `NA` or `\N`. */
  readonly nulls?: readonly string[];
}

export const NULL_WORD = /^(?:NA|N\/A|#N\/A|NULL|NaN|None|nil|\\N|-)$/i;
export const COMMA_NUMBER = /^-?\d+,\d+$/;
/** `1.250` is more than a thousand in much of Europe. */
export const MAY_BE_GROUPED = /^-?[1-9]\d{0,2}(?:\.\d{3})*$/;

/** Looks to a person like a number, a sum of money or a date. */
export const isFigure = (cell: string | null | undefined) =>
  /^[-−+($€£\s]{0,4}\d[\d\s.,:/TZ+)%€'’-]*$/.test(cell ?? '');

/**
 * Rewrites a number in plain notation, and gives undefined for what the notation rules out. With a
 * decimal comma, `1.234` counts as a number only in a column that `isNumeric`.
 */
export function numberRewriter({ decimalComma, thousands }: Notation, isNumeric: boolean) {
  if (!decimalComma && !thousands) return undefined;
  if (decimalComma && thousands === ',')
    throw new SetupError('the comma cannot be both the decimal point and --thousands');
  const point = decimalComma || thousands === '.' ? ',' : '.';
  const separator = thousands ?? (isNumeric ? '.' : undefined);
  // Any kind of space, and India's groups of two, are taken too.
  const gap = separator === ' ' ? '\\s' : separator === "'" ? "['’]" : `[${separator ?? ''}]`;
  const whole = `\\d+|[1-9]\\d{0,2}(?:${gap}\\d{2,3})*${gap}\\d{3}`;
  const number = RegExp(`^([+-]?)(${whole})(?:[${point}](\\d+))?([eE][+-]?\\d+)?$`);
  return (text: string): string | undefined => {
    const [, sign, digits, fraction, exponent = ''] = number.exec(text) ?? [];
    if (digits) return `${sign}${digits.replace(/\D/g, '')}${fraction ? `.${fraction}` : ''}${exponent}`;
    return point === ',' && /^[+-]?\d*\.\d+$/.test(text) ? undefined : text;
  };
}

/** The option that would make sense of a cell that is no plain number or date. */
export function optionFor(text: string): string | undefined {
  if (NULL_WORD.test(text)) return 'if it stands for null, give it as --null';
  if (
    /^\d{1,4}([-/. ])(?:\d\d?|[a-z]{3,9})\1\d{2,4}\b|^[a-z]{3,9} \d\d?, \d{4}/i.test(text) &&
    !/^\d{4}-\d\d-|^\d+(?:[. ]\d{3})+$/.test(text)
  ) {
    return 'if it is a date, set --date-format, such as dd/MM/yyyy';
  }
  if (/^-?\d{1,3},\d{3}$/.test(text))
    return 'set --decimal-comma if it has a decimal comma, or --thousands ,';
  if (COMMA_NUMBER.test(text)) return 'if it has a decimal comma, set --decimal-comma';
  const [, separator, point] = /^-?\d{1,3}(?:([.,'’\s])\d{2,3})+?(?:(?!\1)([.,])\d+)?$/.exec(text) ?? [];
  if (!separator) return undefined;
  const mark = /\s/.test(separator) ? "' '" : /['’]/.test(separator) ? `"'"` : separator;
  return `if its digits are in groups, set ${point === ',' ? '--decimal-comma ' : ''}--thousands ${mark}`;
}
