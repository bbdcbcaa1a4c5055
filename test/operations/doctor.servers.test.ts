import { describe, expect, it, vi } from 'vitest';
import { doctorCommand } from '../../lib/cli/doctor.js';
import type { FaultHook } from '../../lib/testing/index.js';
import { invoke, mappingsFile } from '../support/cli.js';
import { emptyAws, replica } from '../support/rig.js';
import { ENGINES, type Engine } from '../support/servers.js';

const refuse =
  (isHit: (input: any) => unknown, error: string, message?: string): FaultHook =>
  ({ input }) =>
    isHit(input) ? { error, message } : undefined;

const editValues =
  (edit: (text: string) => string): FaultHook =>
  ({ input }: any) => {
    for (const { value } of input.parameters ?? []) value.stringValue = edit(value.stringValue);
  };

const sqlError = (pattern: RegExp, message: string) =>
  refuse(({ sql }) => pattern.test(sql), 'DatabaseErrorException', message);

/** Each way in which the service could differ from its stand-in, and what doctor must then say. */
const BREAKAGES: [what: string, only: Engine | undefined, FaultHook, finding: RegExp][] = [
  [
    'prepares savepoints on the server',
    'mysql',
    sqlError(
      /SAVEPOINT/,
      'This command is not supported in the prepared statement protocol yet; Error code: 1295; SQLState: HY000',
    ),
    /^error: savepoints do not work.*error 1295\) => drop the constraints/,
  ],
  [
    'forgets a savepoint between calls',
    'mysql',
    ({ input }: any) => {
      if (/^SAVEPOINT/.test(input.sql)) input.transactionId = undefined;
    },
    /^error: savepoints do not work.*error 1305/,
  ],
  [
    'refuses a large request',
    undefined,
    refuse((input) => JSON.stringify(input).length > 4_000_000, 'ValidationException'),
    /^error: a request of 4 MB.*\(ValidationException\) => exclude the largest columns/,
  ],
  [
    'cuts a large value',
    undefined,
    editValues((text) => text.replace('x'.repeat(1000), '')),
    /^error: a request of 4 MB does not arrive whole/,
  ],
  [
    'limits the parameters',
    'postgres',
    refuse(({ parameters }) => parameters?.length > 1000, 'ValidationException'),
    /^error: a statement cannot have 6000 parameters.* => lower the batch size/,
  ],
  [
    'loses four-byte characters',
    undefined,
    editValues((text) => text.replace(/😀|\\ud83d\\ude00/, '?')),
    /^error: text beyond ASCII.* => .*utf8mb4/,
  ],
  [
    'drops comments',
    'mysql',
    ({ input }: any) => {
      input.sql &&= input.sql.replace(/\/\*.*?\*\//g, '');
    },
    /^error: a statement's hints are lost.* => set the cluster's time_zone/,
  ],
  [
    'words its errors in another way',
    undefined,
    sqlError(/UNION ALL SELECT 2/, 'Something went wrong'),
    /^error: its errors cannot be told apart/,
  ],
  [
    "leaves out its errors' codes",
    'mysql',
    (call) =>
      sqlError(/UNION ALL SELECT 2/, 'Subquery returns more than 1 row')(call) ??
      sqlError(/no_such_column/, "Unknown column 'no_such_column' in 'field list'")(call),
    /^warning: its errors carry no code.* => let constraints refuse rows/,
  ],
];

describe.each(ENGINES)('doctor, asking the Data API over %s', (engine) => {
  async function doctor(faults?: FaultHook, connectionSql?: string) {
    const { aws } = await emptyAws(engine, { faults, connectionSql });
    vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
    const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE } = aws.env;
    const db = [TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, engine].join();
    const mappings = mappingsFile(replica('t', { sql: { create: true } }));
    const { json } = await invoke(doctorCommand, '--db', db, '--mappings', mappings, '--json');

    const leftBehind =
      engine === 'mysql'
        ? `SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()
          UNION ALL SELECT 'a transaction' FROM information_schema.INNODB_TRX
          JOIN information_schema.PROCESSLIST ON id = trx_mysql_thread_id WHERE db = DATABASE() AND id <> CONNECTION_ID()`
        : `SELECT table_name FROM information_schema.tables WHERE table_schema IN ('public', 'tailrace')
          UNION ALL SELECT state FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'`;
    expect(await aws.query(leftBehind)).toEqual([]);
    return json.findings
      .filter(({ level }) => level !== 'note')
      .map(({ level, problem, fix }) => `${level}: ${problem} => ${fix}`);
  }

  it('finds nothing wrong with the stand-in, and ends each transaction that it begins', async () => {
    const operations: string[] = [];
    const narrow = engine === 'mysql' ? 'SET NAMES utf8mb3' : undefined;
    expect(await doctor(({ operation }) => void operations.push(operation), narrow)).toEqual([]);
    expect(operations.filter((operation) => operation !== 'ExecuteStatement')).toEqual([
      ...(engine === 'mysql' ? ['BeginTransaction', 'RollbackTransaction'] : []),
      'BeginTransaction',
      'CommitTransaction',
    ]);
  });

  it('does not take a passing fault for an answer', async () => {
    const seen = new Set<string>();
    const isProbe = (sql) => /SAVEPOINT|UNION ALL SELECT 2|no_such_column|CHAR_LENGTH/.test(sql);
    expect(
      await doctor(
        refuse(({ sql }) => isProbe(sql) && !seen.has(sql) && seen.add(sql), 'ThrottlingException'),
      ),
    ).toEqual([]);
    expect(seen.size).toBeGreaterThan(2);
  });

  it.each(BREAKAGES.filter(([, only = engine]) => only === engine))(
    'names a service that %s',
    async (_what, _only, fault, finding) => {
      expect(await doctor(fault)).toEqual([expect.stringMatching(finding)]);
    },
  );
});
