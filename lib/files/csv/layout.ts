import { groupBy } from '../../event/collections.js';
import { BadRecord, SetupError } from '../../event/errors.js';
import { checkDistinct, MAX_COLUMNS } from '../row-set.js';
import { type DelimiterOptions, findDelimiter, isFilled } from './delimiter.js';
import { findHeader } from './header.js';
import type { CsvDialect, CsvRecord } from './records.js';

export interface LayoutOptions extends DelimiterOptions {
  /** False where the first line is a row. The columns are then `column1`, `column2` and so on. */
  readonly header?: boolean;
  /** The names of the columns, for a file with no header. */
  readonly columns?: readonly string[];
}

/** Where the table is in a file. */
export interface CsvLayout extends CsvDialect {
  /** The rows start after this line. */
  readonly headerLine: number;
  /** By place in the row. Null for a column with neither a name nor values, as spreadsheets pad. */
  readonly names: readonly (string | null)[];
  /** The writer quoted everything, so `""` does not stand out from a missing value. */
  readonly quotesAll: boolean;
}

/** Finds the layout from the start of a file. */
export function findLayout(sample: string, isWhole: boolean, options: LayoutOptions): CsvLayout {
  if (/^[^\n]*\0/.test(sample)) {
    throw new BadRecord(
      'the first line holds NUL characters',
      'if the file is UTF-16, set --encoding utf-16le',
    );
  }
  const hasHeader = options.header ?? !options.columns;
  if (hasHeader ? options.columns : options.headerLine) {
    throw new SetupError('--header-line is for a file with a header, and --columns for one without');
  }
  // A first line that fills the sample is still enough to count its columns.
  const {
    dialect,
    firstLine,
    rows: sampled,
  } = findDelimiter(sample, isWhole || !/[\r\n]/.test(sample), options);
  // Reading the rows will report these.
  const rows = sampled.filter((row, at) => at === 0 || !row.badQuotes);
  if (rows.some(({ cells }) => cells.findLastIndex(isFilled) >= MAX_COLUMNS)) {
    throw new BadRecord(
      `the file has more than ${MAX_COLUMNS.toLocaleString('en-US')} columns`,
      'split it, or set --delimiter',
    );
  }
  const at = hasHeader && !options.headerLine ? findHeader(rows, options.onNotice) : 0;
  const first = rows[at];
  if (!first && !options.columns)
    throw new BadRecord('no header was found', 'the first line must name the columns');
  if (at > 0) options.onNotice?.(`the header is on line ${first?.line}; the lines above it were left out`);
  const quotesAll = first?.allQuoted ?? false;
  if (first && hasHeader) {
    return { ...dialect, quotesAll, headerLine: first.line, names: namesOf(first, rows.slice(at + 1)) };
  }
  const names = options.columns ?? first?.cells.map((_, index) => `column${index + 1}`) ?? [];
  checkDistinct(names);
  return { ...dialect, quotesAll, headerLine: firstLine - 1, names };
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
