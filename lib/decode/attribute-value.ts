import { Decimal } from '../event/decimal.js';
import { BadRecord, located } from '../event/errors.js';
import { toText } from '../event/json.js';
import { checkDepth, isNumeric, isStruct, type Struct, type Value } from '../event/value.js';
import { fromBase64 } from './fields.js';

/** DynamoDB's typed JSON. Binary is base64 in events and files, and bytes from the SDK. */
export interface AttributeValue {
  readonly S?: string;
  readonly N?: string;
  readonly B?: string | Uint8Array;
  readonly BOOL?: boolean;
  readonly NULL?: boolean;
  readonly M?: Item;
  readonly L?: readonly AttributeValue[];
  readonly SS?: readonly string[];
  readonly NS?: readonly string[];
  readonly BS?: readonly (string | Uint8Array)[];
}

export type Item = Readonly<Record<string, AttributeValue>>;

/** How many times binary is base64-encoded: twice on Kinesis, once elsewhere. */
type Layers = 1 | 2;

/** Numbers become `Decimal`, binary becomes bytes and sets become lists. */
export function fromItem(item: unknown, layers: Layers = 1, depth = 0): Struct {
  if (typeof item !== 'object' || item === null || Array.isArray(item)) throw malformed();
  // A copy has all its names from the start, which is quicker than adding them one by one.
  const struct: Record<string, unknown> = { ...item };
  let name = '';
  try {
    for (name in struct) struct[name] = fromAttribute(struct[name] as AttributeValue, layers, depth);
  } catch (error) {
    // The names inside a map may be data.
    throw depth === 0 ? located(`attribute ${JSON.stringify(name)}`, error) : error;
  }
  return struct as Struct;
}

function fromAttribute(attribute: AttributeValue | undefined, layers: Layers, depth: number): Value {
  if (!attribute) throw malformed();
  if (typeof attribute.S === 'string') return attribute.S;
  if (typeof attribute.N === 'string') return Decimal.from(attribute.N);
  if (typeof attribute.BOOL === 'boolean') return attribute.BOOL;
  if (attribute.NULL) return null;
  if (attribute.B != null) return bytesOf(attribute.B, layers);
  checkDepth(depth + 1);
  if (attribute.M) return fromItem(attribute.M, layers, depth + 1);
  if (Array.isArray(attribute.L)) return attribute.L.map((each) => fromAttribute(each, layers, depth + 1));
  if (Array.isArray(attribute.SS)) return attribute.SS.map((S) => fromAttribute({ S }, layers, depth));
  if (Array.isArray(attribute.NS)) return attribute.NS.map((N) => fromAttribute({ N }, layers, depth));
  if (Array.isArray(attribute.BS)) return attribute.BS.map((each) => bytesOf(each, layers));
  throw malformed();
}

function bytesOf(value: unknown, layers: Layers): Uint8Array {
  if (value instanceof Uint8Array) return value;
  const bytes = fromBase64(value);
  return layers === 1 ? bytes : fromBase64(bytes.toString('latin1'));
}

function malformed(): BadRecord {
  return new BadRecord('the value is not in DynamoDB JSON, such as {"S": "text"}', 'mend the producer');
}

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

/** Values as DynamoDB JSON, the way events and files write it. */
export function toItem(values: PlainItem): Item {
  const present = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(present.map(([name, value]) => [name, toAttribute(value as ItemValue)]));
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
