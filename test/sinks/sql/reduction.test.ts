import { expect, it } from 'vitest';
import { sortable } from '../../../lib/event/position.js';
import { Reduction } from '../../../lib/sinks/state/reduction.js';
import { type Change, randomHistory } from '../../support/histories.js';
import { seeded } from '../../support/random.js';

const NAMES = ['id', 'a', 'b', 'c'];
const layout: any = {
  target: { tag: '', foreignKeys: [] },
  columns: NAMES.map((name) => ({ name })),
  key: [0],
};
const cellsOf = (row) => NAMES.map((name) => (row[name] === null ? null : String(row[name])));

/** An update gives only the columns that changed. `send` tells a producer's resend from the first. */
function keyChangeOf({ at, before, after }: Change, send: number): any {
  const position = sortable(at) + sortable(send);
  const base = {
    layout,
    event: { fields: {}, table: { format: {} } },
    committedAt: at * 100,
    owner: { origin: 0, before: 0, table: 0 },
  };
  const removal = before && { key: String(before.id), kind: 'delete', position, cells: cellsOf(before) };
  if (!after) return { ...base, edit: removal, removal: 'deleted' };
  const kept = [1, 2, 3].filter((index) => before && before[NAMES[index]] === after[NAMES[index]]);
  const edit = {
    key: String(after.id),
    kind: 'put',
    position,
    cells: cellsOf(after).map((cell, index) => (kept.includes(index) ? undefined : cell)),
  };
  if (!before || before.id === after.id)
    return { ...base, edit: { ...edit, kind: kept.length ? 'patch' : 'put' } };
  return {
    ...base,
    edit,
    vacates: removal,
    carries: kept.length ? { columns: kept, id: String(at) } : undefined,
  };
}

function replay(batches: any[][]) {
  const [entries, rows, reasons] = [new Map(), new Map(), [] as string[]];
  for (const changes of batches) {
    const { outcomes, refusals } = new Reduction(layout, changes, { entries, rows });
    reasons.push(...refusals.map(({ reason }) => reason.problem));
    for (const { key, entry, action, cells } of outcomes.values()) {
      entries.set(key, entry);
      if (action === 'delete') rows.delete(key);
      if (action === 'put')
        rows.set(
          key,
          NAMES.map((_, index) =>
            cells[index] === undefined ? (rows.get(key)?.[index] ?? null) : cells[index],
          ),
        );
    }
  }
  return { rows: [...rows.values()].sort((a, b) => a[0] - b[0]), reasons };
}

it.each([false, true])('gives the source in any order, or says why not; keys used again: %s', (keyReuse) => {
  for (let seed = 0; seed < 3000; seed++) {
    const random = seeded(seed);
    const { changes, rows } = randomHistory(random, 4 + random.below(30), 2, { keyChanges: true, keyReuse });
    const sent = random.shuffle(
      [...changes, ...changes.filter(() => random.chance(0.3))],
      random.oneOf([3, 10, 1000]),
    );
    const result = replay(random.batches(sent.map(keyChangeOf), 4));
    if (keyReuse && result.reasons.length)
      expect(
        result.reasons.every((reason) => reason.includes('used again')),
        `seed ${seed}`,
      ).toBe(true);
    else expect(result, `seed ${seed}`).toEqual({ rows: rows.map(cellsOf), reasons: [] });
  }
});
