import { groupBy } from '../../../event/collections.js';
import { justAfter } from '../../../event/position.js';
import { blankEntry, type Entry, patchName, RESTART_MARGIN_SECONDS } from '../bookkeeping/ledger.js';
import { type Cells, type Edit, type KeyChange, pick, type Refusal, type TableLayout } from './edit.js';

/** What a batch comes to for one key. */
export interface Outcome {
  readonly tag: string;
  readonly key: string;
  readonly entry: Entry;
  /** Undefined when the table stays as it is. */
  action?: 'put' | 'delete' | 'log';
  cells: Cells;
  rows?: readonly Cells[];
  /** The last change that took effect, and how many did. */
  change?: KeyChange;
  applied: number;
  /** In a request; 0 until it has been measured. */
  bytes: number;
}

/** What the database held when the batch's keys were locked. */
export interface LockedState {
  readonly entries: ReadonlyMap<string, Entry>;
  /** The rows that are about to change key. */
  readonly rows: ReadonlyMap<string, Cells>;
  /** The keys of older snapshots whose rows the ledger has seen written, and that the table lacks. */
  readonly missing?: ReadonlySet<string>;
}

const MAX_MOVES = 16;
const NOTHING: readonly never[] = [];

/**
 * Folds one layout's changes into one outcome a key, with the same result in any order. Without
 * `locked` it starts from nothing, and the database compares each outcome with its ledger.
 */
export class Reduction {
  readonly outcomes = new Map<string, Outcome>();
  readonly refusals: Refusal[] = [];
  readonly #names: readonly string[];
  readonly #values: readonly number[];

  constructor(
    readonly layout: TableLayout,
    changes: readonly KeyChange[],
    readonly locked?: LockedState,
  ) {
    this.#names = layout.columns.map((column) => patchName(column.name));
    this.#values = [...layout.columns.keys()].filter((index) => !layout.key.includes(index));
    for (const change of changes) this.#add(change);
  }

  #add(change: KeyChange): void {
    const { edit, vacates } = this.#firstSend(change) ?? change;
    const outcome = this.#outcome(edit.key);
    if (edit.ifKnown && outcome.entry.newest === '') return;
    const refusal =
      this.#objection(change, outcome.entry) ??
      (vacates && this.#objection(change, this.#outcome(vacates.key).entry));
    if (refusal) {
      this.refusals.push(refusal);
      return;
    }
    const carried =
      change.carries && vacates && vacates === change.vacates
        ? this.#takeOver(change, vacates, change.carries)
        : NOTHING;
    if (vacates) this.#apply(change, vacates);
    if (this.#apply(change, edit, outcome)) outcome.applied++;
    for (const patch of carried) this.#apply(change, patch);
  }

  /** A key change that comes again keeps the position at which it was first seen, since its columns rank by that. */
  #firstSend({ edit, vacates, carries }: KeyChange): Pick<KeyChange, 'edit' | 'vacates'> | undefined {
    if (!vacates || !carries) return undefined;
    const move = this.#outcome(vacates.key).entry.moves?.find(({ id }) => id === carries.id);
    return move && { edit: { ...edit, position: move.at }, vacates: { ...vacates, position: move.at } };
  }

  #outcome(key: string): Outcome {
    let outcome = this.outcomes.get(key);
    if (!outcome) {
      const entry = this.locked?.entries.get(key) ?? blankEntry();
      outcome = {
        tag: this.layout.target.tag,
        key,
        entry,
        action: undefined,
        cells: NOTHING as never[],
        rows: undefined,
        change: undefined,
        applied: 0,
        bytes: 0,
      };
      this.outcomes.set(key, outcome);
    }
    return outcome;
  }

  #objection(change: KeyChange, entry: Entry): Refusal | undefined {
    if (entry.newest === '' || change.edit.kind === 'log') return undefined;
    const { position, rows } = change.edit;
    const isLower = position < entry.newest;
    if (change.origin && entry.origin && change.origin !== entry.origin && (isLower || entry.state !== 'd')) {
      const reason = {
        problem: 'another source table has written this key',
        remedy: 'add a key column that tells the sources apart',
      };
      return { change, reason, waiting: true };
    }
    if (isLower && entry.committedAt && change.committedAt > entry.committedAt + RESTART_MARGIN_SECONDS) {
      const reason = {
        problem:
          "the change is later than its row but has a lower position, so the source's positions have restarted",
        remedy: 'set restartedAt in the mapping, then redrive',
      };
      return { change, reason, waiting: false };
    }
    if (isLower && rows && entry.patches?.size && (entry.state === 'p' || position > entry.base)) {
      const reason = {
        problem: 'the list arrived after a newer change that left it out, whose values its rows need',
        remedy: 'run verify --repair',
      };
      return { change, reason, waiting: false };
    }
    return undefined;
  }

  /** True when the edit changed anything. */
  #apply(change: KeyChange, edit: Edit, outcome = this.#outcome(edit.key)): boolean {
    const { entry } = outcome;
    if (edit.kind === 'log' && outcome.action) return false;
    if (entry.state !== 'p' && edit.position < entry.base) {
      if (entry.moves && edit.kind !== 'delete' && this.#forward(change, edit, entry)) return true;
      // An older snapshot is better than no row, as in a table that someone has emptied.
      if (change.event.op !== 'snapshot' || outcome.action || !this.locked?.missing?.has(edit.key))
        return false;
      Object.assign(outcome, { action: 'put', cells: edit.cells, change });
      return true;
    }
    if (edit.kind === 'patch') this.#patch(outcome, edit);
    else this.#replace(outcome, edit, change.event.op === 'snapshot');
    outcome.change = change;
    if (edit.position >= entry.newest) {
      entry.newest = edit.position;
      if (!edit.isCarried) entry.committedAt = change.committedAt;
      entry.origin = change.origin;
    }
    return true;
  }

  #replace(outcome: Outcome, edit: Edit, isSnapshot: boolean): void {
    const { entry } = outcome;
    entry.base = edit.position;
    for (const [name, position] of entry.patches ?? NOTHING) {
      if (position <= edit.position) entry.patches?.delete(name);
    }
    const newer = entry.patches?.size ? entry.patches : undefined;
    entry.patches = newer;
    if (newer) {
      // After a late delete the row stays: the insert that the newer columns belong to is on its way.
      entry.state = 'w';
      if (edit.kind === 'delete') return;
      const pending = outcome.action === 'put' ? outcome.cells : [];
      outcome.cells = edit.cells.map((cell, index) =>
        newer.has(this.#names[index] ?? '') ? pending[index] : cell,
      );
      outcome.action = 'put';
    } else {
      entry.state = edit.kind === 'delete' ? 'd' : isSnapshot ? 's' : 'w';
      outcome.cells = edit.cells;
      outcome.action = edit.kind === 'patch' ? 'put' : edit.kind;
    }
    outcome.rows = edit.rows;
  }

  #patch(outcome: Outcome, edit: Edit): void {
    const { entry } = outcome;
    if (entry.state !== 'p') entry.state = 'w';
    else if (entry.newest === '' || edit.position < entry.base) entry.base = edit.position;
    entry.patches ??= new Map();
    const cells = outcome.action === 'put' ? [...outcome.cells] : [];
    for (const index of this.layout.key) cells[index] = edit.cells[index];
    for (const index of this.#values) {
      const name = this.#names[index] as string;
      if (edit.cells[index] === undefined || edit.position < (entry.patches.get(name) ?? '')) continue;
      cells[index] = edit.cells[index];
      entry.patches.set(name, edit.position);
    }
    if (outcome.action !== 'put') outcome.rows = undefined;
    outcome.rows = outcome.rows?.map((row) =>
      row.map((cell, index) => (entry.patches?.has(this.#names[index] ?? '') ? cells[index] : cell)),
    );
    outcome.cells = cells;
    outcome.action = 'put';
  }

  /** Records a key change, and returns the old row's carried columns as patches for the new key. */
  #takeOver(change: KeyChange, vacates: Edit, { id, columns }: NonNullable<KeyChange['carries']>): Edit[] {
    const old = this.#outcome(vacates.key);
    const { entry } = old;
    const { key, position, cells } = change.edit;

    const toKey = pick(cells, this.layout.key) as string[];
    const move = { id, at: position, to: key, toKey, carried: pick(this.#names, columns) };
    entry.moves = [...(entry.moves ?? []), move].sort((a, b) => (a.at < b.at ? -1 : 1)).slice(-MAX_MOVES);
    old.change = change;

    const stored = this.locked?.rows.get(vacates.key);
    const patches: Edit[] = [];
    let overwritten = false;
    for (const index of columns) {
      const setAt =
        entry.patches?.get(this.#names[index] as string) ?? (entry.state === 'p' ? '' : entry.base);
      const pending = old.action === 'put' ? old.cells[index] : undefined;
      const value = pending === undefined ? stored?.[index] : pending;
      if (setAt > position) overwritten = true;
      else if (value !== undefined && entry.state !== 'd') {
        const patch = this.#keyCells(toKey);
        patch[index] = value;
        patches.push({
          key,
          kind: 'patch',
          position: justAfter(position, setAt),
          cells: patch,
          isCarried: true,
        });
      }
    }
    if (overwritten) {
      const reason = {
        problem:
          'the key changed, but the old key had been used again before this change arrived, so unchanged columns may be missing from the row',
        remedy: 'run verify --repair',
      };
      this.refusals.push({ change, reason, waiting: false });
    }
    return patches;
  }

  /** A late edit to a key that its row has since left follows the row. */
  #forward(change: KeyChange, edit: Edit, entry: Entry): boolean {
    const move = entry.moves?.find((each) => each.at > edit.position);
    if (!move) return false;
    const cells = this.#keyCells(move.toKey);
    for (const index of this.#values) {
      if (move.carried.includes(this.#names[index] as string)) cells[index] = edit.cells[index];
    }
    return this.#apply(change, {
      key: move.to,
      kind: 'patch',
      position: justAfter(move.at, edit.position),
      cells,
      isCarried: true,
    });
  }

  #keyCells(key: readonly string[]): Cells {
    const cells: Cells = this.#names.map(() => undefined);
    for (const [place, index] of this.layout.key.entries()) cells[index] = key[place];
    return cells;
  }
}

export function reduce(changes: readonly KeyChange[]): Reduction[] {
  return Array.from(
    groupBy(changes, (change) => change.layout),
    ([layout, own]) => new Reduction(layout, own),
  );
}
