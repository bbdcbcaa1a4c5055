import type {
  BatchExecuteStatementRequest,
  BeginTransactionRequest,
  CommitTransactionRequest,
  ExecuteStatementRequest,
} from '@aws-sdk/client-rds-data';
import type { BoundValue, Connection, QueryResult } from '../backends/backend.js';
import { AwsError, type HttpRequest, invalid, jsonService, type Service } from '../service.js';
import { generatedFieldsOf, responseOf } from './results.js';
import type { Sessions } from './sessions.js';
import { boundValuesOf, type ScannedSql, scanSql } from './statement.js';

const maxRequestBytes = 4 * 1024 * 1024;

/** The RDS Data API, with its limits and quirks, in front of one database. */
export function dataApiService(sessions: Sessions): Service {
  const { backend } = sessions;
  const { engine } = backend;

  function check(input: BeginTransactionRequest & { transactionId?: string }, { bytes }: HttpRequest): void {
    const { resourceArn, secretArn, schema, database = backend.database, transactionId = '' } = input;
    if (bytes > maxRequestBytes)
      throw new AwsError('RequestEntityTooLargeException', 'The request exceeds 4 MiB.');
    if (!resourceArn || !secretArn) throw invalid('The resourceArn and secretArn parameters are required.');
    if (schema !== undefined) throw invalid("The schema parameter isn't supported");
    if (database.length > 64) throw invalid('The database parameter is longer than 64 characters.');
    if (transactionId.length > 192)
      throw invalid('The transactionId parameter is longer than 192 characters.');
    if (database !== backend.database)
      throw new AwsError('DatabaseErrorException', noSuchDatabase[engine](database));
  }

  async function execute(
    connection: Connection,
    { text, names }: ScannedSql,
    given: Map<string, BoundValue>,
  ) {
    const missing = names.findIndex((name) => !given.has(name));
    const values = names.map((name) => given.get(name) as BoundValue);
    if (missing < 0) return connection.run(text, values);
    const notFound = invalid(`Cannot find parameter: ${names[missing]}`);
    if (engine === 'mysql') throw notFound;
    // A name inside $$…$$ or a slice is no parameter to PostgreSQL, which runs or refuses the damaged text.
    return connection.run(text, values.slice(0, missing)).catch((error: Error) => {
      throw /SQLState: (08P01|42P02|42P18)$/.test(error.message) ? notFound : error;
    });
  }

  const ending = (statement: 'COMMIT' | 'ROLLBACK', transactionStatus: string) =>
    async function end(input: CommitTransactionRequest, request: HttpRequest) {
      check(input, request);
      await sessions.end(input.transactionId ?? '', statement);
      return { transactionStatus };
    };

  const operations = {
    ExecuteStatement(input: ExecuteStatementRequest, request: HttpRequest) {
      check(input, request);
      const sql = scanSql(input.sql, engine, false);
      const given = boundValuesOf(input.parameters);
      return sessions.run(input, async (connection) =>
        responseOf(await execute(connection, sql, given), input),
      );
    },

    async BatchExecuteStatement(input: BatchExecuteStatementRequest, request: HttpRequest) {
      check(input, request);
      const sql = scanSql(input.sql, engine, true);
      const sets = (input.parameterSets ?? []).map(boundValuesOf);
      const results = await sessions.run({ transactionId: input.transactionId }, (connection, cancelled) => {
        const executeAll = async () => {
          const results: QueryResult[] = [];
          for (const given of sets) {
            cancelled.throwIfAborted();
            results.push(await execute(connection, sql, given));
          }
          return results;
        };
        return input.transactionId ? executeAll() : withOneCommit(connection, executeAll);
      });
      return { updateResults: results.map((result) => ({ generatedFields: generatedFieldsOf(result) })) };
    },

    async BeginTransaction(input: BeginTransactionRequest, request: HttpRequest) {
      check(input, request);
      return { transactionId: await sessions.begin() };
    },
    CommitTransaction: ending('COMMIT', 'Transaction Committed'),
    RollbackTransaction: ending('ROLLBACK', 'Rollback Complete'),
  };
  return jsonService(operations, ({ target }) => target.slice(1).replace(/Execute$/, 'ExecuteStatement'));
}

const noSuchDatabase = {
  postgres: (name: string) => `FATAL: database "${name}" does not exist; SQLState: 3D000`,
  mysql: (name: string) => `Unknown database '${name}'; Error code: 1049; SQLState: 42000`,
};

/** A sound batch pays for one commit. One that fails runs again set by set, and keeps those before the fault. */
async function withOneCommit<T>(connection: Connection, work: () => Promise<T>): Promise<T> {
  await connection.run('BEGIN');
  try {
    const result = await work();
    await connection.run('COMMIT');
    return result;
  } catch {
    await connection.run('ROLLBACK');
    return work();
  }
}
