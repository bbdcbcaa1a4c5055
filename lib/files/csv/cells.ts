import { coercerFor } from '../../event/coerce.js';
import { isNumberType } from '../../event/conversions.js';
import { Decimal } from '../../event/decimal.js';
import { BadRecord, located } from '../../event/errors.js';
import type { Column, Type } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { isTemporal, numbersWithin, type Rewriter } from '../infer.js';
import type { RowValues } from '../row-set.js';
import { advised, FILE_CONVENTIONS } from '../text.js';
import { type Notation, numberRewriter, optionFor } from './notation.js';
import type { CsvRecord } from './records.js';

export interface CellOptions extends Notation {
  readonly rewriteDate?: Rewriter;
  /** `""` does not stand out from a missing value. */
  readonly quotesAll: boolean;
}

/** Turns a record's cells, in place, into a row of these columns. */
export function rowReader(
  columns: readonly Column[],
  options: CellOptions,
): (record: CsvRecord) => RowValues {
  const readers = columns.map(({ type }) => cellReader(type, options));
  return ({ line, cells }) => {
    const values: Value[] = cells;
    let at = 0;
    try {
      for (; at < cells.length; at++) {
        const text = cells[at] as string | null;
        if (text !== null) values[at] = (readers[at] as CellReader)(text);
      }
      return values;
    } catch (error) {
      throw located(
        `line ${line}, column "${columns[at]?.name}"`,
        advised(error, optionFor(cells[at] ?? '')),
      );
    }
  };
}

type CellReader = (text: string) => Value;

function cellReader(type: Type, options: CellOptions): CellReader {
  if (type.kind === 'string') return options.quotesAll ? (text) => text || null : (text) => text;
  const fit = coercerFor(type, FILE_CONVENTIONS);
  const read = shortcut(type, fit) ?? fit;
  const rewrite = isNumberType(type)
    ? numberRewriter(options, true)
    : isTemporal(type)
      ? options.rewriteDate
      : undefined;
  if (!rewrite) return (text) => (text ? read(text) : null);
  return (text) => {
    const plain = rewrite(text);
    if (plain === undefined) throw new BadRecord('the number has a point, and the decimal point is a comma');
    return plain ? read(plain) : null;
  };
}

const SMALL_INT = numbersWithin('9,0');
const SMALL_LONG = numbersWithin('18,0');

/** Most cells are plainly of their type, and need none of what `fit` checks. */
function shortcut(type: Type, fit: CellReader): CellReader | undefined {
  if (type.kind === 'int') return (text) => (SMALL_INT.test(text) ? Number(text) : fit(text));
  if (type.kind === 'long') return (text) => (SMALL_LONG.test(text) ? BigInt(text) : fit(text));
  if (type.kind === 'boolean') return (text) => text === 'true' || (text !== 'false' && fit(text));
  if (type.kind !== 'decimal' || !type.precision) return undefined;
  const { precision, scale = 0 } = type;
  const fits = numbersWithin(`${precision - scale},${scale}`);
  return (text) => (fits.test(text) ? new Decimal(text) : fit(text));
}
