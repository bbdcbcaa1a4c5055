import { carried, compare, isBefore, remembering, showsRestart } from '../../event/order.js';
import { markAt } from '../../mapping/row-change.js';
import type { Cells, Change, Edit, Layout } from './change.js';
import { pick } from './change.js';
import type { Entry, Move } from './entry.js';
import { isGone, notesOf } from './entry.js';
import { markOf } from './objections.js';
import type { Outcome } from './outcome.js';
import { hasPatchesAfter, outranks } from './outcome.js';
import type { Reason } from './reasons.js';

/** A change's edits, once the ledger has said which keys they are for. */
export type Edits = Pick<Change, 'edit' | 'vacates' | 'carries'>;

type Lookup = NonNullable<Change['lookup']>;

const MAX_MOVES = 16;
/** Stands among a move's carried columns for a child table's rows. */
const LIST = '*';

/** Follows rows through changes of their key. `names` are the columns' `patchName`s. */
export class Moves {
  constructor(
    readonly layout: Layout,
    readonly names: readonly string[],
    readonly outcomeOf: (key: string) => Outcome,
  ) {}

  /** A key change that comes again keeps the position at which it was first seen, since its columns rank by that. */
  asFirstSent(edits: Edits): Edits {
    const { edit, vacates, carries } = edits;
    const move =
      vacates &&
      carries &&
      this.outcomeOf(vacates.key).entry.notes?.moves?.find(({ id }) => id === carries.id);
    return move
      ? { edit: { ...edit, position: move.at }, vacates: { ...vacates, position: move.at }, carries }
      : edits;
  }

  /**
   * Notes a key change in the old key's entry, and gives what the row takes along as edits of the new key.
   * It is incomplete if a later row has already overwritten some of that.
   */
  record(change: Change, edit: Edit, vacates: Edit, carries: NonNullable<Change['carries']>, stored?: Cells) {
    const old = this.outcomeOf(vacates.key);
    const { entry } = old;
    const { key, position } = edit;
    const move = { ...this.#moveOf(edit, carries), since: change.filter && entry.base };
    const known = entry.notes?.moves ?? [];
    const isNew = !known.some(({ id }) => id === move.id);
    const moves = isNew ? [...known, move].sort((a, b) => compare(a.at, b.at)) : known;
    if (moves.length > MAX_MOVES) moves[0] = { ...(moves[1] as Move), after: moves.splice(0, 1)[0]?.at };
    notesOf(entry).moves = moves;
    old.change = change;

    const edits: Edit[] = [];
    let isIncomplete = false;
    if (this.layout.childKey) {
      const isThere = !isGone(entry) && entry.state !== 'p' && isBefore(entry.base, position);
      isIncomplete = outranks(entry, position) || hasPatchesAfter(entry, position);
      const list = {
        ...edit,
        kind: 'put' as const,
        position: entry.base,
        // An empty list has no rows to move, but it still replaces those under the new key.
        rows: (old.action === 'put' ? old.rows : undefined) ?? (old.storedAs ? undefined : []),
        storedAs: old.storedAs,
      };
      if (isThere) edits.push(this.#movedWhole(list, move));
      // What the key change itself has set is newer than the list.
      edits.push({ ...edit, position: carried(position, position), isCarried: true });
      return { edits, isIncomplete: isIncomplete && isNew };
    }
    for (const index of carries.columns) {
      const setAt =
        entry.patches?.get(this.names[index] as string) ?? (entry.state === 'p' ? '' : entry.base);
      const pending = old.action === 'put' ? old.cells[index] : undefined;
      const value = pending === undefined ? (old.storedAs?.cells ?? stored)?.[index] : pending;
      isIncomplete ||= isBefore(position, setAt);
      const isKnown = value !== undefined && !isGone(entry) && isBefore(setAt, position);
      // A value that is not known yet ranks lowest, so that whichever change brings it wins.
      const cells = this.#keyCells(move.toKey).with(index, isKnown ? value : undefined);
      edits.push({
        key,
        kind: 'patch',
        position: carried(position, (isKnown && setAt) || undefined),
        cells,
        isCarried: true,
        awaits: isKnown ? undefined : index,
      });
    }
    return { edits, isIncomplete: isIncomplete && isNew };
  }

  /** A late edit to a key that its row has since left, as an edit of the key that it went to. */
  forwarded(edit: Edit, moves: readonly Move[] = []): Edit | undefined {
    const move = moves.find(({ at }) => isBefore(edit.position, at));
    if (!move) return undefined;
    if (edit.kind === 'delete') {
      const wasTakenToBeIn = move.since !== undefined && isBefore(move.since, edit.position);
      return wasTakenToBeIn ? this.#movedWhole(edit, move) : undefined;
    }
    if (edit.kind === 'put' && move.carried.includes(LIST)) return this.#movedWhole(edit, move);
    const cells = this.#keyCells(move.toKey);
    this.names.forEach((name, index) => {
      if (move.carried.includes(name) && !this.layout.key.includes(index)) cells[index] = edit.cells[index];
    });
    return { key: move.to, kind: 'patch', position: carried(move.at, edit.position), cells, isCarried: true };
  }

  /**
   * A change's edits, by where the ledger says that its source row is. Undefined when they change nothing.
   * An edit whose record lacks part of the key has an empty `key`.
   */
  locate(change: Change, lookup: Lookup): Edits | Reason | undefined {
    const { edit, carries, removal } = change;
    if (lookup.isCertain) return change;
    const [{ entry }, own] = [this.outcomeOf(lookup.before), this.outcomeOf(lookup.row).entry];
    const { where } = own.notes ?? {};
    if (isBefore(edit.position, own.newest)) {
      if (showsRestart(markAt(edit.position, change.event), markOf(own))) return 'restarted';
      if (lookup.before !== lookup.row && entry.notes?.where) return change;
      if (!where || (removal && edit.kind === 'delete')) return undefined;
      return { edit: this.forwarded(edit, [where]) ?? this.#under(edit, where) };
    }
    const from = entry.notes?.where;
    if (!from) return this.#unplaced(change, lookup, entry);
    if (removal || from.to === edit.key) return { edit: this.#under(edit, from) };
    if (!edit.key) {
      const staysPut = this.layout.key.every((index, place) =>
        [undefined, from.toKey[place]].includes(edit.cells[index] as string),
      );
      return staysPut ? { edit: this.#under(edit, from) } : 'keyUnknown';
    }
    const old = lookup.remove({ ...edit, key: from.to, cells: this.#keyCells(from.toKey) });
    return {
      edit: carries && !this.layout.childKey ? { ...edit, kind: 'put' } : edit,
      vacates: old,
      carries,
    };
  }

  /** For a row that the ledger has no key for. It may be new, be early, or have been written by a feed that noted none. */
  #unplaced(change: Change, lookup: Lookup, entry: Entry): Edits | Reason | undefined {
    const { edit, removal, event, filter } = change;
    const isUnheardOf = entry.newest === '';
    const isSure = event.op === 'insert' || event.op === 'snapshot' || event.beforeImage || !isUnheardOf;
    if (edit.key && (isSure || this.outcomeOf(edit.key).entry.newest !== '')) return change;
    if (!removal) return filter === 'undecided' && entry.state === 'x' ? undefined : 'keyUnknown';
    // A filter's target lacks most of the rows that are removed, so those are not waited for.
    const mayBeThere =
      (this.layout.target.upgradedAt && !event.table.format.hasItems) ||
      (!edit.key && !this.layout.isFiltered);
    if (isUnheardOf && mayBeThere) return 'keyUnknown';
    return void this.noteWhere(change, lookup, change);
  }

  /** Notes which key a source row has now. */
  noteWhere(change: Change, lookup: Lookup, { edit, vacates, carries }: Edits): void {
    const { position } = change.edit;
    for (const row of new Set([lookup.before, lookup.row])) {
      const outcome = this.outcomeOf(row);
      const { entry } = outcome;
      const isLate = isBefore(position, entry.newest);
      if (isLate && !lookup.isCertain) continue;
      const isThere = row === lookup.row && !(change.removal && edit.kind === 'delete');
      const known = entry.notes?.where;
      const stayed = known?.to === edit.key ? known : { ...this.#moveOf(edit), at: '' };
      notesOf(entry).where =
        isThere && edit.key ? (vacates ? this.#moveOf(edit, carries) : stayed) : undefined;
      entry.state = isThere ? 'w' : change.removal === 'keptOut' ? 'x' : 'd';
      if (!isLate) entry.newest = remembering(position, entry.newest);
      entry.base = entry.newest;
      entry.committedAt = Math.max(entry.committedAt, change.committedAt);
      outcome.change = change;
    }
  }

  #moveOf({ key, position, cells }: Edit, carries?: Change['carries']): Move {
    const columns = pick(this.names, carries?.columns ?? []);
    const toKey = pick(cells, this.layout.key) as string[];
    return {
      id: carries?.id ?? '',
      at: position,
      to: key,
      toKey,
      carried: carries && this.layout.childKey ? [LIST, ...columns] : columns,
    };
  }

  #movedWhole(edit: Edit, move: Move): Edit {
    return {
      ...this.#under({ ...edit, cells: [] }, move),
      position: carried(move.at, edit.position),
      isCarried: true,
    };
  }

  #under(edit: Edit, { to, toKey }: Move): Edit {
    const rekeyed = (cells: Cells) => this.#keyCells(toKey).map((cell, index) => cell ?? cells[index]);
    return { ...edit, key: to, cells: rekeyed(edit.cells), rows: edit.rows?.map(rekeyed) };
  }

  #keyCells(key: readonly string[]): Cells {
    const cells: Cells = this.names.map(() => undefined);
    for (const [place, index] of this.layout.key.entries()) cells[index] = key[place];
    return cells;
  }
}
