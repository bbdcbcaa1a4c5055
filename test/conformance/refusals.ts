// Batches in which the database refuses many rows, or whose rows need each other. None may hold a shard or take many calls.

import { expect, it } from 'vitest';
import { kinesisRecord } from '../../lib/testing/index.js';
import { seeded } from '../support/random.js';
import { type Backend, debezium, dynamo, goldenGate, openRig, replica } from '../support/rig.js';
import { IS_MYSQL_ONLY } from '../support/servers.js';

const { insert, update, remove } = dynamo();
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

const GUARDED = `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
  CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED, u varchar(20) UNIQUE, parent_id int,
    CHECK (twice >= 0), FOREIGN KEY (parent_id) REFERENCES parent (id))`;
const STAFF =
  'CREATE TABLE t (id int PRIMARY KEY, boss int, u int NOT NULL UNIQUE, FOREIGN KEY (boss) REFERENCES t (id))';

export function refusals(backend: Backend) {
  const isMysql = backend === 'mysql';
  const [mostWithRefusals, mostIfValid] = isMysql ? [60, 30] : [12, 10];
  /** An emulated MySQL is slow, and MariaDB runs the same SQL. */
  const size = IS_MYSQL_ONLY ? 300 : 5000;
  const keptIds = (rig, prefix: string) =>
    rig
      .kept(prefix)
      .map(({ record }) => Number(record.dynamodb.Keys.id.N))
      .sort((a, b) => a - b);

  it.each([0.004, 0.5, 1])('takes few calls when constraints refuse a share of %d', async (share) => {
    const rig = await openRig(backend, GUARDED, replica());
    await rig.send(insert(1, { id: -1, n: 0, u: 'taken', parent_id: 1 }));
    const random = seeded(share * 1000);
    const faults = [{ n: -1 }, { u: 'taken' }, { parent_id: 2 }];
    const faultOf = range(size).map(() => (random.chance(share) ? random.below(3) : undefined));
    const rows = faultOf.map((fault, id) => ({ id, n: id, u: `u${id}`, parent_id: 1, ...faults[fault] }));
    expect(await rig.send(rows.map((row) => insert(row.id + 2, row)))).toBeLessThanOrEqual(mostWithRefusals);
    const idsWith = (...kinds) => range(size).filter((id) => kinds.includes(faultOf[id]));
    expect((await rig.rows('SELECT id FROM t WHERE id >= 0 ORDER BY id')).flat()).toEqual(idsWith(undefined));
    expect(keptIds(rig, 'bad/')).toEqual(idsWith(0));
    expect(keptIds(rig, 'waiting/')).toEqual(idsWith(1, 2));
  });

  it('gives a unique value that many rows want to the first that can have it', async () => {
    const rig = await openRig(backend, GUARDED, replica());
    await rig.send(insert(1, { id: -1, n: 0, u: 'a', parent_id: 1 }));
    const records = range(200).map((id) => insert(id + 2, { id, n: id - 1, u: 'same', parent_id: 1 }));
    expect(await rig.send(records)).toBeLessThanOrEqual(mostWithRefusals);
    expect(await rig.rows("SELECT id FROM t WHERE u = 'same'")).toEqual([[1]]);
    expect(rig.kept('waiting/')).toHaveLength(198);
  });

  it("keeps a row's last good version, however many of its changes are refused", async () => {
    const rig = await openRig(backend, GUARDED, replica());
    await rig.send(insert(1, { id: -1, n: 0, u: 'a', parent_id: 1 }));
    const records = range(300).flatMap((n) => [
      update(n + 2, { id: 1, n, parent_id: 2 }),
      update(n + 2, { id: 2, n: n === 7 ? n : -1 - n }),
    ]);
    expect(await rig.send(records)).toBeLessThanOrEqual(mostWithRefusals);
    expect(await rig.rows('SELECT id, n FROM t WHERE id > 0')).toEqual([[2, 7]]);
    expect(rig.kept('waiting/')).toHaveLength(300);
  });

  it('judges a partial image with the columns that it leaves alone', async () => {
    const ddl =
      'CREATE TABLE t (id int PRIMARY KEY, low int NOT NULL, high int NOT NULL, CHECK (low <= high))';
    const rig = await openRig(backend, ddl, replica());
    await rig.send(range(300).map((id) => goldenGate('I', id + 1, undefined, { id, low: 0, high: id })));
    const raises = range(400).map((id) => goldenGate('U', id + 1000, undefined, { id, low: 100 }));
    expect(await rig.send(raises)).toBeLessThanOrEqual(mostWithRefusals);
    expect(await rig.rows('SELECT count(*), min(id) FROM t WHERE low = 100')).toEqual([[200, 100]]);
    expect([rig.kept('bad/').length, rig.kept('waiting/').length]).toEqual([100, 100]);
  });

  it('writes, turns round and deletes a hierarchy that arrives in any order, circles included', async () => {
    const rig = await openRig(backend, STAFF, replica());
    await rig.send(insert(1, { id: -1, boss: -1, u: -1 }));
    const random = seeded(2);
    const send = async (records) =>
      expect(await rig.send(random.shuffle(records))).toBeLessThanOrEqual(mostIfValid);
    const table = async () => await rig.rows('SELECT id, boss, u FROM t WHERE id >= 0 ORDER BY id');

    const chain = range(size).map((id) => ({ id, boss: id ? id - 1 : 9, u: id }));
    await send(chain.map((row) => insert(2, row)));
    expect(await table()).toEqual(chain.map(Object.values));

    // Every row takes the next one's unique value, and some refer to rows that are new.
    const turned = range(size + 10).map((id) => ({
      id,
      boss: (id + 1) % (size + 10),
      u: (id + 1) % (size + 10),
    }));
    await send(turned.map((row) => update(3, row)));
    expect(await table()).toEqual(turned.map(Object.values));

    await send(turned.map(({ id }) => remove(4, { id })));
    expect(await table()).toEqual([]);
    expect(rig.kept()).toEqual([]);
  });

  it('writes a hierarchy but for the branches of the rows that are refused', async () => {
    const rig = await openRig(backend, `${STAFF}; ALTER TABLE t ADD CHECK (u <> 5)`, replica());
    await rig.send(insert(1, { id: -1, boss: null, u: -1 }));
    const bossOf = (id: number) => (id ? (id - 1) >> 1 : null);
    const isCutOff = (id: number | null) => id !== null && (id === 5 || isCutOff(bossOf(id)));
    const records = range(size).map((id) => insert(2, { id, boss: bossOf(id), u: id }));
    expect(await rig.send(seeded(3).shuffle(records))).toBeLessThanOrEqual(mostWithRefusals);
    expect((await rig.rows('SELECT id FROM t WHERE id >= 0 ORDER BY id')).flat()).toEqual(
      range(size).filter((id) => !isCutOff(id)),
    );
    expect(keptIds(rig, 'bad/')).toEqual([5]);
  });

  it('writes and deletes the rows of two tables that refer to each other', async () => {
    const ddl = `CREATE TABLE store (id int PRIMARY KEY, manager int);
      CREATE TABLE staff (id int PRIMARY KEY, store int NOT NULL, FOREIGN KEY (store) REFERENCES store (id));
      ALTER TABLE store ADD FOREIGN KEY (manager) REFERENCES staff (id)`;
    const rig = await openRig(backend, ddl, [replica('store'), replica('staff')]);
    const [stores, staff] = [dynamo('store'), dynamo('staff')];
    await rig.send(stores.insert(1, { id: -1, manager: null }), staff.insert(1, { id: -1, store: -1 }));
    const ids = range(250);
    const rows = ids.flatMap((id) => [
      stores.insert(2, { id, manager: id }),
      staff.insert(2, { id, store: id }),
    ]);
    expect(await rig.send(rows)).toBeLessThanOrEqual(mostIfValid);
    expect(
      await rig.rows('SELECT count(*) FROM store JOIN staff ON manager = staff.id AND store = store.id'),
    ).toEqual([[250]]);
    expect(
      await rig.send(ids.flatMap((id) => [stores.remove(3, { id }), staff.remove(3, { id })])),
    ).toBeLessThanOrEqual(mostIfValid);
    expect(await rig.rows('SELECT id FROM store UNION ALL SELECT id FROM staff')).toEqual([[-1], [-1]]);
    expect(rig.kept()).toEqual([]);
  });

  it('lets the parents whose children remain wait, and deletes the others', async () => {
    const children = range(200).map((id) => `(${id * 2})`);
    const ddl = `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES ${range(400).map((id) => `(${id})`)};
      CREATE TABLE child (up int, FOREIGN KEY (up) REFERENCES t (id)); INSERT INTO child VALUES ${children}`;
    const rig = await openRig(backend, ddl, replica());
    await rig.send(insert(1, { id: 0 }));
    expect(await rig.send(range(400).map((id) => remove(2, { id })))).toBeLessThanOrEqual(mostWithRefusals);
    expect(await rig.rows('SELECT count(*), sum(id % 2) FROM t')).toEqual([
      [200, expect.toBeOneOf([0, '0'])],
    ]);
    expect(rig.kept('waiting/')).toHaveLength(200);
  });

  it('lets a delete cascade though its row is written again in the same batch', async () => {
    const ddl = `CREATE TABLE t (id int PRIMARY KEY);
      CREATE TABLE child (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)`;
    const rig = await openRig(backend, ddl, [replica(), replica('child')]);
    const child = (id: number) => debezium('c', id, null, { id, up: 1 }, { table: 'child' });
    await rig.send(debezium('c', 1, null, { id: 1 }), child(2));
    const again = [debezium('d', 3, { id: 1 }, null), debezium('c', 4, null, { id: 1 }), child(5)];
    await rig.send(again);
    await rig.send(again);
    expect(await rig.rows('SELECT id FROM child')).toEqual([[5]]);
  });

  it.each([
    ['the delete', ['d', 'c']],
    ['the insert', ['c', 'd']],
  ])('tells when a key change in two batches has cascaded as a delete, %s first', async (_, order) => {
    const ddl = `CREATE TABLE t (id int PRIMARY KEY);
      CREATE TABLE child (up int, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)`;
    const rig = await openRig(backend, ddl, replica());
    const binlog = (op: string, pos: number, id: number) =>
      kinesisRecord({
        op,
        [op === 'c' ? 'after' : 'before']: { id },
        source: { connector: 'mysql', db: 'd', table: 't', file: 'bin.000001', pos, row: 0, ts_ms: 1e12 },
      });
    for (const record of [binlog('c', 1, 1), binlog('c', 2, 7), binlog('d', 3, 7), binlog('d', 3, 7)])
      await rig.send(record);
    expect(rig.kept()).toEqual([]);
    for (const op of order) await rig.send(binlog(op, 4, op === 'd' ? 1 : 2));
    expect(await rig.rows('SELECT id FROM t')).toEqual([[2]]);
    expect(rig.reasons('bad/')).toEqual([expect.stringContaining('verify --repair')]);
  });

  it('takes one statement for any pattern of absent values', async () => {
    const defaults = ['7', "'it''s: so'", '(2 + 3)', "'2020-01-02'", '1.50', "''"];
    const types = ['int', 'varchar(20)', 'int', 'date', 'decimal(5,2)', 'varchar(5)'];
    const given = [1, 'x', 2, '2021-03-04', 2.25, 'y'];
    const names = range(12).map((index) => `c${index}`);
    const columns = names.map(
      (name, index) => `${name} ${types[index % 6]} NOT NULL DEFAULT ${defaults[index % 6]}`,
    );
    const ddl = `CREATE TABLE t (id int PRIMARY KEY, ${columns}); CREATE TABLE expected (id int PRIMARY KEY, ${columns})`;
    const rig = await openRig(backend, ddl, replica());
    const random = seeded(4);
    const rowOf = (id: number, share = 0.5) => ({
      id,
      ...Object.fromEntries(
        names.flatMap((name, index) => (random.chance(share) ? [[name, given[index % 6]]] : [])),
      ),
    });
    await rig.send(range(100).map((id) => insert(1, rowOf(id, 1))));
    const rows = range(size).map((id) => rowOf(id));
    expect(await rig.send(rows.map((row) => update(2, row)))).toBeLessThanOrEqual(isMysql ? 6 : 1);
    const values = rows.map(
      (row) => `(${row.id}, ${names.map((name) => (name in row ? `'${row[name]}'` : 'DEFAULT'))})`,
    );
    await rig.query(`INSERT INTO expected VALUES ${values}`);
    expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual(
      await rig.rows('SELECT * FROM expected ORDER BY id'),
    );
  });

  if (isMysql) mysqlTriggers();
  else unknownErrors(backend, size);
}

function unknownErrors(backend: Backend, size: number) {
  const triggered = (test: string) => `CREATE TABLE t (id int PRIMARY KEY, n int);
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF ${test} THEN RAISE SQLSTATE 'XX000'; END IF; RETURN NEW; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()`;

  it('lays an unknown error at the door of the rows that meet it, even one that comes alone', async () => {
    const rig = await openRig(backend, triggered('NEW.n = 0'), replica());
    await rig.send(insert(1, { id: -1, n: 1 }));
    expect(await rig.send(range(size).map((id) => insert(2, { id, n: id % 10 })))).toBeLessThanOrEqual(12);
    await rig.coldHandler().send(insert(3, { id: -2, n: 0 }));
    expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[size * 0.9 + 1]]);
    expect(rig.reasons('bad/')).toEqual(Array(size / 10 + 1).fill(expect.stringContaining('XX000')));
  });

  it.each([
    ['an empty table', ''],
    [
      'a table with rows',
      'ALTER TABLE t DISABLE TRIGGER refuse; INSERT INTO t VALUES (9, 9); ALTER TABLE t ENABLE TRIGGER refuse',
    ],
  ])('holds the batch if every row would meet it, in %s', async (_, rows) => {
    const rig = await openRig(backend, `${triggered('true')}; ${rows}`, replica());
    expect(await rig.hold(insert(1, { id: 1, n: 1 }), insert(2, { id: 2, n: 2 }))).toContain('XX000');
    expect(rig.kept()).toEqual([]);
  });

  it("quarantines a value or a key that its type's own parser refuses, alone or not", async () => {
    const rig = await openRig(
      backend,
      'CREATE TABLE t (id tsquery PRIMARY KEY, v tsvector, u int UNIQUE)',
      replica(),
    );
    await rig.send(debezium('c', 1, null, { id: 'a', v: "'open", u: 1 }));
    await rig.send(['b', 'no good', 'c'].map((id, u) => debezium('c', 2, null, { id, v: 'fine', u })));
    await rig.send(
      debezium('u', 3, { id: 'not so' }, { id: 'd', v: 'fine', u: 8 }),
      debezium('c', 4, null, { id: 'e', u: 9 }),
    );
    expect((await rig.rows('SELECT u FROM t ORDER BY u')).flat()).toEqual([0, 2, 9]);
    expect(rig.kept('bad/')).toHaveLength(3);
  });
}

function mysqlTriggers() {
  const ddl = `CREATE TABLE t (id int PRIMARY KEY, n int, CHECK (n >= 0));
    CREATE TRIGGER mend BEFORE INSERT ON t FOR EACH ROW BEGIN
      SET NEW.n = ABS(NEW.n);
      IF NEW.n = 7 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1105; END IF;
    END`;

  it('tries the rows that a trigger may mend or refuse', async () => {
    const rig = await openRig('mysql', ddl, replica());
    await rig.send(range(20).map((id) => insert(1, { id, n: -id })));
    await rig.send(insert(2, { id: 99, n: 7 }));
    expect(await rig.rows('SELECT count(*) FROM t')).toEqual([[19]]);
    expect(rig.reasons('bad/')).toEqual(Array(2).fill(expect.stringContaining('1105')));
  });
}
