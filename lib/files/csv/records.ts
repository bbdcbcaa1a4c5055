import Papa from 'papaparse';
import { BadRecord } from '../../event/errors.js';
import { countOf, MAX_RECORD_LENGTH, recordTooLong } from '../text.js';

export interface CsvDialect {
  readonly delimiter: string;
  /** `\n` serves for CRLF too, so that a file may mix the two. */
  readonly newline: '\n' | '\r';
}

export interface CsvRecord {
  /** The line that it starts on, from 1. */
  readonly line: number;
  /** Null where nothing was written, and empty text for `""`. */
  readonly cells: (string | null)[];
  readonly allQuoted: boolean;
  readonly badQuotes: boolean;
}

/** The whole records at the start of `text`, and the text that is left. */
export function parseRecords(text: string, dialect: CsvDialect, firstLine: number) {
  const records: CsvRecord[] = [];
  let line = firstLine;
  let start = 0;
  const step = ({ data, errors, meta }: Papa.ParseStepResult<string[][]>) => {
    const source = text.slice(start, meta.cursor - 1);
    const cells = data[0] as string[];
    const hasQuotes = source.includes('"');
    const quoted = hasQuotes ? quotedCells(source, cells, dialect) : undefined;
    const last = cells.length - 1;
    if (!quoted?.[last] && source.endsWith('\r')) cells[last] = (cells[last] as string).slice(0, -1);
    records.push({
      line,
      cells: cells.map((cell, index) => (cell === '' && !quoted?.[index] ? null : cell)),
      allQuoted: quoted?.every(Boolean) ?? false,
      badQuotes: errors.length > 0,
    });
    line += 1 + (hasQuotes ? countOf(dialect.newline, source) : 0);
    start = meta.cursor;
  };
  new Papa.Parser({ ...dialect, step }).parse(text, 0, true);
  return { records, rest: text.slice(start), nextLine: line };
}

function quotedCells(source: string, cells: readonly string[], { delimiter }: CsvDialect): boolean[] {
  let at = 0;
  return cells.map((cell) => {
    const quoted = source[at] === '"';
    const end = at + cell.length + (quoted ? 2 + countOf('"', cell) : 0);
    at = source.indexOf(delimiter, end) + delimiter.length;
    return quoted;
  });
}

export async function* readCsvRecords(
  texts: AsyncIterable<string>,
  dialect: CsvDialect,
): AsyncIterable<CsvRecord[]> {
  let pending = '';
  let line = 1;
  let enough = 0;
  const take = () => {
    const { records, rest, nextLine } = parseRecords(pending, dialect, line);
    const broken = records.find((record) => record.badQuotes);
    if (broken) throw badQuotes(broken.line);
    [pending, line] = [rest, nextLine];
    if (rest.length > MAX_RECORD_LENGTH) throw recordTooLong(line);
    // Waiting for twice as much keeps a long record from being parsed once a chunk.
    enough = Math.min(2 * rest.length, MAX_RECORD_LENGTH);
    return records;
  };
  for await (const text of texts) {
    pending += text;
    if (pending.length > enough) yield take();
  }
  if (pending && !pending.endsWith(dialect.newline)) pending += dialect.newline;
  yield take();
  if (pending) throw badQuotes(line);
}

function badQuotes(line: number): BadRecord {
  return new BadRecord(
    `line ${line}: a quoted value does not end at a closing quote`,
    'close it, and double any quote inside it',
  );
}
