import { groupBy } from '../../event/collections.js';
import { type Position, snapshotOffset } from '../../event/position.js';
import type { Temporal } from '../../event/temporal.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { Entry } from '../../sinks/sql/bookkeeping/ledger.js';
import { meaningOf, retrying } from '../../sinks/sql/failure.js';
import type { KeyChange, Refusal } from '../../sinks/sql/write/edit.js';
import { fitsRequest, ROW_TOO_LARGE } from '../../sinks/sql/write/request-size.js';
import { writeChanges } from '../../sinks/sql/write/write.js';
import type { RowDifference } from './compare.js';
import type { LedgerView, Replica } from './replica.js';
import { addReason, rowsIn } from './report.js';

const MAX_REREADS = 5;
const MAX_DEFERRED = 50_000;
/** How a snapshot's position ends, and so a repair's: `snapshotOffset` of a time between 2001 and 2286. */
const READ_AT = /000g(\d{16})$/;

/** A write that mends `rows` rows. */
export interface Repair {
  readonly replica: Replica;
  readonly unit: KeyChange;
  readonly rows: number;
}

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
  if (own > floor) return own;
  // An earlier repair's ending is replaced, or positions would grow with each.
  return highest(floor, floor.replace(READ_AT, '') + snapshotOffset(time.toEpoch('microseconds')));
}

const highest = (...positions: Position[]) => positions.sort().at(-1) as Position;

/** The entry keeps its commit time and origin, which later changes are checked against. */
export function inheriting(unit: KeyChange, { entries }: LedgerView): KeyChange {
  const { committedAt = 0, origin = 0 } = entries.get(unit.edit.key) ?? {};
  return { ...unit, committedAt, origin };
}

/** Writes repairs as ordinary units, so that the ordinary guard lets any newer change beat them. */
export class Repairs {
  /** Refused for now, such as a row whose unique value an extra row still holds. */
  #deferred: Repair[] = [];

  /** `ledger` must be from before the findings' rows were read. */
  async rewrite(replica: Replica, findings: readonly RowDifference[], ledger: LedgerView): Promise<void> {
    const maker = replica.unitMaker();
    const mends = findings.flatMap((finding): Repair[] => {
      const { change } = finding;
      const { event, op, row, children } = change;
      const position = repairPosition(ledger, finding.unit.edit.key, change.position, event.time as Temporal);
      const ids: Pick<RowChange, 'id' | 'sourceKey'> = {
        id: () => change.id(),
        sourceKey: () => change.sourceKey(),
      };
      const unit = maker.unitOf({ event, op, row, children, position, ...ids });
      return typeof unit === 'object'
        ? [{ replica, unit: inheriting(unit, ledger), rows: rowsIn(finding) }]
        : [];
    });
    await this.write(mends);
  }

  async write(mends: readonly Repair[], isLastTry = false): Promise<void> {
    for (const [replica, own] of groupBy(mends, (mend) => mend.replica)) {
      const units = own.map(({ unit }) => unit).filter(({ edit }) => fitsRequest(edit));
      const refusals = new Map((await commit(replica, units)).map((refusal) => [refusal.unit, refusal]));
      for (const mend of own) {
        const refusal = fitsRequest(mend.unit.edit) ? refusals.get(mend.unit) : TOO_LARGE;
        if (!refusal) replica.report.repaired += mend.rows;
        else if (refusal.waiting && !isLastTry && this.#deferred.length < MAX_DEFERRED)
          this.#deferred.push(mend);
        else addReason(replica.report, refusal.reason, mend.rows);
      }
    }
  }

  /** Tries the deferred ones again, for as long as some get through. */
  async finish(): Promise<void> {
    for (let before = Number.POSITIVE_INFINITY; this.#deferred.length > 0; ) {
      const mends = this.#deferred;
      this.#deferred = [];
      await this.write(mends, mends.length === before);
      before = mends.length;
    }
  }
}

const TOO_LARGE = {
  reason: ROW_TOO_LARGE,
  waiting: false,
};

function commit(replica: Replica, units: readonly KeyChange[]): Promise<readonly Refusal[]> {
  return retrying(async (timeouts) => {
    for (let rereads = 0; ; rereads++) {
      const target = await replica.refresh();
      const current = units.filter(({ edit }) => edit.position >= target.truncatedTo);
      const options = { targets: [target], timeouts, deadline: Number.POSITIVE_INFINITY };
      try {
        return (await writeChanges(replica.database, current, options)).refusals;
      } catch (error) {
        if (meaningOf(error) !== 'outdated' || rereads >= MAX_REREADS) throw error;
      }
    }
  });
}
