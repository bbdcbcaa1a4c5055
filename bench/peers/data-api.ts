import { RDSDataClient, type SqlParameter } from '@aws-sdk/client-rds-data';
import type { Kind } from '../tables.js';
import { spec } from './changes.js';

export const client = new RDSDataClient({});

export const cluster = {
  resourceArn: process.env.TAILRACE_CLUSTER_ARN as string,
  secretArn: process.env.TAILRACE_SECRET_ARN as string,
  database: process.env.TAILRACE_DATABASE as string,
};

export function fieldOf(kind: Kind, value): Omit<SqlParameter, 'name'> {
  if (value === undefined || value === null) return { value: { isNull: true } };
  if (kind === 'int') return { value: { longValue: Number(value) } };
  if (kind === 'decimal') return { value: { stringValue: String(value) }, typeHint: 'DECIMAL' };
  if (kind === 'timestamp')
    return { value: { stringValue: value.replace('T', ' ').slice(0, -1) }, typeHint: 'TIMESTAMP' };
  if (kind === 'boolean') return { value: { booleanValue: value === true || value === 'true' } };
  return { value: kind === 'binary' ? { blobValue: value } : { stringValue: value } };
}

const names = spec.columns?.map(([name]) => name) ?? [];
export const keyColumns = spec.columns?.filter(([name]) => spec.key.includes(name));
export const valueNames = names.filter((name) => !spec.key.includes(name));

export const parametersOf = (columns: [string, Kind][], row) =>
  columns.map(([name, kind]) => ({ name, ...fieldOf(kind, row[name]) }));

export const upsertOne = (table: string) =>
  `INSERT INTO ${table} (${names}) VALUES (${names.map((name) => `:${name}`)}) ON CONFLICT (${spec.key}) DO UPDATE SET ${valueNames.map((name) => `${name} = excluded.${name}`)}`;

export const deleteOne = (table: string) =>
  `DELETE FROM ${table} WHERE ${spec.key.map((name) => `${name} = :${name}`).join(' AND ')}`;
