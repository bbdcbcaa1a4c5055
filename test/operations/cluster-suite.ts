import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { doctorCommand } from '../../lib/cli/doctor.js';
import { initCommand } from '../../lib/cli/init.js';
import { planCommand } from '../../lib/cli/plan.js';
import { runCommand } from '../../lib/cli/run.js';
import { statusCommand } from '../../lib/cli/status.js';
import { dynamoRecord } from '../../lib/testing/index.js';
import { eventsFile, invoke, mappingsFile } from '../support/cli.js';
import { scratchFolder } from '../support/duckdb.js';
import { type Backend, dynamo, emptyAws, replica } from '../support/rig.js';

const { insert, update, remove } = dynamo();

/** The commands over a cluster, which is the local Data API in front of an empty database. */
export function clusterSuite(backend: Backend) {
  const engine = backend === 'mysql' ? 'mysql' : 'postgres';

  async function cluster(ddl = '') {
    const { aws } = await emptyAws(backend);
    vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
    onTestFinished(() => void vi.unstubAllEnvs());
    if (ddl) await aws.query(ddl);
    const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE } = aws.env;
    const db = ['--db', [TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, engine].join()];
    const quarantine = ['--quarantine', scratchFolder()];
    const over =
      (command, ...more) =>
      (mappings, ...inputs) =>
        invoke(command, ...db, ...more, '--json', '--mappings', mappings, ...inputs);
    return {
      aws,
      rows: async (sql) => (await aws.query(sql)).map((row) => Object.values(row)),
      plan: over(planCommand),
      doctor: over(doctorCommand),
      run: over(runCommand, ...quarantine),
      status: async (...more) =>
        (await invoke(statusCommand, ...db, ...quarantine, '--json', ...more)).json.tables,
    };
  }

  const counts = ({ json }) =>
    json.sql.tables.map((each) => [each.mapping, each.insert, each.update, each.delete]);
  const T = 'CREATE TABLE t (id varchar(20) PRIMARY KEY, n integer)';
  const LOG = 'CREATE TABLE changes (id varchar(20), n integer)';
  const log = { name: 'log', source: 't', sql: { table: 'changes', mode: 'log' } };

  describe(`the tools on ${engine}`, () => {
    it('init writes tables and mappings that run at once, whatever the names and kinds', async () => {
      const out = scratchFolder();
      const odd = { ['x'.repeat(80)]: 'long', 'a: #b\nc': 'odd', userId: 'one', user_id: 'two', xmin: 'own' };
      const events = eventsFile(
        insert(1, { id: 'a', mixed: 1, ...odd }),
        insert(2, { id: 'b', mixed: 'text' }),
      );
      await invoke(initCommand, events, '--engine', engine, '--out', out);
      const { run, rows } = await cluster(readFileSync(join(out, 'schema.sql'), 'utf8'));
      expect((await run(join(out, 'mappings.yaml'), events)).json.sql).toMatchObject({
        applied: 2,
        quarantined: 0,
      });
      const [first] = await rows('SELECT * FROM t ORDER BY id');
      expect(first.toSorted()).toEqual(['1', 'a', 'long', 'odd', 'one', 'own', 'two']);
    });

    it('plan writes nothing, and gives DDL that makes the run work', async () => {
      const { plan, run, rows, aws } = await cluster();
      const [mappings, events] = [mappingsFile(replica()), eventsFile(insert(1, { id: 'a', n: 1 }))];
      const { json, code } = await plan(mappings, events);
      expect(code).toBe(1);
      expect(json.problems).toEqual([expect.stringContaining('there is no table "t"')]);
      const here =
        engine === 'mysql' ? 'table_schema = DATABASE()' : `table_schema IN ('public', 'tailrace')`;
      expect(await rows(`SELECT table_name FROM information_schema.tables WHERE ${here}`)).toEqual([]);
      await aws.query(json.sql.ddl.join(';'));
      expect((await run(mappings, events)).json.sql.applied).toBe(1);
    });

    it('plan honours the ledger, and counts the calls that the sink makes', async () => {
      const { plan, run, rows, aws } = await cluster(`${T}; ${LOG}`);
      const mappings = mappingsFile(replica(), log);
      const earlier = [
        insert(1, { id: 'a', n: 1 }),
        insert(2, { id: 'b', n: 1 }),
        insert(3, { id: 'c', n: 1 }),
        remove(9, { id: 'gone' }),
      ];
      await run(mappings, eventsFile(earlier));
      const events = eventsFile(
        earlier[0],
        update(4, { id: 'b', n: 2 }, { n: 1 }),
        remove(5, { id: 'c' }),
        insert(6, { id: 'gone', n: 1 }),
        insert(7, { id: 'new', n: 31337, extra: true }),
      );
      const before = await rows('SELECT * FROM t ORDER BY id');
      const planned = await plan(mappings, events);
      expect(counts(planned)).toEqual([
        ['t', 1, 1, 1],
        ['log', 5, 0, 0],
      ]);
      expect(planned.json.sql.tables[0].stale).toBe(2);
      expect(planned.json.sql.tables[0].columns).toContainEqual({
        source: 'extra',
        targets: [],
        fate: 'unmatched',
      });
      expect(planned.text).not.toContain('31337');
      expect((await plan(mappings, events, '--reveal')).json.sql.tables[0].rows).toContainEqual({
        kind: 'insert',
        values: { id: 'new', n: '31337' },
      });
      expect(await rows('SELECT * FROM t ORDER BY id')).toEqual(before);

      const callsOf = async (file) => -aws.calls + (await run(mappings, file).then(() => aws.calls));
      const once = eventsFile(insert(20, { id: 'x', n: 1 }));
      const many = eventsFile(
        Array.from({ length: 5001 }, (_, at) => insert(30 + at, { id: `k${at}`, n: 1 })),
      );
      const [small, large] = [(await plan(mappings, once)).json.sql, (await plan(mappings, many)).json.sql];
      expect(large.batches).toBe(2);
      // A cold start costs the same both times.
      expect(large.calls - small.calls).toBe((await callsOf(many)) - (await callsOf(once)));
    });

    it("plan counts a child table's rows", async () => {
      const { plan, run } = await cluster(
        'CREATE TABLE t (id varchar(20), item_index integer, item text, PRIMARY KEY (id, item_index))',
      );
      const mappings = mappingsFile(replica('t', { explode: 'list' }));
      await run(
        mappings,
        eventsFile(insert(1, { id: 'a', list: ['x', 'y', 'z'] }), insert(2, { id: 'b', list: ['x'] })),
      );
      const events = eventsFile(
        update(3, { id: 'a', list: ['w'] }, {}),
        remove(4, { id: 'b' }),
        insert(5, { id: 'c', list: ['x', 'y'] }),
      );
      expect(counts(await plan(mappings, events))).toEqual([['t', 2, 1, 3]]);
    });

    it('doctor lists every problem at once, each with a fix', async () => {
      const loose = engine === 'mysql' ? 'COLLATE utf8mb4_general_ci' : 'COLLATE loose';
      const { doctor } = await cluster(`
        ${engine === 'postgres' ? `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);` : ''}
        CREATE TABLE parent (id integer PRIMARY KEY);
        CREATE TABLE t (id varchar(20) ${loose}, email varchar(50) UNIQUE, needed integer NOT NULL, px decimal(5,2),
          parent integer, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
        CREATE TABLE changes (id varchar(20) PRIMARY KEY);
        CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW
          ${engine === 'mysql' ? 'SET NEW.needed = 1' : 'EXECUTE FUNCTION suppress_redundant_updates_trigger()'}`);
      const columns = { id: 'id', emial: 'email', other: 'other', px: { type: 'decimal(38,5)' } };
      const { json, code } = await doctor(
        mappingsFile(replica('t', { columns, keyColumns: ['id'] }), log, replica('absent')),
      );
      const lines = json.findings
        .filter(({ level }) => level !== 'note')
        .map(({ level, problem, fix }) => `${level}: ${problem} => ${fix}`);
      expect(lines).toEqual(
        [
          /^error: .*no column "emial" => did you mean "email"/,
          /^error: .*no column "other" => add it/,
          /^error: nothing fills the required column "needed".* => map it/,
          /^error: the unique key \(id\) would refuse.* => drop it/,
          /^error: there is no table "absent".* => create it/,
          /^warning: the column "px".*narrower.* => widen it/,
          /^warning: the unique key \(email\).* => make it a plain index/,
          /^warning: the key column "id" has the collation.* => .*collation/,
          /^warning: no index begins.* => run CREATE INDEX/,
          /^warning: a delete in ".*parent" cascades.* => make it ON DELETE NO ACTION/,
          /^warning: it has triggers.* => make them safe/,
        ].map((pattern) => expect.stringMatching(pattern)),
      );
      expect(code).toBe(1);
    });

    it('doctor passes a sound set-up, and notices when the Data API is off', async () => {
      const exact = engine === 'mysql' ? T.replace('(20)', '(20) COLLATE utf8mb4_bin') : T;
      const { doctor, aws } = await cluster(
        `${exact}; CREATE TABLE changes (number serial PRIMARY KEY, id text, n integer)`,
      );
      const given = [mappingsFile(replica(), log), eventsFile(insert(1, { id: 'a', n: 1 }))];
      expect(await doctor(...given)).toMatchObject({ code: 0, json: { findings: [] } });
      aws.faults = () => ({ error: 'HttpEndpointNotEnabledException' });
      expect(await doctor(...given)).toMatchObject({
        code: 1,
        json: {
          findings: [
            {
              problem: "the cluster's Data API is off",
              fix: expect.stringContaining('enable-http-endpoint'),
            },
          ],
        },
      });
    });

    it("status shows each table's last change, lag and quarantine", async () => {
      const { run, status } = await cluster(`${T}; ${LOG}`);
      expect(await status()).toEqual([]);
      const time = Math.floor(Date.now() / 1000) - 600;
      const change = (id, n, sequence) =>
        dynamoRecord({
          table: 't',
          op: 'insert',
          keys: { id },
          newImage: { n },
          sequence,
          time: time + sequence,
        });
      const mappings = mappingsFile(replica(), log);
      await run(mappings, eventsFile(change('a', 1, 1), change('b', 2, 2), change('c', 1.5, 3)));
      const tables = await status('--mappings', mappings);
      const lastChange = new Date((time + 2) * 1000).toISOString().replace('.000', '');
      expect(tables).toMatchObject(
        ['changes', 't'].map((name) => ({
          table: expect.stringMatching(`\\.${name}$`),
          lastChange,
          quarantined: 1,
        })),
      );
      for (const { lastWrite, lagSeconds } of tables)
        expect(lagSeconds).toBe(Date.parse(lastWrite) / 1000 - time - 2);
    });
  });
}
