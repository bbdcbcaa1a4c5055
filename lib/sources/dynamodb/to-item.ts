import type { AttributeValue, Item } from '../../decode/attribute-value.js';
import type { Decimal } from '../../event/decimal.js';
import { toText } from '../../event/json.js';
import { isNumeric, isStruct, type Value } from '../../event/value.js';

/** A set becomes `SS`, `NS` or `BS`, and a time becomes ISO 8601 text. */
export type ItemValue =
  | Value
  | Date
  | ReadonlySet<string | number | bigint | Decimal | Uint8Array>
  | readonly ItemValue[]
  | PlainItem;

export interface PlainItem {
  readonly [name: string]: ItemValue | undefined;
}

/** Values as DynamoDB JSON, the way events and files spell it. */
export function toItem(values: PlainItem): Item {
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, toAttribute(value)]],
    ),
  );
}

function toAttribute(value: ItemValue): AttributeValue {
  if (value === null) return { NULL: true };
  if (typeof value === 'boolean') return { BOOL: value };
  if (value instanceof Date) return { S: value.toISOString() };
  if (Array.isArray(value)) return { L: value.map(toAttribute) };
  if (value instanceof Set) {
    const members = [...value];
    const texts = members.map(toText);
    if (isNumeric(members[0])) return { NS: texts };
    return members[0] instanceof Uint8Array ? { BS: texts } : { SS: texts };
  }
  const plain = value as Exclude<Value, null>;
  if (isStruct(plain)) return { M: toItem(plain) };
  if (isNumeric(plain)) return { N: toText(plain) };
  return plain instanceof Uint8Array ? { B: toText(plain) } : { S: toText(plain) };
}
