import { type CsvRecord, parseRecords, type Quoting } from './records.js';

export interface DelimiterOptions extends Quoting {
  /** By default whichever of comma, semicolon, tab and bar gives the rows one width. */
  readonly delimiter?: string;
  /** The line that names the columns, from 1. By default blank lines and titles are passed over. */
  readonly headerLine?: number;
  /** The file's name says that it is separated by tabs. */
  readonly expectsTabs?: boolean;
  /** Numbers are written as `1234,5`. */
  readonly decimalComma?: boolean;
  /** Hears of what was assumed about the file. */
  readonly onNotice?: (message: string) => void;
}

// Of two that read equally well, the first is taken: the later are likelier to be part of a value.
const DELIMITERS = ['\t', '; ', ';', '|', ', ', ','];
const NAMES: Record<string, string> = { '\t': 'tabs', ';': 'semicolons', '|': 'bars', ',': 'commas' };
const HINT = /^sep=(.)\r?$/im;

export const isFilled = (cell: string | null | undefined) => Boolean(cell?.trim());
export const filled = ({ cells }: CsvRecord) => cells.filter(isFilled).length;

/** Finds how the start of a file is split, and gives the rows that hold something. */
export function findDelimiter(sample: string, isWhole: boolean, options: DelimiterOptions) {
  const { quote, escape: escapeMark } = options;
  const unquoted = quote === false ? sample : sample.replace(/"[^"]*(?:"|$)/g, '');
  const newline = unquoted.includes('\r') && !unquoted.includes('\n') ? ('\r' as const) : ('\n' as const);
  const hint = HINT.exec(sample.slice(0, 7));
  const given = options.delimiter ?? hint?.[1];
  const firstLine = options.headerLine ?? (hint ? 2 : 1);
  const readings = (given ? [given] : candidates(unquoted, options)).map((delimiter) => {
    const dialect = { delimiter, newline, quote, escape: escapeMark };
    const { records } = parseRecords(isWhole ? sample + newline : sample, dialect, 1);
    const rows = records.filter((record) => record.line >= firstLine && filled(record) > 0);
    return { dialect, firstLine, rows, ...evenness(rows) };
  });
  const most = Math.max(...readings.map(({ evenRows }) => evenRows));
  const even = readings.filter(({ evenRows }) => evenRows === most);
  // With nothing to split, a comma in a later row is still a delimiter.
  if (most === 0) return (options.expectsTabs ? readings[0] : readings.at(-1)) as (typeof readings)[number];
  const best = even.reduce((first, next) => (outdoes(next, first, options) ? next : first));
  const nameOf = ({ dialect }: typeof best) => NAMES[dialect.delimiter.charAt(0)];
  const rival = options.decimalComma ? undefined : even.find((other) => nameOf(other) !== nameOf(best));
  if (!given && (rival || (options.expectsTabs && best.dialect.delimiter !== '\t'))) {
    options.onNotice?.(
      `the rows were split at ${nameOf(best)}, not ${rival ? nameOf(rival) : 'tabs'}; --delimiter says otherwise`,
    );
  }
  return best;
}

function candidates(unquoted: string, { expectsTabs }: DelimiterOptions): string[] {
  // With no tab, a .tsv is either one column of text, or another kind of CSV under the wrong name.
  const isProse = /^[^\r\n]*[,;] /.test(unquoted);
  if (expectsTabs && (unquoted.includes('\t') || isProse)) return ['\t'];
  return DELIMITERS.filter((delimiter) => delimiter.length === 1 || unquoted.includes(delimiter));
}

interface Evenness {
  /** How many rows are as wide as the first that has several values. */
  readonly evenRows: number;
  readonly header: readonly (string | null)[];
}

function evenness(rows: readonly CsvRecord[]): Evenness {
  const sound = rows.filter((row) => !row.badQuotes);
  const header = (sound.find((row) => filled(row) > 1) ?? sound[0])?.cells ?? [];
  return {
    header,
    evenRows: header.length < 2 ? 0 : sound.filter((row) => row.cells.length === header.length).length,
  };
}

type Reading = Evenness & { readonly dialect: { readonly delimiter: string } };

/** More columns count, except against tabs, or where the commas may be punctuation or decimal points. */
function outdoes(next: Reading, first: Reading, { decimalComma }: DelimiterOptions): boolean {
  if (first.dialect.delimiter === '\t' || next.header.length <= first.header.length) return false;
  if (next.dialect.delimiter[0] !== ',' || first.dialect.delimiter[0] === ',') return true;
  return !decimalComma && first.header.some((name) => /,\S/.test(name ?? ''));
}
