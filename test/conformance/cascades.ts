// A MySQL source logs a statement's own row and nothing of its cascades. Here a real engine plays the source,
// and its tables are the oracle: a replica must equal them, or else hold a record that says what to do.

import { expect, it } from 'vitest';
import { verifyCommand } from '../../lib/cli/verify.js';
import { kinesisRecord } from '../../lib/testing/index.js';
import { invoke, mappingsFile } from '../support/cli.js';
import { seeded } from '../support/random.js';
import { type Backend, emptyAws, openRig, replica } from '../support/rig.js';
import { binlog, instant, maxwell } from './fault-messages.js';

const under = (parent: string, onDelete: string) =>
  `FOREIGN KEY (up) REFERENCES ${parent} (id) ON DELETE ${onDelete} ON UPDATE CASCADE`;
const DDL = `CREATE TABLE parent (id int PRIMARY KEY, up int, v int);
  CREATE TABLE child (id int PRIMARY KEY, up int, v int, ${under('parent', 'CASCADE')});
  CREATE TABLE grandchild (id int PRIMARY KEY, up int, v int, ${under('child', 'CASCADE')});
  CREATE TABLE friend (id int PRIMARY KEY, up int, v int, ${under('parent', 'SET NULL')});
  CREATE TABLE line (id int, up int, v int, PRIMARY KEY (up, id), ${under('parent', 'CASCADE')});`;
const TABLES = ['parent', 'child', 'grandchild', 'friend', 'line'];

const keyOf = (table: string, { id, up }: any) => (table === 'line' ? { id, up } : { id });

const kindOf = (before, after, ...[insert, update, remove]: string[]) =>
  before ? (after ? update : remove) : insert;
const changedIn = (row, other) =>
  Object.fromEntries(Object.entries(row).filter(([name, value]) => other?.[name] !== value));

/** Each gives the records of one statement. */
const FEEDS = {
  debezium(at, [db, table], before, after) {
    const source = { ...binlog(1, at), db, table, ts_ms: Date.parse(instant(at)) };
    const record = (before, after) =>
      kinesisRecord(
        { op: kindOf(before, after, 'c', 'u', 'd'), before, after, source },
        { partitionKey: JSON.stringify(keyOf(table, after ?? before)) },
      );
    const isKeyChange = before && after && Object.keys(changedIn(keyOf(table, after), before)).length > 0;
    return isKeyChange ? [record(before, null), record(null, after)] : [record(before, after)];
  },
  maxwell: (at, table, before, after) =>
    FEEDS['maxwell with no position'](at, table, before, after, `bin.000001:${at}`),
  'maxwell with no position': (at, [database, table], before, after, position?) => [
    maxwell(at, before, after, {
      database,
      table,
      position,
      primary_key_columns: Object.keys(keyOf(table, {})),
    }),
  ],
  /** With only the key and the columns that changed. */
  goldenGate: (at, [schema, table], before, after) => [
    kinesisRecord({
      table: `${schema}.${table}`,
      op_type: kindOf(before, after, 'I', 'U', 'D'),
      op_ts: instant(at).replace('T', ' ').replace('Z', '000'),
      pos: `${at}`.padStart(20, '0'),
      primary_keys: Object.keys(keyOf(table, {})),
      before: before ? keyOf(table, before) : undefined,
      after: after ? { ...keyOf(table, after), ...changedIn(after, before) } : undefined,
    }),
  ],
};

/** A table, the key of a row that is there, and its new values. */
type Statement = [table: string, key: object | null, values: object | null];

const add = (table: string, id: number, up: number | null = null): Statement => [
  table,
  null,
  { id, up, v: 0 },
];
const set = (table: string, id: number, values: object): Statement => [table, { id }, values];
const drop = (table: string, id: number): Statement => [table, { id }, null];

async function openSource(backend: Backend, feed: keyof typeof FEEDS) {
  const mappings = TABLES.map((table) => replica(table));
  const rig = await openRig(backend, DDL, mappings);
  const { aws: source, url } = await emptyAws(backend);
  await source.query(DDL);
  const schema = backend === 'mysql' ? new URL(url).pathname.slice(1) : 'public';
  const pairs = (row: object) => Object.entries(row).map(([name, value]) => `${name} = ${value}`);
  const rowsIn = (database: Pick<typeof source, 'query'>) =>
    database.query(
      `${TABLES.map((table) => `SELECT '${table}' AS name, id, up, v FROM ${table}`).join(' UNION ALL ')} ORDER BY 1, 2, 3`,
    );
  let at = 0;
  /** What each statement's records say, for a failure to show. */
  const statements = new Map<object, string>();

  /** Runs the statement on the source, and gives its records. */
  async function run([table, key, values]: Statement) {
    const where = key && `WHERE ${pairs(key).join(' AND ')}`;
    const [before = null] = key ? await source.query(`SELECT * FROM ${table} ${where}`) : [];
    if (!key) await source.query(`INSERT INTO ${table} VALUES (${Object.values(values ?? {}).map(String)})`);
    else
      await source.query(
        values ? `UPDATE ${table} SET ${pairs(values)} ${where}` : `DELETE FROM ${table} ${where}`,
      );
    const records = FEEDS[feed](++at, [schema, table], before, values && { ...before, ...values });
    statements.set(records, JSON.stringify([at, table, before, values]));
    return records;
  }

  async function runAll(statements: Statement[]) {
    const records: object[] = [];
    for (const statement of statements) records.push(await run(statement));
    return records;
  }

  async function repair() {
    const places = ['--db', rig.url, '--mappings', mappingsFile(...mappings)];
    for (const table of TABLES)
      await invoke(verifyCommand, ...places, '--repair', '--wait', '0', `${url}#${table}`);
  }

  const send = (...statements) => rig.send(statements.flat(2));
  return {
    ...rig,
    send,
    repair,
    run,
    runAll,
    statements,
    sourceRows: () => rowsIn(source),
    replicaRows: () => rowsIn(rig),
  };
}

const reborn = [drop('parent', 1), add('parent', 1)];
const renamed = set('parent', 1, { id: 3 });

const FAMILY = [
  add('parent', 1),
  add('parent', 2),
  add('child', 1, 1),
  add('grandchild', 1, 1),
  add('line', 1, 1),
];
/** What happens after `FAMILY`, the order in which it is delivered, and whether that can end right by itself. */
const CASES: [string, Statement[], number[], ('right' | 'partial')?][] = [
  ['a late child meets a new parent under the deleted one’s key', [add('child', 2, 1), ...reborn], [1, 2, 0]],
  ['a late row that a delete set to null meets a new parent', [add('friend', 1, 1), ...reborn], [1, 2, 0]],
  [
    'a late child meets a new parent under its own’s old key',
    [add('child', 2, 1), renamed, add('parent', 1)],
    [1, 2, 0],
  ],
  ['a late delete takes the next parent’s child', [...reborn, add('child', 2, 1)], [2, 0, 1]],
  [
    'a late key change takes the next parent’s child',
    [renamed, add('parent', 1), add('child', 2, 1)],
    [2, 0, 1],
  ],
  ['a new parent overtakes the delete', reborn, [1, 0]],
  ['a new parent overtakes the key change', [renamed, add('parent', 1)], [1, 0]],
  ['a parent’s update overtakes its key change', [renamed, set('parent', 3, { v: 1 })], [1, 0]],
  ['a delete overtakes its child’s move', [set('child', 1, { up: 2 }), drop('parent', 1)], [1, 0]],
  [
    'a delete overtakes a partial update',
    [set('grandchild', 1, { v: 1 }), drop('child', 1)],
    [1, 0],
    'partial',
  ],
  [
    'a key change overtakes the delete of a row that it moves',
    [['line', { id: 1, up: 1 }, null], renamed],
    [1, 0],
  ],
  [
    'a row’s delete overtakes the key change that moved it',
    [renamed, ['line', { id: 1, up: 3 }, null]],
    [1, 0],
  ],
  [
    'a late grandchild meets a new child under the key of one that a cascade took',
    [add('grandchild', 2, 1), drop('parent', 1), add('child', 1, 2)],
    [1, 2, 0],
  ],
  [
    'a late delete takes the next child’s child',
    [drop('parent', 1), add('child', 1, 2), add('grandchild', 2, 1)],
    [2, 0, 1],
  ],
  [
    'a late delete takes the child of a new child that waits for its parent',
    [drop('parent', 1), add('parent', 3), add('child', 1, 3), add('grandchild', 2, 1)],
    [3, 0, 2, 1],
  ],
  [
    'a new child overtakes the delete that freed its key',
    [drop('parent', 1), add('child', 1, 2)],
    [1, 0],
    'right',
  ],
  ['a child overtakes its new parent', [...reborn, add('child', 2, 1)], [0, 2, 1], 'right'],
  ['a child overtakes its parent’s key change', [renamed, add('child', 2, 3)], [1, 0], 'right'],
  [
    'a parent’s delete overtakes its child’s',
    [['line', { id: 1, up: 1 }, null], drop('parent', 1)],
    [1, 0],
    'right',
  ],
  [
    'all comes twice',
    [add('child', 2, 1), add('friend', 1, 1), ...reborn, add('child', 3, 1)],
    [0, 1, 2, 3, 4, 0, 1, 2, 3, 4],
    'right',
  ],
];

const ONE_BATCH: [string, keyof typeof FEEDS, Statement[]][] = [
  [
    'a key change leaves out a reference that cascades change before and after it',
    'goldenGate',
    [renamed, set('child', 1, { id: 2 }), add('parent', 1), set('parent', 3, { id: 4 })],
  ],
  ['a child’s key is used again after a cascade', 'maxwell', [drop('parent', 1), add('child', 1, 2)]],
  ['a parent takes a deleted one’s key', 'debezium', [drop('parent', 2), set('parent', 1, { id: 2 })]],
  ['a parent moves, is replaced and is deleted', 'maxwell', [renamed, add('parent', 1), drop('parent', 3)]],
  [
    'a row leaves its parent, whose key then changes',
    'maxwell',
    [['line', { id: 1, up: 1 }, { up: 2 }], renamed],
  ],
];

export function cascades(backend: Backend) {
  it.each(CASES)('ends right or says so when %s', async (_, statements, order, kind) => {
    const source = await openSource(backend, kind === 'partial' ? 'goldenGate' : 'maxwell');
    await source.send(await source.runAll(FAMILY));
    const records = await source.runAll(statements);
    for (const at of order) await source.send(records[at]);
    expect(source.reasons()).toEqual(kind === 'right' ? [] : [expect.stringContaining('verify --repair')]);
    if (kind !== 'right') await source.repair();
    expect(await source.replicaRows()).toEqual(await source.sourceRows());
  });

  it.each(ONE_BATCH)('is right when in one batch %s', async (_, feed, statements) => {
    const source = await openSource(backend, feed);
    await source.send(await source.runAll(FAMILY));
    await source.send(await source.runAll(statements));
    expect([await source.replicaRows(), source.reasons()]).toEqual([await source.sourceRows(), []]);
  });

  it('keeps a child that shares a batch with the delete of its parent’s forerunner', async () => {
    const source = await openSource(backend, 'maxwell');
    await source.send(await source.runAll(FAMILY));
    const [gone, back, child] = await source.runAll([...reborn, add('child', 2, 1)]);
    await source.send(child, gone);
    await source.send(back);
    expect([await source.replicaRows(), source.reasons()]).toEqual([await source.sourceRows(), []]);
  });

  it('does not give a child whose parent is late to the next one of its batch', async () => {
    const source = await openSource(backend, 'maxwell');
    const [first, ...others] = await source.runAll([add('parent', 1), add('child', 1, 1), ...reborn]);
    await source.send(others);
    await source.send(first);
    expect(await source.replicaRows()).toEqual(await source.sourceRows());
    expect(source.reasons()).toEqual([expect.stringContaining('verify --repair')]);
  });

  it('makes no row of a partial update that comes again after a cascade has taken its row', async () => {
    const source = await openSource(backend, 'goldenGate');
    await source.send(await source.runAll(FAMILY));
    const batch = await source.runAll([
      add('grandchild', 2, 1),
      set('grandchild', 2, { v: 1 }),
      drop('parent', 1),
    ]);
    await source.send(batch);
    await source.send(batch);
    expect(await source.replicaRows()).toEqual(await source.sourceRows());
  });

  it('tells a late delete from an earlier one of its key, with no log position', async () => {
    const source = await openSource(backend, 'maxwell with no position');
    await source.send(await source.runAll([...FAMILY, ...reborn]));
    const [gone, back, child] = await source.runAll([...reborn, add('child', 2, 1)]);
    for (const records of [child, gone, back]) await source.send(records);
    expect(source.reasons()).toEqual([expect.stringContaining('verify --repair')]);
  });

  it('takes no more calls for changes in order than without cascades', async () => {
    const source = await openSource(backend, 'maxwell');
    await source.send(await source.runAll([...FAMILY, add('friend', 1, 2)]));
    const calls = await source.send(
      await source.runAll([add('friend', 2, 1), add('friend', 3, 2), drop('parent', 1)]),
    );
    expect(calls).toBeLessThanOrEqual(backend === 'mysql' ? 7 : 1);
    expect(await source.replicaRows()).toEqual(await source.sourceRows());
  });

  /** A story among the keys from `first`, of which each table has three. */
  async function randomStory(source, random, first: number, length: number) {
    const records: object[] = [];
    while (records.length < length) {
      const all = (await source.sourceRows()).filter(({ id }) => id >= first);
      const table = random.oneOf(['parent', 'parent', 'child', ...TABLES]);
      const rowsOf = (name: string) => all.filter((row) => row.name === name);
      const parents = rowsOf(table === 'grandchild' ? 'child' : 'parent');
      if (table !== 'parent' && !parents.length) continue;
      const [id, up] = [first + random.below(3), table === 'parent' ? null : random.oneOf(parents).id];
      const row = rowsOf(table).find((each) => each.id === id);
      const values = random.oneOf([null, { v: records.length }, { up }, { id: first + random.below(3) }]);
      const isTaken = rowsOf(table).some((each) => each !== row && each.id === values?.id);
      if (!isTaken)
        records.push(await source.run(row ? [table, keyOf(table, row), values] : add(table, id, up)));
    }
    return records;
  }

  const feeds = Object.keys(FEEDS) as (keyof typeof FEEDS)[];
  const stories = Number(process.env.TAILRACE_TEST_STORIES ?? 2);
  const seed = Number(process.env.TAILRACE_TEST_SEED ?? 1);
  const timeout = stories * 30_000;

  /** Runs each story with a seed of its own, and compares the tables unless `deliver` gives nothing. */
  async function tell(
    feed,
    length: number,
    deliver: (source, random, records, seed: number) => Promise<any>,
  ) {
    const source = await openSource(backend, feed);
    for (let story = 0; story < stories; story++) {
      const [random, first] = [seeded(seed + story), story * 3];
      const records = await randomStory(source, random, first, length);
      const batches = await deliver(source, random, records, seed + story);
      if (!batches) continue;
      const told = batches.map((batch) => batch.map((each) => source.statements.get(each)).join(' '));
      const own = (rows) => rows.filter(({ id }) => id >= first);
      expect(own(await source.replicaRows()), [`seed ${seed + story}`, ...told].join('\n')).toEqual(
        own(await source.sourceRows()),
      );
    }
  }

  it.each(feeds)(
    'is right in order with nothing set aside, and if batches come twice, from %s',
    { timeout },
    (feed) =>
      tell(feed, 30, async (source, random, records, seed) => {
        const keptBefore = source.kept().length;
        const batches = random.batches(records, 10).flatMap((batch) => (seed % 2 ? [batch] : [batch, batch]));
        for (const batch of batches) await source.send(batch);
        if (seed % 2) expect(source.kept().length).toBeLessThanOrEqual(keptBefore);
        return batches;
      }),
  );

  it.each(feeds)('is right or says so when changes come early or late, from %s', { timeout }, (feed) =>
    tell(feed, 20, async (source, random, records) => {
      const anywhere = () => random.below(records.length);
      for (let moves = 0; moves < 4; moves++) records.splice(anywhere(), 0, ...records.splice(anywhere(), 1));
      const keptBefore = source.kept().length;
      const batches = random.batches(records, 4);
      for (const batch of batches) await source.send(batch);
      return source.kept().length <= keptBefore && batches;
    }),
  );
}
