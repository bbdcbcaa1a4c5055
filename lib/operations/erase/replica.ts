import { digest } from '../../event/digest.js';
import { unlessBad } from '../../event/errors.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import { forgetKeys, lockEntries } from '../../sinks/sql/bookkeeping/forget.js';
import { findOwnEntries, readEntries, shortened } from '../../sinks/sql/bookkeeping/ledger.js';
import { type Database, inTransaction, type Session } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { deleteFound, readFound } from '../../sinks/sql/erase-statements.js';
import { textColumns } from '../../sinks/sql/fragments.js';
import { sourceRowsOf, valuesOf } from '../../sinks/sql/read/rows.js';
import { CellWriter } from '../../sinks/sql/target/cells.js';
import type { OpenTarget } from '../../sinks/sql/target/targets.js';
import type { Cells } from '../../sinks/state/change.js';
import { pick } from '../../sinks/state/change.js';
import type { Entry } from '../../sinks/state/entry.js';
import { isGone } from '../../sinks/state/entry.js';
import { mayBeOfTable, rowOrigin, tableOrigin } from '../../sinks/state/owner.js';
import { type Clue, cluesOf, searchesOf } from './clues.js';
import type { Trace } from './trace.js';

/** A key of the table that a clue leads to. In a child table it is the parent's, and may have many rows. */
interface Candidate {
  readonly clue: Clue;
  /** In the ledger. */
  readonly key: string;
  /** Undefined when the table has no row under it. */
  readonly cells?: Cells;
}

type Verdict = 'erased' | 'later' | 'other' | 'unknown';

export interface Outcome {
  readonly rows: number;
  readonly verdicts: ReadonlySet<Verdict>;
}

/** The ledger's keys for a source row, where it notes which key of the table that row has. */
const rowKeysOf = ({ sourceKeys }: Trace) => sourceKeys.map((each) => digest(`row ${each.digest}`));

/** Finds and removes some source keys' rows in one replicated table. */
export class ReplicaEraser {
  constructor(
    readonly database: Database,
    readonly opened: OpenTarget,
    readonly traces: readonly Trace[],
  ) {}

  async survey(): Promise<Outcome> {
    const candidates = await this.#find(this.database, await this.#clues());
    const entries = await this.#entries(candidates.map(({ key }) => key));
    const verdicts = candidates.map((each) =>
      this.#judge(each, entries.get(each.key), Number.POSITIVE_INFINITY),
    );
    const erased = candidates.filter((_, at) => verdicts[at] === 'erased');
    for (const { clue, key } of erased) clue.trace.subject.seenAt(entries.get(key)?.committedAt ?? 0);
    return this.#outcome(candidates, verdicts);
  }

  /** `seconds` is the time of the erasure. */
  async remove(seconds: number): Promise<Outcome> {
    const { binding, target } = this.opened;
    const clues = await this.#clues();
    const keys = (await this.#find(this.database, clues)).map(({ key }) => key);
    const noted = [...(await this.#entries(this.traces.flatMap(rowKeysOf))).keys()];
    const outcome = await inTransaction(this.database, async (session) => {
      const entries = await lockEntries(session, target, [...keys, ...noted]);
      // Until its key was locked, a row could move, and another take its place.
      const candidates = await this.#find(session, clues);
      if (!candidates.every(({ key }) => entries.has(key))) return undefined;
      const verdicts = candidates.map((each) =>
        this.#judge(each, entries.get(each.key), each.clue.trace.subject.until),
      );
      const erased = candidates.filter((_, at) => verdicts[at] === 'erased');
      const rows = erased.flatMap(({ cells }) => (cells ? [cells] : []));
      const columns = pick(binding.columns, binding.key).map((column) => ({ ...column, isRowIndex: false }));
      if (rows.length)
        await deleteFound(session, { table: target, columns, cells: textColumns(rows, binding.key) });
      const gone = new Set(erased.map(({ key }) => key));
      const pointers = noted.filter((key) => gone.has(entries.get(key)?.notes?.where?.to ?? ''));
      await forgetKeys(
        session,
        target.tag,
        [...gone, ...pointers].filter((key) => entries.get(key)?.newest),
        seconds,
      );
      return this.#outcome(candidates, verdicts);
    });
    return outcome ?? this.remove(seconds);
  }

  /**
   * Whether rows may remain that neither the table's columns nor the ledger lead to. An origin is too
   * short to pick out a row, but a tombstone of the right origin shows that its row has gone.
   */
  async mayHaveMissed(): Promise<boolean> {
    const { binding, target, hasLedger } = this.opened;
    const blind = this.traces.filter((trace) => !cluesOf(trace, binding).length);
    if (!blind.length || !hasLedger) return blind.length > 0;
    const originsOf = ({ sourceKeys }: Trace) =>
      sourceKeys.map((each) => rowOrigin(tableOrigin(each.table), each.digest));
    if (!(await findOwnEntries(this.database, target, "t.state IN ('w', 's', 'p')", 1)).length) return false;

    const noted = await this.#entries(blind.flatMap(rowKeysOf));
    const pointedTo = new Set(Array.from(noted.values(), ({ notes }) => shortened(notes?.where?.to ?? '')));
    const isTheirs = `t.origin IN (${[...new Set(blind.flatMap(originsOf))].join()})`;
    const theirs = await findOwnEntries(this.database, target, isTheirs);
    const seen = new Set(theirs.map(({ entry }) => entry.origin));
    const isKnown = (trace: Trace) =>
      rowKeysOf(trace).some((key) => noted.has(key)) || originsOf(trace).some((origin) => seen.has(origin));
    return (
      theirs.some(({ key, entry }) => !isGone(entry) && !pointedTo.has(shortened(key))) ||
      !blind.every(isKnown)
    );
  }

  #outcome(candidates: readonly Candidate[], verdicts: readonly Verdict[]): Outcome {
    const ofRows = verdicts.filter((_, at) => candidates[at]?.cells);
    return { rows: ofRows.filter((verdict) => verdict === 'erased').length, verdicts: new Set(ofRows) };
  }

  #entries(keys: readonly string[]): Promise<Map<string, Entry>> {
    const { hasLedger, target } = this.opened;
    return readEntries(this.database, target, hasLedger ? keys : []);
  }

  /** Where the table's columns do not show a source row, the ledger may say which key it has. */
  async #clues(): Promise<Clue[]> {
    const { binding } = this.opened;
    const noted = await this.#entries(this.traces.flatMap(rowKeysOf));
    return this.traces.flatMap((trace) => {
      const own = cluesOf(trace, binding);
      const pointers = own.length
        ? []
        : rowKeysOf(trace).flatMap((key) => noted.get(key)?.notes?.where ?? []);
      return [
        ...own,
        ...pointers.map(
          ({ toKey }): Clue => ({ trace, kind: 'pointer', indexes: binding.key, cells: toKey }),
        ),
      ];
    });
  }

  async #find(session: Session, clues: readonly Clue[]): Promise<Candidate[]> {
    const { binding, target } = this.opened;
    const { key, encoders, keyedRowIndex } = binding;
    const columns = pick(binding.columns, key);
    const writer = new CellWriter(binding);
    const candidates: Candidate[] = [];
    for (const { search, own } of searchesOf(clues, this.opened)) {
      const found = (await readFound(session, search, columns)).filter(({ texts }) => !texts.includes(null));
      const numbers =
        keyedRowIndex === undefined
          ? []
          : found.map(({ texts }) => texts[key.indexOf(keyedRowIndex)] as string);
      const sourceRows = await sourceRowsOf(session, target.tag, numbers);
      for (const [at, { place, texts }] of found.entries()) {
        const [row, cells]: [MappedRow, Cells] = [[], []];
        for (const [part, value] of valuesOf(dialectOf(session), columns, texts).entries()) {
          const index = key[part] as number;
          row[index] = value;
          cells[index] = encoders[index]?.(value ?? '');
        }
        const named = keyedRowIndex === undefined ? cells : cells.with(keyedRowIndex, sourceRows[at] ?? '');
        candidates.push({ clue: own[place] as Clue, key: writer.digest(row, named), cells });
      }
    }
    // A parent whose list is empty has an entry, and no row.
    for (const clue of binding.childKey
      ? clues.filter(({ indexes }) => indexes.every((index) => key.includes(index)))
      : []) {
      const row = binding.columns.map((_, index) => clue.trace.cells.get(index));
      const own = unlessBad(() => writer.digest(row, []));
      if (own) candidates.push({ clue, key: own });
    }
    return candidates;
  }

  #judge({ clue: { trace, kind } }: Candidate, entry: Entry | undefined, until: number): Verdict {
    const { origin = 0 } = entry ?? {};
    const spelt = trace.sourceKeys
      .map((each) => ({ ...each, table: tableOrigin(each.table) }))
      .filter(({ table }) => mayBeOfTable(origin, table));
    const isTheirs =
      kind === 'rowIndex' || spelt.some((each) => origin === rowOrigin(each.table, each.digest));
    if (!isTheirs) {
      if (!spelt.length && this.opened.route.isShared) return 'other';
      const loss = kind === 'pointer' ? '' : trace.loss;
      const namesRow = origin < 0 && spelt.length > 0 && loss !== undefined;
      if (namesRow && !spelt.some(({ table }) => origin === rowOrigin(table, loss))) return 'other';
      if (kind === 'cells' && trace.needsOwner) return 'unknown';
    }
    // A partial image, or a soft delete, would leave earlier values in the row.
    const isWhole = entry && !isGone(entry) && entry.state !== 'p' && !entry.patches;
    return isWhole && entry.committedAt >= until ? 'later' : 'erased';
  }
}
