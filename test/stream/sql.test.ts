import { afterAll, describe, expect, it, vi } from 'vitest';
import { connect, DataStream, SqlSink } from '../../lib/index.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { sqlSuite } from './sql-suite.js';

describe('through the Data API', () => {
  let aws;
  let database;
  afterAll(() => aws.close());

  sqlSuite(async () => {
    aws = await startLocalAws();
    for (const [name, value] of Object.entries(aws.env)) vi.stubEnv(name, value);
    const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE } = aws.env;
    database = await connect([TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE].join());
    return database;
  });

  it('appends once when the reply to the commit is lost', async () => {
    await aws.query('CREATE TABLE appended (n int)');
    const faults = [{ when: 'after', error: 'drop' }];
    aws.faults = ({ operation }) => (operation === 'CommitTransaction' ? faults.pop() : undefined);
    await DataStream.fromValues({ n: 'int' }, [[1], [1]]).to(SqlSink(database, 'appended'));
    expect(faults).toEqual([]);
    expect(await aws.query('SELECT n FROM appended')).toEqual([{ n: 1 }, { n: 1 }]);
  });
});
