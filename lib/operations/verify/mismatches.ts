import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../../event/collections.js';
import { digest } from '../../event/digest.js';
import type { Temporal } from '../../event/temporal.js';
import { field, type Struct } from '../../event/value.js';
import type { WAEvent } from '../../event/wa-event.js';
import { pick } from '../../sinks/sql/write/edit.js';
import { compare, comparedColumns, type RowDifference } from './compare.js';
import { isNewerThan, type Repairs } from './repair.js';
import type { LedgerView, Replica } from './replica.js';
import { addDifference, addReason, rowsIn } from './report.js';
import type { VerifiedSource } from './source.js';

const MAX_SUSPECTS = 50_000;
const MAX_LOOKS = 3;

/** How a row that differed stood at the last look. */
interface Suspect {
  readonly sourceKey: Struct;
  /** A digest of what the source held. */
  readonly print: string;
  readonly newest: string | undefined;
  /** The replica has taken a change of it since it was first suspected. */
  readonly hasMoved: boolean;
}

export interface VerifyContext {
  readonly truth: VerifiedSource;
  /** How long a change may take to reach the replica, in milliseconds. */
  readonly wait: number;
  readonly repairs?: Repairs;
}

export async function waitSince(time: number, { wait }: VerifyContext): Promise<void> {
  await sleep(Math.max(time + wait - Date.now(), 0));
}

/** Source rows that the replica lacks or holds wrongly. One is blamed once it has stood still and still differs. */
export class Mismatches {
  #open = new Map<Replica, Map<string, Suspect>>();
  #lastSeen = 0;

  constructor(readonly inquiry: VerifyContext) {}

  async add(replica: Replica, findings: readonly RowDifference[]): Promise<void> {
    if (findings.length === 0) return;
    const ledger = await replica.readLedger(findings.map(({ unit }) => unit.edit.key));
    const { asOf } = this.inquiry.truth;
    if (asOf) return this.#judgeByExport(replica, findings, ledger, asOf);
    for (const finding of findings) this.#keep(replica, finding, ledger, false);
    if (sum(this.#open.values(), (suspects) => suspects.size) >= MAX_SUSPECTS) await this.settle();
  }

  async settle(): Promise<void> {
    for (let look = 1; this.#open.size > 0; look++) {
      await waitSince(this.#lastSeen, this.inquiry);
      const open = this.#open;
      this.#open = new Map();
      // The ledger is read before the source, so that a repair never outranks a change that it has not seen.
      const cases = [];
      for (const [replica, suspects] of open) {
        cases.push({ replica, suspects, ledger: await replica.readLedger([...suspects.keys()]) });
      }
      const keys = cases.flatMap(({ suspects }) => Array.from(suspects.values(), (each) => each.sourceKey));
      for await (const events of this.inquiry.truth.read(keys)) {
        for (const { replica, suspects, ledger } of cases) {
          await this.#lookAgain(replica, events, suspects, ledger, look === MAX_LOOKS);
        }
      }
      // These have left the source since.
      for (const { replica, suspects } of cases) replica.report.changing += suspects.size;
    }
  }

  async #lookAgain(
    replica: Replica,
    events: readonly WAEvent[],
    suspects: Map<string, Suspect>,
    ledger: LedgerView,
    isLastLook: boolean,
  ): Promise<void> {
    const expected = (await replica.expect(events)).expected.filter(({ unit }) =>
      suspects.has(unit.edit.key),
    );
    const wrong: RowDifference[] = [];
    for (const finding of await compare(replica, expected)) {
      const { key } = finding.unit.edit;
      const before = suspects.get(key) as Suspect;
      const hasMoved = before.newest !== ledger.entries.get(key)?.newest;
      const stoodStill = !hasMoved && before.print === printOf(replica, finding);
      // A row that keeps changing while none of its changes arrive is wrong too.
      if (stoodStill || (isLastLook && !hasMoved && !before.hasMoved)) wrong.push(finding);
      else if (isLastLook) replica.report.changing += rowsIn(finding);
      else this.#keep(replica, finding, ledger, hasMoved || before.hasMoved);
    }
    for (const { unit } of expected) suspects.delete(unit.edit.key);
    await this.#convict(replica, wrong, ledger);
  }

  /** An export cannot be asked again, so the ledger tells which rows have changed since. */
  async #judgeByExport(
    replica: Replica,
    findings: readonly RowDifference[],
    ledger: LedgerView,
    asOf: Temporal,
  ) {
    const { report, layout } = replica;
    const wrong: RowDifference[] = [];
    for (const finding of findings) {
      const entry = ledger.entries.get(finding.unit.edit.key);
      if (!isNewerThan(entry, asOf)) wrong.push(finding);
      else if (finding.isAbsent && entry?.state !== 'd' && !layout.childKey && !replica.marks.length) {
        addDifference(report, finding, replica.keyOf(finding.change.row));
        addReason(report, 'the missing row has changed since the export; repair from the table itself');
      } else report.changing += rowsIn(finding);
    }
    await this.#convict(replica, wrong, ledger);
  }

  async #convict(replica: Replica, findings: readonly RowDifference[], ledger: LedgerView): Promise<void> {
    for (const finding of findings) addDifference(replica.report, finding, replica.keyOf(finding.change.row));
    await this.inquiry.repairs?.rewrite(replica, findings, ledger);
  }

  #keep(replica: Replica, finding: RowDifference, ledger: LedgerView, hasMoved: boolean): void {
    const { table, image } = finding.change.event;
    const { key } = finding.unit.edit;
    const sourceKey = Object.fromEntries((table.key ?? []).map((name) => [name, field(image, name) ?? null]));
    const suspect = {
      sourceKey,
      print: printOf(replica, finding),
      newest: ledger.entries.get(key)?.newest,
      hasMoved,
    };
    this.#open.set(replica, (this.#open.get(replica) ?? new Map()).set(key, suspect));
    this.#lastSeen = Date.now();
  }
}

function printOf({ binding }: Replica, { unit: { edit } }: RowDifference): string {
  const columns = comparedColumns(binding);
  return digest(JSON.stringify((edit.rows ?? [edit.cells]).map((cells) => pick(cells, columns))));
}
