import { parseJson } from '../event/json.js';
import { isList, isStruct, type Struct } from '../event/value.js';
import { Cache } from './cache.js';
import { shapeOfFields } from './debezium-types.js';
import { type Field, rowOf, textOf } from './fields.js';
import type { Shape } from './tables.js';

/** What a message's Kafka Connect schema says about its rows. */
export interface RowSchema {
  readonly shape: Shape;
  /** For a flattened row, the topic: `server.schema.table`. */
  readonly topic?: string;
}

/** A message in Kafka Connect's `{schema, payload}` envelope. */
export interface Enveloped {
  readonly schema: RowSchema | undefined;
  readonly payload: Field;
}

const SCHEMA_START = '{"schema":{';
const PAYLOAD_START = '},"payload":';

const schemas = new Cache<RowSchema>();

/** Parses only the payload when the schema, which is most of the text, has been seen before. */
export function splitEnvelope(text: string): Enveloped | undefined {
  const end = text.startsWith(SCHEMA_START) && text.endsWith('}') ? text.indexOf(PAYLOAD_START) : -1;
  if (end < 0) return undefined;
  const schemaText = text.slice(SCHEMA_START.length - 1, end + 1);
  try {
    return {
      schema: schemas.get(schemaText, () => interpret(rowOf(parseJson(schemaText), 'schema'))),
      payload: parseJson(text.slice(end + PAYLOAD_START.length, -1)),
    };
  } catch {
    // The cut was not between the two parts, or one is damaged. Parsing the whole will tell.
    return undefined;
  }
}

export function openEnvelope(message: Struct): Enveloped {
  const schema = isStruct(message.schema) ? rowOf(message.schema, 'schema') : undefined;
  return {
    schema: schema && schemas.get(JSON.stringify(schema), () => interpret(schema)),
    payload: message.payload,
  };
}

function interpret(schema: Struct): RowSchema {
  const fields = isList(schema.fields) ? schema.fields.filter(isStruct) : [];
  const topic = /^(.+)\.Value$/.exec(textOf(schema.name) ?? '')?.[1];
  const image = fields.find(
    ({ field, type }) => (field === 'after' || field === 'before') && type === 'struct',
  );
  if (image) return { shape: shapeOfFields(image.fields) };
  return { shape: shapeOfFields(fields.filter(({ field }) => !textOf(field)?.startsWith('__'))), topic };
}
