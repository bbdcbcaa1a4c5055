import { randomBytes } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { doctorCommand } from '../../lib/cli/doctor.js';
import { planCommand } from '../../lib/cli/plan.js';
import { runCommand } from '../../lib/cli/run.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { eventsFile, invoke, mappingsFile } from '../support/cli.js';
import { scratchFolder } from '../support/duckdb.js';
import { dynamo, replica } from '../support/rig.js';
import { ENGINES, freshDatabase } from '../support/servers.js';
import { clusterSuite } from './cluster-suite.js';

describe.each(ENGINES)('%s', (engine) => {
  clusterSuite(engine);

  /** A user who may only connect, and see the tables. */
  async function newcomer() {
    const url = new URL(await freshDatabase(engine));
    const admin = await startLocalAws({ database: url.href });
    onTestFinished(() => admin.close());
    const user = `u${randomBytes(4).toString('hex')}`;
    await admin.query(
      `CREATE TABLE t (id integer PRIMARY KEY, n integer); CREATE TABLE changes (number serial PRIMARY KEY, id integer, n integer)`,
    );
    await admin.query(
      engine === 'postgres'
        ? `CREATE USER ${user}`
        : `CREATE USER ${user}@'127.0.0.1'; GRANT REFERENCES ON * TO ${user}@'127.0.0.1'`,
    );
    url.username = user;
    const { insert, update, remove } = dynamo();
    const mappings = mappingsFile(
      replica(),
      { name: 'log', source: 't', sql: { table: 'changes', mode: 'log' } },
      { name: 'made', source: 't', sql: { table: 'made', create: true } },
    );
    const events = eventsFile(
      insert(1, { id: 1, n: 1 }),
      update(2, { id: 2, n: 2 }, { n: 1 }),
      remove(3, { id: 3 }),
    );
    const as = (command, ...more) =>
      invoke(command, '--db', url.href, '--mappings', mappings, '--json', ...more, events);
    async function expectToRun() {
      expect((await as(doctorCommand)).json.errors).toBe(0);
      expect((await as(runCommand, '--quarantine', scratchFolder())).json.sql.applied).toBe(9);
      expect((await as(doctorCommand)).json.errors).toBe(0);
    }
    return { admin, as, expectToRun };
  }

  it("doctor's fixes for missing grants are enough to run, and a log needs only INSERT", async () => {
    const { admin, as, expectToRun } = await newcomer();
    const { json, code } = await as(doctorCommand);
    const fixes = json.findings.filter(({ level }) => level === 'error').map(({ fix }) => fix);
    expect(code).toBe(1);
    expect(fixes.filter((fix) => /changes["`]/.test(fix))).toEqual([
      expect.stringMatching(/^GRANT INSERT ON /),
    ]);
    await admin.query(fixes.join(''));
    await expectToRun();
  });

  it("plan's grants are enough to run", async () => {
    const { admin, as, expectToRun } = await newcomer();
    await admin.query((await as(planCommand)).json.sql.grants.join(';'));
    expect((await as(planCommand)).json.sql.grants).toEqual([]);
    await expectToRun();
  });
});
