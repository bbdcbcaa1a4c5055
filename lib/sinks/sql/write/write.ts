import { groupBy, sum } from '../../../event/collections.js';
import { adoptEntries } from '../bookkeeping/adopt.js';
import { type Database, DatabaseFailure, inTransaction, type Session } from '../database.js';
import { CONTESTED, combined, inTurn, type WriteReply } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { isAboutRows, mayBeAboutRows } from '../failure.js';
import { Isolator, SpoiltByRead } from '../isolate/isolator.js';
import type { Target } from '../table.js';
import { asRecorded } from '../table.js';
import { CascadeWatch } from './cascade-watch.js';
import { hasRefilledParent } from './cascades.js';
import { formerLedgerOf, type KeyChange, needsLedger, type Refusal, rowKeysOf } from './edit.js';
import type { WriteRequest } from './plan.js';
import { type Limits, planRequests, planWrites, REQUEST_BYTES } from './plan.js';
import { reduce } from './reduced.js';

export interface Written extends WriteReply {
  readonly refusals: readonly Refusal[];
  /** Changes that the filter turned out to keep out. */
  readonly leftOut: number;
  /** Neither written nor refused, because the deadline came first. */
  readonly unfinished: readonly KeyChange[];
  /** Under `allOrNothing`, the write was taken back. The counts say what would have happened. */
  readonly isUndone?: boolean;
}

export interface WriteOptions {
  /** Every target that the batch was mapped to, even if no change came of it. */
  readonly targets: readonly Target[];
  /** How often this batch has timed out. Each time, its statements get smaller. */
  readonly timeouts?: number;
  readonly deadline?: number;
  /** Write nothing if any change is refused, or is stale in a replica. */
  readonly allOrNothing?: boolean;
}

/** The atomic mappings' changes commit together, and then each row-by-row change by itself. */
export async function writeChanges(
  database: Database,
  changes: readonly KeyChange[],
  options: WriteOptions,
): Promise<Written> {
  const layouts = [...groupBy(changes, ({ layout }) => layout).keys()];
  const formerLedger = formerLedgerOf(layouts);
  if (formerLedger) await adoptEntries(database, { tag: '', formerLedger }, changes.flatMap(rowKeysOf));
  const single = layouts.some(({ rowByRow }) => rowByRow)
    ? changes.filter(({ layout }) => layout.rowByRow)
    : [];
  const together = single.length ? changes.filter(({ layout }) => !layout.rowByRow) : changes;
  const results = [await writeTogether(database, together, options)];
  const unfinished: KeyChange[] = [];
  const blocked: KeyChange[] = [];
  const write = (some: readonly KeyChange[]) => {
    const targets = options.targets.filter(({ tag }) => some.some(({ layout }) => layout.target.tag === tag));
    return writeTogether(database, some, { ...options, targets: targets.map(asRecorded) });
  };
  for (const change of single) {
    const result =
      Date.now() < (options.deadline ?? Number.POSITIVE_INFINITY) ? await write([change]) : undefined;
    if (!result) unfinished.push(change);
    else if (result.refusals.some((refusal) => refusal.waiting)) blocked.push(change);
    else results.push(result);
  }
  // Rows that swap a unique value can only commit together.
  if (blocked.length) results.push(await write(blocked));
  return {
    ...combined(results),
    leftOut: sum(results, ({ leftOut }) => leftOut),
    isUndone: results.some(({ isUndone }) => isUndone),
    refusals: results.flatMap((result) => result.refusals),
    unfinished: [...unfinished, ...results.flatMap((result) => result.unfinished)],
  };
}

/** Writes changes in one transaction, less those that it refuses. Safe to repeat, whatever it threw. */
async function writeTogether(
  database: Database,
  given: readonly KeyChange[],
  options: WriteOptions,
): Promise<Written> {
  const { targets, timeouts = 0, deadline = Number.POSITIVE_INFINITY, allOrNothing = false } = options;
  const watch = await CascadeWatch.of(database, targets, given);
  const changes = watch?.changes ?? given;
  const share = 4 ** -timeouts;
  const limits: Limits = {
    requestBytes: REQUEST_BYTES * share,
    statementRows: Math.ceil(changes.length * 2 * share),
  };
  let failure: DatabaseFailure | undefined;
  if (!changes.some(needsLedger) && !hasRefilledParent(changes) && !watch?.needsLedger) {
    try {
      const reductions = reduce(changes);
      const refusals = reductions.flatMap((reduction) => reduction.refusals);
      const claims = watch?.claims() ?? [];
      const mustWin = allOrNothing || claims.length > 0;
      const writes = [claims, reductions].flatMap((some) =>
        planWrites(some, limits).map((write) => ({ ...write, mustWin })),
      );
      // A change that waits for another of its key may find that in the ledger.
      if (!refusals.some(({ waiting }) => waiting || allOrNothing)) {
        return {
          ...(await commit(database, planRequests(writes, targets, limits))),
          refusals,
          leftOut: sum(reductions, ({ leftOut }) => leftOut),
          unfinished: [],
        };
      }
    } catch (error) {
      if (!mayBeAboutRows(error) || !changes.length) throw error;
      failure = error;
    }
  }
  const isolate = async (transaction: Session, isWary: boolean): Promise<Written> => {
    // The table may have changed, or gone.
    if (failure && !isAboutRows(failure))
      await applyAll(transaction, planRequests([], targets.map(asRecorded), limits));
    const checks = planRequests([], targets, limits);
    const isolator = new Isolator(transaction, { limits, deadline, checks, isWary });
    const write = (some: readonly KeyChange[]) =>
      isolator.write(
        some,
        (some.length === changes.length && failure) || new DatabaseFailure({ sqlState: CONTESTED }),
      );
    if (watch) await watch.around(isolator, write);
    else await write(changes);
    const { waitingDue } = isolator.checked ?? (await applyAll(transaction, checks));
    const { applied, leftOut, refusals, unfinished } = isolator;
    const expected = changes.filter(({ layout }) => layout.mode === 'replicate').length;
    return {
      applied,
      leftOut,
      refusals,
      unfinished,
      waitingDue,
      isUndone: allOrNothing && (refusals.length > 0 || applied < expected),
    };
  };
  const inOne = (isWary: boolean) =>
    inTransaction(
      database,
      (transaction) => isolate(transaction, isWary),
      ({ isUndone }) => !isUndone,
    );
  return inOne(false).catch((error) => {
    if (error instanceof SpoiltByRead) return inOne(true);
    throw error;
  });
}

function commit(database: Database, requests: readonly WriteRequest[]): Promise<WriteReply> {
  if (requests.length <= 1 && dialectOf(database).atomicRequests) return applyAll(database, requests);
  return inTransaction(database, (transaction) => applyAll(transaction, requests));
}

function applyAll(session: Session, requests: readonly WriteRequest[]): Promise<WriteReply> {
  return inTurn(requests, (request) => dialectOf(session).apply(session, request));
}
