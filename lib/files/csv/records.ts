import { BadRecord } from '../../event/errors.js';
import { countOf, MAX_RECORD_LENGTH, recordTooLong } from '../text.js';

export interface Quoting {
  /** `"` by default. False where nothing is quoted, so that a quote is a character like any other. */
  readonly quote?: string | false;
  /** Stands before a quote, or before itself, inside a quoted value, as Spark's `\` does. */
  readonly escape?: string;
}

export interface CsvDialect extends Quoting {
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
  /** Text follows a closing quote. */
  readonly badQuotes: boolean;
  /** A quoted value runs over lines that would each be a row of the same width without it. */
  readonly mayBeRows: boolean;
}

const CARRIAGE_RETURN = 13;

/**
 * The whole records at the start of `text`, and the text that is left. CSV libraries do not say which
 * cells were quoted or where a record began, and working that out again took longer than this.
 */
export function parseRecords(text: string, dialect: CsvDialect, firstLine: number) {
  const { delimiter, newline, quote = '"' } = dialect;
  const quoteCode = quote ? quote.charCodeAt(0) : -1;
  const records: CsvRecord[] = [];
  let line = firstLine;
  let start = 0;
  let nextDelimiter = -1;
  for (let lineEnd = text.indexOf(newline); lineEnd >= 0; lineEnd = text.indexOf(newline, start)) {
    const firstLineEnd = lineEnd;
    const cells: (string | null)[] = [];
    let quotedCells = 0;
    let badQuotes = false;
    for (let at = start; at <= lineEnd; ) {
      let cell: string | null = null;
      if (text.charCodeAt(at) === quoteCode) {
        const quoted = readQuoted(text, at, dialect.escape);
        if (quoted && quoted.end > lineEnd) lineEnd = text.indexOf(newline, quoted.end);
        if (!quoted || lineEnd < 0) return { records, rest: text.slice(start), nextLine: line };
        cell = quoted.value;
        at = quoted.end;
        quotedCells++;
      }
      if (nextDelimiter < at) nextDelimiter = delimiterFrom(text, at, delimiter);
      const isLast = nextDelimiter > lineEnd;
      let end = isLast ? lineEnd : nextDelimiter;
      if (isLast && text.charCodeAt(end - 1) === CARRIAGE_RETURN) end--;
      if (end > at && cell === null) cell = text.slice(at, end);
      else if (end > at) badQuotes ||= text.slice(at, end).trim() !== '';
      cells.push(cell);
      at = (isLast ? lineEnd : nextDelimiter) + 1;
      if (!isLast && delimiter.length > 1 && text[at] === ' ') at++;
    }
    const lines = lineEnd === firstLineEnd ? undefined : text.slice(start, lineEnd).split(newline);
    const mayBeRows =
      lines?.every((each) => !each.trim() || countOf(delimiter, each) === cells.length - 1) ?? false;
    records.push({ line, cells, allQuoted: quotedCells === cells.length, badQuotes, mayBeRows });
    line += lines?.length ?? 1;
    start = lineEnd + 1;
  }
  return { records, rest: text.slice(start), nextLine: line };
}

/** Where the next delimiter is, or else the text's end. One with a space may lack it before a quote. */
function delimiterFrom(text: string, start: number, delimiter: string): number {
  const mark = delimiter.charAt(0);
  let at = text.indexOf(mark, start);
  while (delimiter.length > 1 && at >= 0 && !/[ "]/.test(text.charAt(at + 1)))
    at = text.indexOf(mark, at + 1);
  return at < 0 ? text.length : at;
}

/** The value whose opening quote is at `start`, and where it ends. Undefined if the text ends first. */
function readQuoted(text: string, start: number, escapeMark: string | undefined) {
  const quote = text[start] as string;
  let value = '';
  let from = start + 1;
  for (let close = text.indexOf(quote, from); close >= 0; close = text.indexOf(quote, from)) {
    let part = text.slice(from, close);
    let isEscaped = false;
    if (escapeMark && escapeMark !== quote && part.includes(escapeMark)) {
      const pieces = part.split(escapeMark + escapeMark);
      isEscaped = (pieces.at(-1) as string).endsWith(escapeMark);
      part = pieces.join(escapeMark).slice(0, isEscaped ? -1 : undefined);
    }
    value += part;
    if (!isEscaped && text[close + 1] !== quote) return { value, end: close + 1 };
    value += quote;
    from = close + (isEscaped ? 1 : 2);
  }
  return undefined;
}

export async function* readCsvRecords(
  texts: AsyncIterable<string>,
  dialect: CsvDialect,
): AsyncIterable<CsvRecord[]> {
  // Many programs write tab-separated text with no thought of quotes.
  const doubtsQuotes = dialect.delimiter === '\t' && dialect.quote === undefined;
  let pending = '';
  let line = 1;
  let enough = 0;
  const take = () => {
    const { records, rest, nextLine } = parseRecords(pending, dialect, line);
    for (const record of records) {
      if (record.badQuotes) throw badQuotes(record.line);
      if (doubtsQuotes && record.mayBeRows && record.cells.length > 1) throw doubtfulQuotes(record.line);
    }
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
    `close it and double any quote inside it, or set --escape '\\' for \\", or --quote none if nothing is quoted`,
  );
}

function doubtfulQuotes(line: number): BadRecord {
  return new BadRecord(
    `line ${line}: a quote either starts a value of several lines, or is just a character`,
    `set --quote '"' or --quote none`,
  );
}
