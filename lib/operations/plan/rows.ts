import { sum } from '../../event/collections.js';
import { compare } from '../../event/order.js';
import { readEntries } from '../../sinks/sql/bookkeeping/ledger.js';
import type { Session } from '../../sinks/sql/database.js';
import { countChildren, findLogged, readRows } from '../../sinks/sql/read/rows.js';
import type { OpenTarget } from '../../sinks/sql/target/targets.js';
import type { KeyChange, Refusal } from '../../sinks/sql/write/edit.js';
import { admitToLog } from '../../sinks/sql/write/log-admission.js';
import { reduceStored } from '../../sinks/sql/write/settle.js';
import type { Cells } from '../../sinks/state/change.js';
import { pick } from '../../sinks/state/change.js';
import type { Outcome } from '../../sinks/state/outcome.js';
import { Reduction } from '../../sinks/state/reduction.js';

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

/** What the changes would do to the table as it stands, found by reading alone. */
export async function planRows(session: Session, opened: OpenTarget, changes: KeyChange[]): Promise<RowPlan> {
  const { binding: layout, hasLedger, target } = opened;
  if (layout.mode === 'replicate') return planReplica(session, opened, changes);
  const { admitted, rows: admission } = admitToLog(layout, changes, { entries: new Map(), rows: new Map() });
  const [{ outcomes }, { refusals, leftOut } = admission] =
    hasLedger && changes.length ? await reduceStored(session, changes) : [new Reduction(layout, admitted)];
  const logged = hasLedger ? await findLogged(session, target.tag, [...outcomes.keys()]) : undefined;
  const fresh = [...outcomes.values()].filter(({ key }) => !logged?.has(key));
  const rows = fresh.flatMap(({ rows = [] }) => rows.map((cells): PlannedRow => ({ kind: 'insert', cells })));
  return { rows, trimmed: 0, stale: changes.length - fresh.length - leftOut - refusals.length, refusals };
}

async function planReplica(session: Session, opened: OpenTarget, changes: KeyChange[]): Promise<RowPlan> {
  const { binding: layout, hasLedger, found, target } = opened;
  const canLookUp = pick(layout.columns, layout.rowKey).every(
    ({ name, type, isRowIndex }) =>
      found?.columns.some((column) => column.name === name && column.type.kind === type.kind) &&
      (hasLedger || !isRowIndex),
  );
  const keys = changes.flatMap(({ edit, vacates }) => (vacates ? [edit.key, vacates.key] : edit.key));
  const before = hasLedger ? await readEntries(session, target, [...new Set(keys)]) : undefined;
  const [{ outcomes: all, refusals, leftOut }] =
    hasLedger && canLookUp && changes.length
      ? await reduceStored(session, changes)
      : [new Reduction(layout, changes, { entries: new Map(), rows: new Map() })];
  const outcomes = [...all.values()].filter(({ action }) => action);
  // An equal position is applied again, which changes a row only if it has gone missing.
  const isRepeat = ({ key, change }: Outcome) =>
    compare(change?.edit.position ?? '', before?.get(key)?.newest ?? '') === 0;

  const candidates = outcomes.flatMap((outcome) =>
    (layout.childKey ? (outcome.rows ?? []) : [outcome.cells]).map((cells) => ({ outcome, cells })),
  );
  const wanted = candidates.map(({ cells }) => cells);
  const stored = canLookUp ? await readRows(session, layout, wanted, layout.key) : [];
  const rows = candidates.flatMap(({ outcome, cells }, index): PlannedRow[] => {
    if (outcome.action === 'delete') return stored[index] ? [{ kind: 'delete', cells }] : [];
    if (!stored[index]) return [{ kind: 'insert', cells }];
    return isRepeat(outcome) ? [] : [{ kind: 'update', cells }];
  });

  const replaced = outcomes.flatMap(({ action, rows, cells }) =>
    action === 'delete' || rows ? [cells] : [],
  );
  const children = layout.childKey && canLookUp ? await countChildren(session, layout, replaced) : undefined;
  const trimmed = children ? sum(children, Number) - stored.filter(Boolean).length : 0;
  const applied = sum(outcomes, (outcome) => (isRepeat(outcome) ? 0 : outcome.applied));
  return {
    rows,
    trimmed,
    stale: Math.max(changes.length - applied - leftOut - refusals.length, 0),
    refusals,
  };
}
