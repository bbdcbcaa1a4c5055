import Papa from 'papaparse';
import { toText } from '../../event/json.js';
import type { Value } from '../../event/value.js';
import type { RowSet, RowValues } from '../row-set.js';

export interface CsvWriteOptions {
  /** A comma by default. */
  readonly delimiter?: string;
  /** Writes text such as `=A1` as it is. By default it gets an apostrophe, so no spreadsheet runs it. */
  readonly keepFormulas?: boolean;
  readonly onNotice?: (message: string) => void;
}

const FORMULA = /^(?:[\t\r]|\s*[=+@＝＋－＠-])/;
const SIGNED_NUMBER = /^[+-]\d+(?:[.,]\d+)?(?:e[+-]?\d+)?$/i;
// A spreadsheet in another locale splits on these, and could find a formula after one.
const OTHER_DELIMITER = /[,;\t]/;

export async function* writeCsv(
  { schema, batches }: RowSet,
  options: CsvWriteOptions = {},
): AsyncIterable<string> {
  const { delimiter = ',', keepFormulas, onNotice } = options;
  let escaped = 0;
  const encode = (value: Value) => {
    if (typeof value !== 'string') return value === null ? null : toText(value);
    if (keepFormulas || !FORMULA.test(value) || SIGNED_NUMBER.test(value)) return value;
    escaped++;
    return `'${value}`;
  };
  // Readers skip a row with nothing in it, so a row of nulls starts with "".
  const encodeRow = (cells: RowValues) =>
    cells.every((cell) => cell === null) ? ['', ...cells.slice(1)] : cells.map(encode);
  const quotes = (text: string) => text === '' || OTHER_DELIMITER.test(text);
  const lines = (rows: readonly RowValues[]) =>
    `${Papa.unparse(rows.map(encodeRow), { delimiter, newline: '\n', quotes })}\n`;

  if (schema.columns.length > 0) yield lines([schema.columns.map(({ name }) => name)]);
  for await (const batch of batches) if (batch.length > 0) yield lines(batch);
  if (escaped > 0) {
    onNotice?.(`put an apostrophe before ${escaped} value(s) that a spreadsheet would run as a formula`);
  }
}
