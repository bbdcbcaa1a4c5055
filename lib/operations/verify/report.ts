import type { Diagnosis } from '../../event/errors.js';
import type { Unmapped } from '../../mapping/unmapped.js';

const MAX_KEYS = 1000;
const MAX_REASONS = 20;

const KINDS = ['missing', 'extra', 'different'] as const;

type RowKey = Record<string, string | null>;

/** How the rows under one key are wrong. Only a child table can have more than one. */
export interface Difference extends Record<(typeof KINDS)[number], number> {
  /** For each row that is different, the columns in which it is. */
  readonly columns: readonly string[];
}

/** What was found of one mapping. Numbers count rows. */
export interface Report extends Record<(typeof KINDS)[number], number> {
  readonly mapping: string;
  readonly table: string;
  /** Source rows that the mapping takes. */
  rows: number;
  /** Rows that are different, by column. */
  readonly columns: Map<string, number>;
  /** Columns that `create` has yet to add. */
  absentColumns: string[];
  /** Columns that it has yet to widen. */
  narrowColumns: string[];
  /** Columns that no mapping fills any more. They are not compared. */
  frozenColumns: string[];
  /** The items of the mapping's source that fit no mapping at all. */
  unmapped: readonly Unmapped[];
  /** Source rows that the table cannot hold. */
  unfit: number;
  /** Rows that kept changing, or have changed since the export, and so could not be judged. */
  changing: number;
  repaired: number;
  /** Why rows are unfit or could not be repaired. */
  readonly reasons: Map<string, number>;
  /** Why no row is called extra, if so. */
  extraUnknown?: string;
  /** The first differences, with row values in them. */
  readonly keys: { kind: string; key: RowKey; columns: string[] }[];
}

export function emptyReport(mapping: string, table: string): Report {
  const counts = { rows: 0, missing: 0, extra: 0, different: 0, unfit: 0, changing: 0, repaired: 0 };
  return {
    mapping,
    table,
    ...counts,
    columns: new Map(),
    absentColumns: [],
    narrowColumns: [],
    frozenColumns: [],
    unmapped: [],
    reasons: new Map(),
    keys: [],
  };
}

export function rowsIn({ missing, extra, different }: Omit<Difference, 'columns'>): number {
  return missing + extra + different;
}

export function isClean(report: Report): boolean {
  const { repaired, unfit, absentColumns, narrowColumns } = report;
  return rowsIn(report) === repaired && unfit + absentColumns.length + narrowColumns.length === 0;
}

export function addDifference(report: Report, difference: Difference, key: RowKey): void {
  for (const kind of KINDS.filter((each) => difference[each] > 0)) {
    report[kind] += difference[kind];
    const columns = kind === 'different' ? [...new Set(difference.columns)] : [];
    if (report.keys.length < MAX_KEYS) report.keys.push({ kind, key, columns });
  }
  for (const name of difference.columns) report.columns.set(name, (report.columns.get(name) ?? 0) + 1);
}

export function addReason({ reasons }: Report, reason: string, rows = 1): void {
  if (reasons.size < MAX_REASONS || reasons.has(reason))
    reasons.set(reason, (reasons.get(reason) ?? 0) + rows);
}

export function frozenNote(table: string, column: string): Diagnosis {
  return {
    problem: `the column "${column}" of "${table}" is no longer filled, and keeps its old values`,
    remedy: 'drop it, or map it again',
  };
}
