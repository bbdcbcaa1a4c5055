import { expect, it } from 'vitest';
import { type Backend, debezium, dynamo, openRig, replica } from '../support/rig.js';

const FAMILY = `CREATE TABLE parent (id int PRIMARY KEY);
  CREATE TABLE child (id int PRIMARY KEY, parent_id int NOT NULL, FOREIGN KEY (parent_id) REFERENCES parent (id))`;
const [parents, children] = [dynamo('parent'), dynamo('child')];
const { insert, update } = dynamo();
const UNIQUE = 'CREATE TABLE t (id int PRIMARY KEY, u varchar(20) NOT NULL UNIQUE, n int UNIQUE)';

export function constraints(backend: Backend) {
  const family = () => openRig(backend, FAMILY, [replica('child'), replica('parent')]);

  it('writes parents before children, and deletes them after', async () => {
    const rig = await family();
    await rig.send(children.insert(2, { id: 1, parent_id: 1 }), parents.insert(1, { id: 1 }));
    const calls = await rig.send(
      parents.remove(5, { id: 1 }),
      children.update(4, { id: 1, parent_id: 2 }),
      parents.insert(3, { id: 2 }),
    );
    expect(
      await rig.rows('SELECT c.id, p.id AS p FROM parent p LEFT JOIN child c ON c.parent_id = p.id'),
    ).toEqual([[1, 2]]);
    if (backend !== 'mysql') expect(calls).toBe(1);
  });

  it('lands children that come before their parent, with no help', async () => {
    const rig = await family();
    await rig.send(parents.insert(1, { id: 0 }), children.insert(1, { id: -1, parent_id: 0 }));
    const early = Array.from({ length: 1000 }, (_, id) => children.insert(id + 2, { id, parent_id: id % 2 }));
    expect(await rig.send(early)).toBeLessThan(40);
    expect(rig.kept('waiting/')).toHaveLength(500);
    await rig.coldHandler().send(parents.insert(2, { id: 1 }));
    expect(await rig.rows('SELECT count(*) FROM child')).toEqual([[1001]]);
    expect(rig.kept()).toEqual([]);
  });

  it('deletes a parent once its children have gone', async () => {
    const rig = await family();
    await rig.send(parents.insert(1, { id: 1 }), children.insert(2, { id: 1, parent_id: 1 }));
    await rig.send(parents.remove(4, { id: 1 }));
    await rig.send(children.remove(3, { id: 1 }));
    await rig.send(children.insert(2, { id: 1, parent_id: 1 }));
    expect(await rig.rows('SELECT id FROM parent')).toEqual([]);
    expect(rig.kept()).toEqual([]);
  });

  const [ofParent, ofChild] = [{ table: 'parent' }, { table: 'child' }];
  const oneOfEach = [
    debezium('c', 1, null, { id: 1 }, ofParent),
    debezium('c', 2, null, { id: 1, parent_id: 1 }, ofChild),
  ];

  it("changes a parent's key along with its children", async () => {
    const rig = await family();
    await rig.send(oneOfEach);
    await rig.send(
      debezium('u', 3, { id: 1 }, { id: 2 }, ofParent),
      debezium('u', 4, null, { id: 1, parent_id: 2 }, ofChild),
    );
    expect(
      await rig.rows('SELECT p.id, c.id AS c FROM parent p LEFT JOIN child c ON c.parent_id = p.id'),
    ).toEqual([[2, 1]]);
    expect(rig.kept()).toEqual([]);
  });

  it.each([2, 1])('truncates a parent and its child, %i to a batch', async (size) => {
    const mappings = ['parent', 'child'].map((table) => replica(table, { onTruncate: 'apply' }));
    const rig = await openRig(backend, FAMILY, mappings);
    await rig.send(oneOfEach);
    const truncates = [ofParent, ofChild].map((table) => debezium('t', 3, null, null, table));
    while (truncates.length) await rig.send(truncates.splice(0, size));
    expect(await rig.rows('SELECT id FROM parent')).toEqual([]);
    expect(rig.kept()).toEqual([]);
  });

  it("quarantines a row that a view's check option refuses", async () => {
    const ddl = `CREATE TABLE base (id int PRIMARY KEY);
      CREATE VIEW t AS SELECT id FROM base WHERE id < 5 WITH CHECK OPTION`;
    const rig = await openRig(backend, ddl, replica());
    await rig.send(insert(1, { id: 7 }), insert(2, { id: 3 }));
    expect(await rig.rows('SELECT id FROM base')).toEqual([[3]]);
    expect(rig.reasons('bad/')).toEqual([expect.stringContaining('check')]);
  });

  if (backend !== 'mysql') {
    it('quarantines a row that a trigger refuses with a code of its own', async () => {
      const ddl = `CREATE TABLE t (id int PRIMARY KEY);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'U0001'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 7) EXECUTE FUNCTION refuse()`;
      const rig = await openRig(backend, ddl, replica());
      await rig.send(insert(1, { id: 7 }), insert(2, { id: 3 }));
      expect(await rig.rows('SELECT id FROM t')).toEqual([[3]]);
      expect(rig.reasons('bad/')).toEqual([expect.stringContaining('trigger')]);
    });

    it('holds the batch when nothing fills a column that its domain requires', async () => {
      const ddl = 'CREATE DOMAIN needed AS text NOT NULL; CREATE TABLE t (id int PRIMARY KEY, a needed)';
      const rig = await openRig(backend, ddl, replica());
      expect(await rig.hold(insert(1, { id: 1 }))).toContain('nothing fills the required column');
      expect(rig.kept()).toEqual([]);
    });
  }

  it.each([
    ['one batch', 9, 'atomic'],
    ['separate batches', 1, 'atomic'],
    ['a batch written row by row', 9, 'rowByRow'],
  ])('lets rows swap unique values in %s', async (_, size, transaction) => {
    const rig = await openRig(backend, UNIQUE, replica('t', { sql: { transaction } }));
    await rig.send(['a', 'b', 'c', 'taken'].map((u, id) => insert(1, { id, u, n: id })));
    const changes = [
      insert(2, { id: 9, u: 'taken' }),
      ...['b', 'c', 'a'].map((u, id) => update(2, { id, u, n: 2 - id })),
    ];
    while (changes.length) await rig.send(changes.splice(0, size));
    expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
      [0, 'b', 2],
      [1, 'c', 1],
      [2, 'a', 0],
      [3, 'taken', 3],
    ]);
    expect(rig.reasons('waiting/')).toEqual([expect.stringContaining('unique')]);
  });
}
