import { groupBy, slices } from '../../../event/collections.js';
import type { Cells } from '../../state/change.js';
import { byPosition } from '../../state/change.js';
import type { Entry } from '../../state/entry.js';
import { isGone } from '../../state/entry.js';
import { earliestOf, keysLeftBy, onwardMoves } from '../../state/needs.js';
import { outranks } from '../../state/outcome.js';
import type { LockedState } from '../../state/reduction.js';
import { Reduction } from '../../state/reduction.js';
import { adoptEntries } from '../bookkeeping/adopt.js';
import { type LedgerOwner, readEntries } from '../bookkeeping/ledger.js';
import type { Session } from '../database.js';
import { dialectOf } from '../dialects.js';
import { countChildren, findLogged, readCells } from '../read/rows.js';
import { undoesCascade } from './cascades.js';
import type { KeyChange, TableLayout } from './edit.js';
import { formerLedgerOf, keysOf, needsLedger, rowKeysOf } from './edit.js';
import { admitToLog } from './log-admission.js';
import type { Reduced } from './reduced.js';

/** What one layout's changes are reduced against. */
interface Stored extends LockedState {
  /** Of the keys under which format 1 would have logged them, those that it did. */
  readonly logged: ReadonlySet<string>;
}

/** Reads the ledger's entries, each once. In a transaction it locks them first, so they stay as they were read. */
export class Ledger {
  readonly #locked = new Set<string>();
  readonly #entries = new Map<string, Entry | undefined>();
  #owner: LedgerOwner = { tag: '' };

  /** A preview gives no `transaction`. */
  constructor(
    readonly reader: Session,
    readonly transaction?: Session,
  ) {}

  /** Reads all that these changes need of the ledger and the tables. Gives what reduces any of them against that. */
  async load(changes: readonly KeyChange[]): Promise<(some: readonly KeyChange[]) => Reduced[]> {
    this.#owner = { tag: '', formerLedger: formerLedgerOf(changes.map(({ layout }) => layout)) };
    await this.#read(changes.flatMap(rowKeysOf));
    const states = new Map<TableLayout, Stored>();
    for (const [layout, own] of groupBy(changes, (change) => change.layout)) {
      const entries = await this.#readOnward(layout, own);
      const formerKeys = own.flatMap(({ formerKey }) => formerKey ?? []);
      states.set(layout, {
        entries,
        rows: layout.mode === 'log' ? new Map() : await readRowsAtStake(this.reader, layout, own, entries),
        logged: await findLogged(this.reader, layout.target.tag, formerKeys),
      });
    }
    return (some) => reduceAll(some, states);
  }

  /** By their tagged keys, these entries and all others that have been or will be read. */
  async entriesOf(rowKeys: readonly string[]): Promise<LockedState['entries']> {
    await this.#read(rowKeys);
    return { get: (rowKey) => this.#entries.get(rowKey) };
  }

  /** For entries that have been written since they were read; by default, all. */
  forget(rowKeys: readonly string[] = [...this.#entries.keys()]): void {
    for (const rowKey of rowKeys) this.#entries.delete(rowKey);
  }

  async #lock(rowKeys: readonly string[]): Promise<void> {
    const { transaction } = this;
    const fresh = [...new Set(rowKeys)].filter((rowKey) => !this.#locked.has(rowKey)).sort();
    if (!transaction) return;
    await adoptEntries(transaction, this.#owner, fresh);
    for (const some of slices(fresh, KEYS_A_LOCK)) await dialectOf(transaction).lock(transaction, some);
    for (const rowKey of fresh) this.#locked.add(rowKey);
  }

  async #read(rowKeys: readonly string[]): Promise<void> {
    const unread = [...new Set(rowKeys)].filter((rowKey) => !this.#entries.has(rowKey));
    await this.#lock(unread);
    const found = await readEntries(this.reader, this.transaction ? { tag: '' } : this.#owner, unread);
    for (const rowKey of unread) this.#entries.set(rowKey, found.get(rowKey));
  }

  /** The changes' entries, and those of the keys that their rows are known to have gone to since. */
  async #readOnward({ target: { tag } }: TableLayout, changes: readonly KeyChange[]) {
    const earliest = earliestOf(changes);
    const entries = new Map<string, Entry>();
    for (let keys = changes.flatMap(keysOf); keys.length; ) {
      await this.#read(keys.map((key) => tag + key));
      const found = [...new Set(keys)].flatMap((key) => {
        const entry = this.#entries.get(tag + key);
        if (entry) entries.set(key, entry);
        return entry ?? [];
      });
      keys = onwardMoves(found, earliest)
        .map(({ to }) => to)
        .filter((key) => !entries.has(key));
    }
    return entries;
  }
}

const KEYS_A_LOCK = 25_000;

/** For each layout, the first result is for its table's own rows. */
function reduceAll(changes: readonly KeyChange[], states: ReadonlyMap<TableLayout, Stored>): Reduced[] {
  /** What a table's other sources have come to in this batch. */
  const unwritten = new Map<string, Entry>();
  return [...groupBy(changes, (change) => change.layout)].flatMap(([layout, own]) => {
    const { entries, rows, logged } = states.get(layout) as Stored;
    const get = (key: string) => unwritten.get(layout.target.tag + key) ?? entries.get(key);
    const fresh = own.filter(({ formerKey = '' }) => !logged.has(formerKey));
    const reductions = reduceLocked(layout, fresh, {
      entries: { get },
      rows,
      isUnrepeatable: (edit) => undoesCascade(layout, edit),
    });
    for (const { outcomes } of reductions)
      for (const { tag, key, entry, change } of outcomes.values())
        if (change) unwritten.set(tag + key, entry);
    return reductions;
  });
}

function reduceLocked(layout: TableLayout, changes: readonly KeyChange[], locked: LockedState): Reduced[] {
  if (layout.mode === 'replicate') {
    // In source order, an old key's values are taken before a later row can overwrite them.
    return [
      new Reduction(layout, changes.some(needsLedger) ? changes.toSorted(byPosition) : changes, locked),
    ];
  }
  if (!changes.some(({ admission }) => admission)) return [new Reduction(layout, changes)];
  const { admitted, rows } = admitToLog(layout, changes, locked);
  return [new Reduction(layout, admitted), rows];
}

/** For a preview of one layout's changes, which takes no locks. */
export async function reduceStored(
  session: Session,
  changes: readonly KeyChange[],
): Promise<[Reduced, ...Reduced[]]> {
  return (await new Ledger(session).load(changes))(changes) as [Reduced, ...Reduced[]];
}

/** What the table has under the keys that rows may leave, that a snapshot or a replay may refill, or that may be marked as deleted. */
async function readRowsAtStake(
  session: Session,
  layout: TableLayout,
  changes: readonly KeyChange[],
  entries: ReadonlyMap<string, Entry>,
) {
  const { key, childKey, markColumn } = layout;
  const keys = new Map<string, Cells>();
  for (const change of changes) {
    const { edit, event } = change;
    const entry = entries.get(edit.key);
    const mayRefill =
      event.op === 'snapshot' && !childKey && entry && !isGone(entry) && outranks(entry, edit.position);
    const isRepeat = entry?.newest === edit.position && undoesCascade(layout, edit);
    if (mayRefill || isRepeat || (markColumn !== undefined && entry?.newest)) keys.set(edit.key, edit.cells);
    for (const left of keysLeftBy(change, layout, entries)) keys.set(left.key, left.cells);
  }
  const cells = [...keys.values()];
  const wanted = [...new Set(changes.flatMap(({ carries }) => carries?.columns ?? []))].concat(
    markColumn ?? [],
  );
  const stored = childKey
    ? (await countChildren(session, layout, cells)).map((count) => (count ? [] : undefined))
    : await readCells(session, layout, cells, wanted.length ? wanted : key);
  const withKey = (row: Cells, given: Cells) =>
    layout.columns.map((_, index) => (key.includes(index) ? given : row)[index]);
  return new Map(
    [...keys].map(([digest, given], place) => [digest, stored[place] && withKey(stored[place], given)]),
  );
}
