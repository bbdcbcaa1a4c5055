import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type LocalAwsOptions, startLocalAws } from '../../../lib/testing/stand-ins/local-aws.js';
import { ENGINES, freshDatabase, startServer } from '../../support/servers.js';
import { dataApiClient, failure } from './client.js';
import { dataApiContract } from './data-api-contract.js';

async function start(options: LocalAwsOptions) {
  const aws = await startLocalAws(options);
  onTestFinished(() => aws.close());
  await aws.query('CREATE TABLE t (id int PRIMARY KEY)');
  return { aws, api: dataApiClient(aws) };
}

describe.each(ENGINES)('the Data API over a %s server', (engine) => {
  describe('contract', () => dataApiContract(engine, () => freshDatabase(engine)));

  it('cancels a statement that times out, unless asked to let it run on', async () => {
    const { aws, api } = await start({ database: await freshDatabase(engine), statementTimeoutMs: 500 });
    const holder = await api.begin();
    await api.execute('INSERT INTO t VALUES (1), (2)', {}, holder);
    const timedOut = { name: 'StatementTimeoutException', dbConnectionId: expect.any(Number) };
    await expect(api.execute('INSERT INTO t VALUES (1)')).rejects.toMatchObject(timedOut);
    const runsOn = { continueAfterTimeout: true };
    await expect(api.execute('INSERT INTO t VALUES (2)', {}, runsOn)).rejects.toMatchObject(timedOut);
    await api.rollback(holder);
    await expect.poll(() => aws.query('SELECT id FROM t')).toEqual([{ id: 2 }]);
  });

  it('takes one call at a time in a transaction', async () => {
    const { api } = await start({ database: await freshDatabase(engine) });
    const transaction = await api.begin();
    const slow = api.execute(
      engine === 'mysql' ? 'SELECT sleep(1)' : 'SELECT pg_sleep(1)::text',
      {},
      transaction,
    );
    await sleep(300);
    await expect(api.execute('SELECT 1', {}, transaction)).rejects.toMatchObject(
      failure('DatabaseErrorException', 'Transaction is still running a query'),
    );
    await slow;
  });

  it('outlives a restart of the database, which ends open transactions', async () => {
    const server = await startServer(engine);
    onTestFinished(() => server.stop());
    const { api } = await start({ database: await server.createDatabase() });
    const transaction = await api.begin();
    await api.execute('INSERT INTO t VALUES (1)');
    await api.execute('INSERT INTO t VALUES (2)', {}, transaction);
    await server.restart();
    await expect(api.commit(transaction)).rejects.toMatchObject(failure('DatabaseUnavailableException'));
    const { records } = await pRetry(() => api.execute('SELECT id FROM t'), { minTimeout: 10 });
    expect(records).toEqual([[{ longValue: 1 }]]);
  });
});
