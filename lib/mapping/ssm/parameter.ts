import { isDeepStrictEqual } from 'node:util';
import { SetupError } from '../../event/errors.js';
import { type Mapping, type MappingInput, mappingSettings } from '../settings.js';

/** The Description of a parameter that a stack owns, and that `mappings push` leaves alone. */
export const STACK_OWNED_DESCRIPTION = 'Managed by a Tailrace stack';

/** Standard, which is free, until a value outgrows it. Naming a tier fails on a value that has shrunk again. */
export const PARAMETER_TIER = 'Intelligent-Tiering';

const ADVANCED_BYTES = 8192;
const MAX_LEVELS = 15;
// SSM's limit of 1,011 characters includes the start of the ARN.
const MAX_NAME_LENGTH = 950;

/** The path without its last slash, once it is known to be one that SSM takes. */
export function parameterPath(path: string): string {
  const trimmed = path.replace(/\/$/, '');
  if (!/^(?:\/[\w.-]+)+$/.test(trimmed)) {
    throw new SetupError(
      `"${path}" is not a parameter path`,
      'write one such as /tailrace/mappings, of letters, digits, "_", "." and "-"',
    );
  }
  if (/^\/(?:aws|ssm)/i.test(trimmed)) {
    throw new SetupError('SSM reserves paths that start with aws or ssm', `choose another than "${path}"`);
  }
  return trimmed;
}

export function parameterName(path: string, mapping: Pick<Mapping, 'name'>): string {
  const name = `${parameterPath(path)}/${mapping.name}`;
  if (name.length > MAX_NAME_LENGTH || name.split('/').length - 1 > MAX_LEVELS) {
    throw new SetupError(
      `the parameter "${name}" is past SSM's ${MAX_LEVELS} levels or ${MAX_NAME_LENGTH} characters`,
      'shorten the path',
    );
  }
  return name;
}

/** The mapping as its parameter holds it: compact JSON, without the defaults. */
export function parameterValue(mapping: Mapping): string {
  const value = JSON.stringify(withoutDefaults(mapping));
  const bytes = Buffer.byteLength(value);
  if (bytes > ADVANCED_BYTES) {
    throw new SetupError(
      `mapping "${mapping.name}" takes ${bytes} bytes, and an SSM parameter holds ${ADVANCED_BYTES}`,
      'list only the columns that need settings, with otherColumns: match',
    );
  }
  if (value.includes('{{')) {
    throw new SetupError(
      `mapping "${mapping.name}" holds "{{", which SSM refuses`,
      "in an expression, write '{' || '{'",
    );
  }
  return value;
}

/** The shortest settings that validate to this mapping. */
export function withoutDefaults(mapping: Mapping): MappingInput {
  const { name, source, columns, sql, parquet } = mapping;
  const defaults = mappingSettings.parse({ name, source, sql: {}, parquet: {} });
  const otherColumns = columns ? 'ignore' : 'match';
  const shortColumns = Object.entries(columns ?? {}).map(([target, column]) => [
    target,
    column.from && Object.keys(column).length === 1 ? column.from : column,
  ]);
  return {
    name,
    source,
    ...changed(mapping, { ...defaults, sql: undefined, parquet: undefined, otherColumns }),
    ...(columns && { columns: Object.fromEntries(shortColumns) }),
    ...(sql && { sql: changed(sql, defaults.sql) }),
    ...(parquet && { parquet: changed(parquet, defaults.parquet) }),
  };
}

function changed<T extends object>(settings: T, defaults: Partial<T> = {}): Partial<T> {
  const entries = Object.entries(settings).filter(
    ([key, value]) => !isDeepStrictEqual(value, defaults[key as keyof T]),
  );
  return Object.fromEntries(entries) as Partial<T>;
}
