import { expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { type Backend, dynamo, openRig, replica } from '../support/rig.js';

const { insert, update } = dynamo();
const creating = (more = {}, sql = {}) => replica('t', { ...more, sql: { create: true, ...sql } });

export function schemaDrift(backend: Backend) {
  it('creates the table and adds columns, with many cold handlers at once', async () => {
    const rig = await openRig(backend, '', creating());
    const handlers = [rig, rig.coldHandler(), rig.coldHandler(), rig.coldHandler()];
    await Promise.all(
      handlers.map((handler, id) =>
        handler.send(insert(1, { id: `k${id}`, [`c${id}`]: 'x', n: new Decimal('1') })),
      ),
    );
    const n = '12345678901234567890.123456789012345678';
    await rig.send(update(2, { id: 'k0', n: new Decimal(n) }), insert(3, { id: 'K0 ', c3: '😀' }));
    const rows = await rig.rows(
      `SELECT id, c0, c1, c2, c3, n FROM t WHERE id IN ('k0', 'K0 ', 'k2') ORDER BY n`,
    );
    expect(rows).toHaveLength(3);
    expect(rows).toEqual(
      expect.arrayContaining([
        ['k0', null, null, null, null, n],
        ['K0 ', null, null, null, '😀', null],
        ['k2', null, null, 'x', null, '1'],
      ]),
    );
  });

  it('only ever widens a type', async () => {
    const declaring = (type) => creating({ columns: { id: { type: 'int' }, n: { type } } });
    const rig = await openRig(backend, '', declaring('int'));
    await rig.send(insert(1, { id: 1, n: 1 }));
    const values = { long: 2n ** 62n, 'decimal(10,2)': 1.25, int: 3 };
    for (const [index, [type, n]] of Object.entries(values).entries()) {
      rig.aws.putMapping(declaring(type));
      await rig.coldHandler().send(insert(2, { id: index + 2, n }));
    }
    expect((await rig.rows('SELECT n FROM t ORDER BY id')).flat()).toEqual([
      '1.00',
      `${2n ** 62n}.00`,
      '1.25',
      '3.00',
    ]);
  });

  it('quarantines a value that conflicts with its column', async () => {
    const rig = await openRig(backend, '', creating());
    await rig.send(insert(1, { id: 'a', flag: new Uint8Array([1]) }));
    await rig.send(insert(2, { id: 'b', flag: true }), insert(3, { id: 'c' }));
    expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([['a'], ['c']]);
    expect(rig.reasons()).toEqual([expect.stringContaining('"flag"')]);
  });

  it('quarantines a record whose column is past the cap, or has too long a name', async () => {
    const rig = await openRig(backend, '', creating({}, { maxColumns: 3 }));
    await rig.send(insert(1, { id: 'a', one: 'x' }), insert(2, { id: 'b', [`${'x'.repeat(64)}_a`]: 'x' }));
    await rig.send(insert(3, { id: 'c', two: 'x' }));
    await rig.send(insert(4, { id: 'd', three: 'x' }));
    expect(await rig.rows('SELECT id FROM t ORDER BY id')).toEqual([['a'], ['c']]);
    expect(rig.reasons().sort()).toEqual([
      expect.stringContaining('maxColumns'),
      expect.stringContaining('names take'),
    ]);
  });

  it('keeps awkward names and values as text', async () => {
    const rig = await openRig(backend, '', creating());
    const item = {
      id: "'; DROP TABLE t; --",
      'a"b`c': '{NULL,"\\}',
      [backend === 'mysql' ? 'x y' : 'x :p0 ?']: ':p0 $1 ?',
      $1: 'NULL',
      all: ',|^`\t\ue000',
      c0: '',
      n: ' padded ',
      ünï: '\t\n',
    };
    await rig.send(insert(1, { ...item, c0: 'first' }));
    const others = [
      { ...item, id: 'empty', all: '' },
      { ...item, id: 'null', all: null },
    ];
    await rig.send(
      update(2, item),
      others.map((other) => insert(3, other)),
    );
    expect(new Set(await rig.query('SELECT * FROM t'))).toEqual(new Set([item, ...others]));
  });

  it('notices a table that is altered while the handler is warm', async () => {
    const rig = await openRig(
      backend,
      'CREATE TABLE t (id int PRIMARY KEY, a varchar(1), old text)',
      replica(),
    );
    await rig.send(insert(1, { id: 1, a: 'x', old: 'x' }));
    await rig.query('ALTER TABLE t ADD b text');
    await rig.send(insert(2, { id: 2, b: 'new' }));
    await rig.query(
      backend === 'mysql' ? 'ALTER TABLE t MODIFY a varchar(9)' : 'ALTER TABLE t ALTER a TYPE varchar(9)',
    );
    await rig.send(insert(3, { id: 3, a: 'longer' }));
    await rig.query('ALTER TABLE t DROP old');
    await rig.send(insert(4, { id: 4, old: 'x' }));
    expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual([
      [1, 'x', null],
      [2, null, 'new'],
      [3, 'longer', null],
      [4, null, null],
    ]);
  });
}
