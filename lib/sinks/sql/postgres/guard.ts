import { sum } from '../../../event/collections.js';
import { DatabaseFailure, inTransaction, type Session } from '../database.js';
import { type Guard, OUTDATED, type WriteReply } from '../dialect.js';
import { quotedName } from '../fragments.js';
import { join, raw, type Statement, sql } from '../statement.js';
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
import { catalogue } from './catalogue.js';
import { SEPARATE_PARAMETERS } from './definitions.js';
import { renumbering } from './identity.js';
import { claimStatement, lockStatement, numberingStatement, stepStatement } from './statements.js';
import { syntax } from './syntax.js';

/** A statement as an argument of `tailrace.run`. Its text and values both travel as parameters. */
function step(statement: Statement, claims = false): Statement {
  const values = [...new Set(statement.values)].sort((a, b) => b.length - a.length);
  const places = new Map(
    values.map((value, index) => [
      value,
      index < SEPARATE_PARAMETERS ? `$${index + 3}` : `($2[${index + 1 - SEPARATE_PARAMETERS}])`,
    ]),
  );
  const text = statement.text((index) => places.get(statement.values[index] as string) as string);
  const [first, rest] = [values.slice(0, SEPARATE_PARAMETERS), values.slice(SEPARATE_PARAMETERS)];
  return sql`(${raw(String(claims))},${text},${textArray(first)},${textArray(rest)})`;
}

function textArray(values: readonly string[]): Statement {
  return values.length ? sql`ARRAY[${join(values, ',')}]` : raw('NULL');
}

function script(steps: readonly Statement[]): Statement {
  return sql`CAST(ARRAY[${join(steps, ',')}] AS tailrace.step[])`;
}

function stepsFor(rounds: readonly Round[], { checks }: WriteRequest): Statement[] {
  const steps = rounds.flatMap((round) => [
    step(claimStatement(round), true),
    ...round.writes.flatMap(({ write }) => {
      const rows = rowsToNumber(write);
      return rows ? [step(numberingStatement(rows))] : [];
    }),
    ...stepsOfRound(round).flatMap(({ write, step: each, first }) => [
      ...renumbering(write.layout, each, first).map((statement) => step(statement)),
      step(stepStatement(write.layout, each, first)),
    ]),
  ]);
  const filled = recordFilled(syntax, checks);
  if (filled) steps.push(step(filled));
  for (const target of checks) {
    const outdated = isOutdated({ ...syntax, ...catalogue }, [target]);
    steps.push(step(sql`SELECT tailrace.fail('${raw(OUTDATED)}') WHERE ${outdated}`));
  }
  return steps;
}

async function send(session: Session, routine: 'run' | 'attempt', requests: readonly WriteRequest[]) {
  const plans = requests.map((request) => ({ request, rounds: roundsOf(request.writes) }));
  const calls = plans.map(
    ({ request, rounds }) => sql`tailrace.${raw(routine)}(${script(stepsFor(rounds, request))})`,
  );
  const [[due, reports] = []] = await session.query(
    sql`SELECT CAST(${isWaitingDue(syntax)} AS text), array_to_string(ARRAY[${join(calls)}], ' ')`,
  );
  return (reports ?? '').split(' ').map((report, index): WriteReply | DatabaseFailure => {
    if (report.startsWith('!')) return new DatabaseFailure({ sqlState: report.slice(1) });
    const lost = report.split('/').map((ordinals) => ordinals.split(','));
    const applied = sum(
      (plans[index]?.rounds ?? []).entries(),
      ([place, { claims }]) =>
        sum(claims, (claim) => claim.applied) -
        sum(lost[place] ?? [], (ordinal) => claims[Number(ordinal) - 1]?.applied ?? 0),
    );
    return { applied, waitingDue: due === 'true' };
  });
}

export const guard: Guard = {
  atomicRequests: true,
  apply: async (session, request) => (await send(session, 'run', [request]))[0] as WriteReply,
  attempt: (transaction, requests) => send(transaction, 'attempt', requests),
  fanOut: 24,
  async lock(transaction, keys) {
    await transaction.query(sql`SELECT tailrace.run(${script([step(lockStatement(keys))])})`);
  },
  async awaitWriters(database, target) {
    const lock = raw(`LOCK TABLE ${quotedName(syntax, target)} IN SHARE MODE`);
    await inTransaction(database, (session) => session.query(lock));
  },
};
