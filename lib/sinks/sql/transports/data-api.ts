import {
  BeginTransactionCommand,
  CommitTransactionCommand,
  ExecuteStatementCommand,
  type Field,
  RDSDataClient,
  RollbackTransactionCommand,
  type SqlParameter,
} from '@aws-sdk/client-rds-data';
import pRetry, { type Options } from 'p-retry';
import { Json, type Value } from '../../../event/value.js';
import type { Connection, Engine } from '../database.js';
import { raw, type Statement } from '../statement.js';
import { cutoff } from './cutoff.js';
import { databaseOver, exactNumber } from './driver.js';
import { withLongStatements } from './long-statements.js';

export interface Cluster {
  readonly clusterArn: string;
  readonly secretArn: string;
  readonly database: string;
  /** `postgres` by default. */
  readonly engine?: Engine;
}

/** The service gives up on a statement after 45 seconds. */
const CALL_TIMEOUT_MS = 60_000;

const DDL = /^(?:CREATE|ALTER|DROP) /;

/** A transaction refuses a call while another runs. Each try also keeps it from expiring. */
const WHILE_BUSY: Options = {
  retries: Number.POSITIVE_INFINITY,
  minTimeout: 100,
  maxTimeout: 2000,
  shouldRetry: ({ error }) =>
    /still running a query/.test(error.message) || /Timeout|Throttling/.test(error.name),
};

/** A rollback is not cut off, since it frees the locks. */
const untilCutoff = () => ({ abortSignal: cutoff.getStore() });

export function dataApi({ clusterArn, secretArn, database, engine = 'postgres' }: Cluster): Connection {
  const client = new RDSDataClient({
    // A statement that the SDK sent again unnoticed could write its log rows twice.
    maxAttempts: 1,
    requestHandler: { requestTimeout: CALL_TIMEOUT_MS, throwOnRequestTimeout: true },
  });
  writeParametersNatively(client);
  const cluster = { resourceArn: clusterArn, secretArn };
  const execute = (statement: Statement, transactionId?: string, continueAfterTimeout?: true) =>
    client.send(
      new ExecuteStatementCommand({
        ...cluster,
        database,
        transactionId,
        continueAfterTimeout,
        ...bound(statement, engine),
      }),
      untilCutoff(),
    );

  /** DDL that was cancelled at the time-out would be sent again for ever, so it runs on, and is waited for. */
  async function define(statement: Statement, transactionId?: string): Promise<void> {
    await execute(statement, transactionId, true).catch(async (error) => {
      if (error.name !== 'StatementTimeoutException' || !transactionId) throw error;
      const isUsable = await pRetry(() => execute(raw('SELECT 1'), transactionId), WHILE_BUSY).then(
        () => true,
        () => false,
      );
      // On PostgreSQL a failure spoils the transaction. On MySQL it leaves no sign, but success has
      // committed, so the caller's next try finds in the catalogue that there is nothing left to do.
      if (!isUsable || engine === 'mysql') throw error;
    });
  }

  const direct = databaseOver<string | undefined>({
    engine,
    async query(statement, transactionId) {
      if (DDL.test(statement.parts[0] ?? '')) return define(statement, transactionId).then(() => []);
      const { records = [] } = await execute(statement, transactionId);
      return records.map((row) =>
        row.map(({ stringValue, longValue, blobValue }) =>
          blobValue ? Buffer.from(blobValue) : (stringValue ?? longValue ?? null),
        ),
      );
    },
    async ask(sql, transactionId) {
      const options = {
        includeResultMetadata: true,
        resultSetOptions: { longReturnType: 'STRING' },
      } as const;
      const { columnMetadata = [], records = [] } = await client.send(
        new ExecuteStatementCommand({ ...cluster, database, transactionId, sql, ...options }),
      );
      return {
        columns: columnMetadata.map(({ label = '' }) => label),
        rows: records.map((row) => row.map((cell, at) => answerOf(cell, columnMetadata[at]?.typeName))),
      };
    },
    begin: async () =>
      (await client.send(new BeginTransactionCommand({ ...cluster, database }), untilCutoff())).transactionId,
    async end(transactionId, how) {
      const rollBack = () => client.send(new RollbackTransactionCommand({ ...cluster, transactionId }));
      if (how === 'ROLLBACK') return rollBack();
      const commit = new CommitTransactionCommand({ ...cluster, transactionId });
      return client.send(commit, untilCutoff()).catch(async (error) => {
        // A commit that never arrived would keep its locks for three minutes.
        await rollBack().catch(() => {});
        throw error;
      });
    },
    close: async () => client.destroy(),
    codesOf({ name, code, message }) {
      // The codes come last; a row value quoted earlier in the text may imitate them.
      const [, errorNumber, sqlState] =
        /(?:Error code: (\d+); )?SQLState: (\w{5})\s*$/.exec(message.slice(-60)) ?? [];
      return {
        exception: name === 'AbortError' ? 'TimeoutError' : typeof code === 'string' ? code : name,
        sqlState,
        errorNumber: errorNumber ? Number(errorNumber) : engine === 'mysql' ? numberOf(message) : undefined,
      };
    },
  });
  return withLongStatements(direct);
}

/** The SDK writes JSON a character at a time, which takes four times as long. Ours are texts, and need no conversion. */
function writeParametersNatively({ middlewareStack }: RDSDataClient): void {
  middlewareStack.add(
    (next, context) => (args) => {
      if (!('parameters' in args.input)) return next(args);
      context.body = Buffer.from(JSON.stringify(args.input));
      return next({ ...args, input: { ...args.input, parameters: undefined } });
    },
    { step: 'initialize' },
  );
  middlewareStack.add(
    (next, context) => (args) => {
      if (context.body) Object.assign(args.request as object, { body: context.body });
      return next(args);
    },
    { step: 'build', priority: 'high' },
  );
}

function answerOf({ stringValue: text, isNull, arrayValue, ...other }: Field, typeName = ''): Value {
  if (text === undefined) return isNull ? null : ((Object.values(arrayValue ?? other)[0] ?? null) as Value);
  if (/^json/i.test(typeName)) return new Json(text);
  return /^(?:big(?:int|serial)|int8|numeric|decimal)/i.test(typeName) ? exactNumber(text) : text;
}

/** The service chooses its connection's character set, and MySQL's utf8mb3 lacks four-byte characters. */
function bound(statement: Statement, engine: Engine) {
  const parameters: SqlParameter[] = [];
  const sql = statement.text((index) => {
    const stringValue = statement.values[index] as string;
    if (engine === 'mysql' && /[\ud800-\udfff]/.test(stringValue))
      return `_utf8mb4 X'${Buffer.from(stringValue).toString('hex')}'`;
    const names = piecesOf(stringValue).map((piece, place) => {
      const name = place ? `p${index}_${place}` : `p${index}`;
      parameters.push({ name, value: { stringValue: piece } });
      return `:${name}`;
    });
    return names.length > 1 ? `CONCAT(${names.join()})` : names.join();
  });
  return { sql, parameters };
}

/** A request may be 4 MiB, but nothing shows that the service takes one parameter near that size. */
const PIECE_CHARACTERS = 500_000;

function piecesOf(text: string): string[] {
  if (text.length <= PIECE_CHARACTERS) return [text];
  const isInPair = /[\ud800-\udbff]/.test(text.charAt(PIECE_CHARACTERS - 1));
  const end = PIECE_CHARACTERS - Number(isInPair);
  return [text.slice(0, end), ...piecesOf(text.slice(end))];
}

/** MySQL's errors do not always come with their codes. */
const MYSQL_TEXTS: readonly (readonly [RegExp, number])[] = [
  [/^Duplicate entry/, 1062],
  [/^Deadlock found/, 1213],
  [/^Lock wait timeout/, 1205],
  [/^Subquery returns more than 1 row/, 1242],
  [/^Cannot add or update a child row/, 1452],
  [/^Cannot delete or update a parent row/, 1451],
  [/^(?:Column .* cannot be null|Field .* doesn't have a default)/, 1048],
  [/^(?:Check constraint|CONSTRAINT) /, 3819],
  [/^(?:Incorrect|Out of range|Data too long|Data truncat)/, 1366],
  [/^Table .* doesn't exist/, 1146],
];

function numberOf(message: string): number | undefined {
  return MYSQL_TEXTS.find(([text]) => text.test(message))?.[1];
}
