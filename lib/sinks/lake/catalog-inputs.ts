import type { TableInput } from '@aws-sdk/client-glue';
import type { Column, Type } from '../../event/schema.js';
import { fileSchema, fileType, type LakeColumn } from './columns.js';
import { PARTITION_COLUMN, partitionsOf } from './layout.js';
import type { LakeTable } from './table.js';
import { quoteName, type View, viewsOf } from './views.js';

/** Parameters by which a catalog entry is known to be a prefix's own, and how new. */
export const OWNER = 'tailrace.location';
export const REVISION = 'tailrace.revision';

const MAX_TYPE_LENGTH = 131_072;
// Glue takes 409,600 characters, and the definition is in base64.
const MAX_VIEW_BYTES = 307_000;
const TOO_WIDE =
  "SELECT CAST(fail('this view has too many columns for Glue; map fewer, or use tailrace views') AS varchar) AS error";

/** Tables are declared in Hive's type names, and views in Trino's. */
const SCALARS: Partial<Record<Type['kind'], readonly [hive: string, trino: string]>> = {
  boolean: ['boolean', 'boolean'],
  int: ['int', 'integer'],
  long: ['bigint', 'bigint'],
  float: ['float', 'real'],
  double: ['double', 'double'],
  date: ['date', 'date'],
  datetime: ['timestamp', 'timestamp'],
  timestamp: ['timestamp', 'timestamp'],
  binary: ['binary', 'varbinary'],
};

function hiveType(type: Type): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale ?? 0})`;
  if (type.kind === 'list') return `array<${hiveType(type.of)}>`;
  if (type.kind !== 'struct') return SCALARS[type.kind]?.[0] ?? 'string';
  return `struct<${type.fields.map((each) => `${each.name.toLowerCase()}:${hiveType(each.type)}`).join(',')}>`;
}

function trinoType(type: Type): string {
  if (type.kind === 'decimal') return hiveType(type);
  if (type.kind === 'list') return `array(${trinoType(type.of)})`;
  if (type.kind !== 'struct') return SCALARS[type.kind]?.[1] ?? 'varchar';
  return `row(${type.fields.map((each) => `${quoteName(each.name.toLowerCase())} ${trinoType(each.type)}`).join(',')})`;
}

function hasPlainFields(type: Type): boolean {
  if (type.kind === 'list') return hasPlainFields(type.of);
  if (type.kind !== 'struct') return true;
  const isDistinct = new Set(type.fields.map(({ name }) => name.toLowerCase())).size === type.fields.length;
  return isDistinct && type.fields.every((each) => /^[\w.]+$/.test(each.name) && hasPlainFields(each.type));
}

/** One type that Athena cannot parse would make the whole table unreadable. */
export function athenaCanRead({ type }: LakeColumn): boolean {
  return hasPlainFields(type) && hiveType(fileType(type)).length <= MAX_TYPE_LENGTH;
}

const glueColumns = (columns: readonly Column[]) =>
  columns.map(({ name, type }) => ({ Name: name.toLowerCase(), Type: hiveType(type) }));

interface GlueAddress {
  readonly database: string;
  readonly name: string;
  /** The lake's `s3://` address. */
  readonly lake: string;
}

export const locationOf = (lake: string, { prefix }: LakeTable) => `${lake}/${prefix}/`;

/** The prefix's table, then its views. */
export function catalogInputs(table: LakeTable, address: GlueAddress): TableInput[] {
  const relation = `${quoteName(address.database)}.${quoteName(address.name)}`;
  const views = viewsOf(table, { relation, canRead: athenaCanRead });
  const own = { [OWNER]: locationOf(address.lake, table), [REVISION]: String(table.revision) };
  const inputs = [tableInput(table, address), ...views.map((view) => viewInput(view, address))];
  return inputs.map((input) => ({ ...input, Parameters: { ...input.Parameters, ...own } }));
}

function tableInput(table: LakeTable, { name, lake }: GlueAddress): TableInput {
  const projection = `projection.${PARTITION_COLUMN}`;
  return {
    Name: name,
    TableType: 'EXTERNAL_TABLE',
    PartitionKeys: [{ Name: PARTITION_COLUMN, Type: 'date' }],
    Parameters: {
      EXTERNAL: 'TRUE',
      classification: 'parquet',
      'projection.enabled': 'true',
      [`${projection}.type`]: 'date',
      [`${projection}.format`]: 'yyyy-MM-dd',
      [`${projection}.range`]: `${table.firstDay ?? 'NOW'},NOW+${table.daysAhead + 1}DAYS`,
      [`${projection}.interval`]: '1',
      [`${projection}.interval.unit`]: 'DAYS',
      'storage.location.template': `${lake}/${partitionsOf(table.prefix)}\${${PARTITION_COLUMN}}/`,
    },
    StorageDescriptor: {
      Columns: glueColumns(fileSchema(table.columns.filter(athenaCanRead)).columns),
      Location: locationOf(lake, table),
      InputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat',
      OutputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat',
      SerdeInfo: { SerializationLibrary: 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe' },
    },
  };
}

/** In the form that Athena's own CREATE VIEW stores, which takes no query and no workgroup to write. */
function viewInput({ suffix, sql, columns }: View, { database, name }: GlueAddress): TableInput {
  const define = (originalSql: string, outputs: readonly Column[]) => {
    const types = outputs.map((each) => ({ name: each.name.toLowerCase(), type: trinoType(each.type) }));
    const view = { originalSql, catalog: 'awsdatacatalog', schema: database, columns: types };
    return Buffer.from(JSON.stringify(view));
  };
  const whole = define(sql, columns);
  // An earlier definition must not stay in address and give wrong rows.
  const definition =
    whole.length <= MAX_VIEW_BYTES ? whole : define(TOO_WIDE, [{ name: 'error', type: { kind: 'string' } }]);
  return {
    Name: name + suffix,
    TableType: 'VIRTUAL_VIEW',
    PartitionKeys: [],
    Parameters: { presto_view: 'true', comment: 'Presto View' },
    ViewOriginalText: `/* Presto View: ${definition.toString('base64')} */`,
    ViewExpandedText: '/* Presto View */',
    StorageDescriptor: { Columns: glueColumns(columns), SerdeInfo: {} },
  };
}
