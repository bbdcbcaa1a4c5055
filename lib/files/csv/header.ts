import { groupBy } from '../../event/collections.js';
import { BadRecord } from '../../event/errors.js';
import { filled, isFilled } from './delimiter.js';
import { isFigure, NULL_WORD } from './notation.js';
import type { CsvRecord } from './records.js';

/** Which of a file's first rows names the columns. Where that is in doubt, the user must say. */
export function findHeader(rows: readonly CsvRecord[], onNotice?: (message: string) => void): number {
  const at = afterTitles(rows);
  const header = rows[at];
  if (!header) return at;
  const below = rows.slice(at + 1);
  refuseTwoHeaders(header, below);
  const { line } = header;
  const kind = kindOfRow(header, below);
  if (kind === 'labels') onNotice?.(`line ${line} was taken for the header; if it is a row, set --no-header`);
  if (kind !== 'values') return at;
  throw new BadRecord(
    `line ${line} looks like values, not names`,
    `set --no-header, or --header-line ${line} if it does name the columns`,
  );
}

/** A title fills one cell of its row. */
function afterTitles(rows: readonly CsvRecord[]): number {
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
    'set --header-line',
  );
}

/** Merged cells above the real names leave gaps in their row. */
function refuseTwoHeaders(header: CsvRecord, rows: readonly CsvRecord[]): void {
  const [next, ...body] = rows;
  const hasGaps = header.cells.some(
    (cell, index) => index > 0 && !isFilled(cell) && isFilled(next?.cells[index]),
  );
  if (hasGaps && next && !next.cells.some(isFigure) && body.some((row) => row.cells.some(isFigure))) {
    throw new BadRecord(`lines ${header.line} and ${next.line} both look like headers`, 'set --header-line');
  }
}

const SHAPES = {
  year: /^(?:19|20)\d\d$/,
  date: /^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b|^\d{4}-\d\d$/,
  boolean: /^(?:true|false)$/i,
  address: /^[^\s@]+@[^\s@]+\.\w+$/,
  uuid: /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i,
  scientific: /^-?[\d.]+e[+-]?\d+$/i,
};

/** What a cell looks like, unless it is just text. */
function shapeOf(cell: string): string | undefined {
  const [shape] = Object.entries(SHAPES).find(([, pattern]) => pattern.test(cell.trim())) ?? [];
  return shape === 'scientific' || (!shape && isFigure(cell)) ? 'number' : shape;
}

const ROWS_COMPARED = 100;

const isValue = (cell: string | null | undefined): cell is string =>
  isFilled(cell) && !NULL_WORD.test(cell ?? '');

/**
 * A name differs from the values under it. `labels` may be either: years or dates above sums, or the
 * numbers that a data frame or a survey gives its columns.
 */
function kindOfRow({ cells }: CsvRecord, rows: readonly CsvRecord[]): 'names' | 'labels' | 'values' {
  const columns = cells.flatMap((cell, index) => {
    if (!isValue(cell)) return [];
    const shape = shapeOf(cell);
    const below = rows
      .slice(0, ROWS_COMPARED)
      .map((row) => row.cells[index])
      .filter(isValue);
    const alike = below.filter((value) => shapeOf(value) === shape);
    return { shape, differs: shape !== 'number' && 2 * alike.length < below.length };
  });
  if (columns.every(({ shape }) => !shape) || columns.some(({ shape, differs }) => !shape && differs))
    return 'names';
  const isYearsAlone = rows.length === 0 && columns.every(({ shape }) => !shape || shape === 'year');
  return isYearsAlone || isNumbering(cells) || columns.some(({ differs }) => differs) ? 'labels' : 'values';
}

function isNumbering(cells: CsvRecord['cells']): boolean {
  const countsFrom = (first: number, some: CsvRecord['cells']) =>
    some.every((cell, index) => cell === String(first + index));
  const figures = cells.filter(isFigure);
  return (
    countsFrom(0, cells.filter(isFilled)) ||
    (figures.length > 2 && !isFigure(cells[0]) && countsFrom(1, figures))
  );
}
