import { BadRecord } from '../../../event/errors.js';
import type { Cells, Edit } from './edit.js';
import type { Outcome } from './reduction.js';

/** What a request aims at. The Data API's limit is 4 MiB, headers and framing included. */
export const REQUEST_BYTES = 1_500_000;
/** A row goes alone when it is larger than the aim, up to this. */
const MAX_ROW_BYTES = 4_000_000;

export const STEP_BYTES = 2500;
/** Set high, so that a request's parameter names also stay within the limit on SQL text. */
export const COLUMN_BYTES = 250;

const CLAIM_BYTES = 30;
const MOVE_BYTES = 1000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what JSON escapes
const ESCAPED = /["\\\x00-\x1f\x80-\uffff]/;

export function outcomeBytes(outcome: Outcome): number {
  const { newest, patches, moves } = outcome.entry;
  outcome.bytes ||=
    CLAIM_BYTES +
    newest.length +
    (patches?.size ?? 0) * (newest.length + CLAIM_BYTES) +
    (moves?.length ?? 0) * MOVE_BYTES +
    editBytes(outcome);
  return outcome.bytes;
}

/** Throws `BadRecord` for a row that no request could carry. */
export function checkSize(edit: Edit): void {
  let characters = 0;
  for (const cell of edit.cells) characters += typeof cell === 'string' ? cell.length : 0;
  // No character takes more than seven bytes, so most rows need no closer look.
  if ((!edit.rows && characters * 7 < MAX_ROW_BYTES) || editBytes(edit) <= MAX_ROW_BYTES) return;
  throw new BadRecord('the row is larger than one request can carry (4 MB)', 'exclude its largest columns');
}

function editBytes({ cells, rows }: Pick<Edit, 'cells' | 'rows'>): number {
  let bytes = cellBytes(cells);
  for (const row of rows ?? []) bytes += cellBytes(row);
  return bytes;
}

/** A cell is escaped twice: once in its column's literal, and once in the request. */
function cellBytes(cells: Cells): number {
  let bytes = 0;
  for (const cell of cells) {
    if (typeof cell !== 'string') bytes += 5;
    else if (ESCAPED.test(cell)) bytes += Buffer.byteLength(JSON.stringify(JSON.stringify(cell)));
    else bytes += cell.length + 5;
  }
  return bytes;
}
