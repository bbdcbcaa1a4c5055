import { carried, eraOf, isBefore, isLoadSeen, movedToEra, remembering } from '../../event/order.js';
import { readTimeOf } from '../../event/position.js';
import type { Cells, Change, Edit, Layout, Refused } from './change.js';
import type { Entry, Notes } from './entry.js';
import { isGone, notesOf, patchName } from './entry.js';
import type { Edits } from './moves.js';
import { Moves } from './moves.js';
import {
  admit,
  leavesTooLate,
  markOf,
  mayShowRestart,
  meetsOtherHalf,
  noteLeftWhileOut,
  noteOut,
  objectionTo,
} from './objections.js';
import type { Outcome } from './outcome.js';
import { blankOutcome, hasPatchesAfter, outranks, patch, replace } from './outcome.js';
import { hadLeft, isOwner, noteLeft, takeOver } from './owner.js';
import type { Reason } from './reasons.js';
import { REASONS, refusalOf } from './reasons.js';
import { noteImprint, verdictOnLateness } from './trails.js';

/** What the table and its ledger held when the batch's keys were locked. */
export interface LockedState {
  readonly entries: Pick<ReadonlyMap<string, Entry>, 'get'>;
  /** What the table has under the keys for which that matters: the columns to carry, and the soft delete's mark. */
  readonly rows: ReadonlyMap<string, Cells | undefined>;
  /** Whether it would do harm to write this edit over a row that already has it. */
  isUnrepeatable?(edit: Edit): boolean;
}

/** Stands among an entry's patches for the last partial image that showed its row to pass the filter. */
const PASSED = '*';

/**
 * Folds one layout's changes into one outcome a key, with the same result in any order. Without
 * `locked` it starts from nothing, and the database compares each outcome with its ledger.
 */
export class Reduction<L extends Layout, C extends Change> {
  readonly outcomes = new Map<string, Outcome>();
  readonly refusals: Refused<C>[] = [];
  leftOut = 0;
  readonly #names: readonly string[];
  readonly #sourceNames: readonly string[];
  readonly #moves: Moves;
  /** The last change that came late and took a row out of the filter, which a partial image may have brought back. */
  #dropped: Change['event'] | undefined;
  /** Changes that are later than their row's last and rank below it, though not by enough to show a restart. */
  readonly #suspects = new Set<Change['event']>();

  constructor(
    readonly layout: L,
    changes: readonly C[],
    readonly locked?: LockedState,
  ) {
    this.#names = layout.columns.map((column) => patchName(column.name));
    this.#sourceNames = this.#names.filter((_, index) => !layout.columns[index]?.isOwn);
    this.#moves = new Moves(layout, this.#names, (key) => this.#outcome(key));
    // A change that waits may only need another of this batch to go first.
    for (let left = changes, waiting: Refused<C>[] = []; left.length; waiting = []) {
      for (const change of left) {
        const reason = this.#add(change);
        if (reason) (REASONS[reason].waiting ? waiting : this.refusals).push(refusalOf(change, reason));
      }
      const isStuck = waiting.length === left.length;
      if (isStuck) for (const refusal of waiting) this.refusals.push(refusal);
      left = isStuck ? [] : waiting.map(({ change }) => change);
    }
    if (this.#suspects.size > 0) this.#refuseSuspects(changes);
  }

  /** Once another row has shown a restart, that is likelier than a statement that waited for a lock. */
  #refuseSuspects(changes: readonly C[]): void {
    if (!this.refusals.some(({ reason }) => reason.problem === REASONS.restarted.problem)) return;
    const refused = new Set(this.refusals.map(({ change }) => change));
    for (const change of changes)
      if (this.#suspects.has(change.event) && !refused.has(change))
        this.refusals.push(refusalOf(change, 'restarted'));
  }

  #outcome(key: string): Outcome {
    let outcome = this.outcomes.get(key);
    if (!outcome) {
      outcome = blankOutcome(this.layout.target.tag, key, this.locked?.entries.get(key));
      const stored = this.locked?.rows.get(key);
      if (stored) outcome.storedAs = { key, cells: stored };
      if (stored)
        outcome.isMarked = ![undefined, null, 'false', '0'].includes(
          stored[this.layout.markColumn ?? -1] as null,
        );
      this.outcomes.set(key, outcome);
    }
    return outcome;
  }

  /** Gives the reason for a refusal. A change that must wait leaves no trace. */
  #add(change: Change): Reason | undefined {
    if (change.edit.kind === 'log') {
      const outcome = this.#outcome(change.edit.key);
      if (!outcome.action && this.#apply(change, change.edit)) outcome.applied++;
      return undefined;
    }
    const located = change.lookup ? this.#moves.locate(change, change.lookup) : change;
    if (typeof located !== 'object') return located;
    const edits = this.#moves.asFirstSent(located);
    const { edit, vacates } = edits;
    const { owner, removal } = change;
    const outcome = this.#outcome(edit.key);
    const old = vacates && this.#outcome(vacates.key);
    const ownsKey =
      this.#isOwn(change, outcome, edit) ||
      (!old && isOwner(outcome.entry, owner.before, change, this.layout));
    const ownsOldKey =
      vacates !== undefined && old !== undefined && this.#isOwn(change, old, vacates, owner.before);
    // A removal, or a change from before its row gave the key up, leaves another source row's key alone.
    const yields = !ownsKey && (removal !== undefined || hadLeft(outcome.entry, owner.origin, edit.position));
    if (!ownsKey && !yields && !isGone(outcome.entry) && !outcome.isMarked) return 'taken';
    const objection =
      (ownsKey && objectionTo(change, edit, outcome.entry)) ||
      (ownsOldKey && objectionTo(change, vacates, old.entry));
    if (objection) return objection;
    const late =
      change.imprint === undefined
        ? undefined
        : verdictOnLateness(
            change,
            this.layout,
            edit.position,
            ownsKey ? outcome.entry : undefined,
            ownsOldKey ? old.entry : undefined,
          );
    const lateReason = late?.waits ? 'sentLate' : undefined;
    if (late && !late.writes) return lateReason;
    if (ownsKey && mayShowRestart(change, outcome.entry)) this.#suspects.add(change.event);
    const verdict =
      change.filter && admit(change, vacates ?? edit, old ?? outcome, old ? ownsOldKey : ownsKey);
    if (verdict && verdict !== 'leftOut') return verdict;
    const marksAsOut = removal === 'keptOut' && edit.kind === 'patch' && ownsKey;
    if (marksAsOut && leavesTooLate(change, outcome, this.#sourceNames)) return 'leftLate';

    if (change.lookup) this.#moves.noteWhere(change, change.lookup, edits);
    if (old ? !ownsOldKey : owner.before !== owner.origin)
      this.#noteLeft(change, old ?? outcome, owner.before);
    if (!ownsKey && removal) this.#noteLeft(change, outcome, owner.origin);
    else if (!ownsKey && !yields) takeOver(outcome.entry, owner.origin);
    const own =
      late?.writes === 'old' ? { edit, vacates } : ownsOldKey && late?.writes !== 'new' ? edits : { edit };
    const reason = verdict
      ? void this.#leaveOut(change, own, yields)
      : this.#write(change, own, yields || late?.writes === 'old');
    if (marksAsOut || outcome.entry.notes?.outAt)
      noteOut(outcome.entry, marksAsOut ? edit.position : undefined);
    if (late?.writes === 'all') notesOf(outcome.entry).doubted = edit.position;
    if (change.half && meetsOtherHalf(change, this.#outcome(change.half))) return 'splitKeyChange';
    return reason ?? (this.#dropped === change.event ? 'entersInPart' : lateReason);
  }

  /** Applies a change's edits. One that `yields` its key to another row still leaves its old key. */
  #write(change: Change, { edit, vacates, carries }: Edits, yields: boolean): Reason | undefined {
    const outcome = this.#outcome(edit.key);
    const move =
      vacates &&
      carries &&
      this.#moves.record(change, edit, vacates, carries, this.locked?.rows.get(vacates.key));
    const stored = vacates && !change.keepsOldRow ? this.#vacate(change, vacates) : undefined;
    const reason = yields ? undefined : this.#arrive(change, edit, outcome, stored);
    const lacksValues = move?.edits.some(
      (each) => each.storedAs && hasPatchesAfter(outcome.entry, edit.position),
    );
    if (!yields) for (const each of move?.edits ?? []) this.#apply(change, each);
    if (lacksValues && !yields) return 'lateList';
    // Nothing is missing from a row that has since been replaced or deleted.
    const isOver = () =>
      !outcome.entry.notes?.moves && outranks(outcome.entry, carried(edit.position, edit.position));
    return move?.isIncomplete && !isOver() ? 'keyReused' : reason;
  }

  /** Applies the edit of a change's own key. `stored` is where the table has the row, if that is under another. */
  #arrive(change: Change, edit: Edit, outcome: Outcome, stored: Outcome['storedAs']): Reason | undefined {
    const { entry } = outcome;
    // A row that is already under the new key may have values that are newer than the old row's.
    const isVacant = entry.newest === '' || isGone(entry);
    if (!this.#apply(change, edit, outcome)) return undefined;
    if (change.removal === 'keptOut' && change.event.op !== 'update') this.leftOut++;
    else outcome.applied++;
    if (stored && isVacant && !isGone(entry)) outcome.storedAs = stored;
    const isShown = !change.removal && !(outcome.isMarked && hasPatchesAfter(entry, edit.position));
    return isShown && isBefore(edit.position, entry.notes?.leftOut ?? '') ? 'enteredLate' : undefined;
  }

  /** Takes a row from its old key, and says where the table has it, unless a later row has had that key. */
  #vacate(change: Change, vacates: Edit): Outcome['storedAs'] {
    const old = this.#outcome(vacates.key);
    const isRemoved = old.entry.base === vacates.position;
    const stored = isBefore(vacates.position, old.entry.newest)
      ? undefined
      : isRemoved
        ? old.deleted
        : old.storedAs;
    this.#apply(change, vacates, old, true);
    return stored;
  }

  /** Also moves the entry's positions into the edit's era, if they were written before that era was declared. */
  #isOwn(change: Change, { entry }: Outcome, edit: Edit, origin = change.owner.origin): boolean {
    if (entry.newest === '') return true;
    const era = this.layout.restarts?.length ? eraOf(edit.position) : 0;
    if (era && entry.committedAt * 1000 >= era) {
      entry.base = movedToEra(entry.base, era);
      entry.newest = movedToEra(entry.newest, era);
      for (const [name, position] of entry.patches ?? []) entry.patches?.set(name, movedToEra(position, era));
    }
    return isOwner(entry, origin, change, this.layout);
  }

  #noteLeft(change: Change, outcome: Outcome, origin: number): void {
    noteLeft(outcome.entry, origin, change.edit.position);
    outcome.change ??= change;
  }

  /** Notes a change of a row that the filter keeps out, and writes none of it. */
  #leaveOut(change: Change, { edit, vacates }: Edits, yields: boolean): void {
    const [outcome, old] = [this.#outcome(edit.key), vacates && this.#outcome(vacates.key)];
    this.leftOut++;
    if (vacates && old && !outranks(old.entry, vacates.position) && !old.isMarked) {
      if (!change.removal) noteLeftWhileOut(old.entry, edit.position);
      Object.assign(old.entry, { state: 'y', base: edit.position });
      this.#advance(change, edit, old.entry, change.owner.before);
      old.change = change;
    }
    // Whichever row the table has under the new key must have left it.
    if (
      vacates &&
      !yields &&
      outcome.entry.newest !== '' &&
      !outcome.isMarked &&
      outcome.entry.state !== 'x'
    ) {
      const cells = vacates.cells.map((cell, index) =>
        this.layout.key.includes(index) ? edit.cells[index] : cell,
      );
      this.#apply({ ...change, removal: 'keptOut' }, { ...vacates, key: edit.key, cells });
    }
    if (yields) return;
    const { entry } = outcome;
    if (!change.removal && !vacates && isBefore(entry.notes?.leftOut ?? '', edit.position)) {
      notesOf(entry).leftOut = edit.position;
      outcome.change ??= change;
    }
    if (outcome.isMarked || (!isGone(entry) && entry.newest !== '')) return;
    if (entry.state === 'p') Object.assign(entry, { state: 'x', base: vacates ? edit.position : '' });
    if (change.removal && edit.kind === 'patch' && !isBefore(edit.position, entry.notes?.mark?.at ?? '')) {
      const own = this.#names.flatMap((name, index) =>
        this.layout.columns[index]?.isOwn && edit.cells[index] !== undefined
          ? [[name, edit.cells[index]]]
          : [],
      );
      notesOf(entry).mark = { at: edit.position, cells: Object.fromEntries(own) };
    }
    if (!isBefore(edit.position, entry.newest)) {
      entry.state = change.removal === 'deleted' ? 'y' : 'x';
      this.#advance(change, edit, entry);
    }
    outcome.change = change;
  }

  /** True when the edit changed anything. */
  #apply(change: Change, edit: Edit, outcome = this.#outcome(edit.key), vacates = false): boolean {
    const { entry } = outcome;
    const { op, time } = change.event;
    const removes = vacates || Boolean(change.removal);
    if (entry.newest !== '') {
      // Our own scans and exports have no place in the log, so their time says which side of a truncate they are on.
      if (op === 'truncate' && time && (readTimeOf(entry.newest) ?? 0n) >= BigInt(time.seconds) * 1_000_000n)
        return false;
      if (isLoadSeen({ position: edit.position, seconds: change.committedAt }, markOf(entry))) return false;
      const isRepeat = edit.position === entry.newest && !removes && !outcome.action;
      if (isRepeat && outcome.storedAs && this.locked?.isUnrepeatable?.(edit)) return false;
      if (outranks(entry, edit.position)) return this.#applyLate(change, edit, outcome, removes);
      // Partial images outrank nothing, but a row that was loaded before them must not be taken to follow them.
      const isEarlier = entry.state === 'p' && isBefore(edit.position, entry.base);
      const position = isEarlier ? edit.position : remembering(edit.position, entry.base);
      if (position !== edit.position) edit = { ...edit, position };
    } else outcome.isLikelyNew = op === 'insert' || op === 'snapshot';
    const isLatest = !isBefore(edit.position, entry.newest);
    if (edit.kind === 'patch') patch(outcome, edit, this.layout.key, this.#names);
    else {
      const isKeptOut = change.removal === 'keptOut';
      if (isKeptOut && isBefore(edit.position, entry.patches?.get(PASSED) ?? ''))
        this.#dropped = change.event;
      // Later partial images were let in only because this had not yet arrived.
      if (isKeptOut && hasPatchesAfter(entry, edit.position)) notesOf(entry).leftOut = entry.newest;
      if (isKeptOut) entry.patches = undefined;
      const state = edit.kind === 'delete' ? (isKeptOut ? 'x' : 'd') : op === 'snapshot' ? 's' : 'w';
      replace(outcome, edit, state, this.#names);
      if (edit.storedAs) outcome.storedAs = edit.storedAs;
      if (outcome.action === 'delete')
        [outcome.deleted, outcome.storedAs] = [vacates ? undefined : outcome.storedAs, undefined];
    }
    if (change.filter === 'passes' && isBefore(entry.patches?.get(PASSED) ?? '', edit.position))
      entry.patches?.set(PASSED, edit.position);
    if (isLatest && !edit.isCarried) outcome.isMarked = removes && edit.kind === 'patch';
    outcome.change = change;
    if (isLatest && (change.imprint || entry.trail)) noteImprint(outcome, change, edit, vacates);
    if (isLatest) this.#advance(change, edit, entry, vacates ? change.owner.before : change.owner.origin);
    else entry.committedAt = Math.max(entry.committedAt, change.committedAt);
    if (entry.notes?.mark && outcome.action === 'put') this.#applyMark(outcome, entry.notes.mark, edit);
    return true;
  }

  #advance(change: Change, edit: Edit, entry: Entry, origin = change.owner.origin): void {
    entry.newest = edit.position;
    entry.committedAt = Math.max(entry.committedAt, change.committedAt);
    entry.origin = origin;
  }

  /** The row has arrived after the soft delete that found none to mark. */
  #applyMark(outcome: Outcome, { at, cells }: NonNullable<Notes['mark']>, edit: Edit): void {
    notesOf(outcome.entry).mark = undefined;
    if (isBefore(at, edit.position)) return;
    const marked = this.#names.map((name, index) =>
      this.layout.key.includes(index) ? edit.cells[index] : cells[name],
    );
    patch(outcome, { ...edit, position: at, cells: marked }, this.layout.key, this.#names);
    outcome.isMarked = true;
  }

  /** For an edit below its entry's base. */
  #applyLate(change: Change, edit: Edit, outcome: Outcome, removes: boolean): boolean {
    const { entry } = outcome;
    const base = remembering(entry.base, edit.position);
    if (base !== entry.base) {
      if (entry.newest === entry.base) entry.newest = base;
      entry.base = base;
      outcome.change ??= change;
    }
    const isDelete = removes && edit.kind === 'delete';
    const onward =
      isDelete && change.removal !== 'keptOut' ? undefined : this.#moves.forwarded(edit, entry.notes?.moves);
    if (onward) {
      const wasThere = !isGone(this.#outcome(onward.key).entry);
      const isApplied = this.#apply(change, onward);
      if (isDelete && isApplied && wasThere) this.#dropped = change.event;
      return isApplied;
    }
    // An older snapshot is better than no row, as in a table that someone has emptied.
    const isMissing = this.locked?.rows.has(edit.key) && !outcome.storedAs && !isGone(entry);
    if (change.event.op !== 'snapshot' || removes || outcome.action || !isMissing) return false;
    Object.assign(outcome, { action: 'put', cells: edit.cells, change });
    return true;
  }
}
