import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { backfillCommand } from '../../../lib/cli/backfill.js';
import { verifyCommand } from '../../../lib/cli/verify.js';
import { folderStore } from '../../../lib/files/folder-store.js';
import { DatabasePlace } from '../../../lib/operations/erase/database.js';
import { Findings } from '../../../lib/operations/erase/place.js';
import { Request } from '../../../lib/operations/erase/request.js';
import { DecodedBatch } from '../../../lib/pipeline/deliver.js';
import { Pipeline } from '../../../lib/pipeline/pipeline.js';
import { Quarantine } from '../../../lib/pipeline/quarantine.js';
import { prune } from '../../../lib/sinks/sql/bookkeeping/prune.js';
import { sqlSink } from '../../../lib/sinks/sql/sink.js';
import { connect } from '../../../lib/sinks/sql/transports/connect.js';
import { startLocalAws } from '../../../lib/testing/stand-ins/local-aws.js';
import { invoke, mappingsFile } from '../../support/cli.js';
import { scratchFolder } from '../../support/duckdb.js';
import { writeExport } from '../../support/dynamodb-export.js';
import { write } from '../../support/lake.js';
import { ENGINES, freshDatabase } from '../../support/servers.js';
import { mappingsIn } from '../../support/site.js';
import {
  APP,
  countsIn,
  decoded,
  historyOf,
  item,
  mapping,
  openPlaces,
  orderOf,
  profileOf,
  row,
  storedIn,
  THEN,
} from './support.js';

const text = { type: 'string' };
const soon = () => ({ time: Math.floor(Date.now() / 1000) });

describe.each(ENGINES)('erase on %s', (engine) => {
  async function open(mappings: object[], ddl = '') {
    const url = await freshDatabase(engine);
    const aws = await startLocalAws({ database: url });
    onTestFinished(() => aws.close());
    if (ddl) await aws.query(ddl);
    const site = openPlaces(mappings, url);
    const rows = async (sql: string) => (await aws.query(sql)).map((each) => Object.values(each).join());
    async function everything() {
      const tables =
        await rows(`SELECT CONCAT(table_schema, '.', table_name) AS name FROM information_schema.tables
        WHERE table_schema IN (${engine === 'mysql' ? 'DATABASE()' : `'public', 'tailrace'`})`);
      const texts = await Promise.all(tables.map((table) => rows(`SELECT * FROM ${table}`)));
      return decoded(texts.join('\n')) + (await site.stored());
    }
    /** A handler that stays warm. It gives the calls that a batch took. */
    async function handler() {
      const database = await connect(url);
      onTestFinished(() => database.close());
      const pipeline = new Pipeline(sqlSink(database), new Quarantine(folderStore(site.quarantine)));
      const own = mappingsIn(mappings);
      return async (...records) => {
        const before = database.calls;
        await pipeline.process(new DecodedBatch(records.flat()), own);
        return database.calls - before;
      };
    }
    return Object.assign(site, { url, rows, everything, handler });
  }

  it('removes a person from a single-table design, for good, beside a warm handler', async () => {
    const site = await open(APP);
    const zelda = [
      ...historyOf('zelda'),
      item('delete', profileOf('zelda'), undefined, { oldImage: { name: 'zelda last' } }),
    ];
    await site.run(zelda, historyOf('nina'));
    const warm = await site.handler();
    const newOrder = (who: string) => item('insert', orderOf(who), { note: who, lines: ['x'] }, soon());
    await warm(newOrder('olga'));
    const calls = await warm(newOrder('petra'));

    const keys = [profileOf('zelda'), orderOf('zelda')];
    const counts = {
      'replica users': 1,
      'replica orders': 1,
      'log order_log': 1,
      'replica order_lines': 2,
      'lake users': 3,
      'lake orders': 1,
      'lake order_lines': 2,
      quarantine: 2,
    };
    const before = await site.everything();
    const { problems } = (await site.erase('App', { PK: 'USER#zelda' }, '--json')).json;
    expect(problems.map((problem) => problem.match(/(\w+)": it does not keep enough/)[1]).sort()).toEqual([
      'order_log',
      'orders',
      'orders',
    ]);
    expect(countsIn((await site.erase('App', ...keys, '--json')).json)).toEqual(counts);
    expect(await site.everything()).toBe(before);
    const { json, code } = await site.erase('App', ...keys, '--yes', '--json');
    expect([countsIn(json), json.problems, code]).toEqual([counts, [], 0]);
    expect(await site.everything()).not.toContain('zelda');

    const database = await connect(site.url);
    await prune(database, -1).finally(() => database.close());
    await warm(zelda, item('insert', orderOf('zelda'), { note: 'zelda, still in the stream', lines: [] }));
    await site.run(zelda);
    const Item = { PK: { S: 'USER#zelda' }, SK: { S: 'ORDER#of-zelda' }, note: { S: 'zelda exported' } };
    const exported = writeExport(scratchFolder(), 'old', [[{ Item }]], {
      tableArn: 'arn:aws:dynamodb:us-east-1:111122223333:table/App',
    });
    await site.command(backfillCommand, exported, '--force');
    await invoke(
      verifyCommand,
      exported,
      '--mappings',
      site.mappings,
      '--db',
      site.url,
      '--repair',
      '--force',
    );
    expect(await site.everything()).not.toContain('zelda');
    expect(await warm(newOrder('quinn'))).toBe(calls);

    expect(await site.rows('SELECT name FROM users')).toEqual(['nina last']);
    expect(await site.rows(`SELECT sku FROM order_lines WHERE sku <> 'x' ORDER BY 1`)).toEqual([
      'nina a',
      'nina b',
    ]);
    expect(await site.rows('SELECT note FROM order_log ORDER BY 1')).toEqual([
      'nina note',
      'olga',
      'petra',
      'quinn',
    ]);
    expect(await site.inLake('SELECT name FROM users_history ORDER BY 1')).toEqual([
      'nina first',
      'nina last',
    ]);
    expect(await site.stored()).toContain('nina bad');

    expect(
      new Set(Object.values(countsIn((await site.erase('App', ...keys, '--yes', '--json')).json))),
    ).toEqual(new Set([0]));
    await site.run(
      item('delete', profileOf('zelda'), undefined, { oldImage: { name: 'zelda last' }, ...soon() }),
    );
    expect(await site.everything()).not.toContain('zelda last');
    await site.run(item('insert', profileOf('zelda'), { name: 'back again' }, soon()));
    expect(await site.rows('SELECT name FROM users ORDER BY 1')).toEqual(['back again', 'nina last']);
    expect(await site.inLake('SELECT name FROM users_current ORDER BY 1')).toEqual([
      'back again',
      'nina last',
    ]);
  });

  it('waits for a write that is under way, and can be killed at any step', async () => {
    const site = await open(APP);
    await site.run(historyOf('nina'), historyOf('yorick'));
    const database = await connect(site.url);
    onTestFinished(() => database.close());
    const request = new Request(
      'App',
      { keys: [{ PK: 'USER#zelda' }, { PK: 'USER#yorick' }] },
      mappingsIn([APP[0], APP[3]]),
    );
    for (const subject of request.subjects) subject.seenAt(THEN + 86_400);
    async function eraseThrough(session) {
      const [place, findings] = [new DatabasePlace(session, request, false), new Findings()];
      await place.record();
      await place.remove(findings);
      expect([...findings.problems]).toEqual([]);
    }

    const held = await database.begin();
    const inHeld = { engine, query: held.query, begin: async () => ({ ...held, commit: async () => {} }) };
    await write(sqlSink(inHeld), mappingsIn([APP[0]]), historyOf('zelda').slice(0, 1));
    const erasing = (async () => {
      for (let step = 1; ; step++) {
        let writes = 0;
        const dying = (session) => (statement) => {
          const isKilled =
            /^(?:\/\*.*\*\/ )?(?:INSERT|UPDATE|DELETE)/.test(statement.parts[0]) && ++writes === step;
          return isKilled ? Promise.reject(new Error('killed')) : session.query(statement);
        };
        const begin = () => database.begin().then((own) => ({ ...own, query: dying(own) }));
        const error = await eraseThrough({ engine, query: dying(database), begin }).catch((thrown) => thrown);
        if (error?.message !== 'killed') return error ?? step;
      }
    })();
    await Promise.race([erasing, setTimeout(1000)]);
    await held.commit();
    expect(await erasing).toBeGreaterThan(5);
    expect(
      await site.rows('SELECT name FROM users UNION ALL SELECT sku FROM order_lines ORDER BY 1'),
    ).toEqual(['nina a', 'nina b', 'nina last']);
  });

  it("finds rows whose key is not the source's, and leaves none of their keys in the ledger", async () => {
    const people = { source: 'shop.people', columns: { email: text, name: text } };
    const site = await open([
      mapping('by_email', { ...people, keyColumns: ['email'] }),
      mapping('with_id', {
        ...people,
        keyColumns: ['email'],
        columns: { ...people.columns, id: { type: 'int' } },
      }),
      mapping('numbered', { ...people, parquet: undefined }, { mode: 'log', rowIndexColumn: 'n' }),
    ]);
    const lifeOf = (id: number, who: string) =>
      ['c', 'u', 'u'].map((op, step) =>
        row(op, { id, email: `${who}-${step}@example.com`, name: step ? undefined : who }, {}),
      );
    const unchanged = (id: number, email: string) =>
      row('u', { id, email, name: '__debezium_unavailable_value' });
    await site.run(lifeOf(1, 'zelda'), lifeOf(2, 'nina'), lifeOf(3, 'yorick'));
    await site.run(
      unchanged(1, 'zelda-3@example.com'),
      unchanged(2, 'nina-3@example.com'),
      unchanged(3, 'yorick-3@example.com'),
    );
    await site.run(row('d', null, { before: { id: 3 } }));
    expect(
      decoded((await site.rows(`SELECT notes FROM tailrace${engine === 'mysql' ? '_' : '.'}ledger`)).join()),
    ).toMatch(/yorick.*zelda|zelda.*yorick/s);

    const { json } = await site.erase('people', { id: 1 }, { id: 3 }, '--yes', '--json');
    expect(json.problems).toEqual([]);
    expect(await site.everything()).not.toMatch(/zelda|yorick/);
    await site.run(
      row('u', { id: 2, email: 'nina-4@example.com', name: 'nina' }),
      row('u', { id: 1, email: 'new@example.com', name: 'new' }, soon()),
    );
    const emails = ['new@example.com', 'nina-4@example.com'];
    for (const table of ['by_email', 'with_id']) {
      expect(await site.rows(`SELECT email FROM ${table} ORDER BY 1`)).toEqual(emails);
      expect(await site.inLake(`SELECT email FROM ${table}_current ORDER BY 1`)).toEqual(emails);
    }
    expect(await site.rows('SELECT COUNT(*) AS n FROM numbered')).toEqual(['6']);
  });

  it("leaves another source row's and another table's rows, and says what it cannot erase", async () => {
    const base = { parquet: undefined, columns: { id: { type: 'int' }, name: text }, keyColumns: ['id'] };
    const site = await open(
      [
        mapping('merged', { ...base, source: 'shop.shard_*' }),
        mapping('owners', { ...base, source: 'Owners' }),
        mapping('by_name', { ...base, source: 'Owners', columns: { name: text }, keyColumns: ['name'] }),
      ],
      `CREATE TABLE owners (id int PRIMARY KEY, name text); CREATE TABLE pets (id int, FOREIGN KEY (id) REFERENCES owners (id))`,
    );
    const owner = (id: string, name: string) => item('insert', { id }, { name }, { table: 'Owners' });
    await site.run(
      owner('7', 'seven'),
      owner('8', 'eight'),
      [1, 2].map((id) => row('c', { id, name: `of ${id}` }, { table: `shard_${id}` })),
    );
    await site.rows('INSERT INTO pets VALUES (8)');

    await site.erase('shop.shard_1', { id: 1 }, { id: 2 }, '--yes');
    expect(await site.rows('SELECT name FROM merged')).toEqual(['of 2']);
    const { json } = await site.erase('Owners', { id: '007' }, '--json');
    expect(countsIn(json)).toMatchObject({ 'replica owners': 0 });
    expect(json.notes.join()).toMatch(
      /owners": rows with these values were written under another source key/,
    );
    const { text: said, code } = await site.erase('Owners', { id: '8' }, '--yes');
    expect(said).toMatch(/owners": rows of another table still refer to these/);
    expect(said).toMatch(/by_name": it does not keep enough of \(id\)/);
    expect(code).toBe(1);

    await site.rows('DELETE FROM pets');
    await site.erase('Owners', { name: 'eight' }, '--yes');
    expect((await site.erase('Owners', { id: '8' }, '--yes')).code).toBe(0);
    expect(await site.rows('SELECT name FROM owners UNION ALL SELECT name FROM by_name')).toEqual([
      'seven',
      'seven',
    ]);
  });

  it('clears a dotted path in documents, structs and elements', async () => {
    const base = {
      keyColumns: ['PK'],
      columns: { PK: text, home: { type: 'json' }, street: { from: 'home.street', ...text } },
    };
    const typed = { type: 'struct<street: string, city: string>' };
    const site = await open([
      mapping('documents', base),
      mapping('structs', {
        ...base,
        sql: undefined,
        columns: { PK: text, home: typed, pets: { type: 'json' }, age: { type: 'int' } },
      }),
      mapping('pets', {
        explode: 'pets',
        keyColumns: ['PK', 'item_index'],
        columns: { PK: text, item_index: { type: 'int' }, chip: { from: 'item.chip', ...text }, kind: text },
      }),
    ]);
    const values = {
      home: { street: 'secret lane', city: 'Oslo' },
      pets: [{ chip: 'secret chip', kind: 'cat' }],
    };
    const records = [
      item('insert', { PK: 'a' }, values),
      item('insert', { PK: 'b' }, { ...values, age: 'bad' }),
    ];
    await site.run(records);
    for (const path of ['home.street', 'item.chip'])
      expect((await site.erase('App', '--column', path, '--yes', '--json')).json.problems).toEqual([]);
    expect(await site.everything()).not.toContain('secret');
    await site.run(records);
    expect(await site.everything()).not.toContain('secret');
    expect((await site.rows('SELECT home FROM documents')).map((home) => JSON.parse(home))).toEqual([
      { city: 'Oslo' },
      { city: 'Oslo' },
    ]);
    expect(await site.rows('SELECT kind FROM pets')).toEqual(['cat', 'cat']);
    expect(await site.inLake('SELECT home.city, pets FROM structs_history')).toEqual([
      'Oslo,[{"kind":"cat"}]',
    ]);
    expect(await storedIn(site.quarantine)).toMatch(/Oslo.*cat/);
  });

  it('clears a column everywhere, and lets only a mask or a later change fill it again', async () => {
    const people = {
      source: 'people',
      keyColumns: ['id'],
      columns: { id: { type: 'int' }, age: { type: 'int' } },
    };
    const named = { ...people, columns: { ...people.columns, contact: { from: 'phone', ...text } } };
    const mappings = [
      mapping('named', named),
      mapping('logged', { ...named, parquet: undefined }, { mode: 'log' }),
      mapping('rest', { ...people, restColumn: 'more' }),
    ];
    const site = await open(mappings);
    const records = [1, 2, 'bad'].map((age, id) =>
      row('c', { id, age, phone: `secret-${id}`, city: 'Oslo' }),
    );
    await site.run(records);

    expect((await site.erase('people', '--column', 'phone', '--yes', '--json')).json.problems).toEqual([]);
    await site.run(records);
    expect(await site.everything()).not.toContain('secret');
    expect((await site.rows('SELECT more FROM rest')).map((more) => JSON.parse(more))).toEqual([
      { city: 'Oslo' },
      { city: 'Oslo' },
    ]);
    expect(await site.rows('SELECT age FROM logged ORDER BY 1')).toEqual(['1', '2']);
    expect(await site.inLake('SELECT age, more FROM rest_history ORDER BY 1')).toEqual([
      '1,{"city":"Oslo"}',
      '2,{"city":"Oslo"}',
    ]);

    await site.run(row('c', { id: 5, phone: 'later' }, soon()));
    site.mappings = mappingsFile({ ...mappings[0], mask: { phone: { method: 'partial', keepLast: 1 } } });
    await site.run(records[0]);
    expect(await site.rows('SELECT contact FROM named ORDER BY id')).toEqual(['*******0', '', 'later']);
    expect((await site.erase('people', '--column', 'id')).text).toContain('"id" is part of the key');
  });
});
