import { chunk, sum } from '../../../event/collections.js';
import { DatabaseFailure, inTransaction, type Session } from '../database.js';
import type { Trial, TrialReply } from '../dialect.js';
import { type Guard, inTurn, OUTDATED, type WriteReply } from '../dialect.js';
import { quotedName } from '../fragments.js';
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
import { SEPARATE_PARAMETERS } from './definitions.js';
import { renumbering } from './identity.js';
import {
  claimStatements,
  lockStatement,
  numberingStatement,
  type RunStep,
  stepStatements,
} from './statements.js';
import { arrayOf, syntax } from './syntax.js';

/** A call of `tailrace.attempt` starts no trial after this, to stay well within the Data API's 45 seconds. */
const ATTEMPT_MS = 15_000;
const ATTEMPT_BYTES = 3_400_000;
const PARAMETER_BYTES = 1_000_000;
/** The Data API refuses a row over 64 KB. */
const REPORT_PIECE = 30_000;

function stepsFor(rounds: readonly Round[], checks: readonly Target[]): RunStep[] {
  const steps: RunStep[] = rounds.flatMap((round) => [
    ...(round.claims.length ? [claimStatements(round)] : []),
    ...round.writes.flatMap((write) => {
      const rows = rowsToNumber(write);
      return rows ? [{ statement: numberingStatement(rows) }] : [];
    }),
    ...round.steps.flatMap(({ layout, step }) => [
      ...renumbering(layout, step).map((statement) => ({ statement })),
      stepStatements(layout, step),
    ]),
  ]);
  const filled = recordFilled(syntax, checks);
  if (filled) steps.push({ statement: filled });
  for (const target of checks) {
    const outdated = isOutdated({ ...syntax, ...catalogue }, [target]);
    steps.push({ statement: sql`SELECT tailrace.fail('${raw(OUTDATED)}') WHERE ${outdated}` });
  }
  return steps;
}

const placeholder = (index: number) =>
  index < SEPARATE_PARAMETERS ? `$${index + 3}` : `($2[${index + 1 - SEPARATE_PARAMETERS}])`;

/** A call of `tailrace.run`. Each step's text and values travel as parameters. */
function run(steps: readonly RunStep[]): Statement {
  const textArray = (values: readonly string[]) =>
    values.length ? sql`ARRAY[${join(values, ',')}]` : raw('NULL');
  const rows = steps.map(({ statement, claims = false, shortcut }) => {
    const { statements = [], rows = 0 } = shortcut ?? {};
    const values = [...new Set([statement, ...statements].flatMap((each) => each.values))].sort(
      (a, b) => b.length - a.length,
    );
    const textOf = (each: Statement) =>
      each.text((index) => placeholder(values.indexOf(each.values[index] as string)));
    const [first, rest] = [values.slice(0, SEPARATE_PARAMETERS), values.slice(SEPARATE_PARAMETERS)];
    return sql`(${raw(String(claims))},${textOf(statement)},${textArray(first)},${textArray(rest)},${textArray(statements.map(textOf))},${raw(String(rows))})`;
  });
  return sql`tailrace.run(CAST(ARRAY[${join(rows, ',')}] AS tailrace.step[]))`;
}

async function reportOf(session: Session, call: Statement) {
  const size = raw(String(REPORT_PIECE));
  const rows =
    await session.query(sql`SELECT CAST(${isWaitingDue(syntax)} AS text), substr(report, start, ${size})
    FROM ${call} AS report, generate_series(1, length(report) + 1, ${size}) AS start ORDER BY start`);
  return { report: rows.map(([, piece]) => piece).join(''), waitingDue: rows[0]?.[0] === 'true' };
}

/** `report` lists each round's lost claims. */
function appliedIn(rounds: readonly Round[], report: string): number {
  const lost = report.split('/').map((ordinals) => ordinals.split(','));
  return sum(
    rounds.entries(),
    ([place, { claims }]) =>
      sum(claims, (claim) => claim.applied) -
      sum(lost[place] ?? [], (ordinal) => claims[Number(ordinal) - 1]?.applied ?? 0),
  );
}

/** Trials share most of their texts, so each text is sent once, and a script names them by number. */
async function attemptEach(
  transaction: Session,
  trials: readonly Trial[],
  deadline: number,
): Promise<TrialReply[]> {
  const texts = new Map<string, number>();
  const script: string[] = [];
  const plans: Round[][] = [];
  let [bytes, used] = [0, 0];
  const bytesOf = (text: string) => Buffer.byteLength(JSON.stringify(text));
  function numberOf(text: string): number {
    if (!texts.has(text)) bytes += bytesOf(text);
    return texts.get(text) ?? texts.set(text, texts.size + 1).size;
  }
  for (const { requests, lane } of trials) {
    if (requests.length > 1) break;
    const rounds = roundsOf(requests[0]?.writes ?? []);
    const steps = stepsFor(rounds, requests[0]?.checks ?? []).map(({ statement, claims = false }) =>
      [Number(claims), ...[statement.text(placeholder), ...statement.values].map(numberOf)].join(),
    );
    const line = `${lane}=${steps.join('/')}`;
    bytes += line.length;
    if (plans.length && bytes > ATTEMPT_BYTES) break;
    used = texts.size;
    script.push(line);
    plans.push(rounds);
  }
  const parameters = (all: readonly string[]) =>
    join(chunk(all.length ? all : [''], (text) => text.length, PARAMETER_BYTES).map(arrayOf), ' || ');
  const milliseconds = String(Math.round(Math.max(Math.min(ATTEMPT_MS, deadline - Date.now()), 0)));
  const { report, waitingDue } = await reportOf(
    transaction,
    sql`tailrace.attempt(${parameters([...texts.keys()].slice(0, used))}, ${parameters(script)}, CAST(${milliseconds} AS int))`,
  );
  return report.split(' ').map((own, place) => {
    if (own.startsWith('!')) return new DatabaseFailure({ sqlState: own.slice(1) });
    return own === '-' ? undefined : { applied: appliedIn(plans[place] ?? [], own), waitingDue };
  });
}

export const guard: Guard = {
  atomicRequests: true,
  async apply(session, { writes, checks }) {
    const rounds = roundsOf(writes);
    const { report, waitingDue } = await reportOf(session, run(stepsFor(rounds, checks)));
    return { applied: appliedIn(rounds, report), waitingDue };
  },
  async attempt(transaction, trials, deadline) {
    const requests = trials[0]?.requests ?? [];
    if (requests.length <= 1) return attemptEach(transaction, trials, deadline);
    const attemptOne = async (request: WriteRequest) => {
      const [reply] = await attemptEach(transaction, [{ requests: [request], lane: 1 }], deadline);
      if (reply instanceof DatabaseFailure) throw reply;
      return reply as WriteReply;
    };
    return [await underSavepoint(transaction, () => inTurn(requests, attemptOne))];
  },
  async lock(transaction, keys) {
    await transaction.query(sql`SELECT ${run([{ statement: lockStatement(keys) }])}`);
  },
  async awaitWriters(database, target) {
    const lock = raw(`LOCK TABLE ${quotedName(syntax, target)} IN SHARE MODE`);
    await inTransaction(database, (session) => session.query(lock));
  },
};
