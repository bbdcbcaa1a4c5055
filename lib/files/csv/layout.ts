import { groupBy } from '../../event/collections.js';
import { BadRecord } from '../../event/errors.js';
import { type CsvDialect, type CsvRecord, parseRecords } from './records.js';

export interface LayoutOptions {
  /** By default whichever of comma, semicolon, tab and bar gives the rows one width. */
  readonly delimiter?: string;
  /** The line that names the columns, from 1. By default blank lines and titles are passed over. */
  readonly headerLine?: number;
}

/** Where the table is in a file. */
export interface CsvLayout extends CsvDialect {
  readonly headerLine: number;
  /** Lines above the header were taken for a title. */
  readonly hasTitle: boolean;
  /** By place in the row. Null for a column with neither a name nor values, as spreadsheets pad. */
  readonly names: readonly (string | null)[];
  /** The writer quoted everything, so `""` does not stand out from a missing value. */
  readonly quotesAll: boolean;
}

// Of two that read equally well, the first is taken.
const DELIMITERS = [', ', '; ', ',', ';', '\t', '|'];
const HINT = /^sep=(.)\r?$/im;

/** Finds the layout from the start of a file. */
export function findLayout(sample: string, isWhole: boolean, options: LayoutOptions): CsvLayout {
  if (/^[^\n]*\0/.test(sample)) {
    throw new BadRecord('the first line holds NUL characters', 'if the file is UTF-16, set its encoding');
  }
  const unquoted = sample.replace(/"[^"]*(?:"|$)/g, '');
  const newline = unquoted.includes('\r') && !unquoted.includes('\n') ? '\r' : '\n';
  const hint = HINT.exec(sample.slice(0, 7));
  const given = options.delimiter ?? hint?.[1];
  const firstLine = options.headerLine ?? (hint ? 2 : 1);
  const readings = (given ? [given] : DELIMITERS).map((delimiter) => {
    const { records } = parseRecords(isWhole ? sample + newline : sample, { delimiter, newline }, 1);
    const rows = records.filter((record) => record.line >= firstLine && filled(record) > 0);
    return { delimiter, rows, score: score(rows) };
  });
  const { delimiter, rows } = readings.reduce((best, next) => (next.score > best.score ? next : best));
  const at = options.headerLine ? 0 : findHeader(rows);
  const header = rows[at];
  if (!header) throw new BadRecord('no header was found', 'the first line must name the columns');
  if (!options.headerLine) refuseTwoHeaders(header, rows.slice(at + 1));
  return {
    delimiter,
    newline,
    headerLine: header.line,
    hasTitle: at > 0,
    names: namesOf(header, rows.slice(at + 1)),
    quotesAll: header.allQuoted,
  };
}

const isFilled = (cell: string | null | undefined) => Boolean(cell?.trim());
const filled = ({ cells }: CsvRecord) => cells.filter(isFilled).length;
/** Looks to a person like a number, a sum of money or a date. */
export const isFigure = (cell: string | null | undefined) =>
  /^[-−+($€£\s]{0,4}\d[\d\s.,:/TZ+)%€-]*$/.test(cell ?? '');

/** Rises with the rows that share the first wide row's width, then with that width. */
function score(rows: readonly CsvRecord[]): number {
  const sound = rows.filter((row) => !row.badQuotes);
  const width = sound.find((row) => filled(row) > 1)?.cells.length ?? sound[0]?.cells.length ?? 0;
  if (width < 2) return 0;
  return sound.filter((row) => row.cells.length === width).length + 1 - 1 / width;
}

/** A title fills one cell of its row. Where it could be a header instead, the user must say. */
function findHeader(rows: readonly CsvRecord[]): number {
  const widths = groupBy(rows, (row) => row.cells.length);
  const usual = [...widths].reduce((a, b) => (b[1].length >= a[1].length ? b : a), [1, []])[0];
  if (usual === 1) return 0;
  const at = rows.findIndex((row) => filled(row) > 1 && row.cells.length >= usual);
  const [first, above, header] = [rows[0], rows[at - 1], rows[at]];
  if (!first || !above || !header || filled(first) > 1) return 0;
  const isPadded = first.cells.length === usual;
  // An unnamed index column, as data frames write.
  if (isPadded && usual === 2 && !isFilled(first.cells[0])) return 0;
  const standsApart = header.line > above.line + 1 || (isPadded && usual > 2);
  const headsFigures = rows.slice(at + 1).some((row) => row.cells.some(isFigure));
  const looksLikeNames = !header.cells.some(isFigure);
  const titlesOnly = rows.slice(0, at).every((row) => filled(row) === 1);
  if (looksLikeNames && (titlesOnly ? standsApart || headsFigures : standsApart && headsFigures)) return at;
  throw new BadRecord(
    `line ${first.line} has one value and line ${header.line} has ${filled(header)}, so either could be the header`,
    'set the header line',
  );
}

/** Merged cells above the real names leave gaps in their row. */
function refuseTwoHeaders(header: CsvRecord, rows: readonly CsvRecord[]): void {
  const [next, ...body] = rows;
  const hasGaps = header.cells.some(
    (cell, index) => index > 0 && !isFilled(cell) && isFilled(next?.cells[index]),
  );
  if (hasGaps && next && !next.cells.some(isFigure) && body.some((row) => row.cells.some(isFigure))) {
    throw new BadRecord(
      `lines ${header.line} and ${next.line} both look like headers`,
      'set the header line',
    );
  }
}

function namesOf(header: CsvRecord, rows: readonly CsvRecord[]): (string | null)[] {
  const names = header.cells.map(
    (cell, index) =>
      cell?.trim() || (rows.some((row) => isFilled(row.cells[index])) ? `column${index + 1}` : null),
  );
  for (const [name, uses] of groupBy(names.entries(), ([, name]) => name)) {
    if (name === null || uses.length === 1) continue;
    const places = uses.map(([index]) => index + 1).join(' and ');
    throw new BadRecord(
      `line ${header.line}: the header gives columns ${places} the same name`,
      'rename one',
    );
  }
  return names;
}
