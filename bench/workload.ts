import { formats } from '../test/support/histories.js';
import { seeded } from '../test/support/random.js';
import { ORDERS, randomRow, type Shape } from './tables.js';

export interface Workload {
  shape?: Shape;
  format?: string;
  batchSize?: number;
  batches?: number;
  tables?: number;
  wholeImages?: boolean;
  /** Updates and deletes fall on this many keys. */
  hotKeys?: number;
  /** Changes each row before it is sent. */
  alter?: (row: any, at: number) => any;
}

export const WARM_UP_BATCHES = 4;

export const tableNames = (count = 1) =>
  count === 1 ? ['t'] : Array.from({ length: count }, (_, index) => `t${index}`);

/** Half inserts, 40% updates of two columns, and 10% deletes. Gives Lambda events as text, and what they must leave. */
export function generate({
  shape = ORDERS,
  format = 'dynamodb',
  batchSize = 5000,
  batches = 20,
  tables,
  hotKeys,
  wholeImages,
  alter,
}: Workload) {
  const random = seeded(1);
  const names = tableNames(tables);
  const live: { id: number; row: any }[] = [];
  let at = 0;

  function next() {
    at++;
    const roll = random.below(10);
    if (live.length < 2 || (hotKeys ? live.length < hotKeys : roll < 5)) {
      live.push({ id: at, row: randomRow(shape, at, random) });
      return { id: at, after: live.at(-1)?.row };
    }
    const place = random.below(live.length);
    const { id, row: before } = live[place];
    if (roll === 9) {
      live[place] = live.at(-1) as any;
      live.pop();
      return { id, before };
    }
    const { qty, status } = randomRow(shape, id, random);
    live[place].row = { ...before, qty, status };
    return { id, before, after: live[place].row };
  }

  const events = Array.from({ length: WARM_UP_BATCHES + batches }, () => {
    const Records = Array.from({ length: batchSize }, () => {
      const { id, before, after } = next();
      const sent = (row) => row && (alter?.(row, at) ?? row);
      return formats[format](
        { at, before: sent(before), after: sent(after) },
        { table: names[id % names.length], key: shape.key, wholeImages },
      );
    });
    return JSON.stringify({ Records });
  });
  return {
    events,
    changes: at,
    rows: live.length,
    quantity: live.reduce((total, { row }) => total + row.qty, 0),
  };
}
