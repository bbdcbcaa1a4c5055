import { expect, it } from 'vitest';
import { type Backend, dynamo, openRig, replica } from '../support/rig.js';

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

  it.each([
    ['one batch', 9],
    ['separate batches', 1],
  ])('lets rows swap unique values in %s', async (_, size) => {
    const rig = await openRig(backend, UNIQUE, replica());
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

  it('finds the rows that the database refuses in few calls, and commits the rest', async () => {
    const rig = await openRig(
      backend,
      'CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n >= 0))',
      replica(),
    );
    await rig.send(insert(1, { id: -1, n: 0 }));
    const records = Array.from({ length: 2000 }, (_, id) =>
      insert(id + 2, { id, n: id % 700 === 0 ? -1 : id }),
    );
    expect(await rig.send(records, update(5000, { id: 1, n: -1 }))).toBeLessThan(
      backend === 'mysql' ? 400 : 12,
    );
    expect(await rig.rows('SELECT count(*), min(n) FROM t')).toEqual([[1998, 0]]);
    expect(rig.kept('bad/').map(({ record }) => record)).toEqual(
      expect.arrayContaining([records[0], records[700], records[1400]]),
    );
    expect(rig.kept()).toHaveLength(4);
  });
}
