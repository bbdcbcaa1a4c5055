import { groupBy } from '../../event/collections.js';
import { messageOf } from '../../event/errors.js';
import { compare, isBefore } from '../../event/order.js';
import { type Position, snapshotOffset } from '../../event/position.js';
import type { Temporal } from '../../event/temporal.js';
import type { KeyChange } from '../../sinks/sql/write/edit.js';
import { writeChanges } from '../../sinks/sql/write/write.js';
import type { Cells } from '../../sinks/state/change.js';
import type { Entry } from '../../sinks/state/entry.js';
import { ANY_OWNER } from '../../sinks/state/owner.js';
import type { RowDifference } from './compare.js';
import type { LedgerView, Replica } from './replica.js';
import { addReason, rowsIn } from './report.js';

const MAX_DEFERRED = 50_000;
/** How a snapshot's position ends, and so a repair's: `snapshotOffset` of a time between 2001 and 2286. */
const READ_AT = /000g(\d{16})$/;

/** A change that mends `rowCount` rows. */
export type Repair = KeyChange & { readonly replica: Replica; readonly rowCount: number };

/** Whether the ledger knows of a change that a source read at `time` may not show. */
export function isNewerThan(entry: Entry | undefined, time: Temporal): boolean {
  if (!entry?.newest) return false;
  const readAt = READ_AT.exec(entry.newest)?.[1];
  if (readAt) return BigInt(readAt) > time.toEpoch('microseconds');
  return entry.committedAt === 0 || entry.committedAt >= time.seconds;
}

/**
 * Just after all that the ledger held for a key before the source was read at `time`, and so below
 * any change that has come since. `own` is the position of a snapshot of that time.
 */
export function repairPosition(ledger: LedgerView, key: string, own: Position, time: Temporal): Position {
  const floor = highest(ledger.entries.get(key)?.newest ?? '', ledger.truncatedTo);
  if (isBefore(floor, own)) return own;
  // An earlier repair's ending is replaced, or positions would grow with each.
  return highest(floor, floor.replace(READ_AT, '') + snapshotOffset(time.toEpoch('microseconds')));
}

const highest = (...positions: Position[]) => positions.sort(compare).at(-1) as Position;

/** A repair mends a row whichever source row wrote it, and whatever the filter last made of it. */
export function asRepair(change: KeyChange, replica: Replica, rowCount: number): Repair {
  const lookup = change.lookup && { ...change.lookup, isCertain: true };
  return { ...change, owner: ANY_OWNER, lookup, replica, rowCount };
}

/** Writes repairs as ordinary changes, so that the ordinary guard lets any newer change beat them. */
export class Repairs {
  /** Refused for now, such as a row whose unique value an extra row still holds. */
  #deferred: Repair[] = [];

  /** `ledger` must be from before the differences' rows were read. */
  async rewrite(replica: Replica, differences: readonly RowDifference[], ledger: LedgerView): Promise<void> {
    const aboutTheChange = replica.binding.projection.reading('change');
    const repairs = differences.map((difference): Repair => {
      const { change, edit, isAbsent } = difference;
      const position = repairPosition(ledger, edit.key, change.position, change.event.time as Temporal);
      const positionIndex = replica.binding.ownIndex('position');
      // A row read from its table cannot say what its last change was, so those columns keep their values.
      const mended = (cells: Cells) =>
        cells.map((cell, index) =>
          index === positionIndex ? position : !isAbsent && aboutTheChange.includes(index) ? undefined : cell,
        );
      const cells = edit.rows ? edit.cells : mended(edit.cells);
      const repair = { ...difference, edit: { ...edit, position, cells, rows: edit.rows?.map(mended) } };
      return asRepair(repair, replica, rowsIn(difference));
    });
    await this.write(repairs);
  }

  async write(repairs: readonly Repair[], isLastTry = false): Promise<void> {
    for (const [replica, own] of groupBy(repairs, (repair) => repair.replica)) {
      const { refusals } = await replica.targets.retrying(async (timeouts) => {
        const { target, erasures, binding } = await replica.reopen();
        const isErased = ({ event }: Repair) =>
          erasures.of(event.table)?.covering(event, binding.projection.tokenise);
        const current = own.filter(
          (each) => !isBefore(each.edit.position, target.truncate?.position ?? '') && !isErased(each),
        );
        const written = await writeChanges(replica.database, current, { targets: [target], timeouts });
        replica.targets.update(target);
        return written;
      });
      const refused = new Map(refusals.map((refusal) => [refusal.change, refusal]));
      for (const repair of own) {
        const refusal = refused.get(repair);
        if (!refusal) replica.report.repaired += repair.rowCount;
        else if (refusal.waiting && !isLastTry && this.#deferred.length < MAX_DEFERRED)
          this.#deferred.push(repair);
        else addReason(replica.report, messageOf(refusal.reason), repair.rowCount);
      }
    }
  }

  /** Tries the deferred ones again, for as long as some get through. */
  async finish(): Promise<void> {
    for (let before = Number.POSITIVE_INFINITY; this.#deferred.length > 0; ) {
      const repairs = this.#deferred;
      this.#deferred = [];
      await this.write(repairs, repairs.length === before);
      before = repairs.length;
    }
  }
}
