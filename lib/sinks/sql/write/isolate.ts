import { groupBy, slices, sum } from '../../../event/collections.js';
import { DatabaseFailure, type Session } from '../database.js';
import type { Dialect, Reply, Request } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { explain, isAboutRows, meaningOf } from '../failure.js';
import { type KeyChange, needsLedger, type Refusal } from './edit.js';
import { findOrphans } from './orphans.js';
import { type Limits, parentsFirst, planWrites } from './plan.js';
import { type Reduction, reduce } from './reduction.js';
import { byPosition, settle } from './settle.js';
import { findSwaps, type Swap, temporaryValueSteps } from './swaps.js';

interface Group {
  readonly units: readonly KeyChange[];
  /** Reduce against the ledger's own entries. */
  readonly settled?: boolean;
  /** The swaps to make way for. */
  readonly tangles?: readonly Swap[];
  /** Its orphans and swaps have been taken out already. */
  readonly examined?: boolean;
}

interface Trial {
  readonly group: Group;
  readonly reductions: readonly Reduction[];
  readonly request: Request;
  readonly bytes: number;
}

const ORPHANED = new DatabaseFailure({ sqlState: '23503' });

/**
 * Writes a batch that failed as a whole, inside one transaction: it splits what fails until the
 * units at fault stand alone, and tries those that may only be early again after the rest.
 */
export class Isolator {
  applied = 0;
  readonly refusals: Refusal[] = [];
  /** What there was no time for. */
  unfinished: readonly KeyChange[] = [];
  readonly #dialect: Dialect;
  #queue: Group[] = [];
  #early: Refusal[] = [];

  constructor(
    readonly transaction: Session,
    readonly limits: Limits,
    readonly deadline: number,
  ) {
    this.#dialect = dialectOf(transaction);
  }

  /** `failure` is how the whole batch failed, if it has been tried. `suspects` are tried alone. */
  async sift(
    units: readonly KeyChange[],
    failure?: DatabaseFailure,
    suspects?: ReadonlySet<KeyChange>,
  ): Promise<void> {
    if (suspects?.size) {
      const groups = [units.filter((unit) => !suspects.has(unit)), ...slices(suspects, 1)];
      this.#queue = groups.filter((some) => some.length).map((some) => ({ units: some }));
    } else this.#queue = failure ? await this.#recover({ units }, failure) : [{ units }];
    for (let count = units.length; ; ) {
      while (this.#queue.length && Date.now() < this.deadline) await this.#tryNext();
      this.unfinished = this.#queue.flatMap((group) => group.units);
      const early = this.#early;
      if (this.unfinished.length || !early.length || early.length === count || Date.now() >= this.deadline) {
        for (const refusal of early) this.refusals.push(refusal);
        return;
      }
      count = early.length;
      const again = new Set(early.map((refusal) => refusal.unit));
      // In the source's order, a chain of rows that need each other lands in one pass.
      this.#queue = [{ units: units.filter((unit) => again.has(unit)).sort(byPosition) }];
      this.#early = [];
    }
  }

  /** Tries as many groups as fit one request. What fails goes to the front, so the earliest finish first. */
  async #tryNext(): Promise<void> {
    const trials: Trial[] = [];
    const most = this.#dialect.atomicRequests ? Number.POSITIVE_INFINITY : 1;
    for (let bytes = 0; this.#queue[0] && trials.length < most; ) {
      const group = this.#queue[0];
      const settles = group.settled || group.units.some(needsLedger);
      // The entries that it reads must not change before it is written.
      if (settles && trials.length) break;
      const trial = await this.#plan(group, settles);
      if (trial.bytes > this.limits.requestBytes && group.units.length > 1 && !group.tangles) {
        this.#queue.splice(0, 1, ...this.#split(group, 2));
        continue;
      }
      bytes += trial.bytes;
      if (trials.length && bytes > this.limits.requestBytes) break;
      trials.push(trial);
      this.#queue.shift();
    }
    const replies = await this.#dialect.attempt(
      this.transaction,
      trials.map((trial) => trial.request),
    );
    const retries: Group[][] = [];
    for (const [index, { group, reductions }] of trials.entries()) {
      const reply = replies[index] as Reply | DatabaseFailure;
      if (reply instanceof DatabaseFailure) retries.push(await this.#recover(group, reply));
      else {
        this.applied += reply.applied;
        for (const refusal of reductions.flatMap((reduction) => reduction.refusals))
          this.refusals.push(refusal);
      }
    }
    this.#queue = [...retries.flat(), ...this.#queue];
  }

  async #plan(group: Group, settles: boolean): Promise<Trial> {
    const reductions = settles ? await settle(this.transaction, group.units) : reduce(group.units);
    const writes = planWrites(reductions, this.limits);
    const [first] = writes;
    if (first && group.tangles) {
      const parking = temporaryValueSteps(
        first.layout,
        group.tangles.flatMap((tangle) => tangle.parked),
      );
      writes[0] = { ...first, steps: [...parking, ...first.steps] };
    }
    return { group, reductions, request: { writes, checks: [] }, bytes: sum(writes, (write) => write.bytes) };
  }

  /** The groups to try in place of one that failed. */
  async #recover(group: Group, failure: DatabaseFailure): Promise<Group[]> {
    if (!isAboutRows(failure)) throw failure;
    const { units, tangles, examined } = group;
    const meaning = meaningOf(failure);
    const [first] = units as [KeyChange];
    if (meaning === 'contested') return [{ ...group, settled: true }];
    if (units.length === 1) {
      const waiting = meaning !== 'bad';
      (waiting ? this.#early : this.refusals).push({ unit: first, reason: explain(failure), waiting });
      return [];
    }
    if (tangles && tangles.length > 1) return tangles.map((tangle) => untangling(units, [tangle]));
    const isOneReplica =
      first.layout.mode === 'replicate' && units.every((unit) => unit.layout === first.layout);
    if (!examined && isOneReplica && (meaning === 'orphan' || meaning === 'duplicate')) {
      return this.#examine(units, meaning);
    }
    return this.#split(group, this.#dialect.fanOut);
  }

  /** Asks the database which rows are in the way, which spares trying them one by one. */
  async #examine(units: readonly KeyChange[], meaning: 'orphan' | 'duplicate'): Promise<Group[]> {
    const [reduction] = (await settle(this.transaction, units)) as [Reduction];
    if (meaning === 'orphan') {
      const orphans = await findOrphans(this.transaction, reduction);
      for (const unit of orphans) this.#early.push({ unit, reason: explain(ORPHANED), waiting: true });
      const rest = units.filter((unit) => !orphans.has(unit));
      return rest.length ? [{ units: rest, examined: !orphans.size }] : [];
    }
    const tangles = await findSwaps(this.transaction, reduction);
    const tangled = untangling(units, tangles);
    const taken = new Set(tangled.units);
    const rest = { units: units.filter((unit) => !taken.has(unit)), examined: true };
    return [rest, tangled].filter((group) => group.units.length);
  }

  #split({ units, examined }: Group, parts: number): Group[] {
    const byLayout = groupBy(units, (unit) => unit.layout);
    if (byLayout.size > 1)
      return parentsFirst([...byLayout], ([layout]) => layout.target).map(([, own]) => ({ units: own }));
    return slices(units, Math.ceil(units.length / parts)).map((part) => ({ units: part, examined }));
  }
}

function untangling(units: readonly KeyChange[], tangles: readonly Swap[]): Group {
  const keys = new Set(tangles.flatMap((tangle) => [...tangle.keys]));
  return { units: units.filter((unit) => keys.has(unit.edit.key)), settled: true, tangles, examined: true };
}
