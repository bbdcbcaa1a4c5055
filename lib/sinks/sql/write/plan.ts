import { chunk, groupBy, slices, sum } from '../../../event/collections.js';
import { BadRecord } from '../../../event/errors.js';
import { escapeSurrogates } from '../../../event/json.js';
import type { Cells, Edit } from '../../state/change.js';
import { pick } from '../../state/change.js';
import type { Outcome } from '../../state/outcome.js';
import { packNotes } from '../bookkeeping/packing.js';
import { inDependencyOrder } from '../isolate/graph.js';
import type { Table } from '../table.js';
import { displayName, refersToItself, type Target } from '../table.js';
import type { TableLayout } from './edit.js';
import type { Reduced } from './reduced.js';
import { rekeySteps } from './rekey.js';
import { type Step, stepsFor } from './steps.js';

/** Claims some keys of one table in the ledger, then writes the rows of the claims that won. */
export interface Write {
  readonly layout: TableLayout;
  readonly outcomes: readonly Outcome[];
  /** The outcomes were reduced from locked ledger entries, and simply replace them. */
  readonly settled: boolean;
  /** A stale claim fails the request, as a contested one does. */
  readonly mustWin?: boolean;
  /** Writes of different stages may claim the same key. */
  readonly stage?: number;
  readonly steps: readonly Step[];
  /** Roughly, in a request. */
  readonly bytes: number;
}

/** Writes that fit one request, and the targets whose descriptions must still hold after them. */
export interface WriteRequest {
  readonly writes: readonly Write[];
  readonly checks: readonly Target[];
}

/** Packs writes into requests, in order, with the checks after them. */
export function planRequests(
  writes: readonly Write[],
  checks: readonly Target[],
  limits: Limits,
): WriteRequest[] {
  const parts = chunk<Write | Target>(
    [...writes, ...checks],
    (part) => ('steps' in part ? part.bytes : STEP_BYTES),
    limits.requestBytes,
  );
  return parts.map((part) => ({
    writes: part.filter((each) => 'steps' in each),
    checks: part.filter((each) => 'tag' in each),
  }));
}

export interface Limits {
  readonly requestBytes: number;
  readonly statementRows: number;
}

/** Writes parents before children, and deletes them after. Logs come last. */
export function planWrites(reductions: readonly Reduced[], limits: Limits): Write[] {
  const early: Write[] = [];
  const late: Write[] = [];
  for (const reduction of parentsFirst(reductions, (each) => each.layout.target)) {
    const { target, columns, key } = reduction.layout;
    const outcomes = [...reduction.outcomes.values()].filter((outcome) => outcome.change);
    // A key change frees its old unique values first, or the new row could not take them.
    const mayCollide = target.uniques.length > 1 || key.some((index) => columns[index]?.collation);
    const goesLate = (outcome: Outcome) =>
      target.referenced &&
      outcome.action === 'delete' &&
      !(mayCollide && outcome.change && !outcome.change.removal);
    const own = split(
      reduction,
      outcomes.filter((outcome) => !goesLate(outcome)),
      limits,
    );
    const rekeys = outcomes.some(({ storedAs }) => storedAs) ? rekeySteps(reduction.layout, outcomes) : [];
    if (own[0] && rekeys.length) {
      const bytes = sum(rekeys, ({ rows }) => STEP_BYTES + sum(rows, (row) => 2 * cellBytes(pick(row, key))));
      own[0] = { ...own[0], steps: [...rekeys, ...own[0].steps], bytes: own[0].bytes + bytes };
    }
    early.push(...own);
    late.unshift(...split(reduction, outcomes.filter(goesLate), limits));
  }
  const writes = [...early, ...late];
  return writes.sort((a, b) => Number(a.layout.mode === 'log') - Number(b.layout.mode === 'log'));
}

/** Otherwise by name, so that concurrent handlers take their locks in one order. */
export function parentsFirst<T>(items: readonly T[], targetOf: (item: T) => Table): T[] {
  const byName = groupBy(items, (item) => displayName(targetOf(item)));
  const ordered: T[] = [];
  const keysOf = (name: string) =>
    (byName.get(name) ?? []).slice(0, 1).flatMap((item) => targetOf(item).foreignKeys);
  const cycles = inDependencyOrder(byName.keys(), (name) =>
    keysOf(name).map(({ parent }) => displayName(parent)),
  );
  const cycleOf = new Map(cycles.flatMap((cycle) => cycle.map((name) => [name, cycle])));
  const visit = (name: string) => {
    const group = byName.get(name);
    if (!group) return;
    byName.delete(name);
    for (const { parent, isDeferrable } of targetOf(group[0] as T).foreignKeys) {
      // A cycle is opened where its check can wait.
      if (!isDeferrable || cycleOf.get(name) !== cycleOf.get(displayName(parent))) visit(displayName(parent));
    }
    ordered.push(...group);
  };
  for (const name of [...byName.keys()].sort()) visit(name);
  return ordered;
}

function split({ layout, locked }: Reduced, outcomes: Outcome[], limits: Limits): Write[] {
  const toWrites = (part: readonly Outcome[], bytes = sum(part, outcomeBytes)): Write[] => {
    const { steps, claimed } = stepsFor(layout, part);
    const overhead =
      STEP_BYTES +
      sum(steps, (step) => STEP_BYTES + (step.columns.length + step.reset.length) * COLUMN_BYTES);
    // Rows of many shapes take as many statements.
    if (steps.length > 3 && part.length > 1 && overhead > limits.requestBytes / 2)
      return slices(part, Math.ceil(part.length / 2)).flatMap((half) => toWrites(half));
    return [{ layout, outcomes: claimed, settled: Boolean(locked), steps, bytes: overhead + bytes }];
  };
  const maxRows = Math.min(layout.batchSize, limits.statementRows);
  const bytes = sum(outcomes, outcomeBytes);
  if (outcomes.length <= maxRows && bytes <= limits.requestBytes)
    return outcomes.length ? toWrites(outcomes, bytes) : [];
  if (layout.mode === 'replicate' && !refersToItself(layout.target))
    outcomes.sort((a, b) => (a.key < b.key ? -1 : 1));
  return chunk(outcomes, outcomeBytes, limits.requestBytes, maxRows).flatMap((part) => toWrites(part));
}

/** What a request aims at. The Data API's limit is 4 MiB, headers and framing included. */
export const REQUEST_BYTES = 3_800_000;
/** A row goes alone when it is larger than the aim, up to this. */
export const MAX_ROW_BYTES = 4_000_000;

/** A statement's text, and its part in the text of the call, which may be 64 KB at most. */
const STEP_BYTES = 7000;
const COLUMN_BYTES = 400;

const CLAIM_BYTES = 30;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what JSON escapes
const ESCAPED = /["\\\x00-\x1f\x80-\uffff]/;

export function outcomeBytes(outcome: Outcome): number {
  const { newest, patches } = outcome.entry;
  const edit = outcome.change?.edit;
  const isAsEdited = edit?.cells === outcome.cells && edit.rows === outcome.rows;
  outcome.bytes ||=
    CLAIM_BYTES +
    (patches ? 2 + patches.size : 1) * (2 * newest.length + CLAIM_BYTES) +
    (packNotes(outcome.entry)?.length ?? 0) +
    ((isAsEdited && edit.bytes) || editBytes(outcome));
  return outcome.bytes;
}

/** Throws `BadRecord` for a row that no request could carry. It is measured now, while it is at hand. */
export function measure(edit: Edit): void {
  edit.bytes = editBytes(edit);
  if (edit.bytes <= MAX_ROW_BYTES - edit.cells.length * COLUMN_BYTES) return;
  throw new BadRecord('the row is larger than one request can carry (4 MB)', 'exclude its largest columns');
}

function editBytes({ cells, rows }: Pick<Edit, 'cells' | 'rows'>): number {
  let bytes = cellBytes(cells);
  if (rows) for (const row of rows) bytes += cellBytes(row);
  return bytes;
}

/** A cell is escaped twice: in its column's literal, and in the request. For MySQL, surrogates are too. */
export function cellBytes(cells: Cells): number {
  let bytes = 0;
  for (const cell of cells) {
    if (typeof cell !== 'string') bytes += 5;
    else if (ESCAPED.test(cell))
      bytes += Buffer.byteLength(JSON.stringify(escapeSurrogates(JSON.stringify(cell))));
    else bytes += cell.length + 5;
  }
  return bytes;
}
