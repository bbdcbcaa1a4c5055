import type { Diagnosis } from '../../event/errors.js';
import { compare, isBefore, type Mark, RESTARTED, sharePlace, showsRestart } from '../../event/order.js';
import { justAfter } from '../../event/position.js';
import { columnRulesOf } from '../../mapping/column-rules.js';
import type { Rejection } from '../../mapping/map-routes.js';
import { fold } from '../../mapping/names.js';
import type { RowChange } from '../../mapping/row-change.js';
import type { MappedRow } from '../../mapping/row-reader.js';
import type { Mapping } from '../../mapping/settings.js';
import { restartsIn } from './eras.js';
import type { KeyNotes } from './key-notes.js';
import { digestsOf, keyIndexes } from './row-digest.js';
import type { LakeTable } from './table.js';
import {
  type Fact,
  type FactKind,
  livesOn,
  mayHaveEntered,
  STARTS,
  settles,
  type Timeline,
  untilSettled,
  updateTimelines,
} from './timeline.js';

/** What the files may hold of one change. With nothing to write and no refusal, it is left out. */
export interface Verdict {
  readonly change: RowChange;
  /** The change or its key alone, and then any delete that an earlier arrival was spared. */
  readonly writes: readonly RowChange[];
  readonly refusal?: Pick<Rejection, 'reason' | 'waiting'>;
  /** It came late, and shows that the files may hold later changes of a row that was never let in. */
  readonly showsStrays?: boolean;
}

const SEND_WHOLE = 'have the source send the whole row again, then redrive';

const REASONS = {
  notLetIn: {
    problem: 'the record holds only part of its row, and no record has shown that the row passes the filter',
    remedy: 'backfill the table or have the source send the whole row, then redrive',
  },
  entersInPart: {
    problem: 'the row enters the filter by an update that leaves some of its columns out',
    remedy: SEND_WHOLE,
  },
  enteredLate: {
    problem:
      'a newer change of the row arrived first, and was left out because the filter had not let the row in',
    remedy: SEND_WHOLE,
  },
  leftLate: {
    problem:
      'the row leaves the filter here, but a newer update that leaves some of its columns out was written first',
    remedy: `${SEND_WHOLE}; if it never passed the filter, first remove what was written with tailrace erase`,
  },
  noKey: {
    problem:
      'the record does not show whether its row passed the filter, and the prefix has no key to tell by',
    remedy: 'set keyColumns, or have the source send whole rows',
  },
} as const satisfies Record<string, Diagnosis>;

/** Whether this change, or others of its feed, can be judged only by what is known of their rows. */
export function needsTimelines({ feedLeavesDoubt, filter, event }: RowChange): boolean {
  return (
    feedLeavesDoubt ||
    filter === 'undecided' ||
    filter === 'passes' ||
    filter === 'mayBeOut' ||
    filter === 'leaves' ||
    (filter === 'wasOut' && event.op === 'snapshot')
  );
}

/** Judges a change by its record alone, where the feed leaves no doubt or the prefix has no key. */
export function admitAlone(table: LakeTable, change: RowChange): Verdict {
  const { filter } = change;
  if (!filter || filter === 'passes') return { change, writes: [change] };
  if (filter === 'wasOut' || (filter === 'leaves' && !table.key)) return { change, writes: [] };
  if (!table.key) return { change, writes: [], refusal: { reason: REASONS.noKey } };
  return { change, writes: [change.asDeleteOf(keyAlone(change.row, keyIndexes(table)))] };
}

export interface AdmissionOptions {
  readonly table: LakeTable;
  readonly source: string;
  readonly mapping: Mapping;
  readonly truncate: Mark | undefined;
  readonly updatesArePartial: boolean;
}

/**
 * Judges changes by their keys' timelines, and adds them to those. The timelines are saved before any
 * file is, so a change that comes again gets a verdict that writes no less.
 */
export function admit(notes: KeyNotes, changes: readonly RowChange[], options: AdmissionOptions) {
  const { table, source } = options;
  const key = keyIndexes(table);
  const truncates = changes.filter(({ op }) => op === 'truncate');
  const keyed = changes
    .filter(({ op }) => op !== 'truncate')
    .sort((a, b) => compare(a.position, b.position))
    .map((change) => ({ change, ...digestsOf(change, key) }));
  const keys = keyed.flatMap(({ own, old, unowned }) => [own, old, unowned]);
  return updateTimelines(notes, keys, restartsIn(table, source), (timelineOf): Verdict[] => [
    ...truncates.map((change) => ({ change, writes: [change] })),
    ...keyed.map(({ change, own, old, unowned }) => {
      if (unowned !== old) for (const fact of timelineOf(unowned).facts) timelineOf(old).note(fact);
      return new Judgement(change, timelineOf(own), timelineOf(old), key, options).verdict();
    }),
  ]);
}

/** One change, before the timelines of its row's key and of the key that the row had. */
class Judgement {
  readonly #writes: RowChange[] = [];
  #refusal: Verdict['refusal'];
  #showsStrays = false;

  constructor(
    readonly change: RowChange,
    readonly own: Timeline,
    readonly old: Timeline,
    readonly key: readonly number[],
    readonly options: AdmissionOptions,
  ) {}

  verdict(): Verdict {
    const { change, own, old } = this;
    const { op, image } = change.event;
    if (this.#showsRestart(own) || this.#showsRestart(old)) this.#refusal = { reason: RESTARTED };
    else {
      if (op === 'insert' || op === 'snapshot') own.width = Object.keys(image).length;
      if (change.op === 'delete') this.#remove();
      else if (this.#isWhole()) this.#letIn('gone');
      else if (old === own) this.#update();
      else this.#move();
    }
    return { change, writes: this.#writes, refusal: this.#refusal, showsStrays: this.#showsStrays };
  }

  /** The files do not show the changes that were left out, and those outrank a restarted position too. */
  #showsRestart({ facts }: Timeline): boolean {
    const [last, { mark }] = [facts.at(-1), this.change];
    return last !== undefined && showsRestart(mark, last) && isBefore(mark.position, last.position);
  }

  /** `unchanged` names only the prefix's columns, and a row that was left out may have others. */
  #isWhole(): boolean {
    const { filter, unchanged, event } = this.change;
    const { table, mapping, updatesArePartial } = this.options;
    if (filter !== 'passes') return filter === undefined;
    const { declared, isRead, isExcluded, passesUnnamed } = columnRulesOf(mapping);
    const isMapped = (name: string) => isRead(name) || (passesUnnamed && !isExcluded(name));
    // The prefix may also have columns that only other mappings fill.
    const isFilled = (name = '') =>
      isMapped(name) || declared.some((column) => fold(column.name) === fold(name));
    const lacksColumn = unchanged?.some((index) => isFilled(table.columns[index]?.name));
    if (lacksColumn || event.fields.unchanged?.some(isMapped)) return false;
    if (!updatesArePartial) return true;
    const { width } = this.old;
    return width > 0 ? Object.keys(event.image).length >= width : table.revision > 0;
  }

  /** Until the row's insert or the prefix's first file shows which columns there are, the image may be whole. */
  #refuseEntry(): void {
    const waiting = this.old.width === 0 && this.options.table.revision === 0;
    this.#refusal = { reason: REASONS.entersInPart, ...(waiting && { waiting }) };
  }

  #letIn(vacated: FactKind): void {
    const { change, own, old } = this;
    const { next, parts } = untilSettled(own.around(change.position).later);
    if (old !== own) this.#note(old, vacated, true);
    this.#note(own, 'in', true);
    this.#writes.push(change);
    if (next && !next.isWritten) this.#deleteAt(next);
    if (livesOn(next) && [...parts, next].some((fact) => fact && !fact.isWritten))
      this.#refusal = { reason: REASONS.enteredLate };
  }

  #remove(): void {
    const { change, own } = this;
    const { filter, event, position, row } = change;
    const { same, later } = own.around(position);
    const earlier = this.#earlier();
    const last = earlier.findLast((fact) => settles(fact) || fact.isWritten);
    const isShown = last !== undefined && (last.kind === 'in' || !settles(last));
    // One that was spared stays so: the change that lets its row in writes it.
    const isWritten = !filter || (same ? same.isWritten : isShown);
    this.#note(own, !change.isKeptOut ? 'gone' : event.op === 'update' ? 'out' : 'omitted', isWritten);
    const hasOldValues = !filter || (filter !== 'wasOut' && earlier.findLast(settles)?.kind === 'in');
    if (isWritten) this.#writes.push(hasOldValues ? change : change.asDeleteOf(keyAlone(row, this.key)));
    // What follows a real delete belongs to an insert that is on its way.
    if (change.isKeptOut) this.#takeBack(later);
  }

  /** Deals with the partial images that were written only because this removal had not yet arrived. */
  #takeBack(later: readonly Fact[]): void {
    const { next, parts } = untilSettled(later);
    this.#showsStrays = later.length > 0 && this.own.straySpans.length > 0;
    const shown = parts.filter(({ kind, isWritten }) => isWritten || kind === 'hidden');
    const last = shown.at(-1);
    if (mayHaveEntered(later)) {
      this.#refusal = { reason: REASONS.leftLate, waiting: true };
    } else if (last && !next) {
      for (const part of shown) this.own.note({ ...part, kind: 'hidden', isWritten: false });
      this.#deleteAt({ ...last, position: justAfter(last.position) });
    }
  }

  #update(): void {
    const { change, own } = this;
    const kind = change.filter === 'passes' ? 'passes' : 'undecided';
    const state = this.#earlier().findLast(settles)?.kind;
    const { same, later } = own.around(change.position);
    const { next } = untilSettled(later);
    const isReplaced = next && next.start !== 'new' && (next.kind === 'in' || next.kind === 'omitted');
    if (state === 'in' || (kind === 'passes' && isReplaced && next.kind === 'in')) {
      if (same?.kind !== 'hidden') this.#note(own, kind, true);
      this.#writes.push(change);
    } else if (state === 'out' || state === 'omitted' || isReplaced) {
      if (kind === 'passes' && livesOn(next)) this.#refuseEntry();
      else if (!same) this.#note(own, kind, false);
      // An earlier delivery may have stored it too late to be found.
      else this.#showsStrays = (same.isWritten || same.kind === 'hidden') && own.isStray(same.position);
    } else if (!own.hasForgotten(change.position))
      this.#refusal = { reason: REASONS.notLetIn, waiting: true };
  }

  /** For a partial image that changes its row's key, and so passes on whatever the row was left lacking. */
  #move(): void {
    const { change, own, old } = this;
    const isResent = (fact: Fact) => fact.kind === 'moved' && sharePlace(fact.position, change.position);
    const { next: state, parts } = untilSettled(
      this.#earlier()
        .filter((fact) => !isResent(fact))
        .reverse(),
    );
    const { same, later } = own.around(change.position);
    if (state?.kind === 'in') {
      this.#letIn('moved');
      if (parts.some(({ isWritten }) => !isWritten)) this.#refusal = { reason: REASONS.enteredLate };
    } else if (state?.kind === 'out' || state?.kind === 'omitted') {
      if (!old.around(change.position).same) this.#note(old, 'moved', false);
      if (!same) this.#note(own, 'out', false);
      this.#takeBack(later);
      const hasEntered = change.filter === 'passes' || parts.some(({ kind }) => kind === 'passes');
      if (hasEntered && livesOn(untilSettled(later).next)) this.#refuseEntry();
    } else if (!old.hasForgotten(change.position))
      this.#refusal = { reason: REASONS.notLetIn, waiting: true };
  }

  /** What came before the change under its row's old key, since any truncate. */
  #earlier(): Fact[] {
    const { position, isTruncated } = this.change;
    const { truncate } = this.options;
    const { earlier } = this.old.around(position);
    if (!truncate || isTruncated) return earlier;
    const isReloaded = ({ start, seconds }: Fact) => start === 'load' && seconds > truncate.seconds;
    return earlier.filter((fact) => isReloaded(fact) || !isBefore(fact.position, truncate.position));
  }

  #note(timeline: Timeline, kind: FactKind, isWritten: boolean): void {
    const { mark, event } = this.change;
    const start = timeline === this.old ? STARTS[event.op] : 'new';
    timeline.note({ ...mark, kind, isWritten, start });
  }

  #deleteAt(mark: Mark): void {
    this.#writes.push(this.change.asDeleteOf(keyAlone(this.change.row, this.key), mark));
  }
}

function keyAlone(row: MappedRow, key: readonly number[]): MappedRow {
  return row.map((cell, index) => (key.includes(index) ? cell : undefined));
}
