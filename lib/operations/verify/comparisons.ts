import type { WAEvent } from '../../event/wa-event.js';
import type { Binding } from '../../sinks/sql/target/binding.js';
import { findDifferences, type RowDifference } from './compare.js';
import type { Mismatches } from './mismatches.js';
import type { Expected, Replica } from './replica.js';

const PAGES_AT_ONCE = 3;

interface Comparison {
  readonly replica: Replica;
  readonly binding: Binding;
  readonly events: readonly WAEvent[];
  readonly differences: Promise<RowDifference[]>;
}

/** Pages that are being compared, so that the database reads some while the source gives the next. */
export class Comparisons {
  readonly #begun: Comparison[] = [];

  /** Differences reach `mismatches` one page at a time, in the source's order. */
  constructor(private readonly mismatches: Mismatches) {}

  /** Resolves when there is room for another. */
  async begin(replica: Replica, events: readonly WAEvent[], expected: readonly Expected[]): Promise<void> {
    const differences = findDifferences(replica, expected);
    differences.catch(() => {});
    this.#begun.push({ replica, binding: replica.binding, events, differences });
    if (this.#begun.length >= PAGES_AT_ONCE) await this.#finishOldest();
  }

  async finish(): Promise<void> {
    while (this.#begun.length > 0) await this.#finishOldest();
  }

  /** Leaves no read running. */
  async abandon(): Promise<void> {
    await Promise.allSettled(this.#begun.splice(0).map(({ differences }) => differences));
  }

  async #finishOldest(): Promise<void> {
    const { replica, binding, events, differences } = this.#begun.shift() as Comparison;
    let found = await differences;
    // The table has changed meanwhile, so its columns may be in other places.
    if (found.length > 0 && replica.binding !== binding)
      found = await findDifferences(replica, (await replica.expect(events)).expected);
    await this.mismatches.add(replica, found);
  }
}
