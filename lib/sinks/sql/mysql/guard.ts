import { randomInt } from 'node:crypto';
import { sum } from '../../../event/collections.js';
import type { Outcome } from '../../state/outcome.js';
import { DatabaseFailure, type Session } from '../database.js';
import { CONTESTED, type Guard, inTurn, OUTDATED, type WriteReply } from '../dialect.js';
import { underSavepoint } from '../savepoint.js';
import { join, raw, type Statement, sql } from '../statement.js';
import type { Target } from '../table.js';
import {
  isOutdated,
  isWaitingDue,
  type Round,
  recordFilled,
  roundsOf,
  rowsToNumber,
  stepsOfRound,
} from '../write/claims.js';
import type { WriteRequest } from '../write/plan.js';
import type { Step } from '../write/steps.js';
import { catalogue } from './catalogue.js';
import { judge } from './judge.js';
import {
  claimStatement,
  lockStatement,
  lostStatement,
  numberingStatement,
  RAISED,
  stepStatements,
} from './statements.js';
import { syntax } from './syntax.js';

const [IS_OUTDATED, IS_WAITING_DUE] = [-1, -2];

/** Gives our own raised error the meaning that it has in this statement. */
async function raising(session: Session, statement: Statement, sqlState: string): Promise<void> {
  await session.query(statement).catch((error) => {
    throw error.codes?.errorNumber === RAISED ? new DatabaseFailure({ sqlState }) : error;
  });
}

/** One call tells which claims lost, and makes the checks. */
async function readBack(session: Session, lost: Statement | undefined, checks: readonly Target[]) {
  if (!lost && !checks.length) return new Set<number>();
  const reads = [
    sql`SELECT ${raw(String(IS_OUTDATED))} FROM DUAL WHERE ${isOutdated({ ...syntax, ...catalogue }, checks)}`,
    sql`SELECT ${raw(String(IS_WAITING_DUE))} FROM DUAL WHERE ${isWaitingDue(syntax)}`,
    ...(lost ? [lost] : []),
  ];
  const found = new Set(
    (await session.query(sql`(${join(reads, ') UNION ALL (')})`)).map(([n]) => Number(n)),
  );
  if (found.has(IS_OUTDATED)) throw new DatabaseFailure({ sqlState: OUTDATED });
  return found;
}

async function applyRound(session: Session, round: Round, checks: readonly Target[]): Promise<WriteReply> {
  const { guard } = round;
  const claims = round.claims.toSorted((a, b) =>
    a.tag < b.tag || (a.tag === b.tag && a.key < b.key) ? -1 : 1,
  );
  const token = randomInt(2 ** 48 - 1);
  if (claims.length) await raising(session, claimStatement(round, claims, token), CONTESTED);
  const found = await readBack(
    session,
    guard === 'settled' || !claims.length ? undefined : lostStatement(guard, claims, token),
    checks,
  );
  const lost = new Set(claims.filter((_, index) => found.has(index + 1)));
  for (const { write } of round.writes) {
    const rows = rowsToNumber(write);
    if (rows) await session.query(numberingStatement(rows));
  }
  for (const { write, step, first } of stepsOfRound(round)) {
    const rows = step.rows.filter(
      (_, row) => !lost.has(round.claims[first + (step.claims[row] as number)] as Outcome),
    );
    const statements =
      rows.length || !lost.size ? stepStatements(write.layout, { ...step, rows } satisfies Step) : [];
    for (const statement of statements) await raising(session, statement, '23505');
  }
  return {
    applied: sum(claims, (claim) => (lost.has(claim) ? 0 : claim.applied)),
    waitingDue: found.has(IS_WAITING_DUE),
  };
}

async function apply(session: Session, { writes, checks }: WriteRequest): Promise<WriteReply> {
  const filled = recordFilled(syntax, checks);
  if (filled) await session.query(filled);
  const rounds = roundsOf(writes);
  if (!rounds.length)
    return { applied: 0, waitingDue: (await readBack(session, undefined, checks)).has(IS_WAITING_DUE) };
  return inTurn(rounds, (round) => applyRound(session, round, round === rounds.at(-1) ? checks : []));
}

export const guard: Guard = {
  atomicRequests: false,
  apply,
  async attempt(transaction, [first]) {
    return [
      await underSavepoint(transaction, () =>
        inTurn(first?.requests ?? [], (each) => apply(transaction, each)),
      ),
    ];
  },
  judge,
  async lock(transaction, keys) {
    await transaction.query(lockStatement(keys));
  },
  // Writers hold a shared lock on the target's bookkeeping row, so changing it has waited for them.
  awaitWriters: async () => {},
};
