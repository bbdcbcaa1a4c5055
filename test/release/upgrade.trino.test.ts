import { expect, it } from 'vitest';
import { viewsOnTrino } from '../conformance/lake-on-trino.js';
import * as check from './checks.js';
import { upgraded } from './fixture.js';

it("brings the release's catalog up to date, and Trino reads its lake as DuckDB does", {
  timeout: 600_000,
}, async () => {
  const tailrace = await upgraded('lake');
  const { aws } = tailrace;
  const tables = () =>
    aws
      .objects(aws.env.TAILRACE_LAKE_BUCKET, '_tailrace/tables/')
      .map(({ body }) => ({ ...JSON.parse(String(body)), restarts: undefined }));
  const released = tables();

  // Changes that the lake already holds give the handler nothing new to record, but for restarts
  // and Kinesis's witnesses.
  const inserts = check
    .inputsOf('stored', check.IN_LAKE)
    .filter(({ op, before, after }) => !op && !before && after);
  await tailrace.send(check.recordsOf(inserts));
  const gains = (index: number) => tables()[index].features.includes('witnesses');
  expect(released.filter((_, index) => !gains(index)).map(({ prefix }) => prefix)).toContain('dynamodb');
  expect(tables()).toEqual(
    released.map((table, index) =>
      gains(index) || table.prefix === 'restarted'
        ? { ...table, revision: expect.any(Number), features: expect.arrayContaining(table.features) }
        : table,
    ),
  );
  await check.lakeShowsTheSameRows(tailrace, check.IN_LAKE);
  expect(Object.keys(await viewsOnTrino(aws))).toHaveLength(2 * check.IN_LAKE.length);
  await viewsOnTrino(aws, /^(goldengate|children)$/);

  await check.lakeTakesChangesAndCompacts(tailrace, check.IN_LAKE);
  await viewsOnTrino(aws);
});
