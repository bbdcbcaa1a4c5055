import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../../event/collections.js';
import { digest } from '../../event/digest.js';
import type { Temporal } from '../../event/temporal.js';
import { field, type Struct } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { pick } from '../../sinks/state/change.js';
import type { Entry } from '../../sinks/state/entry.js';
import { isGone } from '../../sinks/state/entry.js';
import { findDifferences, type RowDifference } from './compare.js';
import { isNewerThan, type Repairs } from './repair.js';
import type { LedgerView, Replica } from './replica.js';
import { addReason, rowsIn } from './report.js';
import type { VerifiedSource } from './source.js';

const MAX_PENDING = 50_000;
const MAX_LOOKS = 3;

/** How a row that differed stood at the last look. */
interface PendingMismatch {
  readonly sourceKey: Struct;
  /** A digest of what the source held. */
  readonly sourceDigest: string;
  readonly newest: string | undefined;
  /** The replica has taken a change of it since it was first seen to differ. */
  readonly hasMoved: boolean;
}

export interface VerifyContext {
  readonly source: VerifiedSource;
  /** How long a change may take to reach the replica, in milliseconds. */
  readonly wait: number;
  readonly repairs?: Repairs;
}

export async function waitSince(time: number, { wait }: VerifyContext): Promise<void> {
  await sleep(Math.max(time + wait - Date.now(), 0));
}

/** Source rows that the replica lacks or holds wrongly. One is reported once it has stood still and still differs. */
export class Mismatches {
  #pending = new Map<Replica, Map<string, PendingMismatch>>();
  #lastSeen = 0;

  constructor(readonly context: VerifyContext) {}

  async add(replica: Replica, differences: RowDifference[]): Promise<void> {
    if (differences.length === 0) return;
    const ledger = await replica.readLedger(differences.map(({ edit }) => edit.key));
    const { asOf } = this.context.source;
    if (asOf) return this.#judgeByExport(replica, differences, ledger, asOf);
    for (const difference of differences) this.#keep(replica, difference, ledger, false);
    if (sum(this.#pending.values(), (mismatches) => mismatches.size) >= MAX_PENDING) await this.settle();
  }

  async settle(): Promise<void> {
    for (let look = 1; this.#pending.size > 0; look++) {
      await waitSince(this.#lastSeen, this.context);
      const pending = this.#pending;
      this.#pending = new Map();
      // The ledger is read before the source, so that a repair never outranks a change that it has not seen.
      const cases = [];
      for (const [replica, mismatches] of pending) {
        cases.push({ replica, mismatches, ledger: await replica.readLedger([...mismatches.keys()]) });
      }
      const keys = cases.flatMap(({ mismatches }) =>
        Array.from(mismatches.values(), (each) => each.sourceKey),
      );
      for await (const events of this.context.source.read(keys)) {
        for (const { replica, mismatches, ledger } of cases) {
          await this.#lookAgain(replica, events, mismatches, ledger, look === MAX_LOOKS);
        }
      }
      // These have left the source since.
      for (const { replica, mismatches } of cases) replica.report.changing += mismatches.size;
    }
  }

  async #lookAgain(
    replica: Replica,
    events: readonly WAEvent[],
    mismatches: Map<string, PendingMismatch>,
    ledger: LedgerView,
    isLastLook: boolean,
  ): Promise<void> {
    const expected = (await replica.expect(events)).expected.filter(({ edit }) => mismatches.has(edit.key));
    const wrong: RowDifference[] = [];
    for (const difference of await findDifferences(replica, expected)) {
      const { key } = difference.edit;
      const before = mismatches.get(key) as PendingMismatch;
      const hasMoved = before.newest !== ledger.entries.get(key)?.newest;
      const stoodStill = !hasMoved && before.sourceDigest === digestOfSource(replica, difference);
      // A row that keeps changing while none of its changes arrive is wrong too.
      if (stoodStill || (isLastLook && !hasMoved && !before.hasMoved)) wrong.push(difference);
      else if (isLastLook) replica.report.changing += rowsIn(difference);
      else this.#keep(replica, difference, ledger, hasMoved || before.hasMoved);
    }
    for (const { edit } of expected) mismatches.delete(edit.key);
    await this.#report(replica, wrong, ledger);
  }

  /** An export cannot be asked again, so the ledger tells which rows have changed since. */
  async #judgeByExport(replica: Replica, differences: RowDifference[], ledger: LedgerView, asOf: Temporal) {
    const { report, binding } = replica;
    const wrong: RowDifference[] = [];
    for (const difference of differences) {
      const entry = ledger.entries.get(difference.edit.key);
      if (!isNewerThan(entry, asOf)) wrong.push(difference);
      else if (difference.isAbsent && !isGone(entry as Entry) && !binding.childKey && !replica.marks.length) {
        replica.note(difference, difference.change.row);
        addReason(report, 'the missing row has changed since the export; repair from the table itself');
      } else report.changing += rowsIn(difference);
    }
    await this.#report(replica, wrong, ledger);
  }

  async #report(replica: Replica, differences: readonly RowDifference[], ledger: LedgerView): Promise<void> {
    for (const difference of differences) replica.note(difference, difference.change.row);
    await this.context.repairs?.rewrite(replica, differences, ledger);
  }

  #keep(replica: Replica, difference: RowDifference, ledger: LedgerView, hasMoved: boolean): void {
    const { table, image } = difference.change.event;
    const { key } = difference.edit;
    const sourceKey = Object.fromEntries((table.key ?? []).map((name) => [name, field(image, name) ?? null]));
    const sourceDigest = digestOfSource(replica, difference);
    const mismatch = { sourceKey, sourceDigest, newest: ledger.entries.get(key)?.newest, hasMoved };
    this.#pending.set(replica, (this.#pending.get(replica) ?? new Map()).set(key, mismatch));
    this.#lastSeen = Date.now();
  }
}

function digestOfSource({ compared: columns }: Replica, { edit }: RowDifference): string {
  return digest(JSON.stringify((edit.rows ?? [edit.cells]).map((cells) => pick(cells, columns))));
}
