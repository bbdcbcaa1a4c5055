import type { TableInput } from '@aws-sdk/client-glue';
import type { Column } from '../../event/schema.js';
import { athena, athenaCanRead, hiveType, storedType, trinoType } from './athena.js';
import { fileSchema } from './columns.js';
import { filesTableName, fingerprint, PARTITION_COLUMN, partitionsOf } from './layout.js';
import type { LakeTable } from './table.js';
import { quoteName, rawView, type View, viewsOf } from './views.js';

/** Parameters by which a catalog entry is known to be a prefix's own, and how new. */
export const OWNER = 'tailrace.location';
export const REVISION = 'tailrace.revision';
/** Tells apart the entries that two releases make of one revision. */
export const DIGEST = 'tailrace.digest';

// Glue takes 409,600 characters, and the definition is in base64.
const MAX_VIEW_BYTES = 307_000;
const TOO_WIDE =
  "SELECT CAST(fail('this view has too many columns for Glue; map fewer, or use tailrace views') AS varchar) AS error";

const glueColumns = (columns: readonly Column[]) =>
  columns.map(({ name, type }) => ({ Name: name.toLowerCase(), Type: hiveType(type) }));

interface GlueAddress {
  readonly database: string;
  readonly name: string;
  /** The lake's `s3://` address. */
  readonly lake: string;
}

export const locationOf = (lake: string, { prefix }: LakeTable) => `${lake}/${prefix}/`;

/** The table of the prefix's files, then the views over it. */
export function catalogInputs(table: LakeTable, address: GlueAddress): TableInput[] {
  const engine = athena(`${quoteName(address.database)}.${quoteName(filesTableName(table.prefix))}`);
  const views = [rawView(table, engine), ...viewsOf(table, engine)];
  const own = { [OWNER]: locationOf(address.lake, table), [REVISION]: String(table.revision) };
  return [tableInput(table, address), ...views.map((view) => viewInput(view, address))].map((input) => ({
    ...input,
    // Trino refuses a view that has no owner to run as.
    Owner: 'tailrace',
    Parameters: { ...input.Parameters, ...own, [DIGEST]: fingerprint(JSON.stringify(input)) },
  }));
}

function tableInput(table: LakeTable, { lake }: GlueAddress): TableInput {
  const { columns } = fileSchema(table.columns.filter(athenaCanRead));
  const projection = `projection.${PARTITION_COLUMN}`;
  return {
    Name: filesTableName(table.prefix),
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
      Columns: glueColumns(columns.map(({ name, type }) => ({ name, type: storedType(type) }))),
      // Trino fails where this is absent.
      NumberOfBuckets: 0,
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
  // An earlier definition must not stay in place and give wrong rows.
  const definition =
    whole.length <= MAX_VIEW_BYTES ? whole : define(TOO_WIDE, [{ name: 'error', type: { kind: 'string' } }]);
  return {
    Name: name + suffix,
    TableType: 'VIRTUAL_VIEW',
    PartitionKeys: [],
    Parameters: { presto_view: 'true', comment: 'Presto View' },
    ViewOriginalText: `/* Presto View: ${definition.toString('base64')} */`,
    ViewExpandedText: '/* Presto View */',
    StorageDescriptor: { Columns: glueColumns(columns), NumberOfBuckets: 0, SerdeInfo: {} },
  };
}
