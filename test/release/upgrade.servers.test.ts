import { randomBytes } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { doctorCommand } from '../../lib/cli/doctor.js';
import { inspectorOf, lackingNeeds } from '../../lib/operations/plan/grants.js';
import { ensureBookkeeping, formatOf } from '../../lib/sinks/sql/bookkeeping/tables.js';
import { connect } from '../../lib/sinks/sql/transports/connect.js';
import { invoke, mappingsFile } from '../support/cli.js';
import { replica } from '../support/rig.js';
import { ENGINES, freshDatabase, IS_MYSQL_ONLY } from '../support/servers.js';
import * as check from './checks.js';
import { upgraded } from './fixture.js';

describe.each(ENGINES)('what the release stored in %s', (engine) => {
  it('is unchanged by old changes, redelivered or resent', async () => {
    await check.sqlIgnoresReplays(await upgraded(engine));
  });

  it('keeps its replicas through resends that carry only a time', async () => {
    await check.sqlReplicasIgnoreOtherResends(await upgraded(engine));
  });

  it("refuses the release's own handler once this one has written", async () => {
    await check.sqlFencesOffTheRelease(
      await upgraded(engine),
      engine === 'postgres' ? 'tailrace.targets' : 'tailrace_targets',
    );
  });

  it('takes late and new changes, and the records in quarantine', async () => {
    const tailrace = await upgraded(engine);
    await check.sqlQuarantineLists(tailrace);
    await check.sqlTakesLateAndNewChanges(tailrace);
    await check.sqlQuarantineRedrives(tailrace);
  });
});

describe.each(ENGINES)('a ledger of the release that is too large to move at once, in %s', (engine) => {
  const own = (table: string) => (engine === 'postgres' ? `tailrace.${table}` : `tailrace_${table}`);

  /** The upgrade moves one page. These keys sort first, and fill it. */
  async function withLargeLedger() {
    const tailrace = await upgraded(engine);
    const rows = Array.from(
      { length: 3000 },
      (_, n) => `('--------${String(n).padEnd(22, '_')}', 1, 'w', '00')`,
    );
    await tailrace.aws.query(
      `INSERT INTO ${own('ledger')} (row_key, written_at, state, newest) VALUES ${rows}`,
    );
    const count = async (table: string) =>
      Number((await tailrace.aws.query(`SELECT count(*) AS n FROM ${own(table)}`))[0].n);
    return { tailrace, count };
  }

  it('guards its rows before, and after, the pruning has moved it', async () => {
    const { tailrace, count } = await withLargeLedger();
    const entries = await count('ledger');
    await check.sqlIgnoresReplays(tailrace);
    expect(await count('ledger_1')).toBeGreaterThan(entries - 3000);

    await tailrace.invoke({ tailrace: 'prune' });
    expect(await count('ledger_1')).toBe(0);
    expect(await count('ledger')).toBeGreaterThanOrEqual(3000);
    await check.sqlTakesLateAndNewChanges(tailrace);
  });

  it('takes late and new changes', async () => {
    await check.sqlTakesLateAndNewChanges((await withLargeLedger()).tailrace);
  });

  it('lets a row be erased', async () => {
    await check.erasesARow((await withLargeLedger()).tailrace, false);
  });
});

it("tells a MySQL user who has only the release's grants which more the upgrade takes", async () => {
  const { aws, database: url } = await upgraded('mysql');
  const user = `writer_${randomBytes(4).toString('hex')}`;
  await aws.query(`CREATE USER ${user}@'%'`);
  for (const table of ['meta', 'targets', 'filled', 'ledger', 'logged', 'row_indexes', 'waiting'])
    await aws.query(`GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON tailrace_${table} TO ${user}@'%'`);
  const database = await connect(String(url).replace('root@', `${user}@`));
  onTestFinished(() => database.close());
  await expect(ensureBookkeeping(database)).rejects.toThrow(/1142/);

  const inspector = inspectorOf(database);
  const login = await inspector.login(database);
  for (const need of await lackingNeeds(database, [], login))
    for (const statement of inspector.grantStatements(need, login)) await aws.query(statement);
  await ensureBookkeeping(database);
  expect(await formatOf(database)).toBe(2);
  expect(await aws.query('SELECT 1 FROM tailrace_ledger_1')).toEqual([]);
});

it.skipIf(IS_MYSQL_ONLY)(
  'has doctor tell a PostgreSQL user who did not make the bookkeeping what the upgrade takes',
  async () => {
    const { aws, database } = await upgraded('postgres');
    const user = `writer_${randomBytes(4).toString('hex')}`;
    await aws.query(`CREATE ROLE ${user} LOGIN; CREATE TABLE spare (id int PRIMARY KEY); GRANT USAGE ON SCHEMA tailrace TO ${user};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA tailrace, public TO ${user}`);
    const url = Object.assign(new URL(String(database)), { username: user }).href;
    const places = ['--db', url, '--mappings', mappingsFile(replica('spare')), '--json'];
    const faults = async () =>
      (await invoke(doctorCommand, ...places)).json.findings.filter(({ level }) => level !== 'note');
    const session = await connect(url);
    onTestFinished(() => session.close());
    await expect(ensureBookkeeping(session)).rejects.toThrow(/42501/);

    const found = await faults();
    for (const { fix } of found) await aws.query(fix);
    await ensureBookkeeping(session);
    expect(found.map(({ level, problem }) => `${level}: ${problem}`)).toEqual([
      'error: it lacks CREATE on the schema tailrace',
      'error: it lacks OWNERSHIP on the tables tailrace.targets, tailrace.ledger',
      'error: it lacks OWNERSHIP on the type tailrace.step',
      'error: it lacks OWNERSHIP on the function tailrace.fail',
    ]);
    expect([await formatOf(session), await faults()]).toEqual([2, []]);
    expect(await aws.query('SELECT 1 FROM tailrace.ledger_1')).toEqual([]);
  },
);

const LAKE = IS_MYSQL_ONLY ? [] : (['lake'] as const);

describe.each(LAKE)("the release's %s", () => {
  it('shows the same rows, also after old changes are redelivered or resent', async () => {
    const tailrace = await upgraded('lake');
    await check.lakeShowsTheSameRows(tailrace, check.IN_LAKE);
    await check.lakeIgnoresReplays(tailrace, check.IN_LAKE);
  });

  it('takes late and new changes, and compacts', async () => {
    await check.lakeTakesChangesAndCompacts(await upgraded('lake'), check.IN_LAKE);
  });
});

it.each([...ENGINES, ...LAKE])('a backfill fills a table that the release truncated: %s', async (fixture) => {
  await check.backfillFollowsTheTruncate(await upgraded(fixture), await freshDatabase('postgres'));
});

it.each([...ENGINES, ...LAKE])('a row that the release stored can be erased: %s', async (fixture) => {
  await check.erasesARow(await upgraded(fixture), fixture === 'lake');
});
