import { type Database, type DatabaseFailure, inTransaction, type Session } from '../database.js';
import { combined, type Reply, type Request } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { isAboutRows, meaningOf } from '../failure.js';
import type { Target } from '../table.js';
import { findCheckViolations } from './check-violations.js';
import { type KeyChange, needsLedger, type Refusal } from './edit.js';
import { Isolator } from './isolate.js';
import { type Limits, planRequests, planWrites } from './plan.js';
import { reduce } from './reduction.js';
import { REQUEST_BYTES } from './request-size.js';

export interface Written extends Reply {
  readonly refusals: readonly Refusal[];
  /** Neither written nor refused, because the deadline came first. */
  readonly unfinished: readonly KeyChange[];
}

export interface WriteOptions {
  /** Every target that the batch was mapped to, even if no unit came of it. */
  readonly targets: readonly Target[];
  /** How often this batch has timed out. Each time, its statements get smaller. */
  readonly timeouts: number;
  readonly deadline: number;
}

/** Writes units in one transaction, less those that it refuses. Safe to repeat, whatever it threw. */
export async function writeChanges(
  database: Database,
  units: readonly KeyChange[],
  options: WriteOptions,
): Promise<Written> {
  const { targets, timeouts, deadline } = options;
  const share = 4 ** -timeouts;
  const limits: Limits = {
    requestBytes: REQUEST_BYTES * share,
    statementRows: Math.ceil(units.length * 2 * share),
  };
  let failure: DatabaseFailure | undefined;
  if (!units.some(needsLedger)) {
    try {
      const reductions = reduce(units);
      const reply = await commit(database, planRequests(planWrites(reductions, limits), targets, limits));
      return { ...reply, refusals: reductions.flatMap((reduction) => reduction.refusals), unfinished: [] };
    } catch (error) {
      if (!isAboutRows(error)) throw error;
      failure = error;
    }
  }
  const suspects = meaningOf(failure) === 'bad' ? await findCheckViolations(database, units) : undefined;
  return inTransaction(database, async (transaction) => {
    // Rows may have failed only because a table has changed.
    if (failure && meaningOf(failure) !== 'contested') {
      await applyAll(
        transaction,
        planRequests(
          [],
          targets.map((target) => ({ ...target, newlyFilled: [] })),
          limits,
        ),
      );
    }
    const sifter = new Isolator(transaction, limits, deadline);
    await sifter.sift(units, failure, suspects);
    const { waitingDue } = await applyAll(transaction, planRequests([], targets, limits));
    return { applied: sifter.applied, refusals: sifter.refusals, unfinished: sifter.unfinished, waitingDue };
  });
}

function commit(database: Database, requests: readonly Request[]): Promise<Reply> {
  if (requests.length <= 1 && dialectOf(database).atomicRequests) return applyAll(database, requests);
  return inTransaction(database, (transaction) => applyAll(transaction, requests));
}

async function applyAll(session: Session, requests: readonly Request[]): Promise<Reply> {
  const replies: Reply[] = [];
  for (const request of requests) replies.push(await dialectOf(session).apply(session, request));
  return combined(replies);
}
