import { BadRecord } from '../../event/errors.js';
import { rewriterOfDates, TypeGuess } from '../infer.js';
import { mapBatches, type RowSet } from '../row-set.js';
import type { TextSource } from '../text.js';
import { rowReader } from './cells.js';
import { type CsvInference, needsSurePoints, scanColumns } from './infer.js';
import { type CsvLayout, findLayout, type LayoutOptions } from './layout.js';
import { type CsvRecord, readCsvRecords } from './records.js';

export interface CsvReadOptions extends LayoutOptions, CsvInference {
  /** Reads a row with nothing in it as nulls. By default it is skipped, and counted in a note. */
  readonly keepEmptyRows?: boolean;
}

const SAMPLE_LENGTH = 1 << 16;
const TOTAL = /^(?:(?:grand )?totals?|sum|summe):?$/i;

/** Reads the file twice, so that types are chosen with every row in view and no later row can misfit. */
export async function readCsv(open: TextSource, options: CsvReadOptions = {}): Promise<RowSet> {
  return (await scanCsv(open, options, new TypeGuess()))();
}

/** The first pass. Its result gives the rows, under the types that `guess` has come to by then. */
export async function scanCsv(
  open: TextSource,
  options: CsvReadOptions,
  guess: TypeGuess,
): Promise<() => RowSet> {
  const layout = await sampleLayout(open, options);
  const names = layout.names.filter((name) => name !== null);
  const rewriteDate = await rewriterOfDates(options);
  const declared = names.map((name) => options.types?.get(name));
  const needsScan =
    (options.infer !== false && declared.includes(undefined)) ||
    (layout.delimiter.startsWith(';') &&
      !options.decimalComma &&
      !options.thousands &&
      declared.some(needsSurePoints));
  const rowCount = needsScan
    ? await scanColumns(
        { ...layout, names, rewriteDate },
        tableRows(open, layout, { ...options, onNotice: undefined }),
        options,
        guess,
      )
    : undefined;

  return () => {
    const columns = names.map((name, index) => ({
      name,
      type:
        declared[index] ?? (options.infer === false ? { kind: 'string' as const } : guess.field(name).type),
    }));
    const read = rowReader(columns, { ...options, rewriteDate, quotesAll: layout.quotesAll });
    return {
      schema: { columns },
      rowCount,
      batches: mapBatches(tableRows(open, layout, options), (batch) => batch.map(read)),
    };
  };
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
async function* tableRows(
  open: TextSource,
  layout: CsvLayout,
  options: CsvReadOptions,
): AsyncIterable<CsvRecord[]> {
  const { headerLine, names, quotesAll } = layout;
  const width = names.findLastIndex((name) => name !== null) + 1;
  const isPlain = !names.includes(null);
  const isBlank = (cell: string | null) => cell === null || (cell === '' ? quotesAll : !cell.trim());
  const nulls = new Set<string | null>(options.nulls);
  let emptyRows = 0;
  let total: number | undefined;
  for await (const records of readCsvRecords(open(), layout)) {
    const rows: CsvRecord[] = [];
    for (const record of records) {
      if (record.line <= headerLine) continue;
      if (!record.cells.every(isBlank)) {
        rows.push(isPlain && record.cells.length === width ? record : withoutPadding(record, layout, width));
      } else if (record.cells.length >= width) {
        // A shorter one is a blank line, and no row at all.
        if (!options.keepEmptyRows) emptyRows++;
        else rows.push({ ...record, cells: names.filter(Boolean).fill(null) });
      }
    }
    const last = rows.at(-1);
    if (last) total = TOTAL.test(last.cells.find(Boolean) ?? '') ? last.line : undefined;
    if (nulls.size === 0) yield rows;
    else
      yield rows.map((row) => ({ ...row, cells: row.cells.map((cell) => (nulls.has(cell) ? null : cell)) }));
  }
  if (total) options.onNotice?.(`line ${total} looks like a row of totals, and was read as data`);
  if (emptyRows > 0) {
    options.onNotice?.(
      `skipped ${emptyRows} empty ${emptyRows === 1 ? 'row' : 'rows'}; --keep-empty-rows reads them as nulls`,
    );
  }
}

function withoutPadding(record: CsvRecord, { names }: CsvLayout, width: number): CsvRecord {
  const { line, cells } = record;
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
      'quote values that hold the delimiter, or set --delimiter or --header-line',
    );
  }
  return { ...record, cells: cells.filter((_, index) => names[index]) };
}
