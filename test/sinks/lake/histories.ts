import fc from 'fast-check';
import { itemChange, trailChange } from '../../support/lake.js';

const KEYS = ['k0', 'k1', 'k2', 'k3', 'k4'];
const text = fc.constantFrom('p', 'q', 'r', null);
const values = fc.record({
  a: text,
  b: text,
  tags: fc.array(fc.constantFrom('x', 'y', 'z'), { maxLength: 3 }),
});

const step = fc.record({
  id: fc.constantFrom(...KEYS),
  otherId: fc.constantFrom(...KEYS),
  roll: fc.nat(19),
  values,
  changed: fc.subarray(['a', 'b', 'tags'], { minLength: 1 }),
});

/** Each change is a function, so that a resend is a new record of the same message. */
function play(steps, partial: boolean) {
  const rows = new Map();
  const changes = steps.map(({ id, otherId, roll, values, changed }, index) => {
    const sequence = (index + 1) * 1000;
    const old = rows.get(id);
    const patch = Object.fromEntries(changed.map((name) => [name, values[name]]));
    const row = old ? { ...old, ...patch } : values;
    const trail = (op, images) => () => trailChange(sequence, op, images);
    const oldImage = roll % 2 ? old : undefined;
    if (partial && roll === 10 && index < 20) {
      rows.clear();
      return trail('T', {});
    }
    if (old && roll < 3) {
      rows.delete(id);
      return partial
        ? trail('D', { before: { id, ...oldImage } })
        : () => itemChange(sequence, id, undefined, { oldImage });
    }
    const newId = partial && old && roll > 11 && !rows.has(otherId) ? otherId : id;
    rows.delete(id);
    rows.set(newId, row);
    if (!partial) return () => itemChange(sequence, id, row, { op: old ? 'update' : 'insert', oldImage });
    return old
      ? trail('U', { before: { id }, after: { id: newId, ...patch } })
      : trail('I', { after: { id, ...row } });
  });
  return { changes, rows: [...rows].map(([id, row]) => ({ id, ...row })) };
}

/** A source's changes in order, its final rows, and a delivery that is shuffled, repeated and rebatched. */
export function history(seed: number, partial: boolean) {
  const draw = (arbitrary) => fc.sample(arbitrary, { seed, numRuns: 1 })[0];
  const { changes, rows } = play(draw(fc.array(step, { minLength: 50, maxLength: 60 })), partial);
  const repeated = [...changes, ...draw(fc.subarray(changes))];
  const shuffled = draw(fc.shuffledSubarray(repeated, { minLength: repeated.length }));
  const batches = [];
  for (const size of draw(fc.infiniteStream(fc.integer({ min: 1, max: 20 })))) {
    if (shuffled.length === 0) break;
    batches.push(shuffled.splice(0, size).map((change) => change()));
  }
  return { inOrder: changes.map((change) => change()), rows, batches };
}

const string = { type: 'string' };
/** Ways to map a history, and the rows that each should give. */
export const SHAPES = {
  rows: {
    settings: { otherColumns: 'match', exclude: ['tags'] },
    columns: 'id, a, b',
    ddl: 'id text PRIMARY KEY, a text, b text',
    expected: (rows) => rows.map(({ id, a, b }) => ({ id, a, b })),
  },
  elements: {
    settings: {
      explode: 'tags',
      columns: { id: 'id', n: 'item_index', tag: { from: 'item', ...string }, a: string },
    },
    columns: 'id, n, tag, a',
    ddl: 'id text, n int, tag text, a text, PRIMARY KEY (id, n)',
    expected: (rows) => rows.flatMap(({ id, a, tags }) => tags.map((tag, n) => ({ id, n, tag, a }))),
  },
};
