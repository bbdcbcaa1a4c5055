import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { dynamo } from '../../support/rig.js';
import { ENGINES, IS_MYSQL_ONLY } from '../../support/servers.js';
import { openSite } from '../../support/site.js';

const EVERY_TABLE = { name: 'all', source: '*', sql: {} };
const creation = (name: string) => `CREATE TABLE ${name} (id int PRIMARY KEY)`;
const namesOf = (count: number) => Array.from({ length: count }, (_, index) => `t${index}`);
const batchOf = (names: string[], id: number) => names.map((name) => dynamo(name).insert(id, { id }));

describe.each(ENGINES)('one broken table on %s', (engine) => {
  async function callsToHold(site, handler, batch, reason: string) {
    await handler.ready;
    const before = site.aws.calls;
    await expect(handler.send(batch)).rejects.toThrow(reason);
    return site.aws.calls - before;
  }

  // MySQL 8 is slow to make tables, and the next test sends it the same statements.
  it.skipIf(IS_MYSQL_ONLY)('is named in three calls when it is missing among 200', async () => {
    const names = namesOf(200);
    const site = await openSite(engine, names.slice(0, -1).map(creation).join(';'), EVERY_TABLE);
    // A table of that name in another schema is not the one.
    const other = `other_${crypto.randomUUID().slice(0, 8)}`;
    await site.query(`CREATE SCHEMA ${other}; ${creation(`${other}.t199`)}`);
    for (const isCold of [false, false, true])
      expect(
        await callsToHold(site, isCold ? site.coldHandler() : site, batchOf(names, 1), 'no table "t199"'),
      ).toBe(3);
  });

  it('costs a warm handler a few calls a try, and spares the others a new description', async () => {
    const names = namesOf(12);
    const site = await openSite(engine, names.map(creation).join(';'), EVERY_TABLE);
    await site.send(batchOf(names, 1));
    const usual = await site.send(batchOf(names, 2));
    for (const [change, reason] of [
      ['DELETE FROM t11; ALTER TABLE t11 ADD needed int NOT NULL', 'required column "needed" of'],
      ['DROP TABLE t11', 'no table "t11"'],
    ]) {
      await site.query(change);
      await callsToHold(site, site, batchOf(names, 3), reason);
      expect(await callsToHold(site, site, batchOf(names, 3), reason)).toBeLessThanOrEqual(2);
    }
    await site.query(creation('t11'));
    expect(await site.send(batchOf(names, 3))).toBeLessThanOrEqual(usual + 8);
    expect(await site.rows('SELECT max(id) FROM t0 UNION ALL SELECT max(id) FROM t11')).toEqual([
      ['3'],
      ['3'],
    ]);
  });

  it('leaves no call about another table in flight', async () => {
    const site = await openSite(engine, creation('slow'), EVERY_TABLE);
    let inFlight = 0;
    site.aws.faults = async ({ input }) => {
      if (!JSON.stringify(input).includes('slow')) return undefined;
      inFlight++;
      await sleep(50);
      inFlight--;
    };
    await expect(site.send(batchOf(['slow', 'gone'], 1))).rejects.toThrow('no table "gone"');
    const { calls } = site.aws;
    expect(inFlight).toBe(0);
    await sleep(150);
    expect(site.aws.calls).toBe(calls);
  });
});
