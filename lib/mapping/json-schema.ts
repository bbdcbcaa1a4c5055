import * as z from 'zod/mini';
import { mappingSettings } from './settings.js';

/** The JSON Schema of a mappings file, for editors. It is made from the validator. */
export function mappingJsonSchema(): Record<string, unknown> {
  const { $schema, definitions, ...mapping } = z.toJSONSchema(mappingSettings, {
    io: 'input',
    target: 'draft-7',
  });
  const one = { $ref: '#/definitions/mapping' };
  return {
    $schema,
    title: 'Tailrace mappings',
    anyOf: [one, { type: 'array', items: one, minItems: 1 }],
    definitions: {
      ...(definitions as object),
      mapping: { ...mapping, anyOf: [{ required: ['sql'] }, { required: ['parquet'] }] },
    },
  };
}
