// A short pass over each fixture. upgrade.servers.test.ts has every replay and every prefix.
import { it } from 'vitest';
import * as check from './checks.js';
import { upgraded } from './fixture.js';

const { inserts } = check.WAVES;

it("carries on from the release's embedded database, quarantine and mappings", async () => {
  const tailrace = await upgraded('embedded');
  await check.mappingsLoad(tailrace);
  await check.sqlQuarantineLists(tailrace);
  await check.sqlIgnoresReplays(tailrace, { inserts });
  await check.sqlTakesLateAndNewChanges(tailrace);
  await check.sqlQuarantineRedrives(tailrace);
});

it("carries on from the release's lake", async () => {
  const tailrace = await upgraded('lake');
  const names = ['backfilled', 'goldengate', 'truncated', 'children'];
  const tables = check.IN_LAKE.filter(({ name }) => names.includes(name));
  await check.lakeIgnoresReplays(tailrace, tables, { inserts });
  await check.lakeTakesChangesAndCompacts(tailrace, tables);
  await check.lakeQuarantineRedrives(tailrace);
});
