import { groupBy } from '../../event/collections.js';
import { digest } from '../../event/digest.js';
import { unlessBad } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import { snapshotOffset } from '../../event/position.js';
import type { Temporal } from '../../event/temporal.js';
import { WAEvent } from '../../event/wa-event.js';
import { mergesSources } from '../../mapping/route.js';
import { Identities } from '../../mapping/row-change.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import type { Mapping } from '../../mapping/settings.js';
import { retrying } from '../../sinks/sql/failure.js';
import { rowIndexesOf, sourceRowsOf } from '../../sinks/sql/read/rows.js';
import { CellWriter } from '../../sinks/sql/target/cells.js';
import { mayWrite } from '../../sinks/sql/target/frozen.js';
import { ReplicaChanges } from '../../sinks/sql/target/key-changes.js';
import { keysInTable } from '../../sinks/sql/target/truncate.js';
import type { Cells } from '../../sinks/state/change.js';
import type { Entry } from '../../sinks/state/entry.js';
import { isGone } from '../../sinks/state/entry.js';
import { mayBeOfTable, tableOrigin } from '../../sinks/state/owner.js';
import { interleave } from '../../sources/source.js';
import { DigestSet } from './digest-set.js';
import type { VerifyContext } from './mismatches.js';
import { asRepair, isNewerThan, type Repair, repairPosition } from './repair.js';
import type { Expected, LedgerView, Replica } from './replica.js';
import { addReason } from './report.js';

/** A key that the table holds. */
interface StoredKey {
  readonly row: MappedRow;
  readonly cells: Cells;
  /** A digest of the key as the table holds it. */
  readonly name: string;
  /** Why no write can name the row, if none can. */
  readonly flaw?: string;
}

/** The rows under one key that no source row has accounted for. */
interface ExtraRow extends StoredKey {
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
  /** What the ledger held for each remaining key at the first look. */
  #noted: DigestSet | undefined;

  readonly #unclaimed = new DigestSet();
  /** Resolves once the table's keys have been read. Source rows may be claimed before that. */
  readonly listed: Promise<unknown>;

  constructor(
    readonly replica: Replica,
    stop: AbortSignal,
  ) {
    async function* names() {
      for await (const page of storedKeys(replica)) {
        stop.throwIfAborted();
        yield page.map(({ name }) => name);
      }
    }
    this.listed = this.#unclaimed.fill(names());
    this.listed.catch(() => {});
  }

  get areLeft(): boolean {
    return this.#unclaimed.size > 0 && this.#noted?.size !== 0;
  }

  /** `claimant` may be any mapping that writes this table under the same key. */
  async claim(claimant: Replica, expected: readonly Expected[]): Promise<void> {
    const { database, hasLedger, binding } = claimant;
    const index = binding.keyedRowIndex;
    if (index === undefined) {
      this.#unclaimed.delete(expected.map(({ edit }) => edit.key));
    } else if (hasLedger) {
      const sourceRows = expected.map(({ edit }) => edit.cells[index] as string);
      const numbers = await retrying(() => rowIndexesOf(database, sourceRows));
      const writer = new CellWriter(binding);
      this.#unclaimed.delete(
        expected.flatMap(({ change, edit }, place) =>
          numbers[place] ? writer.digest(change.row, edit.cells.with(index, numbers[place])) : [],
        ),
      );
    }
  }

  /** Notes where each extra row stands in the ledger. False if one was written from another source table. */
  async noteLedger(): Promise<boolean> {
    const table = tableOrigin(this.replica.source);
    // After a restart, the same rows may come from a table of another name.
    const isOurs = ({ origin }: Entry) =>
      this.replica.binding.restarts.length > 0 || mayBeOfTable(origin, table);
    let areOurs = true;
    async function* ledgerDigests(pages: AsyncIterable<[ExtraRow[], LedgerView]>) {
      for await (const [extraRows, ledger] of pages) {
        areOurs &&= [...ledger.entries.values()].every(isOurs);
        yield extraRows.map((extraRow) => ledgerDigestOf(extraRow, ledger));
      }
    }
    this.#noted = await new DigestSet().fill(ledgerDigests(this.#pages()));
    return areOurs;
  }

  /** Reports what remains. The source lacked these rows at `time`, which is after `noteLedger`. */
  async report(time: Temporal, { source: { asOf }, repairs }: VerifyContext): Promise<void> {
    const { replica } = this;
    for await (const [extraRows, ledger] of this.#pages()) {
      const removable: ExtraRow[] = [];
      for (const extraRow of extraRows) {
        const entry = ledger.entries.get(extraRow.key);
        const isNewer = asOf && isNewerThan(entry, asOf) && !isGone(entry as Entry);
        if (isNewer || !this.#noted?.has(ledgerDigestOf(extraRow, ledger))) {
          replica.report.changing += extraRow.rows;
          continue;
        }
        replica.note({ missing: 0, extra: extraRow.rows, different: 0, columns: [] }, extraRow.row);
        if (extraRow.flaw) addReason(replica.report, extraRow.flaw, extraRow.rows);
        else removable.push(extraRow);
      }
      await repairs?.write(this.#removals(removable, ledger, time));
    }
  }

  #removals(extraRows: readonly ExtraRow[], ledger: LedgerView, time: Temporal): Repair[] {
    const { replica } = this;
    const { binding, mapping, source: table } = replica;
    const offset = snapshotOffset(time.toEpoch('microseconds'));
    const event = new WAEvent({ table, op: 'delete', image: {}, offset, time });
    const own = new Identities(mapping, undefined).positionOf(event);
    const changes = new ReplicaChanges(binding, { table });
    // A row whose number was never allotted is found by the number itself.
    const columns = binding.columns.map((column) => ({ ...column, isRowIndex: false }));
    return extraRows.map(({ key, row, cells, rows, isUnnumbered }) => {
      const cause = { event, id: () => event.id, position: repairPosition(ledger, key, own, time) };
      const removal = changes.removalOf(cause, row, cells);
      const layout = isUnnumbered ? { ...binding, columns } : removal.layout;
      return asRepair({ ...removal, layout }, replica, rows);
    });
  }

  async *#pages(): AsyncIterable<[ExtraRow[], LedgerView]> {
    const { replica } = this;
    for await (const page of storedKeys(replica)) {
      const unclaimed = page.filter(({ name }) => this.#unclaimed.has(name));
      if (unclaimed.length === 0) continue;
      const extraRows = await this.#inLedgerTerms([...groupBy(unclaimed, ({ name }) => name).values()]);
      yield [extraRows, await replica.readLedger(extraRows.map(({ key }) => key))];
    }
  }

  /** The ledger knows a row by the source row that its index was given to. */
  async #inLedgerTerms(groups: readonly StoredKey[][]): Promise<ExtraRow[]> {
    const { database, hasLedger, binding } = this.replica;
    const index = binding.keyedRowIndex;
    const extraRows = groups.map((group) => {
      const held = group[0] as StoredKey;
      return { ...held, rows: group.length, key: held.name, isUnnumbered: index !== undefined };
    });
    if (index === undefined || !hasLedger) return extraRows;
    const numbers = extraRows.map(({ cells }) => String(cells[index] ?? 0));
    const sourceRows = await retrying(() => sourceRowsOf(database, binding.target.tag, numbers));
    const writer = new CellWriter(binding);
    return extraRows.map((extraRow, place) => {
      if (extraRow.flaw || !sourceRows[place]) return extraRow;
      const cells = extraRow.cells.with(index, sourceRows[place]);
      return { ...extraRow, cells, key: writer.digest(extraRow.row, cells), isUnnumbered: false };
    });
  }
}

function ledgerDigestOf({ name, key }: ExtraRow, { entries, truncatedTo }: LedgerView): string {
  return digest(`${name} ${entries.get(key)?.newest ?? ''} ${truncatedTo}`);
}

/** The key of each row that is not marked as deleted, a page at a time. */
async function* storedKeys(replica: Replica): AsyncIterable<StoredKey[]> {
  const { database, binding, marks } = replica;
  const index = binding.keyedRowIndex;
  const writer = new CellWriter(binding);
  function storedKeyOf(row: MappedRow): StoredKey {
    const cells = writer.key(row);
    if (index !== undefined) cells[index] = row[index] == null ? undefined : toText(row[index]);
    const name = unlessBad(() => writer.digest(row, cells));
    if (name) return { row, cells, name };
    const flaw = 'the extra row has no whole key to delete it by; delete it by hand';
    return { row, cells, name: digest(JSON.stringify(cells)), flaw };
  }
  for await (const rows of interleave([keysInTable(database, binding, [...binding.key, ...marks])], 1)) {
    yield rows.filter((row) => !replica.isMarkedDeleted(row)).map(storedKeyOf);
  }
}

/**
 * Why a row that the source lacks may still belong in this table, if it may. `peers` are the
 * mappings that are verified together, whose rows are accounted for.
 */
export function whyRowsMayBelong(
  { mapping, binding }: Replica,
  peers: readonly Mapping[],
  mappings: readonly Mapping[],
): string | undefined {
  if (mapping.onExpire === 'ignore') return 'onExpire: ignore keeps rows that the source has dropped';
  if (mergesSources(mapping)) return `the other tables of "${mapping.source}" share the target`;
  const { projection, key } = binding;
  const fromMetadata = [...projection.reading('table'), ...projection.reading('change')];
  if (fromMetadata.some((index) => key.includes(index)))
    return "the key names the row's source table, so others may share the target";

  const other = mappings.find(
    (each) => !peers.some(({ name }) => name === each.name) && mayWrite(each, binding.target),
  );
  return other && `mapping "${other.name}" writes to the same table`;
}
