import { slices, sum } from '../../../event/collections.js';
import type { Session } from '../database.js';
import { DatabaseFailure } from '../database.js';
import type { Dialect, Trial, TrialReply, WriteReply } from '../dialect.js';
import { CONTESTED } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { explain, mayBeAboutRows, meaningOf } from '../failure.js';
import { underSavepoint } from '../savepoint.js';
import { boundToTheirRuns, inCascadeOrder } from '../write/cascades.js';
import type { KeyChange, Refusal } from '../write/edit.js';
import type { Limits, WriteRequest } from '../write/plan.js';
import { reduce } from '../write/reduced.js';
import { Ledger } from '../write/settle.js';
import { EarlyChanges } from './early.js';
import { foresee } from './foresee.js';
import { findNeeds } from './needs.js';
import type { Group, PlannedTrial } from './trials.js';
import { changesIn, inSequences, planTrials, settles, without } from './trials.js';
import type { Unit } from './units.js';
import { dependenciesOf, partsOf } from './units.js';
import { UnknownErrors } from './unknown.js';

/** Where one call can try many, a group of more units than this is tried in slices first. */
const FEW_UNITS = 200;
/** Slices are sized so that this many faults take the fewest trials. */
const LIKELY_FAULTS = 6;
/** Elsewhere, a group that fails is cut in this many parts. */
const PARTS = 3;

/** A value has made a read fail, and on PostgreSQL the transaction with it. */
export class SpoiltByRead extends Error {}

export interface IsolatorOptions {
  readonly limits: Limits;
  readonly deadline: number;
  /** What must still hold after the last write. It goes along with each call that may be the last. */
  readonly checks?: readonly WriteRequest[];
  /** Keep the transaction usable if a read fails. That costs a call a read. */
  readonly isWary?: boolean;
}

/**
 * Writes a batch that failed as a whole, or that needs the ledger, inside one transaction. It puts the
 * changes in an order in which each has what it needs, and narrows down what fails until the changes at
 * fault stand alone. Those that may only be early are tried again after the rest.
 */
export class Isolator {
  applied = 0;
  leftOut = 0;
  readonly refusals: Refusal[] = [];
  /** What there was no time for. */
  unfinished: readonly KeyChange[] = [];
  /** The reply to the checks, if they have been made since the last write. */
  checked: WriteReply | undefined;
  readonly #dialect: Dialect;
  readonly #ledger: Ledger;
  readonly #unknown: UnknownErrors;
  #queue: Group[] = [];
  /** If a foreign key refuses one of these, it waits for another batch. */
  #unretried: ReadonlySet<KeyChange> = new Set();
  readonly #early = new EarlyChanges();
  /** The changes that are a unit by themselves, each as a group, in the order in which they need each other. */
  readonly #loners = new Map<KeyChange, Group>();

  constructor(
    readonly transaction: Session,
    readonly options: IsolatorOptions,
  ) {
    this.#dialect = dialectOf(transaction);
    this.#ledger = new Ledger(options.isWary ? wary(transaction) : transaction, transaction);
    this.#unknown = new UnknownErrors(transaction);
  }

  /** `failure` is how the whole batch failed, if it has been tried. */
  async write(changes: readonly KeyChange[], failure: DatabaseFailure): Promise<void> {
    const runs = inCascadeOrder(changes);
    this.#unretried = boundToTheirRuns(runs);
    await this.#drain(runs.length > 1 ? inSequences(runs) : await this.#recover({ units: runs }, failure));
    await this.#retryEarly();
    await this.#writeNewKeys();
    await this.#drain(await this.#examine(this.#early.release()));
    await this.#retryEarly();
    this.unfinished = this.#queue.flatMap(changesIn);
    for (const refusal of [...this.#early.refusals, ...(await this.#unknown.refusals())])
      this.refusals.push(refusal);
  }

  get #hasTime(): boolean {
    return Date.now() < this.options.deadline;
  }

  async #drain(groups: readonly Group[]): Promise<void> {
    this.#queue = [...this.#queue, ...groups];
    while (this.#queue.length && this.#hasTime) await this.#tryNext();
  }

  async #retryEarly(): Promise<void> {
    while (this.#early.mayBeFreed && this.#hasTime) {
      const again = this.#early.takeAll();
      const loners = [...this.#loners].flatMap(([change, group]) => (again.has(change) ? group : []));
      await this.#drain(
        loners.length === again.size ? loners : await this.#examine([...again.keys()], { search: 'sliced' }),
      );
      // Those that there was no time for have been refused before, so they need not hold the checkpoint back.
      for (const change of this.#queue.splice(0).flatMap(changesIn))
        this.#early.add(again.get(change) as Refusal);
    }
  }

  /**
   * A key change whose old row still has children must wait, but its new row need not: the children may
   * be waiting for that, and a later row may take the old key and overwrite the values that it needs.
   */
  async #writeNewKeys(): Promise<void> {
    const halves = this.#early.orphans.flatMap((change) =>
      change.vacates && !change.keepsOldRow && !change.layout.childKey
        ? { ...change, keepsOldRow: true }
        : [],
    );
    if (!halves.length) return;
    const isolator = new Isolator(this.transaction, { ...this.options, checks: undefined });
    await isolator.write(halves, new DatabaseFailure({ sqlState: CONTESTED }));
    for (const refusal of isolator.refusals) if (!refusal.waiting) this.refusals.push(refusal);
    this.#ledger.forget();
    this.checked = undefined;
  }

  /** Tries as many groups as one call can. What fails goes back in its place, so the earliest finish first. */
  async #tryNext(): Promise<void> {
    const [first] = this.#queue as [Group];
    // Until it has been examined, a group may depend on anything that the one before it does.
    const goesAlone = (group: Group) =>
      group.isSequence || (settles(group) && (!group.search || this.options.isWary));
    const end = this.#dialect.atomicRequests && !goesAlone(first) ? this.#queue.findIndex(goesAlone) : 1;
    const taken = this.#queue.splice(0, end < 0 ? this.#queue.length : end);
    const groups = taken.flatMap((group) => this.#early.withoutHeld(group));
    const trials = await this.#reading(() => planTrials(groups, this.#ledger, this.options.limits));
    const next = new Map<Group, Group[]>();
    if (trials instanceof DatabaseFailure)
      next.set(groups[0] as Group, await this.#recover(groups[0] as Group, trials));
    else if (trials.length) {
      const replies = await this.#attempt(trials);
      for (const [place, trial] of trials.entries()) {
        const reply = replies[place];
        if (reply instanceof DatabaseFailure) next.set(trial.group, await this.#recover(trial.group, reply));
        else if (reply) {
          next.set(trial.group, []);
          this.#noteWritten(trial, reply);
        }
      }
    }
    this.#queue = [...groups.flatMap((group) => next.get(group) ?? group), ...this.#queue];
  }

  async #attempt(trials: readonly Trial[]): Promise<TrialReply[]> {
    const { checks: requests, deadline } = this.options;
    const last = requests && !this.#queue.length ? [{ requests, lane: trials.length + 1 }] : [];
    const replies = await this.#dialect.attempt(this.transaction, [...trials, ...last], deadline);
    const checked = replies[trials.length];
    if (checked instanceof DatabaseFailure) throw checked;
    this.checked = checked;
    return replies;
  }

  #noteWritten({ group, reductions, keys }: PlannedTrial, { applied }: WriteReply): void {
    this.applied += applied;
    this.leftOut += sum(reductions, ({ leftOut }) => leftOut);
    this.#ledger.forget(keys);
    if (applied) this.#unknown.notePassed(changesIn(group));
    if (reductions.some(({ outcomes }) => [...outcomes.values()].some(({ change }) => change)))
      this.#early.noteProgress();
    for (const refusal of reductions.flatMap((reduction) => reduction.refusals)) {
      if (refusal.waiting) this.#early.add(refusal);
      else this.refusals.push(refusal);
    }
  }

  /** The groups to try in place of one that failed. */
  async #recover(group: Group, failure: DatabaseFailure): Promise<Group[]> {
    if (!mayBeAboutRows(failure)) throw failure;
    if (group.isSequence && group.units.length > 1)
      return slices(group.units, Math.ceil(group.units.length / PARTS)).map((units) => ({ ...group, units }));
    if (meaningOf(failure) === 'contested') return [{ ...group, settled: true }];
    const changes = changesIn(group);
    if (changes.length > 1) return group.search ? this.#split(group) : this.#examine(changes, group);
    await this.#refuse(changes[0] as KeyChange, failure);
    return [];
  }

  async #refuse(change: KeyChange, failure: DatabaseFailure): Promise<void> {
    const meaning = meaningOf(failure);
    const refusal = { change, reason: explain(failure), waiting: meaning !== 'bad' };
    if (meaning === 'setup') await this.#unknown.suspect(change, failure);
    else if (meaning === 'orphan' && this.#unretried.has(change)) this.refusals.push(refusal);
    else if (refusal.waiting) this.#early.add(refusal, meaning === 'orphan');
    else this.refusals.push(refusal);
  }

  /** Finds out how the changes depend on each other and, where trying them is dear, which of them would fail. */
  async #examine(
    changes: readonly KeyChange[],
    { settled, search = 'examined' }: Partial<Group> = {},
  ): Promise<Group[]> {
    if (!changes.length) return [];
    const isForeseen = this.#dialect.judge !== undefined;
    const found = await this.#reading(async () => {
      const isSettled = isForeseen || settles({ units: [changes], settled });
      const reductions = isSettled ? (await this.#ledger.load(changes))(changes) : reduce(changes);
      return { reductions, needs: await findNeeds(this.#ledger.reader, reductions) };
    });
    const { reductions = [], needs = [] } = found instanceof DatabaseFailure ? {} : found;
    const dependencies = dependenciesOf(changes, reductions, needs);
    const group: Group = { units: dependencies.units, dependencies, settled: settled || isForeseen, search };
    if (!isForeseen) {
      for (const [change, ...others] of group.units)
        if (change && !others.length)
          this.#loners.set(change, { units: [[change]], settled, search: 'sliced' });
      return group.units.length > 1 ? this.#split(group) : [group];
    }

    const foreseen = await foresee(this.transaction, changes, reductions, dependencies);
    for (const [change, failure] of foreseen) await this.#refuse(change, failure);
    // What is left may show further faults, so it is examined again if it fails.
    return foreseen.size ? without({ ...group, search: undefined }, foreseen) : [group];
  }

  #split(group: Group): Group[] {
    const isOne = group.units.length === 1;
    const units = isOne ? partsOf(group.units[0] as Unit) : group.units;
    const isMany = group.search === 'examined' && units.length > FEW_UNITS;
    const sliced = isMany ? Math.sqrt(units.length / LIKELY_FAULTS) : 1;
    const size = this.#dialect.atomicRequests ? sliced : units.length / PARTS;
    return slices(units, Math.ceil(size)).map((some) => ({
      ...group,
      units: some,
      dependencies: isOne ? undefined : group.dependencies,
      search: 'sliced',
    }));
  }

  async #reading<T>(work: () => Promise<T>): Promise<T | DatabaseFailure> {
    return work().catch((error) => {
      if (!mayBeAboutRows(error)) throw error;
      if (this.options.isWary) return error;
      throw new SpoiltByRead();
    });
  }
}

function wary(transaction: Session): Session {
  return {
    engine: transaction.engine,
    async query(statement) {
      const rows = await underSavepoint(transaction, () => transaction.query(statement));
      if (rows instanceof DatabaseFailure) throw rows;
      return rows;
    },
  };
}
