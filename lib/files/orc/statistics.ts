import { Bounds } from '../bounds.js';
import type { Statistics } from './messages.js';

export type Bound = number | bigint | string;

/** What has been seen of a column, in one stripe or in the whole file. */
export class Tally extends Bounds<Bound> {
  count = 0;
  hasNull = false;
  /** Of doubles, of lengths, or of the values that are true. */
  sum = 0;
  /** Timestamps that ORC's readers disagree on. */
  disputed = 0;

  /** `rankOf` orders a bound, where it does not order itself. */
  absorb(other: Tally, rankOf: (bound: Bound) => Bound): void {
    this.count += other.count;
    this.hasNull ||= other.hasNull;
    this.sum += other.sum;
    this.disputed += other.disputed;
    for (const bound of [other.min, other.max]) if (bound !== undefined) this.see(bound, rankOf(bound));
  }
}

/** Gives the member of `Statistics` that is for a column's type. */
export type Summary = (tally: Tally) => Statistics;

const MAX_BOUND_LENGTH = 256;

/** The bounds as text, which keeps all 64 bits of an integer. */
export function boundsAs(member: string, show: (bound: never) => string = String): Summary {
  return ({ min, max }) => ({
    [member]: min === undefined ? {} : { minimum: show(min as never), maximum: show(max as never) },
  });
}

/** A sum of NaN tells a reader that the bounds leave a NaN out. */
export const doubleSummary: Summary = ({ min, max, sum }) => ({
  doubles: { minimum: min === 0 ? -0 : min, maximum: max === 0 ? 0 : max, sum },
});

export const textSummary: Summary = ({ min, max, sum }) => {
  const isShort = [min, max].every((bound) => typeof bound === 'string' && bound.length <= MAX_BOUND_LENGTH);
  // Copies, since a slice would keep its whole input alive until the footer.
  return { strings: isShort ? structuredClone({ minimum: min, maximum: max, sum }) : { sum } };
};
