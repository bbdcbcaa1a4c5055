import type { Diagnosis } from '../../../event/errors.js';
import { BadRecord, throwAny, within } from '../../../event/errors.js';
import { field } from '../../../event/value.js';
import type { WAEvent } from '../../../event/wa-event.js';
import type { ChangeTarget, Tally } from '../../../mapping/map-routes.js';
import { laterTruncate, mapRoutes } from '../../../mapping/map-routes.js';
import type { RowChange } from '../../../mapping/row-change.js';
import type { MappedRow } from '../../../mapping/row-reader.js';
import type { Target } from '../table.js';
import { withFilled } from '../table.js';
import type { KeyChange } from '../write/edit.js';
import { joinHalves } from '../write/halves.js';
import { measure } from '../write/plan.js';
import { CellWriter } from './cells.js';
import { isRequired, unfilledColumns } from './columns.js';
import { logChange, ReplicaChanges } from './key-changes.js';
import type { OpenTarget } from './targets.js';
import { checkTruncatable } from './truncate.js';

/** So many rows lacking a column that no row has ever had point to a misspelt name, not to bad rows. */
const TOO_MANY_TO_BE_BAD = 20;

/** What some routes come to for their tables, worked out without a call to the database. */
export class SqlBatch {
  readonly changes: KeyChange[] = [];
  readonly truncates: { readonly opened: OpenTarget; readonly change: RowChange }[] = [];
  /** By tag, as they will stand once the batch is written. */
  readonly targets: Map<string, Target>;
  /** `applied` counts what is to be sent, of which the database may find some stale or refuse it. */
  readonly tally: Tally;
  readonly #checks: (() => Diagnosis[])[] = [];

  /** Throws when no record could be written, so that the stream is held and not quarantined. */
  static of(opened: readonly OpenTarget[], keepsRows = false): SqlBatch {
    let batch = new SqlBatch(opened, keepsRows);
    // Rows that lack a column which their neighbours are the first to fill must get null in it.
    const filled = opened.map((each) => ({ ...each, target: batch.targets.get(each.target.tag) as Target }));
    if (filled.some(({ target }, place) => target.filled !== opened[place]?.target.filled)) {
      batch = new SqlBatch(filled, keepsRows);
    }
    throwAny(batch.#checks.flatMap((check) => check()));
    return batch;
  }

  /** The change that each of `changes` was made from, if asked for. Keeping them costs the handlers time. */
  readonly rows: RowChange[] = [];

  private constructor(
    opened: readonly OpenTarget[],
    private readonly keepsRows: boolean,
  ) {
    this.targets = new Map(opened.map(({ target }) => [target.tag, target]));
    this.tally = mapRoutes(opened.map((each) => this.#changeTarget(each)));
    joinHalves(this.changes);
  }

  #changeTarget(opened: OpenTarget): ChangeTarget {
    const {
      route,
      binding,
      refused,
      target: { tag, filled },
    } = opened;
    const current = () => this.targets.get(tag) as Target;
    const writer = new CellWriter(binding, filled);
    const replica = binding.mode === 'log' ? undefined : new ReplicaChanges(binding, route, filled);
    const noteColumns = this.#columnWatcher(opened);
    return {
      route,
      projection: binding.projection,
      filled,
      erasures: opened.erasures,
      lastTruncate: () => replica && current().truncate,
      add: (change) => {
        if (change.op === 'truncate') {
          checkTruncatable(binding, route);
          this.truncates.push({ opened, change });
          this.targets.set(tag, { ...current(), truncate: laterTruncate(current().truncate, change) });
          return 'applied';
        }
        if (refused.size && change.op !== 'delete') checkRefused(change.event, refused);
        noteColumns(change);
        if (change.isTruncated) return 'stale';
        const keyChange = replica ? replica.of(change) : logChange(writer, change);
        if (!keyChange) return 'leftOut';
        measure(keyChange.edit);
        this.changes.push(keyChange);
        if (this.keepsRows) this.rows.push(change);
        return 'applied';
      },
    };
  }

  /** Notes the columns that a change is the first to fill, and counts the rows that lack those still unfilled. */
  #columnWatcher({ route, binding, target }: OpenTarget): (change: RowChange) => void {
    const { fillable, projection, mappedCount, mode } = binding;
    const key = mode === 'log' ? [] : binding.rowKey.map((index) => binding.nameOf(index));
    const unfilled = binding.columns.slice(0, mappedCount).flatMap((column, index) => {
      const { name } = column;
      const matters = fillable.has(index)
        ? !target.filled.has(name)
        : key.includes(name) || isRequired(column);
      const allowed = projection.slots.get(index)?.declared ? TOO_MANY_TO_BE_BAD : 1;
      return matters ? [{ name, index, allowed }] : [];
    });
    this.#checks.push(() =>
      unfilledColumns(
        target,
        key,
        (name) => !unfilled.some((each) => each.name === name && each.allowed <= 0),
      ).map((problem) => within(`mapping "${route.mapping.name}"`, problem)),
    );
    return (change) => {
      const { op, row, children, unchanged } = change;
      for (const column of unfilled) {
        const { name, index } = column;
        const has = (values?: MappedRow) => values?.[index] !== undefined;
        if (fillable.has(index) && (has(row) || children?.some(has) || has(change.before))) {
          this.targets.set(target.tag, withFilled(this.targets.get(target.tag) as Target, [name]));
        } else if (
          op !== 'delete' &&
          children?.length !== 0 &&
          (key.includes(name) || !unchanged?.includes(index))
        ) {
          column.allowed--;
        }
      }
    };
  }
}

function checkRefused({ image }: WAEvent, refused: OpenTarget['refused']): void {
  for (const name in image) {
    const reason = refused.get(name);
    if (reason && field(image, name) !== null) throw new BadRecord(reason);
  }
}
