import type { SqlParameter } from '@aws-sdk/client-rds-data';
import { invalid } from '../aws-error.js';
import type { HintedType, Parameter } from '../backends/backend.js';

const date = String.raw`\d{4}-\d\d-\d\d`;
const time = String.raw`\d\d:\d\d:\d\d(\.\d{1,6})?`;

const hints: Readonly<Record<string, [HintedType, form?: RegExp]>> = {
  DATE: ['date', new RegExp(`^${date}$`)],
  TIME: ['time', new RegExp(`^${time}$`)],
  TIMESTAMP: ['timestamp', new RegExp(`^${date} ${time}$`)],
  DECIMAL: ['numeric', /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i],
  JSON: ['json'],
  UUID: ['uuid'],
};

export function readParameters(given: readonly SqlParameter[] = []): Map<string, Parameter> {
  return new Map(given.map((parameter) => [parameter.name ?? '', readParameter(parameter)]));
}

function readParameter({ name, value, typeHint }: SqlParameter): Parameter {
  const hint = typeHint && hints[typeHint];
  if (typeHint && !hint) throw invalid(`Unknown type hint for parameter: ${name}`);
  if (value?.stringValue !== undefined) {
    if (hint?.[1]?.test(value.stringValue) === false)
      throw invalid(`Cannot parse ${typeHint} parameter: ${name}`);
    return { type: hint?.[0] ?? 'text', value: value.stringValue };
  }
  if (value?.isNull) return { type: hint?.[0] ?? 'unknown', value: null };
  if (Number.isInteger(value?.longValue)) return { type: 'int8', value: String(value?.longValue) };
  if (value?.doubleValue !== undefined) return { type: 'float8', value: String(value.doubleValue) };
  if (value?.booleanValue !== undefined) return { type: 'bool', value: String(value.booleanValue) };
  if (value?.blobValue !== undefined)
    return { type: 'bytea', value: Buffer.from(String(value.blobValue), 'base64') };
  throw invalid(
    value?.arrayValue ? 'Array parameters are not supported' : `Invalid value for parameter: ${name}`,
  );
}
