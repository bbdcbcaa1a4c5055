import { groupBy } from '../../../event/collections.js';
import { justAfter } from '../../../event/position.js';
import { blankEntry, type Entry, patchName, RESTART_MARGIN_SECONDS } from '../bookkeeping/ledger.js';
import { type Cells, type Edit, type KeyChange, pick, type Refusal, type TableLayout } from './edit.js';

/** What a batch comes to for one key. */
export interface Outcome {
  readonly tag: string;
  readonly key: string;
  readonly entry: Entry;
  /** `fill` inserts the row only if it is missing. Undefined when the table stays as it is. */
  action?: 'put' | 'fill' | 'delete' | 'log';
  cells: Cells;
  rows?: readonly Cells[];
  /** The last unit that took effect, and how many did. */
  unit?: KeyChange;
  applied: number;
  /** In a request; 0 until it has been measured. */
  bytes: number;
}

/** What the database held when the batch's keys were locked. */
export interface LockedState {
  readonly entries: ReadonlyMap<string, Entry>;
  /** The rows that are about to change key. */
  readonly rows: ReadonlyMap<string, Cells>;
}

const MAX_MOVES = 16;
const NOTHING: readonly never[] = [];

/**
 * Folds one layout's units into one outcome a key, with the same result in any order. Without
 * `held` it starts from nothing, and the database compares each outcome with its ledger.
 */
export class Reduction {
  readonly outcomes = new Map<string, Outcome>();
  readonly refusals: Refusal[] = [];
  readonly #names: readonly string[];
  readonly #values: readonly number[];

  constructor(
    readonly layout: TableLayout,
    units: readonly KeyChange[],
    readonly held?: LockedState,
  ) {
    this.#names = layout.columns.map((column) => patchName(column.name));
    this.#values = [...layout.columns.keys()].filter((index) => !layout.key.includes(index));
    for (const unit of units) this.#add(unit);
  }

  #add(unit: KeyChange): void {
    const { edit, vacates } = this.#firstSend(unit) ?? unit;
    const outcome = this.#outcome(edit.key);
    if (edit.ifKnown && outcome.entry.newest === '') return;
    const refusal =
      this.#objection(unit, outcome.entry) ??
      (vacates && this.#objection(unit, this.#outcome(vacates.key).entry));
    if (refusal) {
      this.refusals.push(refusal);
      return;
    }
    const carried =
      unit.carries && vacates && vacates === unit.vacates
        ? this.#takeOver(unit, vacates, unit.carries)
        : NOTHING;
    if (vacates) this.#apply(unit, vacates);
    if (this.#apply(unit, edit, outcome)) outcome.applied++;
    for (const patch of carried) this.#apply(unit, patch);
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
      const entry = this.held?.entries.get(key) ?? blankEntry();
      outcome = {
        tag: this.layout.target.tag,
        key,
        entry,
        action: undefined,
        cells: NOTHING as never[],
        rows: undefined,
        unit: undefined,
        applied: 0,
        bytes: 0,
      };
      this.outcomes.set(key, outcome);
    }
    return outcome;
  }

  #objection(unit: KeyChange, entry: Entry): Refusal | undefined {
    if (entry.newest === '' || unit.edit.kind === 'log') return undefined;
    const { position, rows } = unit.edit;
    const isLower = position < entry.newest;
    if (unit.origin && entry.origin && unit.origin !== entry.origin && (isLower || entry.state !== 'd')) {
      const reason =
        'another source table has written this key; add a key column that tells the sources apart';
      return { unit, reason, waiting: true };
    }
    if (isLower && entry.committedAt && unit.committedAt > entry.committedAt + RESTART_MARGIN_SECONDS) {
      const reason =
        "the change is later than its row but has a lower position, so the source's positions have restarted; set restartedAt in the mapping, then redrive";
      return { unit, reason, waiting: false };
    }
    if (isLower && rows && entry.patches?.size && (entry.state === 'p' || position > entry.base)) {
      const reason =
        'the list arrived after a newer change that left it out, whose values its rows need; run verify --repair';
      return { unit, reason, waiting: false };
    }
    return undefined;
  }

  /** True when the edit changed anything. */
  #apply(unit: KeyChange, edit: Edit, outcome = this.#outcome(edit.key)): boolean {
    const { entry } = outcome;
    if (edit.kind === 'log' && outcome.action) return false;
    if (entry.state !== 'p' && edit.position < entry.base) {
      if (entry.moves && edit.kind !== 'delete' && this.#forward(unit, edit, entry)) return true;
      if (unit.event.op !== 'snapshot' || entry.state === 'd' || outcome.action) return false;
      Object.assign(outcome, { action: 'fill', cells: edit.cells, rows: edit.rows, unit });
      return false;
    }
    if (edit.kind === 'patch') this.#patch(outcome, edit);
    else this.#replace(outcome, edit, unit.event.op === 'snapshot');
    outcome.unit = unit;
    if (edit.position >= entry.newest) {
      entry.newest = edit.position;
      if (!edit.isCarried) entry.committedAt = unit.committedAt;
      entry.origin = unit.origin;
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
  #takeOver(unit: KeyChange, vacates: Edit, { id, columns }: NonNullable<KeyChange['carries']>): Edit[] {
    const old = this.#outcome(vacates.key);
    const { entry } = old;
    const { key, position, cells } = unit.edit;

    const toKey = pick(cells, this.layout.key) as string[];
    const move = { id, at: position, to: key, toKey, carried: pick(this.#names, columns) };
    entry.moves = [...(entry.moves ?? []), move].sort((a, b) => (a.at < b.at ? -1 : 1)).slice(-MAX_MOVES);
    old.unit = unit;

    const stored = this.held?.rows.get(vacates.key);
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
      const reason =
        'the key changed, but the old key had been used again before this change arrived, so unchanged columns may be missing from the row; run verify --repair';
      this.refusals.push({ unit, reason, waiting: false });
    }
    return patches;
  }

  /** A late edit to a key that its row has since left follows the row. */
  #forward(unit: KeyChange, edit: Edit, entry: Entry): boolean {
    const move = entry.moves?.find((each) => each.at > edit.position);
    if (!move) return false;
    const cells = this.#keyCells(move.toKey);
    for (const index of this.#values) {
      if (move.carried.includes(this.#names[index] as string)) cells[index] = edit.cells[index];
    }
    return this.#apply(unit, {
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

export function reduce(units: readonly KeyChange[]): Reduction[] {
  return Array.from(
    groupBy(units, (unit) => unit.layout),
    ([layout, own]) => new Reduction(layout, own),
  );
}
