import { toJson } from '../event/json.js';
import { isList, isStruct, type Struct, type Value } from '../event/value.js';

const TEXT = '__debezium_unavailable_value';
const BYTES = Buffer.from(TEXT);

/** As text, as binary in each `binary.handling.mode`, and as an hstore in JSON. */
const SPELLINGS = [TEXT, BYTES.toString('base64'), BYTES.toString('hex'), toJson({ [TEXT]: TEXT })];

/** Java's `UUID.nameUUIDFromBytes` of the text, which stands in an array of UUIDs. */
const UUID = 'b68a35a7-17ad-35b3-af2a-ae46edb4545a';

function isPlaceholder(value: Value | undefined): boolean {
  if (typeof value === 'string') return value.length >= TEXT.length && SPELLINGS.includes(value);
  if (typeof value !== 'object') return false;
  if (!isList(value)) return isStruct(value) && value[TEXT] === TEXT;
  if (value.length === 1) return value[0] === UUID || isPlaceholder(value[0]);
  return value.length === BYTES.length && value.every((item, index) => item === BYTES[index]);
}

/** Takes out the columns that hold Debezium's stand-in for an unchanged TOAST or LOB value. */
export function withoutPlaceholders(row: Struct): { row: Struct; unchanged?: string[] } {
  let unchanged: string[] | undefined;
  for (const name in row) {
    if (!isPlaceholder(row[name])) continue;
    unchanged ??= [];
    unchanged.push(name);
  }
  if (!unchanged) return { row };
  return {
    row: Object.fromEntries(Object.entries(row).filter(([, value]) => !isPlaceholder(value))),
    unchanged,
  };
}
