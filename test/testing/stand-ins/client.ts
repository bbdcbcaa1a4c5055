import {
  BatchExecuteStatementCommand,
  BeginTransactionCommand,
  CommitTransactionCommand,
  ExecuteStatementCommand,
  RDSDataClient,
  RollbackTransactionCommand,
} from '@aws-sdk/client-rds-data';
import { expect } from 'vitest';
import type { LocalAws } from '../../../lib/testing/stand-ins/local-aws.js';

/** The real SDK client, without retries, pointed at the stand-in. */
export function dataApiClient({ endpoint, env }: LocalAws) {
  const client = new RDSDataClient({ endpoint, maxAttempts: 1 });
  const arns = { resourceArn: env.TAILRACE_CLUSTER_ARN, secretArn: env.TAILRACE_SECRET_ARN };
  const named = (values: object) =>
    Object.entries(values).map(([name, value]) => ({
      name,
      ...(typeof value === 'string' ? { value: { stringValue: value } } : value.value ? value : { value }),
    }));
  const execute = (sql: string, values = {}, more = {}) =>
    client.send(new ExecuteStatementCommand({ ...arns, sql, parameters: named(values), ...more }));
  return {
    execute,
    first: async (sql: string, values = {}, more = {}) => (await execute(sql, values, more)).records?.[0],
    batch: (sql: string, sets: object[], more = {}) =>
      client.send(
        new BatchExecuteStatementCommand({ ...arns, sql, parameterSets: sets.map(named), ...more }),
      ),
    begin: async () => ({
      transactionId: (await client.send(new BeginTransactionCommand(arns))).transactionId,
    }),
    commit: (transaction: any) => client.send(new CommitTransactionCommand({ ...arns, ...transaction })),
    rollback: (transaction: any) => client.send(new RollbackTransactionCommand({ ...arns, ...transaction })),
  };
}

export const failure = (name: string, text = '') => ({ name, message: expect.stringContaining(text) });
