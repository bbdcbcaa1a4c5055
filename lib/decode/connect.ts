import { BadRecord } from '../event/errors.js';
import { parseJson } from '../event/json.js';
import { memoize } from '../event/memoize.js';
import { isList, isStruct, type Struct } from '../event/value.js';
import { type Connector, rowTypeOf } from './debezium-types.js';
import { type Field, textOf } from './fields.js';
import { checkNesting, type RowType } from './rows.js';

/** What a message's Kafka Connect schema says about its rows. */
export interface RowSchema {
  /** The columns of its images; where it has none, its own fields. */
  rowType(connector: Connector): RowType;
  readonly hasImages: boolean;
  /** For a flattened row, the topic: `server.schema.table`. */
  readonly topic?: string;
}

/** A message in Kafka Connect's `{schema, payload}` envelope. */
export interface Enveloped {
  readonly schema?: RowSchema;
  readonly payload: Field;
}

const SCHEMA_START = '{"schema":{';
const PAYLOAD_START = '},"payload":';

const schemaOf = memoize((text, parsed?: Struct) => interpret(parsed ?? checked(parseJson(text))));

/** Parses only the payload when the schema, which is most of the text, has been seen before. */
export function splitEnvelope(text: string): Enveloped | undefined {
  const end = text.startsWith(SCHEMA_START) && text.endsWith('}') ? text.indexOf(PAYLOAD_START) : -1;
  if (end < 0) return undefined;
  const schemaText = text.slice(SCHEMA_START.length - 1, end + 1);
  try {
    return {
      schema: schemaOf(schemaText),
      payload: parseJson(text.slice(end + PAYLOAD_START.length, -1)),
    };
  } catch {
    // The cut was not between the two parts, or one is damaged. Parsing the whole will tell.
    return undefined;
  }
}

export function isEnvelope(message: Struct): boolean {
  return 'payload' in message && ('schema' in message || Object.keys(message).length === 1);
}

export function openEnvelope(message: Struct): Enveloped {
  const schema = isStruct(message.schema) ? checked(message.schema) : undefined;
  return { schema: schema && schemaOf(JSON.stringify(schema), schema), payload: message.payload };
}

function interpret(schema: Struct): RowSchema {
  const fields = isList(schema.fields) ? schema.fields.filter(isStruct) : [];
  const topic = /^(.+)\.Value$/.exec(textOf(schema.name) ?? '')?.[1];
  const image = fields.find(
    ({ field, type }) => (field === 'after' || field === 'before') && type === 'struct',
  );
  const columns = image ? image.fields : fields.filter(({ field }) => !textOf(field)?.startsWith('__'));
  return {
    rowType: memoize((connector) => rowTypeOf(columns, connector as Connector)),
    hasImages: image !== undefined,
    topic: image ? undefined : topic,
  };
}

function checked(schema: Field): Struct {
  if (!isStruct(schema)) throw new BadRecord('the schema is not an object');
  checkNesting(schema, 0);
  return schema;
}
