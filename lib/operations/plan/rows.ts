import { sum } from '../../event/collections.js';
import type { Entry } from '../../sinks/sql/bookkeeping/ledger.js';
import type { Session } from '../../sinks/sql/database.js';
import { countChildren, findLogged } from '../../sinks/sql/inspect/lookups.js';
import { readEntries, readRows } from '../../sinks/sql/read/rows.js';
import type { Table } from '../../sinks/sql/table.js';
import {
  type Cells,
  type KeyChange,
  pick,
  type Refusal,
  type TableLayout,
} from '../../sinks/sql/write/edit.js';
import { type Outcome, Reduction } from '../../sinks/sql/write/reduction.js';

export interface PlannedRow {
  readonly kind: 'insert' | 'update' | 'delete';
  readonly cells: Cells;
}

export interface RowPlan {
  readonly rows: PlannedRow[];
  /** Rows of a child table that go with their element or their parent. */
  readonly trimmed: number;
  /** Changes that are already written, or older than what is. */
  readonly stale: number;
  readonly refusals: readonly Refusal[];
}

export interface Stored {
  readonly session: Session;
  readonly found?: Table;
  /** The bookkeeping knows the table. */
  readonly hasLedger: boolean;
}

/** What the units would do to the table as it stands, found by reading alone. */
export function planRows(stored: Stored, layout: TableLayout, units: readonly KeyChange[]): Promise<RowPlan> {
  return layout.mode === 'log' ? planLog(stored, layout, units) : planReplica(stored, layout, units);
}

async function planLog(
  { session, hasLedger }: Stored,
  layout: TableLayout,
  units: readonly KeyChange[],
): Promise<RowPlan> {
  const { outcomes, refusals } = new Reduction(layout, units);
  const logged = hasLedger ? await findLogged(session, layout.target, [...outcomes.keys()]) : undefined;
  const fresh = [...outcomes.values()].filter(({ key }) => !logged?.has(key));
  const rows = fresh.flatMap(({ rows = [] }) => rows.map((cells): PlannedRow => ({ kind: 'insert', cells })));
  return { rows, trimmed: 0, stale: units.length - fresh.length, refusals };
}

async function planReplica(
  stored: Stored,
  layout: TableLayout,
  units: readonly KeyChange[],
): Promise<RowPlan> {
  const { session, hasLedger } = stored;
  const keys = new Set(units.flatMap(({ edit, vacates }) => (vacates ? [edit.key, vacates.key] : edit.key)));
  const entries = hasLedger ? await readEntries(session, layout.target, [...keys]) : new Map<string, Entry>();
  const newestBefore = new Map(Array.from(entries, ([key, { newest }]) => [key, newest]));
  const reduction = new Reduction(layout, units, { entries, rows: new Map() });
  const outcomes = [...reduction.outcomes.values()].filter(({ action }) => action);
  // An equal position is applied again, which changes a row only if it has gone missing.
  const isRepeat = ({ key, unit }: Outcome) => unit?.edit.position === newestBefore.get(key);

  const candidates = outcomes.flatMap((outcome) =>
    (layout.childKey ? (outcome.rows ?? []) : [outcome.cells]).map((cells) => ({ outcome, cells })),
  );
  const canLookUp = hasKeyColumns(stored, layout);
  const held = canLookUp
    ? await readRows(
        session,
        layout,
        candidates.map(({ cells }) => cells),
        layout.key,
      )
    : [];
  const rows = candidates.flatMap(({ outcome, cells }, index): PlannedRow[] => {
    if (outcome.action === 'delete') return held[index] ? [{ kind: 'delete', cells }] : [];
    if (!held[index]) return [{ kind: 'insert', cells }];
    return outcome.action === 'fill' || isRepeat(outcome) ? [] : [{ kind: 'update', cells }];
  });

  const replaced = outcomes
    .filter(({ action, rows }) => action === 'delete' || rows)
    .map(({ cells }) => cells);
  const trimmed =
    layout.childKey && canLookUp
      ? (await countChildren(session, layout, replaced)) - held.filter(Boolean).length
      : 0;
  const applied = sum(outcomes, (outcome) => (isRepeat(outcome) ? 0 : outcome.applied));
  const { refusals } = reduction;
  return { rows, trimmed, stale: Math.max(units.length - applied - refusals.length, 0), refusals };
}

function hasKeyColumns({ found, hasLedger }: Stored, { columns, key, childKey }: TableLayout): boolean {
  return pick(columns, childKey ?? key).every(
    ({ name, isRowIndex }) =>
      found?.columns.some((column) => column.name === name) && (hasLedger || !isRowIndex),
  );
}
