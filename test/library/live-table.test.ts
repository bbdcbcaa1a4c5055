import { expect, it } from 'vitest';
import { LiveTable } from '../../lib/library/logger/live-table.js';
import { textRows } from '../support/files.js';

function watched() {
  const table = new LiveTable('t', { n: 'int' });
  const heard = [];
  table.subscribe((changes) =>
    heard.push(changes.map(({ index, before, after }) => [index, before?.get('n'), after?.get('n')])),
  );
  return { table, heard };
}

it("tells of an update's net changes, once", async () => {
  const { table, heard } = watched();
  const first = table.add([1]);
  table.update(() => {
    table.modify(first, { n: 2 });
    table.modify(first, { n: 3 });
    table.remove(table.add([4]));
    table.add([5]);
  });
  expect(heard).toEqual([
    [[0, undefined, 1]],
    [
      [0, 1, 3],
      [2, undefined, 5],
    ],
  ]);
  expect(await textRows(table.toDataStream())).toEqual([['3'], ['5']]);
});

it('makes no part of an update that fails', async () => {
  const { table, heard } = watched();
  expect(() => table.update(() => [table.add([1]), table.add([1.5])])).toThrow(/table "t", column "n"/);
  expect(() => table.update(async () => table.add([1]))).toThrow(/cannot be async/);
  expect(() => table.remove(0)).toThrow(/has no row 0/);
  expect(heard).toEqual([]);
  expect(await table.toDataStream().count()).toBe(0);
});
