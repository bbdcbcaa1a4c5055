import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { tailraceProgram } from '../../../lib/cli/program.js';
import { loadMappings } from '../../../lib/mapping/load.js';
import { withoutDefaults } from '../../../lib/mapping/ssm/parameter.js';
import { eventsFile, invoke } from '../../support/cli.js';
import { textOf } from '../../support/docs.js';
import { inScratchFolder, liveTable } from '../../support/live-table.js';
import { type Backend, debezium, dynamo, replica } from '../../support/rig.js';
import { openSite } from '../../support/site.js';

const SECTIONS = textOf('docs/changing.md').split('\n## ');

/** The commands of a procedure in the docs, block by block. */
const stepsOf = (title: string) =>
  Array.from(
    SECTIONS.find((each) => each.startsWith(title))?.matchAll(/```sh\n(.*?)\n```/gs) ?? [],
    ([, lines]) => lines.split('\n'),
  );

const ORDERS = {
  name: 'orders',
  source: 'Orders',
  columns: { zip: { type: 'int' } },
  otherColumns: 'match',
  sql: { table: 'orders', create: true },
};

/** A live table, a database and Parameter Store. Its stream goes through whatever has been pushed. */
async function deployment(backend: Backend, ddl = '') {
  const [site, table] = [await openSite(backend, ddl, ORDERS), await liveTable()];
  const { env } = site.aws;
  for (const [name, value] of Object.entries({ ...env, AWS_ENDPOINT_URL_DYNAMODB: table.endpoint }))
    vi.stubEnv(name, value);
  const file = join(inScratchFolder(), 'mappings.json');
  const ssm = `ssm:${env.TAILRACE_MAPPINGS_PATH}`;
  const db = [
    env.TAILRACE_CLUSTER_ARN,
    env.TAILRACE_SECRET_ARN,
    env.TAILRACE_DATABASE,
    env.TAILRACE_ENGINE,
  ].join();
  const places = `--mappings ${ssm} --db ${db}`;
  const stack = {
    'mappings push': `--db ${db} ${ssm}`,
    'mappings delete': ssm,
    verify: `${places} --wait 0 --read-capacity 100000`,
    backfill: `${places} --read-capacity 100000`,
    redrive: `${places} --quarantine ${site.folder}`,
    erase: `${places} --quarantine ${site.folder}`,
    doctor: `--mappings ${file} --db ${db}`,
    plan: `--mappings ${file} --db ${db}`,
  };
  function tailrace(line: string) {
    const filled = line.replace(
      /(\w+(?: push| delete)?) --stack Tailrace/,
      (_, name) => `${name} ${stack[name]}`,
    );
    return invoke(
      tailraceProgram,
      ...filled
        .replace('tailrace ', '')
        .replace(/mappings\/$/, file)
        .split(' '),
    );
  }
  const edit = (...mappings) => writeFileSync(file, JSON.stringify(mappings));
  async function stream(...records) {
    await site.coldHandler((await loadMappings(ssm)).map(withoutDefaults)).send(...records);
    return records;
  }
  return {
    ...site,
    ...table,
    edit,
    stream,
    tailrace,
    push(...mappings) {
      edit(...mappings);
      return tailrace('mappings push --stack Tailrace mappings/');
    },
    verify: (more = '') => tailrace(`verify --stack Tailrace ${more}dynamodb://Orders`),
    async follow(lines: string[], between?: () => Promise<unknown>) {
      expect(lines).not.toEqual([]);
      for (const line of lines) {
        const { code, text } = await tailrace(line);
        expect(code, `${line}\n${text}`).toBe(0);
        await between?.();
      }
    },
  };
}

export function changeSuite(backend: Backend) {
  describe(`the procedures of docs/changing.md on ${backend}`, () => {
    it('changes a type, and refuses one that the column cannot follow until its ALTER has run', async () => {
      const rig = await deployment(backend);
      await rig.push(ORDERS);
      await rig.stream(await rig.put({ id: 'a', zip: '0170' }));
      const typed = (type: string) => ({ ...ORDERS, columns: { zip: { type } } });
      rig.edit(typed('string'));
      const [[push, repair]] = stepsOf('Change a type');
      expect((await rig.tailrace(push)).text).toMatch(
        /"zip" from before it was string\n +run: tailrace verify --repair --only orders/,
      );
      expect(await rig.verify()).toMatchObject({
        code: 1,
        text: expect.stringContaining('"zip" has yet to be widened'),
      });
      const record = await rig.put({ id: 'b', zip: '0180' });
      await rig.stream(record);
      await rig.follow([repair]);
      expect(await rig.rows('SELECT zip FROM orders ORDER BY id')).toEqual([['0170'], ['0180']]);

      const refusal = await rig.push(typed('long')).catch(({ message }) => message);
      const [alter = 'an ALTER'] = /ALTER TABLE [^;]+/.exec(refusal) ?? [];
      for (const command of ['doctor', 'plan']) {
        const result = await rig.tailrace(`${command} --stack Tailrace ${eventsFile(record)}`);
        expect(result).toMatchObject({ code: 1, text: expect.stringContaining(alter) });
      }
      await rig.query(alter);
      await rig.follow([push, repair]);
      expect(await rig.rows('SELECT zip FROM orders ORDER BY id')).toEqual([['170'], ['180']]);
    });

    it('adds masks, and names a column that is no longer filled', async () => {
      const rig = await deployment(
        backend,
        `CREATE TABLE orders (id varchar(9) PRIMARY KEY, zip int, ssn text, pin varchar(9) NOT NULL DEFAULT 'none',
          phone bigint, note text, own varchar(9) DEFAULT 'mine')`,
      );
      const log = { ...ORDERS, name: 'log', sql: { table: 'log', mode: 'log', create: true } };
      await rig.push(ORDERS, log);
      const item = (id: string, zip = 1) =>
        rig.put({ id, zip, ssn: '123-45-6789', pin: '4321', phone: 5550100, note: 'old' });
      await rig.stream(await item('a'), await item('b'));
      const optional = { method: 'drop', optional: true };
      rig.edit(
        {
          ...ORDERS,
          exclude: ['note'],
          mask: { ssn: 'drop', pin: 'drop', phone: 'redact', own: optional },
        },
        { ...log, mask: { ssn: 'drop' } },
      );
      const [[push, erase, repair]] = stepsOf('Add a mask');
      await rig.follow([push]);
      await rig.stream(await item('b', 2));
      const rows = () => rig.rows('SELECT ssn, pin, phone, note, own FROM orders ORDER BY id');
      const masked = [null, 'none', '****', 'old', 'mine'];
      expect(await rows()).toEqual([['123-45-6789', '4321', '5550100', 'old', 'mine'], masked]);
      expect((await rig.verify('--json ')).json).toMatchObject([
        { columns: { ssn: 1, pin: 1, phone: 1 }, frozenColumns: ['note'] },
      ]);
      await rig.follow([repair]);
      expect(await rows()).toEqual([masked, masked]);
      const logged = () => rig.rows('SELECT COUNT(*) AS n, COUNT(ssn) AS shown FROM log');
      expect(await logged()).toEqual([['4', '2']]);
      await rig.follow([erase, repair]);
      expect(await logged()).toEqual([['4', '0']]);
      const frozen = expect.stringMatching(/"note" of "\S*orders" is no longer filled/);
      expect(await rig.verify()).toMatchObject({ code: 0, text: frozen });
      expect(await rig.tailrace('doctor --stack Tailrace')).toMatchObject({ code: 0, text: frozen });
    });

    it('renames a replica and a log, and old changes stay stale', async () => {
      const rig = await deployment(backend);
      const log = (table: string) => ({
        ...ORDERS,
        name: 'log',
        sql: { table, mode: 'log', create: true, logPreviousValues: false },
      });
      await rig.push(ORDERS, log('log'));
      const old = await rig.stream(await rig.put({ id: 'a', zip: 1 }), await rig.put({ id: 'b', zip: 1 }));
      await rig.stream(await rig.put({ id: 'a', zip: 2 }), await rig.remove('b'));
      const [pause, resume] = stepsOf('Rename a table');
      rig.edit({ ...ORDERS, paused: true }, { ...log('log'), paused: true });
      await rig.follow(pause);
      await rig.stream(await rig.put({ id: 'c', zip: 3 }));
      await rig.query(
        'ALTER TABLE orders RENAME TO sales; ALTER TABLE sales ADD COLUMN more int; ALTER TABLE log RENAME TO audit',
      );
      const sales = { ...ORDERS, sql: { table: 'sales', create: true } };
      rig.edit(sales, log('audit'));
      await rig.follow(resume);
      expect(await rig.reasons()).toEqual([expect.stringContaining('paused')]);
      await rig.stream(...old);
      expect(await rig.rows('SELECT id, zip FROM sales ORDER BY id')).toEqual([
        ['a', '2'],
        ['c', '3'],
      ]);
      expect(await rig.rows('SELECT COUNT(*) FROM audit')).toEqual([['4']]);
      await rig.follow(['redrive --stack Tailrace --only log']);
      expect([await rig.rows('SELECT COUNT(*) FROM audit'), await rig.reasons()]).toEqual([[['5']], []]);

      // New tables begin afresh, whether they take the old name or follow one that was dropped.
      await rig.push({ ...ORDERS, name: 'again' }, sales);
      await rig.stream(...old);
      await rig.query('DROP TABLE sales');
      await rig.push({ ...sales, sql: { table: 'fresh', create: true } });
      await rig.stream(...old);
      for (const table of ['orders', 'fresh'])
        expect(await rig.rows(`SELECT zip FROM ${table}`)).toEqual([['1'], ['1']]);
    });

    it('rebuilds a table under another key while changes flow, then gives it the old name', async () => {
      const rig = await deployment(backend);
      await rig.push(ORDERS);
      const old = await rig.stream(await rig.put({ id: 'a', zip: 1 }), await rig.put({ id: 'b', zip: 2 }));
      await rig.query(`UPDATE orders SET zip = 0 WHERE id = 'b'`);
      const rebuilt = (table: string) => ({
        ...ORDERS,
        name: 'orders-v2',
        keyColumns: ['zip'],
        sql: { table, create: true },
      });
      rig.edit(ORDERS, rebuilt('orders_v2'));
      const [fill, retire] = stepsOf('Rebuild a table');
      let zip = 10;
      const flow = async () => old.push(...(await rig.stream(await rig.put({ id: 'a', zip: ++zip }))));
      await rig.follow(fill, flow);
      await rig.follow(retire, flow);
      expect(await rig.rows('SELECT id, zip FROM orders ORDER BY id')).toEqual([
        ['a', '13'],
        ['b', '0'],
      ]);
      await rig.query('DROP TABLE orders; ALTER TABLE orders_v2 RENAME TO orders');
      await rig.push(rebuilt('orders'));
      await rig.stream(...old.slice(0, -1));
      expect(await rig.rows('SELECT id, zip FROM orders ORDER BY id')).toEqual([
        ['a', '14'],
        ['b', '2'],
      ]);
      expect(await rig.verify()).toMatchObject({ code: 0, text: expect.stringContaining('No differences.') });
    });

    it('keeps the ledger of a rebuilt table that takes the name of one just like it', async () => {
      const into = (name: string, table: string) => replica('t', { name, sql: { table, create: true } });
      const { insert, update } = dynamo();
      const site = await openSite(backend, '', [into('v1', 't'), into('v2', 't2')]);
      await site.send(insert(1, { id: 'a', n: 1 }));
      await site.coldHandler(into('v2', 't2')).send(update(3, { id: 'a', n: 3 }));
      await site.query('DROP TABLE t; ALTER TABLE t2 RENAME TO t');
      await site.coldHandler(into('v2', 't')).send(update(2, { id: 'a', n: 2 }));
      await site.coldHandler(into('v2', 't')).send(update(2, { id: 'a', n: 2 }));
      expect(await site.rows('SELECT n FROM t')).toEqual([['3']]);
    });

    it('backfills a log with just the rows that it lacks, and counts items that fit no mapping', async () => {
      const rig = await deployment(backend);
      const keyTemplates = { id: 'ORDER#{n}' };
      const log = {
        name: 'log',
        source: 'Orders',
        keyTemplates,
        sql: { table: 'log', mode: 'log', create: true, operationColumn: 'op' },
      };
      await rig.push(log, { ...ORDERS, keyTemplates });
      const put = (n: number | string) => rig.put({ id: `ORDER#${n}`, zip: 1 });
      await rig.stream(await put(1), await put(2), await rig.remove('ORDER#2'));
      for (const unseen of [2, 3, 'monday#4', 'monday#5']) await put(unseen);
      await rig.follow(['backfill --stack Tailrace dynamodb://Orders']);
      expect((await rig.rows('SELECT n, op FROM log ORDER BY n, op')).map(String)).toEqual([
        '1,Added',
        '2,Added',
        '2,Added',
        '2,Removed',
        '3,Added',
      ]);
      expect((await rig.verify()).text).toContain('2 items fit no mapping of "Orders": 2 × (id=ORDER#*#*)');
    });

    it('remembers a truncate from before the table was made, and widens a key to text', async () => {
      const keyed = (type: string) => [
        replica('t', { keyColumns: ['id'], onTruncate: 'apply', sql: { create: true } }),
        replica('u', { columns: { id: { type }, n: null }, sql: { create: true } }),
      ];
      const site = await openSite(backend, '', keyed('int'));
      const { insert, update } = dynamo('u');
      await site.send(debezium('t', 20, null, null), update(2, { id: 7, n: 2 }));
      const next = site.coldHandler(keyed('string'));
      await next.send(debezium('c', 10, null, { id: 1 }), debezium('c', 30, null, { id: 3 }));
      await site.coldHandler(keyed('string')).send(debezium('c', 11, null, { id: 2 }));
      expect(await site.rows('SELECT id FROM t')).toEqual([['3']]);
      await next.send(insert(1, { id: 7, n: 1 }), insert(3, { id: '07', n: 3 }));
      expect(await site.rows('SELECT id, n FROM u ORDER BY id')).toEqual([
        ['07', '3'],
        ['7', '2'],
      ]);
    });
  });
}
