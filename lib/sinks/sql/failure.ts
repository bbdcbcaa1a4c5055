import pRetry from 'p-retry';
import { type Diagnosis, Outage, SetupError } from '../../event/errors.js';
import { DatabaseFailure, type FailureCodes } from './database.js';
import { CONTESTED, OUTDATED } from './dialect.js';

export type Meaning =
  /** The whole write is worth trying again: soon, for a long while, or in smaller statements. */
  | 'conflict'
  | 'outage'
  | 'resuming'
  | 'too-slow'
  /** Some row is at fault: for good, or until another change arrives. */
  | 'bad'
  | 'duplicate'
  | 'orphan'
  | 'incomplete'
  /** Our own guard asks for the ledger to be read, or the target to be described again. */
  | 'contested'
  | 'outdated'
  | 'setup';

type Rule = readonly [codes: RegExp, meaning: Meaning, problem: string, remedy?: string];

/** Matched against MySQL's error number as `#1062`, then the SQLSTATE, then the exception's name. */
const RULES: readonly Rule[] = [
  [RegExp(`^${CONTESTED}$`), 'contested', 'a key is contested'],
  [RegExp(`^${OUTDATED}$`), 'outdated', 'the target keeps changing'],
  [
    /^(?:40...|55P03|#1213|#1205)$/,
    'conflict',
    'the write kept meeting other transactions',
    'look for long-held locks',
  ],
  [/^DatabaseResumingException$/, 'resuming', 'the cluster is still resuming'],
  [
    /^(?:StatementTimeoutException|57014|#1969|#3024|#1317)$/,
    'too-slow',
    'the write timed out',
    "check the target's indexes, triggers and locks",
  ],
  [
    /^(?:23505|23P01|#1062|#1586)$/,
    'duplicate',
    'another row holds one of its unique values, or a key that the column cannot tell from its own',
  ],
  [
    /^(?:23503|23001|#145[12]|#121[67])$/,
    'orphan',
    'a foreign key refuses it: its parent is missing, or its children remain',
  ],
  [
    /^(?:23502|#1048|#1364)$/,
    'incomplete',
    'a required column has no value',
    'a partial image needs its row to exist',
  ],
  [
    /^(?:23514|44000|#1369|#3819|#4025)$/,
    'bad',
    'a check constraint refuses it',
    'mend the row or the constraint',
  ],
  // Classes from I on are left to applications, bar PostgreSQL's XX.
  [/^(?:[I-WYZ][0-9A-Z]{4}|45...|#1644)$/, 'bad', 'a trigger refuses it', 'mend the row or the trigger'],
  [
    /^(?:2[23]...|54000|#1366|#1265|#1118|#1300|#3140|#3157|#3854|#3988|#1977|#1526)$/,
    'bad',
    'the database refuses one of its values',
    "check them against the columns' types",
  ],
  [
    /^(?:08...|53...|57P0[1-35]|25006|25P03|#1040|#1053|#1290|#1927|#1836|E[A-Z_]+|PROTOCOL_.*|TimeoutError|Throttling.*|TooManyRequests.*|DatabaseUnavailable.*|InternalServerError.*|InternalFailure|ServiceUnavailable.*|TransactionNotFound.*|NotFoundException|InvalidResourceState.*|SecretsError.*|InvalidSecret.*)$/,
    'outage',
    'the database cannot be reached',
    'check its address and that it is running',
  ],
  [
    /^(?:42501|#1142|#1143|#1044|#1227)$/,
    'setup',
    'the database user lacks a grant',
    'tailrace doctor lists what it needs',
  ],
  [/^(?:28...|#1045)$/, 'setup', 'the database refuses the user or password'],
  [/^(?:3D000|#1049|#1046)$/, 'setup', 'there is no database of that name'],
  [/^(?:42P01|42703|3F000|#1146|#1054)$/, 'setup', 'a table, column or schema is missing'],
  [/^HttpEndpointNotEnabled/, 'setup', "the cluster's Data API is off", 'run aws rds enable-http-endpoint'],
  [
    /^(?:AccessDenied|Forbidden)/,
    'setup',
    'IAM denies the call',
    'grant rds-data on the cluster and GetSecretValue on its secret',
  ],
  [/^DatabaseNotFound/, 'setup', 'the cluster has no instance', 'add a writer'],
  [/^CredentialsProviderError$/, 'setup', 'there are no AWS credentials'],
];

/** An error that we do not know is a wrong set-up, because holding a batch loses nothing. */
const UNKNOWN: Rule = [/./, 'setup', 'the database refused a statement', "see the database's log"];

function ruleFor({ errorNumber, sqlState, exception }: FailureCodes): Rule {
  for (const code of [errorNumber && `#${errorNumber}`, sqlState, exception]) {
    const rule = code && RULES.find(([codes]) => codes.test(code));
    if (rule) return rule;
  }
  return UNKNOWN;
}

export function meaningOf(error: unknown): Meaning | undefined {
  return error instanceof DatabaseFailure ? ruleFor(error.codes)[1] : undefined;
}

export function explain({ codes, message }: DatabaseFailure): Diagnosis {
  const [, , problem, remedy] = ruleFor(codes);
  return remedy ? { problem, remedy: `${remedy} (${message})` } : { problem: `${problem} (${message})` };
}

export function isAboutRows(error: unknown): error is DatabaseFailure {
  return ['bad', 'duplicate', 'orphan', 'incomplete', 'contested'].includes(meaningOf(error) ?? '');
}

/** How long each kind of failure is retried for. Lambda's own retries take over after that. */
const PATIENCE_MS: Partial<Record<Meaning, number>> = {
  conflict: 45_000,
  outage: 5000,
  resuming: 90_000,
  'too-slow': 300_000,
};
const MAX_TIMEOUTS = 5;

/**
 * Retries `work`, which must be safe to repeat, and tells it how often it has timed out. What it
 * cannot get past becomes an error that names the cause.
 */
export async function retrying<T>(
  work: (timeouts: number) => Promise<T>,
  deadline = Number.POSITIVE_INFINITY,
): Promise<T> {
  const firstSeen = new Map<Meaning, number>();
  let timeouts = 0;
  try {
    return await pRetry(() => work(timeouts), {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: 25,
      maxTimeout: 2000,
      randomize: true,
      maxRetryTime: Math.max(deadline - Date.now(), 0),
      shouldRetry({ error }) {
        const meaning = meaningOf(error);
        if (!meaning || (meaning === 'too-slow' && ++timeouts > MAX_TIMEOUTS)) return false;
        if (!firstSeen.has(meaning)) firstSeen.set(meaning, Date.now());
        return Date.now() - (firstSeen.get(meaning) ?? 0) < (PATIENCE_MS[meaning] ?? 0);
      },
    });
  } catch (error) {
    if (!(error instanceof DatabaseFailure)) throw error;
    throw meaningOf(error) === 'setup' ? new SetupError(explain(error)) : new Outage(explain(error));
  }
}
