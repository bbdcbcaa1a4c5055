import { groupBy } from '../../event/collections.js';
import { digest } from '../../event/digest.js';
import { toText } from '../../event/json.js';
import { snapshotOffset } from '../../event/position.js';
import type { Temporal } from '../../event/temporal.js';
import { WAEvent } from '../../event/wa-event.js';
import { Identities } from '../../mapping/identity.js';
import type { MappedRow } from '../../mapping/row-change.js';
import { retrying } from '../../sinks/sql/failure.js';
import { CellWriter } from '../../sinks/sql/target/cells.js';
import { keysInTable } from '../../sinks/sql/target/truncate.js';
import type { Cells } from '../../sinks/sql/write/edit.js';
import { DigestSet } from './digest-set.js';
import type { VerifyContext } from './mismatches.js';
import { rowIndexesOf, sourceRowsOf } from './queries.js';
import { inheriting, isNewerThan, type Repair, repairPosition } from './repair.js';
import { type Expected, type LedgerView, type Replica, reasonOf } from './replica.js';
import { addDifference, addReason } from './report.js';

/** A key that the table holds. */
interface Held {
  readonly row: MappedRow;
  readonly cells: Cells;
  /** A digest of the key as the table holds it. */
  readonly name: string;
  /** Why no write can name the row, if none can. */
  readonly flaw?: string;
}

/** The rows under one key that no source row has accounted for. */
interface Stray extends Held {
  readonly rows: number;
  /** The ledger's key. It differs from `name` only for a row index. */
  readonly key: string;
  /** The key holds a row index that was never allotted. */
  readonly isUnnumbered: boolean;
}

/**
 * The keys that a table held before the source was read. Source rows cross them off, and a row that
 * remains is extra once the source has lacked it twice, with no change to it in between.
 */
export class ExtraRows {
  #marked: DigestSet | undefined;

  private constructor(
    readonly replica: Replica,
    private readonly unclaimed: DigestSet,
  ) {}

  static async of(replica: Replica): Promise<ExtraRows> {
    async function* names() {
      for await (const page of keysHeld(replica)) yield page.map(({ name }) => name);
    }
    return new ExtraRows(replica, await DigestSet.of(names()));
  }

  get areLeft(): boolean {
    return this.unclaimed.size > 0 && this.#marked?.size !== 0;
  }

  /** `claimant` may be any mapping that writes this table under the same key. */
  async claim(claimant: Replica, expected: readonly Expected[]): Promise<void> {
    const { keyedRowIndex: index, database, hasLedger, binding, layout } = claimant;
    if (index === undefined) {
      for (const { unit } of expected) this.unclaimed.delete(unit.edit.key);
    } else if (hasLedger) {
      const sourceRows = expected.map(({ unit }) => unit.edit.cells[index] as string);
      const numbers = await retrying(() => rowIndexesOf(database, sourceRows));
      const writer = new CellWriter(binding, layout.target);
      for (const [place, { change, unit }] of expected.entries()) {
        const number = numbers[place];
        if (number)
          this.unclaimed.delete(writer.digest(change.row, unit.edit.cells.with(index, number), layout.key));
      }
    }
  }

  /** Notes where each stray stands in the ledger. False if one was written from another source table. */
  async mark(): Promise<boolean> {
    const { origin } = this.replica.unitMaker();
    let areOurs = true;
    async function* standings(pages: AsyncIterable<[Stray[], LedgerView]>) {
      for await (const [strays, ledger] of pages) {
        for (const entry of ledger.entries.values())
          areOurs &&= !origin || [0, origin].includes(entry.origin);
        yield strays.map((stray) => standingOf(stray, ledger));
      }
    }
    this.#marked = await DigestSet.of(standings(this.#pages()));
    return areOurs;
  }

  /** Blames what remains. The source lacked these rows at `time`, which is after they were marked. */
  async convict(time: Temporal, { truth: { asOf }, repairs }: VerifyContext): Promise<void> {
    const { replica } = this;
    for await (const [strays, ledger] of this.#pages()) {
      const removable: Stray[] = [];
      for (const stray of strays) {
        const entry = ledger.entries.get(stray.key);
        const isNewer = asOf && isNewerThan(entry, asOf) && entry?.state !== 'd';
        if (isNewer || !this.#marked?.has(standingOf(stray, ledger))) {
          replica.report.changing += stray.rows;
          continue;
        }
        addDifference(
          replica.report,
          { missing: 0, extra: stray.rows, different: 0, columns: [] },
          replica.keyOf(stray.row),
        );
        if (stray.flaw) addReason(replica.report, stray.flaw, stray.rows);
        else removable.push(stray);
      }
      await repairs?.write(this.#removals(removable, ledger, time));
    }
  }

  #deletion(time: Temporal) {
    const { source: table, mapping } = this.replica;
    const offset = snapshotOffset(time.toEpoch('microseconds'));
    const event = new WAEvent({ table, op: 'delete', image: {}, offset, time });
    return { event, position: new Identities(mapping, undefined).positionOf(event), id: () => event.id };
  }

  #removals(strays: readonly Stray[], ledger: LedgerView, time: Temporal): Repair[] {
    const { replica } = this;
    const { layout } = replica;
    const deletion = this.#deletion(time);
    const byLedger = replica.unitMaker(layout);
    const columns = layout.columns.map((column) => ({ ...column, isRowIndex: false }));
    const byNumber = replica.unitMaker({ ...layout, columns });
    return strays.map(({ key, row, cells, rows, isUnnumbered }) => {
      const maker = isUnnumbered ? byNumber : byLedger;
      const cause = { ...deletion, position: repairPosition(ledger, key, deletion.position, time) };
      return { replica, rows, unit: inheriting(maker.unit(cause, maker.removal(cause, row, cells)), ledger) };
    });
  }

  async *#pages(): AsyncIterable<[Stray[], LedgerView]> {
    const { replica } = this;
    for await (const page of keysHeld(replica)) {
      const unclaimed = page.filter(({ name }) => this.unclaimed.has(name));
      if (unclaimed.length === 0) continue;
      const strays = await this.#inLedgerTerms([...groupBy(unclaimed, ({ name }) => name).values()]);
      yield [strays, await replica.readLedger(strays.map(({ key }) => key))];
    }
  }

  /** The ledger knows a row by the source row that its index was given to. */
  async #inLedgerTerms(groups: readonly Held[][]): Promise<Stray[]> {
    const { keyedRowIndex: index, database, hasLedger, binding, layout } = this.replica;
    const strays = groups.map((group) => {
      const held = group[0] as Held;
      return { ...held, rows: group.length, key: held.name, isUnnumbered: index !== undefined };
    });
    if (index === undefined || !hasLedger) return strays;
    const numbers = strays.map(({ cells }) => String(cells[index] ?? 0));
    const sourceRows = await retrying(() => sourceRowsOf(database, layout.target, numbers));
    const writer = new CellWriter(binding, layout.target);
    return strays.map((stray, place) => {
      if (stray.flaw || !sourceRows[place]) return stray;
      const cells = stray.cells.with(index, sourceRows[place]);
      return { ...stray, cells, key: writer.digest(stray.row, cells, layout.key), isUnnumbered: false };
    });
  }
}

function standingOf({ name, key }: Stray, { entries, truncatedTo }: LedgerView): string {
  return digest(`${name} ${entries.get(key)?.newest ?? ''} ${truncatedTo}`);
}

/** The key of each row that is not marked as deleted, a page at a time. */
async function* keysHeld(replica: Replica): AsyncIterable<Held[]> {
  const { database, binding, layout, marks, keyedRowIndex: index } = replica;
  const writer = new CellWriter(binding, layout.target);
  const key = layout.target.key ?? binding.rowKey.map((each) => binding.columns[each]?.name as string);
  const ordered = { ...layout, target: { ...layout.target, key } };
  function heldOf(row: MappedRow): Held {
    const cells = writer.key(row);
    if (index !== undefined) cells[index] = row[index] == null ? undefined : toText(row[index]);
    try {
      return { row, cells, name: writer.digest(row, cells, layout.key) };
    } catch (error) {
      reasonOf(error);
      const flaw = 'the extra row has no whole key to delete it by; delete it by hand';
      return { row, cells, name: digest(JSON.stringify(cells)), flaw };
    }
  }
  for await (const rows of keysInTable(database, ordered, [...layout.key, ...marks])) {
    yield rows.filter((row) => !replica.isMarkedDeleted(row)).map(heldOf);
  }
}
