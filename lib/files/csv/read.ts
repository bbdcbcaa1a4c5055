import { BadRecord } from '../../event/errors.js';
import type { Column, Type } from '../../event/schema.js';
import { type InferenceOptions, TypeGuess, withTypes } from '../infer.js';
import { mapBatches, type RowSet, rowFitter } from '../row-set.js';
import { FILE_CONVENTIONS, type TextSource } from '../text.js';
import { type CsvLayout, findLayout, isFigure, type LayoutOptions } from './layout.js';
import { type CsvRecord, readCsvRecords } from './records.js';

export interface CsvReadOptions extends LayoutOptions, InferenceOptions {
  /** False reads every column that `types` leaves out as text, which saves a pass over the file. */
  readonly infer?: boolean;
  /** Numbers are written as `1234,5`. */
  readonly decimalComma?: boolean;
  /** Hears of what was assumed about the file. */
  readonly onNotice?: (message: string) => void;
}

const SAMPLE_LENGTH = 1 << 16;
const FIRST_ROWS = 100;
const COMMA_NUMBER = /^-?\d+,\d+$/;
const NUMERIC_KINDS: readonly Type['kind'][] = ['int', 'long', 'float', 'double', 'decimal'];

/** Reads the file twice, so that types are chosen with every row in view and no later row can misfit. */
export async function readCsv(open: TextSource, options: CsvReadOptions = {}): Promise<RowSet> {
  const layout = await sampleLayout(open, options);
  if (layout.hasTitle) {
    options.onNotice?.(`the header is on line ${layout.headerLine}; the lines above it were left out`);
  }
  const rows = () => mapBatches(readCsvRecords(open(), layout), tableRows(layout));
  const names = layout.names.filter((name) => name !== null);
  const asText = withTypes(
    names.map((name) => ({ name, type: { kind: 'string' } })),
    options.types,
  );
  const isDeclared = options.infer === false || options.types?.size === names.length;
  const { columns, rowCount } = isDeclared
    ? { columns: asText, rowCount: undefined }
    : await inferColumns(names, rows(), options);

  const fit = rowFitter(columns, FILE_CONVENTIONS);
  const normalisers = columns.map(({ type }) => normaliser(type, layout, options));
  const toCells = ({ line, cells }: CsvRecord) =>
    fit(
      normalisers.map((normalise, index) => normalise(cells[index] ?? null)),
      () => `line ${line}`,
    );
  return { schema: { columns }, rowCount, batches: mapBatches(rows(), (batch) => batch.map(toCells)) };
}

async function sampleLayout(open: TextSource, options: LayoutOptions): Promise<CsvLayout> {
  let sample = '';
  for await (const text of open()) {
    sample += text;
    const hasLines = /[\r\n]/.test(sample.slice(0, sample.length / 2));
    if (sample.length > SAMPLE_LENGTH * (hasLines ? 1 : 16)) return findLayout(sample, false, options);
  }
  return findLayout(sample, true, options);
}

/** Drops what is not the table: lines up to the header, blank rows and padding. */
function tableRows({ headerLine, names, quotesAll }: CsvLayout): (records: CsvRecord[]) => CsvRecord[] {
  const width = names.findLastIndex((name) => name !== null) + 1;
  const isPlain = !names.includes(null);
  const isBlank = (cell: string | null) => cell === null || (cell === '' ? quotesAll : !cell.trim());
  const trim = (record: CsvRecord): CsvRecord => {
    const { line, cells } = record;
    if (isPlain && cells.length === width) return record;
    if (cells.length < width) {
      throw new BadRecord(
        `line ${line} has ${cells.length} of the header's ${width} values`,
        'complete it, or remove it if it is a note or a total',
      );
    }
    const unnamed = cells.findIndex((cell, index) => !names[index] && cell?.trim());
    if (unnamed >= 0) {
      throw new BadRecord(
        `line ${line} has a value in column ${unnamed + 1}, which the header does not name`,
        'quote values that hold the delimiter, or set the header line',
      );
    }
    return { ...record, cells: cells.filter((_, index) => names[index]) };
  };
  return (records) =>
    records.filter(({ line, cells }) => line > headerLine && !cells.every(isBlank)).map(trim);
}

async function inferColumns(
  names: readonly string[],
  batches: AsyncIterable<CsvRecord[]>,
  { types, decimalComma, onScan, onNotice }: CsvReadOptions,
): Promise<{ columns: Column[]; rowCount: number }> {
  const guesses = names.map(() => new TypeGuess());
  const firstText = new Map<number, CsvRecord>();
  const firstRows: CsvRecord[] = [];
  let rowCount = 0;
  for await (const batch of batches) {
    guesses.forEach((guess, index) => {
      if (guess.isText) return;
      const cause = batch.find(({ cells }) => {
        const text = cells[index];
        if (text) guess.seeText(decimalComma ? swapSeparators(text) : text);
        return guess.isText;
      });
      if (cause) firstText.set(index, cause);
    });
    firstRows.push(...batch.slice(0, FIRST_ROWS - firstRows.length));
    rowCount += batch.length;
    onScan?.(rowCount);
  }
  const columns = guesses.map(({ type }, index) => ({ name: names[index] as string, type }));
  for (const [index, cause] of firstText) {
    const name = names[index] as string;
    const why = !types?.has(name) && whyText(index, cause, firstRows);
    if (why) onNotice?.(`column "${name}" was kept as text, because ${why}`);
  }
  return { columns: withTypes(columns, types), rowCount };
}

/** For a column that a reader would take for numbers or dates. Codes such as 0916 are no surprise. */
function whyText(
  index: number,
  { line, cells }: CsvRecord,
  firstRows: readonly CsvRecord[],
): string | undefined {
  const values = firstRows.map((row) => row.cells[index]).filter(Boolean);
  const text = cells[index] ?? '';
  if (2 * values.filter(isFigure).length <= values.length || /^\d+$/.test(text)) return undefined;
  if (COMMA_NUMBER.test(text))
    return `line ${line} has a comma in it; if that is a decimal point, set decimal comma`;
  return `no number or date type holds line ${line} as it is written; mend it, or declare the type`;
}

/** Where the comma is the decimal point, `1.234` is not a number that we can be sure of. */
function swapSeparators(text: string): string {
  if (COMMA_NUMBER.test(text)) return text.replace(',', '.');
  return /^-?\d+\.\d+$/.test(text) ? text.replace('.', ',') : text;
}

function normaliser({ kind }: Type, { quotesAll }: CsvLayout, { decimalComma }: CsvReadOptions) {
  if (kind === 'string' && !quotesAll) return (cell: string | null) => cell;
  if (decimalComma && NUMERIC_KINDS.includes(kind)) {
    return (cell: string | null) => (cell ? swapSeparators(cell) : null);
  }
  return (cell: string | null) => cell || null;
}
