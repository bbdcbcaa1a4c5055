import { isBefore, type Mark, RULES, ruleOf } from '../../event/order.js';
import { justAfter, type Position } from '../../event/position.js';
import type { Operation } from '../../event/wa-event.js';
import { inEra } from './eras.js';
import type { KeyNotes } from './key-notes.js';

/**
 * What a change showed of its row under a filter. These settle whether the row is let in:
 * - `in`: it passes, and the files hold all of it.
 * - `out`: an update took it out, or left it out.
 * - `omitted`: it is new or loaded, and fails.
 * - `gone`, `moved`: it was deleted, or a partial image gave it another key.
 *
 * These are partial images, which settle nothing:
 * - `undecided`, `passes`: as in `RowChange.filter`.
 * - `hidden`: it was written, and then covered by a delete, when the row turned out to have left before it.
 */
export type FactKind = 'in' | 'out' | 'omitted' | 'gone' | 'moved' | 'undecided' | 'passes' | 'hidden';

export interface Fact extends Mark {
  readonly kind: FactKind;
  readonly isWritten: boolean;
  /** The row came to this key by an insert or a key change, or was loaded, as it may be after a truncate. */
  readonly start?: 'new' | 'load';
}

export const STARTS: Partial<Record<Operation, Fact['start']>> = { insert: 'new', snapshot: 'load' };

/** Bounds a note. A change that is older than all that is left is outranked whatever is made of it. */
const MAX_SETTLING_FACTS = 8;

export const settles = ({ kind }: Fact) => kind !== 'undecided' && kind !== 'passes' && kind !== 'hidden';

/** The first of these facts that settles anything, and the partial images before it. */
export function untilSettled(facts: readonly Fact[]): { next?: Fact; parts: readonly Fact[] } {
  const at = facts.findIndex(settles);
  return { next: facts[at], parts: at < 0 ? facts : facts.slice(0, at) };
}

/** Whether a row's values still count, given the next fact that settles anything. */
export const livesOn = (next: Fact | undefined) => !next || next.kind === 'moved';

/** For the facts after a row was out: whether they show it in, so that a whole image may be on its way. */
export function mayHaveEntered(later: readonly Fact[]): boolean {
  const { next, parts } = untilSettled(later);
  return livesOn(next) && (Boolean(next?.isWritten) || parts.some(({ kind }) => kind === 'passes'));
}

/** What is known of one key under a filter, oldest first. It holds no value, and its text is stored. */
export class Timeline {
  /** How many columns the row had when it was new or loaded; 0 if that was not seen. */
  width: number;
  facts: Fact[] = [];

  constructor(text: string | undefined, restarts: readonly number[]) {
    const [width = 0, ...facts] = text?.split(',') ?? [];
    this.width = Number(width);
    for (const each of facts) {
      const [kind, written, start, seconds, position] = each.split(' ');
      const stored = {
        kind,
        isWritten: written === '1',
        start: start || undefined,
        seconds: Number(seconds),
        position,
      };
      const fact = inEra(stored as Fact, restarts);
      if (restarts.length > 0) this.note(fact);
      else this.facts.push(fact);
    }
  }

  around(position: Position): { earlier: Fact[]; same?: Fact; later: Fact[] } {
    const same = this.facts.find((fact) => fact.position === position);
    const own = same ?? ({ position } as Fact);
    const facts = same ? this.facts : placed(this.facts, own);
    const at = facts.indexOf(own);
    return { earlier: facts.slice(0, at), same, later: facts.slice(at + 1) };
  }

  /** Takes the place of any fact at the same position. */
  note(fact: Fact): void {
    const same = this.facts.findIndex(({ position }) => position === fact.position);
    this.facts = same < 0 ? placed(this.facts, fact) : this.facts.with(same, fact);
  }

  /** Whether the change at this position is of a row that has been outside the filter since it came to the key. */
  isStray(position: Position): boolean {
    return this.#strayStart(position) !== undefined;
  }

  #strayStart(position: Position): Fact | undefined {
    const { earlier, same } = this.around(position);
    const start = earlier.findLast((fact) => settles(fact) && (fact.kind !== 'out' || fact.start));
    if ((start?.kind !== 'omitted' && start?.kind !== 'out') || same?.kind === 'in' || same?.start)
      return undefined;
    return mayHaveEntered(this.facts.slice(earlier.findLastIndex(settles) + 1)) ? undefined : start;
  }

  /** The stretches in which strays may have been written. Each runs from their row's start to any delete that ends it. */
  get straySpans(): { start: Mark; end: Position }[] {
    return this.facts.flatMap(({ kind, isWritten, position }, at) => {
      const start = (isWritten || kind === 'hidden') && this.#strayStart(position);
      if (!start) return [];
      const { next } = untilSettled(this.facts.slice(at));
      return { start, end: next && next.kind !== 'in' ? next.position : justAfter(position) };
    });
  }

  /** Whether what came before this position may have been dropped for room. */
  hasForgotten(position: Position): boolean {
    return this.around(position).later.filter(settles).length >= MAX_SETTLING_FACTS;
  }

  /** Keeps what a late change is judged by: all but the middle of a run of like updates, and the last partial images after each. */
  toString(): string {
    const all = this.facts.filter(settles);
    const isInsideRun = ({ kind, start }: Fact, at: number) =>
      !start && all[at - 1]?.kind === kind && all[at + 1]?.kind === kind;
    const kept = new Set(all.filter((fact, at) => !isInsideRun(fact, at)).slice(-MAX_SETTLING_FACTS));
    const sorts = new Set<string>();
    let room = MAX_SETTLING_FACTS;
    for (const fact of this.facts.toReversed()) {
      if (kept.has(fact)) {
        sorts.clear();
        if (--room === 0) break;
      } else if (!settles(fact) && sorts.size < sorts.add(fact.kind + fact.isWritten).size) kept.add(fact);
    }
    const texts = [String(this.width)];
    let seconds = 0;
    for (const fact of this.facts) {
      seconds = Math.max(seconds, fact.seconds);
      const { kind, isWritten, start = '', position } = fact;
      if (kept.has(fact)) texts.push([kind, Number(isWritten), start, seconds, position].join(' '));
    }
    return texts.join();
  }
}

function inserted(facts: readonly Fact[], fact: Fact): Fact[] {
  return facts.toSpliced(facts.findLastIndex((each) => !isBefore(fact.position, each.position)) + 1, 0, fact);
}

const isLoad = ({ position }: Fact) => [RULES.load, RULES.snapshot].some((rule) => rule === ruleOf(position));

/** A load goes after the highest change that it follows, and so after any lower one that is sent again. */
function placed(facts: readonly Fact[], fact: Fact): Fact[] {
  const loads = facts.filter(isLoad);
  if (loads.length === 0 || isLoad(fact)) return inserted(facts, fact);
  const changes = facts.filter((each) => !loads.includes(each));
  return loads.reduce(inserted, inserted(changes, fact));
}

/** Has `work` add to the timelines of `keys`, and saves them. It may run more than once. */
export function updateTimelines<T>(
  notes: KeyNotes,
  keys: Iterable<string>,
  restarts: readonly number[],
  work: (timelineOf: (key: string) => Timeline) => T,
): Promise<T> {
  return notes.update(keys, (texts) => {
    const opened = new Map<string, Timeline>();
    const result = work((key) => {
      if (!opened.has(key)) opened.set(key, new Timeline(texts.get(key), restarts));
      return opened.get(key) as Timeline;
    });
    for (const [key, timeline] of opened) if (timeline.facts.length > 0) texts.set(key, String(timeline));
    return result;
  });
}
