import { isNumberType } from '../../event/conversions.js';
import { BadRecord } from '../../event/errors.js';
import type { Type } from '../../event/schema.js';
import type { InferenceOptions, Rewriter, TypeGuess } from '../infer.js';
import {
  COMMA_NUMBER,
  isFigure,
  MAY_BE_GROUPED,
  type Notation,
  NULL_WORD,
  numberRewriter,
  optionFor,
} from './notation.js';
import type { CsvRecord } from './records.js';

export interface CsvInference extends InferenceOptions, Notation {
  /** False reads every column that `types` leaves out as text, which saves a pass over the file. */
  readonly infer?: boolean;
  readonly onNotice?: (message: string) => void;
}

const FIRST_ROWS = 100;
const SETTLES_POINTS = 'set --thousands . if they are thousands, or --thousands , if they are fractions';

/** What one pass over a file finds out about one of its columns. */
class ColumnScan {
  /** The record that made it text. */
  cause: { line: number; text: string } | undefined;
  /** `doubtful` while every value could have points between its thousands, and some have points. */
  points: 'none' | 'doubtful' | 'decimal' = 'none';
  readonly firstValues: string[] = [];
  #mayBeGrouped = true;

  constructor(
    readonly name: string,
    readonly guess: TypeGuess,
    readonly declared: Type | undefined,
  ) {}

  see(batch: readonly CsvRecord[], index: number, rewrite: Rewriter | undefined): void {
    const { guess, firstValues } = this;
    for (const { line, cells } of batch) {
      const text = cells[index];
      if (!text) continue;
      if (firstValues.length < FIRST_ROWS) firstValues.push(text);
      else if (guess.isText) return;
      if (guess.isText) continue;
      guess.seeText(rewrite ? (rewrite(text) ?? '') : text);
      if (guess.isText) this.cause = { line, text };
      else if (this.points !== 'decimal') this.#seePoints(text);
    }
  }

  #seePoints(text: string): void {
    const hasPoint = text.includes('.');
    if (this.#mayBeGrouped) this.#mayBeGrouped = MAY_BE_GROUPED.test(text) || text === '0';
    if (hasPoint || this.points === 'doubtful') this.points = this.#mayBeGrouped ? 'doubtful' : 'decimal';
  }

  /** For a column that a reader would take for numbers or dates. Codes such as 0916 are no surprise. */
  get whyText(): string | undefined {
    if (!this.cause || /^\d+$/.test(this.cause.text)) return undefined;
    const { line, text } = this.cause;
    const values = this.firstValues.filter((value) => !NULL_WORD.test(value));
    if (2 * values.filter((value) => isFigure(value) || optionFor(value)).length <= values.length)
      return undefined;
    return `no number or date type holds line ${line} as it is written; ${optionFor(text) ?? 'mend it, or declare the type'}`;
  }
}

/** Shows `guess` every value, says why columns of figures are text, and gives the number of rows. */
export async function scanColumns(
  table: { names: readonly string[]; delimiter: string; rewriteDate?: Rewriter },
  batches: AsyncIterable<CsvRecord[]>,
  options: CsvInference,
  guess: TypeGuess,
): Promise<number> {
  const scans = table.names.map((name) => new ColumnScan(name, guess.field(name), options.types?.get(name)));
  const [rewriteNumber, { rewriteDate }] = [numberRewriter(options, false), table];
  const rewrite: Rewriter | undefined =
    rewriteNumber && rewriteDate
      ? (text) => rewriteNumber(rewriteDate(text) ?? text)
      : (rewriteNumber ?? rewriteDate);
  let rowCount = 0;
  for await (const batch of batches) {
    for (const [index, scan] of scans.entries()) scan.see(batch, index, rewrite);
    rowCount += batch.length;
    options.onScan?.(rowCount);
  }
  const isInferred = (scan: ColumnScan) => !scan.declared && options.infer !== false;
  const noteText = (name: string, why: string) =>
    options.onNotice?.(`column "${name}" was kept as text, because ${why}`);
  for (const { name, whyText } of scans.filter(isInferred)) if (whyText) noteText(name, whyText);

  for (const scan of rewriteNumber ? [] : withDoubtfulPoints(scans, table.delimiter)) {
    const doubt = 'three digits follow each of its points';
    if (needsSurePoints(scan.declared))
      throw new BadRecord(`column "${scan.name}": ${doubt}`, SETTLES_POINTS);
    if (!isInferred(scan)) continue;
    scan.guess.seeText('');
    noteText(scan.name, `${doubt}; ${SETTLES_POINTS}`);
  }
  return rowCount;
}

/** A declared scale of three or more says that `1.250` has a fraction. */
export function needsSurePoints(declared: Type | undefined): boolean {
  return (
    declared !== undefined &&
    isNumberType(declared) &&
    !(declared.kind === 'decimal' && (declared.scale ?? 0) >= 3)
  );
}

/** Semicolons and decimal commas are signs of Europe's notation, and a sure decimal point outweighs them. */
function withDoubtfulPoints(scans: readonly ColumnScan[], delimiter: string): ColumnScan[] {
  const numbers = scans.filter(({ guess }) => isNumberType(guess.type));
  const hasCommas = ({ firstValues }: ColumnScan) =>
    firstValues.some((value) => COMMA_NUMBER.test(value) && !/,\d{3}$/.test(value));
  const isEuropean = delimiter.startsWith(';') || scans.some(hasCommas);
  if (!isEuropean || numbers.some(({ points }) => points === 'decimal')) return [];
  return numbers.filter(({ points }) => points === 'doubtful');
}
