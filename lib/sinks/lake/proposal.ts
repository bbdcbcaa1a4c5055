import type { Column, Schema } from '../../event/schema.js';
import type { WAEvent } from '../../event/wa-event.js';
import { proposeSchema } from '../../mapping/propose.js';
import type { Route } from '../sink.js';

export const MAX_COLUMNS = 1000;

export interface Proposal extends Schema {
  /** Columns that only an item wider than the limit has. They must not use up its neighbours' room. */
  readonly refused: readonly string[];
}

export function updatesArePartial({ mapping, table }: Route): boolean {
  return (mapping.absent ?? table.format.absent) === 'unchanged';
}

/** The columns and key that a route's events need in the lake. */
export function proposalFor(route: Route): Proposal {
  const { mapping, events } = route;
  const whole = proposeSchema(mapping, events);
  const narrow = () => events.filter((event) => event.columns.length <= MAX_COLUMNS);
  const { columns, key } = whole.columns.length > MAX_COLUMNS ? proposeSchema(mapping, narrow()) : whole;
  const names = new Set(columns.map(({ name }) => name));
  const isOther = ({ name }: Column) => !names.has(name);
  return {
    columns: [...columns, ...(updatesArePartial(route) ? nulledColumns(route).filter(isOther) : [])],
    key,
    refused: whole.columns.filter(isOther).map(({ name }) => name),
  };
}

/**
 * A null shows no type, so it is not proposed a column. But a partial update that sets one must be
 * told from one that leaves it alone, so it gets a text column, which holds whatever comes later.
 */
function nulledColumns({ mapping, events }: Route): readonly Column[] {
  const examples = new Map<string, WAEvent>();
  for (const event of events) {
    if (event.op !== 'update') continue;
    for (const name in event.image) if (event.image[name] === null) examples.set(name, event);
  }
  if (examples.size === 0) return [];
  const asText = [...examples].map(([name, event]) => event.with({ image: { ...event.image, [name]: '' } }));
  return proposeSchema({ ...mapping, where: undefined }, asText).columns;
}
