import { expect, it } from 'vitest';
import { viewsOnTrino } from '../conformance/lake-on-trino.js';
import * as check from './checks.js';
import { upgraded } from './fixture.js';

it("brings the release's catalog up to date, and Trino reads its lake as DuckDB does", {
  timeout: 600_000,
}, async () => {
  const tailrace = await upgraded('lake');
  const { aws } = tailrace;
  const tableFiles = () =>
    aws.objects(aws.env.TAILRACE_LAKE_BUCKET, '_tailrace/').map(({ key, body }) => [key, String(body)]);
  const released = tableFiles();

  // Changes that the lake already holds give the handler nothing new to record.
  const inserts = check
    .inputsOf('stored', check.IN_LAKE)
    .filter(({ op, before, after }) => !op && !before && after);
  await tailrace.send(check.recordsOf(inserts));
  expect(tableFiles()).toEqual(released);
  await check.lakeShowsTheSameRows(tailrace, check.IN_LAKE);
  expect(Object.keys(await viewsOnTrino(aws))).toHaveLength(2 * check.IN_LAKE.length);
  await viewsOnTrino(aws, /^(goldengate|children)$/);

  await check.lakeTakesChangesAndCompacts(tailrace, check.IN_LAKE);
  await viewsOnTrino(aws);
});
