import { imprintIn } from '../../event/order.js';
import type { Schema } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import { weigh } from '../../files/parquet/writer.js';
import { placeOf } from './columns.js';
import { arrivalOf } from './rank.js';
import { type Batches, orderBy } from './sort.js';

export interface CopyOptions {
  readonly schema: Schema;
  readonly key: readonly string[];
  readonly checkpoint: () => void;
  readonly onRepeat: (row: readonly Value[]) => void;
}

type Cells = Value[];

/** A key's rows are held back, up to this weight, since a later copy may change an earlier one or take its place. */
const MAX_HELD_BYTES = 8 << 20;

/**
 * Makes one row of a change's copies, from which the views learn all that they would from the copies.
 * They drop any that lie too far apart to be seen here. `sorted` is in order of key and position.
 */
export async function* withoutCopies(sorted: Batches, options: CopyOptions): Batches {
  const { schema, key, checkpoint, onRepeat } = options;
  const byKey = orderBy(schema, key);
  const [idAt, positionAt] = [placeOf(schema, '_event_id'), placeOf(schema, '_position')];
  const join = joinerOf(schema);
  const held = new Map<Value | undefined, Cells>();
  let weight = 0;
  let previous: Cells = [];
  for await (const rows of sorted) {
    checkpoint();
    const kept: Cells[] = [];
    const releaseAll = () => {
      for (const row of held.values()) kept.push(row);
      held.clear();
      weight = 0;
    };
    const releaseHalf = () => {
      for (const [id, row] of held) {
        if (weight <= MAX_HELD_BYTES / 2) return;
        held.delete(id);
        weight -= weigh(row);
        kept.push(row);
      }
    };
    for (const row of rows) {
      if (byKey(previous, row) !== 0) releaseAll();
      else if (weight > MAX_HELD_BYTES) releaseHalf();
      previous = row;
      const position = row[positionAt] as string;
      // A trail is made of a key's sendings, so an Iceberg table that is built again needs each of them.
      const id = position.includes('zx') && imprintIn(position) ? `${row[idAt]} ${position}` : row[idAt];
      const earlier = held.get(id);
      if (earlier) onRepeat(row);
      else weight += weigh(row);
      const joined = earlier ? join(earlier, row) : row;
      // The map's order is that of positions, so a later copy that counts goes to its end.
      if (earlier && joined[positionAt] !== earlier[positionAt]) held.delete(id);
      held.set(id, joined);
    }
    yield kept;
  }
  yield [...held.values()];
}

/** Chooses between two copies as the views do. `later` has the higher position. */
function joinerOf(schema: Schema): (earlier: Cells, later: Cells) => Cells {
  const opAt = placeOf(schema, '_op');
  const positionAt = placeOf(schema, '_position');
  const timeAt = placeOf(schema, '_event_time');
  const ownerAt = placeOf(schema, 'tailrace_owner');
  const resentAt = placeOf(schema, 'tailrace_resent');
  const byValues = orderBy(schema, ['tailrace_values']);
  const byTime = orderBy(schema, ['_event_time']);
  const arrivalIn = (row: Cells) => arrivalOf(row[positionAt] as string) ?? '';
  const inOrder = (...texts: (Value | undefined)[]) => texts.filter(Boolean).sort();
  return (earlier, later) => {
    const isSnapshot = later[opAt] === 'snapshot';
    const isFuller = later[positionAt] === earlier[positionAt] && byValues(later, earlier) > 0;
    const row = [...(isSnapshot || isFuller || arrivalIn(later) < arrivalIn(earlier) ? later : earlier)];
    if (isSnapshot && earlier[timeAt] && byTime(earlier, later) < 0) row[timeAt] = earlier[timeAt];
    row[ownerAt] = inOrder(earlier[ownerAt], later[ownerAt])[0] ?? null;
    const last = inOrder(earlier[resentAt], later[resentAt], arrivalIn(earlier), arrivalIn(later)).at(-1);
    if (last && last !== arrivalIn(row)) row[resentAt] = last;
    return row;
  };
}
