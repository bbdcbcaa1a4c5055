import { randomInt } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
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
} from '../write/claims.js';
import type { WriteRequest } from '../write/plan.js';
import { catalogue } from './catalogue.js';
import { judge } from './judge.js';
import {
  claimStatements,
  lockStatement,
  lostStatement,
  numberingStatement,
  RAISED,
  type RowsStatement,
  stepStatements,
} from './statements.js';
import { syntax } from './syntax.js';

const [IS_OUTDATED, IS_WAITING_DUE] = [-1, -2];

const outdated = (checks: readonly Target[]) => isOutdated({ ...syntax, ...catalogue }, checks);

/** False if it failed with our own raised error, which takes back that statement alone. */
function passes(session: Session, statement: Statement): Promise<boolean> {
  return session.query(statement).then(
    () => true,
    (error) => error.codes?.errorNumber !== RAISED && Promise.reject(error),
  );
}

/** Gives our own raised error the meaning that it has in this statement. */
async function raising(session: Session, statement: Statement, sqlState: string): Promise<void> {
  if (!(await passes(session, statement))) throw new DatabaseFailure({ sqlState });
}

/** Records wait for many batches on end, and the checks then need their own call each time. */
let wasWaitingDue = false;

/** One call tells which claims lost, and makes the checks. */
async function readBack(session: Session, lost: Statement | undefined, checks: readonly Target[]) {
  if (!lost && !checks.length) return new Set<number>();
  const reads = [
    sql`SELECT ${raw(String(IS_OUTDATED))} FROM DUAL WHERE ${outdated(checks)}`,
    sql`SELECT ${raw(String(IS_WAITING_DUE))} FROM DUAL WHERE ${isWaitingDue(syntax)}`,
    ...(lost ? [lost] : []),
  ];
  const found = new Set(
    (await session.query(sql`(${join(reads, ') UNION ALL (')})`)).map(([n]) => Number(n)),
  );
  wasWaitingDue = found.has(IS_WAITING_DUE);
  if (found.has(IS_OUTDATED)) throw new DatabaseFailure({ sqlState: OUTDATED });
  return found;
}

/** Gives the statement that says which claims lost, unless all are known to have won. */
async function claim(
  session: Session,
  round: Round,
  claims: readonly Outcome[],
): Promise<Statement | undefined> {
  const token = randomInt(2 ** 48 - 1);
  const { statement, shortcut } = claimStatements(round, claims, token);
  if (shortcut && (await passes(session, shortcut))) return undefined;
  await raising(session, statement, CONTESTED);
  return round.guard === 'settled' ? undefined : lostStatement(round.guard, claims, token);
}

/** The round's statements, less the rows whose claims lost. */
function writesOf(round: Round, lost: ReadonlySet<Outcome>): RowsStatement[] {
  return round.steps.flatMap(({ layout, step }) => {
    const hasWon = (_: unknown, row: number) =>
      !lost.has(round.claims[step.claims[row] as number] as Outcome);
    const rows = lost.size ? step.rows.filter(hasWon) : step.rows;
    return rows.length ? stepStatements(layout, { ...step, rows }) : [];
  });
}

async function applyRound(session: Session, round: Round, checks: readonly Target[]): Promise<WriteReply> {
  const claims = round.claims.toSorted((a, b) =>
    a.tag < b.tag || (a.tag === b.tag && a.key < b.key) ? -1 : 1,
  );
  // The rows' statements are made while the claim is on its way.
  const [losers, ifAllWon] = await Promise.all([
    claims.length ? claim(session, round, claims) : undefined,
    setImmediate().then(() => writesOf(round, new Set())),
  ]);
  let found = losers || wasWaitingDue ? await readBack(session, losers, checks) : undefined;
  const lost = new Set(claims.filter((_, index) => found?.has(index + 1)));
  for (const write of round.writes) {
    const rows = rowsToNumber(write);
    if (rows) await session.query(numberingStatement(rows));
  }
  for (const write of lost.size ? writesOf(round, lost) : ifAllWon) {
    // The checks seldom find anything, so they ride on the first write, and get a call only if they stop it.
    if (!found && checks.length) {
      const isWritten = await passes(session, write(sql`${outdated(checks)} OR ${isWaitingDue(syntax)}`));
      found = isWritten ? new Set() : await readBack(session, undefined, checks);
      if (isWritten) continue;
    }
    await raising(session, write(), '23505');
  }
  found ??= await readBack(session, undefined, checks);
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
