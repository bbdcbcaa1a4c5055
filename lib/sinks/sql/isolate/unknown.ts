import type { Cells } from '../../state/change.js';
import { pick } from '../../state/change.js';
import type { Session } from '../database.js';
import { DatabaseFailure } from '../database.js';
import { dialectOf } from '../dialects.js';
import { cellValue, textColumns } from '../fragments.js';
import { readAnyCells } from '../read/rows.js';
import { underSavepoint } from '../savepoint.js';
import { raw, sql } from '../statement.js';
import type { KeyChange, Refusal, TableLayout } from '../write/edit.js';
import type { WriteRequest } from '../write/plan.js';
import type { Step } from '../write/steps.js';
import { shapedSteps } from '../write/steps.js';

/**
 * Judges errors that no rule lays at a row's door. Such an error is the row's if other rows pass the
 * same statement. Otherwise it is a wrong set-up, and is thrown.
 */
export class UnknownErrors {
  readonly #suspects: { readonly change: KeyChange; readonly failure: DatabaseFailure }[] = [];
  /** The kinds of change that have been written, and those whose statement is known to be sound. */
  readonly #passed = new Set<string>();
  readonly #sound = new Set<string>();

  constructor(readonly transaction: Session) {}

  notePassed(changes: readonly KeyChange[]): void {
    for (const change of changes) this.#passed.add(kindOf(change));
  }

  /** Throws at once if the statement fails with no rows at all. */
  async suspect(change: KeyChange, failure: DatabaseFailure): Promise<void> {
    this.#suspects.push({ change, failure });
    if (this.#passed.has(kindOf(change)) || this.#sound.has(kindOf(change))) return;
    const { layout, edit } = change;
    const steps = stepsOf(change, edit.rows ?? [edit.cells]).map((step) => ({
      ...step,
      rows: [],
      claims: [],
    }));
    const trial = { requests: [requestOf(layout, steps)], lane: 1 };
    const [reply] = await dialectOf(this.transaction).attempt(
      this.transaction,
      [trial],
      Number.POSITIVE_INFINITY,
    );
    if (reply instanceof DatabaseFailure) throw failure;
    this.#sound.add(kindOf(change));
  }

  async refusals(): Promise<Refusal[]> {
    for (const { change, failure } of this.#suspects) {
      if (!this.#passed.has(kindOf(change)) && !(await this.#isOwnFault(change, failure))) throw failure;
      this.#passed.add(kindOf(change));
    }
    return this.#suspects.map(({ change, failure }) => ({
      change,
      waiting: false,
      reason: {
        problem: 'the database refuses it, though not other rows',
        remedy: `check its values; the database's log has the cause (${failure.message})`,
      },
    }));
  }

  /** For a row with no neighbour that passed: whether its values fail by themselves, or a stored row does not. */
  async #isOwnFault(change: KeyChange, { codes }: DatabaseFailure): Promise<boolean> {
    const { transaction } = this;
    const dialect = dialectOf(transaction);
    const { layout, edit } = change;
    const failsAlike = async (work: () => Promise<unknown>) => {
      const result = await underSavepoint(transaction, work, false);
      return (
        result instanceof DatabaseFailure &&
        result.codes.sqlState === codes.sqlState &&
        result.codes.errorNumber === codes.errorNumber
      );
    };
    const indexes = layout.columns.flatMap(({ generated, isRowIndex }, index) =>
      generated || isRowIndex ? [] : index,
    );
    const columns = pick(layout.columns, indexes);
    const values = columns.map((column, place) => dialect.textOf(column, cellValue(dialect, column, place)));
    const rows = dialect.rows(textColumns(edit.rows?.length ? edit.rows : [edit.cells], indexes));
    if (
      await failsAlike(() =>
        transaction.query(sql`SELECT CHAR_LENGTH(${raw(dialect.jsonArray(values))}) FROM ${rows}`),
      )
    )
      return true;

    const witness = await underSavepoint(transaction, () => readAnyCells(transaction, layout, indexes));
    if (!witness || witness instanceof DatabaseFailure) return false;
    const isNew = layout.mode === 'replicate' && change.event.op !== 'update';
    const steps = [...(isNew ? [deleteStep(layout, [witness])] : []), ...stepsOf(change, [witness])];
    return !(await failsAlike(() => dialect.apply(transaction, requestOf(layout, steps))));
  }
}

const kindOf = ({ layout, event, edit }: KeyChange) =>
  `${layout.target.tag} ${event.op} ${edit.kind === 'delete'}`;

function deleteStep({ key }: TableLayout, rows: readonly Cells[]): Step {
  return { kind: 'delete', key, columns: key, optional: [], reset: [], rows, claims: rows.map(() => 0) };
}

/** The statements that a change is written by, for these rows. */
function stepsOf({ layout, edit }: KeyChange, rows: readonly Cells[]): Step[] {
  const claimed = { rows, claims: rows.map(() => 0) };
  if (edit.kind === 'log') return shapedSteps(layout, 'append', [], claimed);
  const isList = layout.childKey && edit.rows;
  if (edit.kind === 'delete' || !rows.length) return [deleteStep(layout, rows)];
  return shapedSteps(
    layout,
    layout.childKey && !isList ? 'update' : 'put',
    isList ? layout.childKey : layout.key,
    claimed,
  );
}

function requestOf(layout: TableLayout, steps: readonly Step[]): WriteRequest {
  return { writes: [{ layout, outcomes: [], settled: true, steps, bytes: 0 }], checks: [] };
}
