// Partial images that overtake the change which shows their row to be outside the filter.
import { describe, expect, it } from 'vitest';
import { messageIn } from '../../conformance/deployment.js';
import { goldenGate } from '../../conformance/fault-messages.js';
import { openRig, replica } from '../../support/rig.js';

const insert = (at, id, plan, note = plan) => goldenGate(at, at, null, { id, plan, note });
const update = (at, id, after) => goldenGate(at, at, { id }, { id, ...after });
const remove = (at, id) => goldenGate(at, at, { id }, null);

function ordersOf<T>(items: T[]): T[][] {
  if (items.length < 2) return [items];
  return items.flatMap((first, at) => ordersOf(items.toSpliced(at, 1)).map((rest) => [first, ...rest]));
}

const reuse = (id) => [
  insert(1, id, 'open'),
  remove(2, id),
  insert(3, id, 'closed'),
  update(4, id, { note: 'secret' }),
];

/** Each with the note that its row ends with, if it ends inside the filter. */
const STORIES: [title: string, story: (id: number) => object[], note?: string][] = [
  ['uses a key again', reuse],
  ['uses a key again, and deletes it', (id) => [...reuse(id), remove(5, id)]],
  [
    'leaves',
    (id) => [insert(1, id, 'open'), update(2, id, { plan: 'closed' }), update(3, id, { note: 'later' })],
  ],
  [
    'leaves and returns',
    (id) => [
      insert(1, id, 'open'),
      update(2, id, { plan: 'closed' }),
      update(3, id, { plan: 'open', note: 'back' }),
      update(4, id, { note: 'last' }),
    ],
    'last',
  ],
];

describe.each([
  ['a replica', 'PRIMARY KEY', {}],
  ['a soft delete', 'PRIMARY KEY', { softDelete: { column: 'gone' } }],
  ['a log', '', { mode: 'log' }],
])('%s', (kind, key, sql) => {
  it.each(STORIES)(
    'is right or sets a record aside, in any order, for a row that %s',
    async (_, story, note) => {
      const rig = await openRig(
        'embedded',
        `CREATE TABLE t (id int ${key}, plan text, note text${'softDelete' in sql ? ', gone boolean' : ''})`,
        replica('t', { where: "plan = 'open'", keyColumns: ['id'], sql }),
      );
      const orders = ordersOf([...story(0).keys()]);
      const stories = orders.map((_, id) => story(id));
      for (const step of orders[0].keys())
        await rig.send(orders.map((order, id) => stories[id][order[step]]));
      await rig.invoke({ tailrace: 'retry' });

      const excused = new Set(
        rig
          .kept()
          .map(messageIn)
          .map(({ before, after }) => (before ?? after).id),
      );
      const rows: any[] = await rig.query('SELECT * FROM t');
      function isRight(id: number) {
        const own = rows.filter((row) => row.id === id);
        if (own.some((row) => row.note === 'secret')) return false;
        return kind === 'a log' || own.find((row) => !row.gone)?.note === note;
      }
      const wrong = orders.filter((_, id) => !excused.has(id) && !isRight(id));
      if (wrong.length)
        expect.fail(
          `wrong in the orders ${wrong.map((order) => order.map((at) => at + 1).join('')).join(' ')}`,
        );
      expect(excused.has(0), 'a record is set aside in the order of the source').toBe(false);
    },
  );
});
