import { distinct } from '../event/collections.js';
import { nowSeconds, SECONDS_PER_DAY } from '../event/temporal.js';
import { joinWaits } from './goals.js';
import { idOf, type QuarantineEntry } from './quarantine.js';

export const GIVE_UP_SECONDS = SECONDS_PER_DAY;

const secondsOf = ({ since }: QuarantineEntry) => Math.ceil(Date.parse(since) / 1000);

/** What tells whether an object's entries are worth trying. */
export interface Outline {
  /** Undefined if any write may free one of them. */
  readonly awaits?: ReadonlySet<string>;
  readonly ids: ReadonlySet<string>;
  /** When the oldest was set aside, in epoch seconds. */
  readonly since: number;
}

export function outlineOf(entries: readonly QuarantineEntry[]): Outline {
  const { awaits } = joinWaits(entries.map(({ wait }) => wait ?? { goals: [] }));
  return {
    awaits: awaits && new Set(awaits),
    ids: new Set(entries.map(idOf)),
    since: entries.reduce((least, entry) => Math.min(least, secondsOf(entry)), Number.POSITIVE_INFINITY),
  };
}

/** A record that was delivered twice need be kept only once, for all that either copy waits for. */
export function joinCopies(copies: readonly QuarantineEntry[]): QuarantineEntry {
  return copies.reduce((a, b) => ({
    record: a.record,
    since: (secondsOf(a) <= secondsOf(b) ? a : b).since,
    problems: distinct([...a.problems, ...b.problems]),
    wait: joinWaits([a, b].map(({ wait }) => wait ?? { goals: [] })),
  }));
}

/** After a day it no longer waits, and so counts as bad. */
export function expire(entry: QuarantineEntry): QuarantineEntry {
  if (nowSeconds() - secondsOf(entry) < GIVE_UP_SECONDS) return entry;
  return {
    ...entry,
    problems: entry.problems.map(({ waiting, ...problem }) =>
      waiting ? { ...problem, reason: `${problem.reason}; it waited a day` } : problem,
    ),
  };
}
