import type { Column, Type } from '../../../event/schema.js';
import { expandName } from '../../../mapping/route.js';
import type { Mapping, SqlSettings } from '../../../mapping/settings.js';
import type { Route } from '../../sink.js';
import { parseTableName, type TableName } from '../table.js';

export type OwnRole =
  'rowIndex' | 'operation' | 'position' | 'eventId' | 'eventTime' | 'deleted' | 'deletedAt';

export interface OwnColumn extends Column {
  readonly role: OwnRole;
}

export function sqlSettings(mapping: Mapping): SqlSettings {
  return mapping.sql as SqlSettings;
}

/** The columns that Tailrace fills itself, with the types that `create` gives them. */
export function ownColumns(settings: SqlSettings): OwnColumn[] {
  const all: [OwnRole, string | undefined, Type][] = [
    ['rowIndex', settings.rowIndexColumn, { kind: 'long' }],
    ['operation', settings.operationColumn, { kind: 'string' }],
    ['position', settings.positionColumn, { kind: 'string' }],
    ['eventId', settings.eventIdColumn, { kind: 'string' }],
    ['eventTime', settings.eventTimeColumn, { kind: 'timestamp' }],
    ['deleted', settings.softDelete?.column, { kind: 'boolean' }],
    ['deletedAt', settings.softDelete?.timeColumn, { kind: 'timestamp' }],
  ];
  return all.flatMap(([role, name, type]) => (name === undefined ? [] : [{ role, name, type }]));
}

/** The template is split first, so that a dot in a source's name stays part of that name. */
export function tableNameOf(template: string, source: Route['table']): TableName {
  const { schema, name } = parseTableName(template);
  return { schema: expandName(schema ?? '', source) || undefined, name: expandName(name, source) };
}
