import { orderedStruct } from './key-order.js';
import { field, type Struct, type Value } from './value.js';
import type { WAEvent } from './wa-event.js';

/** The row's values by column name. */
export function DATA(event: WAEvent): Struct {
  return event.image;
}

/** {@link DATA} in the source table's order. */
export function DATAORDERED(event: WAEvent, columns = event.columns): Struct {
  const { image } = event;
  const names = new Set([...columns, ...Object.keys(image)]);
  const present = [...names].filter((name) => Object.hasOwn(image, name));
  return orderedStruct(present.map((name) => [name, image[name] as Value]));
}

/** An update's old values by column name, or null where the source gave none. */
export function BEFORE(event: WAEvent): Struct | null {
  return event.beforeImage ?? null;
}

/** One item of the event's metadata, such as `TableName`, or null. The exact key first, then any case. */
export function META(event: WAEvent, key: string): Value {
  const { metadata } = event;
  const exact = field(metadata, key);
  if (exact !== undefined) return exact;
  return Object.entries(metadata).find(([name]) => name.toLowerCase() === key.toLowerCase())?.[1] ?? null;
}

/** Whether an image carries a column, given by name or by number from 0. A null is carried. */
export function IS_PRESENT(event: WAEvent, image: 'data' | 'before', column: number | string): boolean {
  const values = image === 'data' ? event.image : event.beforeImage;
  const name = typeof column === 'string' ? column : event.columns[column];
  return values !== undefined && name !== undefined && Object.hasOwn(values, name);
}
