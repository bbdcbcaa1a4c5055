import { groupBy, slices, sum } from '../../../event/collections.js';
import { DatabaseFailure, type Session } from '../database.js';
import type { Dialect, WriteReply } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { explain, isAboutRows, meaningOf } from '../failure.js';
import { inCascadeOrder } from './cascades.js';
import { byPosition, type KeyChange, needsLedger, type Refusal } from './edit.js';
import type { WriteRequest } from './plan.js';
import { type Limits, parentsFirst, planWrites } from './plan.js';
import type { Reduced } from './reduction.js';
import { reduce } from './reduction.js';
import { settle } from './settle.js';
import { findSwaps, type Swap, temporaryValueSteps } from './swaps.js';
import { findOrphans } from './violations.js';

interface Group {
  readonly changes: readonly KeyChange[];
  /** Reduce against the ledger's own entries. */
  readonly settled?: boolean;
  /** The swaps to make way for. */
  readonly swaps?: readonly Swap[];
  /** Its orphans and swaps have been taken out already. */
  readonly examined?: boolean;
}

interface Trial {
  readonly group: Group;
  readonly reductions: readonly Reduced[];
  readonly request: WriteRequest;
  readonly bytes: number;
}

const ORPHANED = new DatabaseFailure({ sqlState: '23503' });

/**
 * Writes a batch that failed as a whole, inside one transaction: it splits what fails until the
 * changes at fault stand alone, and tries those that may only be early again after the rest.
 */
export class Isolator {
  applied = 0;
  leftOut = 0;
  readonly refusals: Refusal[] = [];
  /** What there was no time for. */
  unfinished: readonly KeyChange[] = [];
  readonly #dialect: Dialect;
  #queue: Group[] = [];
  #early: Refusal[] = [];
  /** The changes that a foreign key has refused. */
  readonly #orphans = new Set<KeyChange>();

  constructor(
    readonly transaction: Session,
    readonly limits: Limits,
    readonly deadline: number,
  ) {
    this.#dialect = dialectOf(transaction);
  }

  /** `failure` is how the whole batch failed, if it has been tried. `violations` are tried alone. */
  async write(
    changes: readonly KeyChange[],
    failure?: DatabaseFailure,
    violations?: ReadonlySet<KeyChange>,
  ): Promise<void> {
    const runs = inCascadeOrder(changes);
    if (runs.length > 1) this.#queue = runs.map((run) => ({ changes: run }));
    else if (violations?.size) {
      const groups = [changes.filter((change) => !violations.has(change)), ...slices(violations, 1)];
      this.#queue = groups.filter((some) => some.length).map((some) => ({ changes: some }));
    } else this.#queue = failure ? await this.#recover({ changes }, failure) : [{ changes }];
    for (let count = changes.length; ; ) {
      while (this.#queue.length && Date.now() < this.deadline) await this.#tryNext();
      this.unfinished = this.#queue.flatMap((group) => group.changes);
      const early = this.#early;
      if (this.unfinished.length || !early.length || early.length === count || Date.now() >= this.deadline) {
        await this.#writeNewKeys(early);
        for (const refusal of early) this.refusals.push(refusal);
        return;
      }
      count = early.length;
      const again = new Set(early.map((refusal) => refusal.change));
      // In the source's order, a chain of rows that need each other lands in one pass.
      this.#queue = [{ changes: changes.filter((change) => again.has(change)).sort(byPosition) }];
      this.#early = [];
    }
  }

  /**
   * A key change whose old row still has children must wait, but its new row need not: the children may
   * be waiting for that, and a later row may take the old key and overwrite the values that it needs.
   */
  async #writeNewKeys(early: readonly Refusal[]): Promise<void> {
    const halves = early.flatMap(({ change }) =>
      change.vacates && this.#orphans.has(change) && !change.keepsOldRow
        ? [{ ...change, keepsOldRow: true }]
        : [],
    );
    if (!halves.length) return;
    const isolator = new Isolator(this.transaction, this.limits, this.deadline);
    await isolator.write(halves);
    for (const refusal of isolator.refusals) if (!refusal.waiting) this.refusals.push(refusal);
  }

  /** Tries as many groups as fit one request. What fails goes to the front, so the earliest finish first. */
  async #tryNext(): Promise<void> {
    const trials: Trial[] = [];
    const most = this.#dialect.atomicRequests ? Number.POSITIVE_INFINITY : 1;
    for (let bytes = 0; this.#queue[0] && trials.length < most; ) {
      const group = this.#queue[0];
      const settles = group.settled || group.changes.some(needsLedger);
      // The entries that it reads must not change before it is written.
      if (settles && trials.length) break;
      const trial = await this.#plan(group, settles);
      if (trial.bytes > this.limits.requestBytes && group.changes.length > 1 && !group.swaps) {
        this.#queue.splice(0, 1, ...this.#split(group, 2));
        continue;
      }
      bytes += trial.bytes;
      if (trials.length && bytes > this.limits.requestBytes) break;
      trials.push(trial);
      this.#queue.shift();
      if (group.changes.some(takesValuesAlong)) break;
    }
    const replies = await this.#dialect.attempt(
      this.transaction,
      trials.map((trial) => trial.request),
    );
    const retries: Group[][] = [];
    for (const [index, { group, reductions }] of trials.entries()) {
      const reply = replies[index] as WriteReply | DatabaseFailure;
      if (reply instanceof DatabaseFailure) retries.push(await this.#recover(group, reply));
      else {
        this.applied += reply.applied;
        this.leftOut += sum(reductions, ({ leftOut }) => leftOut);
        for (const refusal of reductions.flatMap((reduction) => reduction.refusals)) {
          (refusal.waiting ? this.#early : this.refusals).push(refusal);
        }
      }
    }
    this.#queue = [...retries.flat(), ...this.#queue];
  }

  async #plan(group: Group, settles: boolean): Promise<Trial> {
    const reductions = settles ? await settle(this.transaction, group.changes) : reduce(group.changes);
    const writes = planWrites(reductions, this.limits);
    const [first] = writes;
    if (first && group.swaps) {
      const freeing = temporaryValueSteps(
        first.layout,
        group.swaps.flatMap((swap) => swap.temporary),
      );
      writes[0] = { ...first, steps: [...freeing, ...first.steps] };
    }
    return { group, reductions, request: { writes, checks: [] }, bytes: sum(writes, (write) => write.bytes) };
  }

  /** The groups to try in place of one that failed. */
  async #recover(group: Group, failure: DatabaseFailure): Promise<Group[]> {
    if (!isAboutRows(failure)) throw failure;
    const { changes, swaps, examined } = group;
    const meaning = meaningOf(failure);
    const [first] = changes as [KeyChange];
    if (meaning === 'contested') return [{ ...group, settled: true }];
    if (changes.length === 1) {
      const waiting = meaning !== 'bad';
      if (meaning === 'orphan') this.#orphans.add(first);
      (waiting ? this.#early : this.refusals).push({ change: first, reason: explain(failure), waiting });
      return [];
    }
    if (swaps && swaps.length > 1) return swaps.map((swap) => swapGroup(changes, [swap]));
    if (!swaps && changes.some(takesValuesAlong)) {
      const size = Math.ceil(changes.length / this.#dialect.fanOut);
      return slices(changes.toSorted(byPosition), size).map((part) => ({ changes: part }));
    }
    const isOneReplica =
      first.layout.mode === 'replicate' && changes.every((change) => change.layout === first.layout);
    if (!examined && isOneReplica && (meaning === 'orphan' || meaning === 'duplicate')) {
      return this.#examine(changes, meaning);
    }
    return this.#split(group, this.#dialect.fanOut);
  }

  /** Asks the database which rows are in the way, which spares trying them one by one. */
  async #examine(changes: readonly KeyChange[], meaning: 'orphan' | 'duplicate'): Promise<Group[]> {
    const [reduction] = (await settle(this.transaction, changes)) as [Reduced];
    if (meaning === 'orphan') {
      const orphans = await findOrphans(this.transaction, reduction);
      for (const change of orphans) this.#early.push({ change, reason: explain(ORPHANED), waiting: true });
      for (const change of orphans) this.#orphans.add(change);
      const rest = changes.filter((change) => !orphans.has(change));
      return rest.length ? [{ changes: rest, examined: !orphans.size }] : [];
    }
    const swaps = await findSwaps(this.transaction, reduction);
    const swapping = swapGroup(changes, swaps);
    const taken = new Set(swapping.changes);
    const rest = { changes: changes.filter((change) => !taken.has(change)), examined: true };
    return [rest, swapping].filter((group) => group.changes.length);
  }

  #split({ changes, examined }: Group, parts: number): Group[] {
    const byLayout = groupBy(changes, (change) => change.layout);
    if (byLayout.size > 1)
      return parentsFirst([...byLayout], ([layout]) => layout.target).map(([, own]) => ({ changes: own }));
    return slices(changes, Math.ceil(changes.length / parts)).map((part) => ({ changes: part, examined }));
  }
}

/** Such a change must keep its place among the others, or a later row could overwrite those values. */
const takesValuesAlong = ({ vacates, carries }: KeyChange) => Boolean(vacates && carries);

function swapGroup(changes: readonly KeyChange[], swaps: readonly Swap[]): Group {
  const keys = new Set(swaps.flatMap((swap) => [...swap.keys]));
  return {
    changes: changes.filter((change) => keys.has(change.edit.key)),
    settled: true,
    swaps,
    examined: true,
  };
}
