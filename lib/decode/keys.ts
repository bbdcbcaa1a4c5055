import { parseJson } from '../event/json.js';
import { isStruct, type Struct } from '../event/value.js';
import { textOf } from './fields.js';
import { optionalRowOf, without } from './rows.js';

/** The field that Debezium's table router adds to a key, unless `key.field.name` renames it. */
const ROUTER_FIELD = '__dbz__physicalTableIdentifier';

/** Debezium Server sends the row's key, as JSON, in the Kinesis partition key. */
export function serialisedKey(partitionKey: string | undefined): Struct | undefined {
  if (!partitionKey?.startsWith('{') || !partitionKey.endsWith('}')) return undefined;
  try {
    const parsed = parseJson(partitionKey) as Struct;
    return optionalRowOf(isStruct(parsed.payload) ? parsed.payload : parsed, 'key');
  } catch {
    return undefined;
  }
}

/** What a key gives of a deleted row that has no before image. */
export function rowOfKey(key: Struct | undefined): Struct | undefined {
  return key && optionalRowOf(without(key, ROUTER_FIELD), 'key');
}

/** Kafka Connect prints a key as `Struct{id=1}`, or without a schema as `{id=1}`. The values lose their types. */
function printedKey(partitionKey: string | undefined): Struct | undefined {
  const [, fields] = /^(?:Struct)?\{([\w$]+=.*)\}$/s.exec(partitionKey ?? '') ?? [];
  const pairs = fields?.split(/, ?(?=[\w$]+=)/).map((pair) => pair.split(/=(.*)/s, 2));
  return pairs && Object.fromEntries(pairs);
}

/**
 * The columns that a Debezium message's key names. None if the row lacks one, since part of a key
 * would make different rows one. `isVerbatim`: they are just the fields of a key in JSON.
 */
export function debeziumKey(
  key: Struct | undefined,
  partitionKey: string | undefined,
  row: Struct,
  source: Struct,
): { readonly names?: readonly string[]; readonly isVerbatim: boolean } {
  const fields = key ?? printedKey(partitionKey);
  if (!fields) return { isVerbatim: false };
  const names = Object.keys(fields);
  const last = names.at(-1) as string;
  const isRouted = !Object.hasOwn(row, last) && (last === ROUTER_FIELD || namesTopic(fields[last], source));
  if (isRouted) names.pop();
  const isWhole = names.length > 0 && names.every((name) => Object.hasOwn(row, name));
  return { names: isWhole ? names : undefined, isVerbatim: key !== undefined && !isRouted };
}

/** The router's field holds the table's own topic, or the part of it that `key.field.regex` picks. */
function namesTopic(value: Struct[string] | undefined, { name, db, schema, table }: Struct): boolean {
  const text = textOf(value);
  const topic = [name, db, schema, table].filter(textOf).join('.');
  return text !== undefined && (topic.includes(text) || text.endsWith(`.${textOf(table)}`));
}

/** The values of a DMS row's primary key, where the task partitions by them. It does not name the columns. */
export function dmsKeyValues(metadata: Struct, partitionKey: string | undefined): string | undefined {
  if (metadata['partition-key-type'] !== 'primary-key') return undefined;
  const values = textOf(metadata['partition-key-value']) ?? partitionKey;
  const prefix = `${textOf(metadata['schema-name'])}.${textOf(metadata['table-name'])}.`;
  return values?.startsWith(prefix) ? values.slice(prefix.length) : values;
}
