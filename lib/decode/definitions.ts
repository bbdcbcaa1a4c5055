import type { Type } from '../event/schema.js';
import { isList, isStruct, type Struct } from '../event/value.js';
import type { Format, TableDefinition } from '../event/wa-event.js';
import { digitsOf, type Field, namesOf, textOf } from './fields.js';
import { splitName, tableOf } from './tables.js';

/** DMS's `create-table` record, and those that follow a change of columns. */
export function dmsDefinition(format: Format, { control }: Struct, metadata: Struct) {
  const definition = isStruct(control) ? control['table-def'] : undefined;
  if (!isStruct(definition) || !isStruct(definition.columns) || !textOf(metadata['table-name']))
    return undefined;
  const key = namesOf(definition['primary-key']);
  const types = Object.entries(definition.columns).flatMap(([name, column]) => {
    const type = isStruct(column) && dmsType(column);
    return type ? [[name, type] as const] : [];
  });
  return {
    table: tableOf(format, metadata['schema-name'], metadata['table-name'], { key }),
    columns: Object.keys(definition.columns),
    types: new Map(types),
  } satisfies TableDefinition;
}

/** Debezium's schema change, which has a `tableChanges` entry for each table that it touched. */
export function debeziumDefinition(format: Format, { tableChanges }: Struct): TableDefinition | undefined {
  const [change] = isList(tableChanges) ? tableChanges : [];
  if (!isStruct(change) || !isStruct(change.table)) return undefined;
  const [schema, name] = splitName(textOf(change.id)?.replaceAll('"', ''));
  return keyDefinition(format, schema, name, change.table.primaryKeyColumnNames);
}

/** Maxwell's `table-create` and `table-alter`. */
export function maxwellDefinition(format: Format, { def }: Struct): TableDefinition | undefined {
  return isStruct(def) ? keyDefinition(format, def.database, def.table, def['primary-key']) : undefined;
}

/** Lists no columns, since these producers may be set to leave some out of every row. */
function keyDefinition(format: Format, schema: Field, name: Field, keyNames: Field) {
  const key = namesOf(keyNames);
  return key && textOf(name) ? { table: tableOf(format, schema, name, { key }), columns: [] } : undefined;
}

const each = (names: string, type: Type) => names.split(' ').map((name) => [name, type] as const);

/** Only types whose values DMS writes in one way. The values themselves type any other column. */
const DMS_TYPES = new Map<unknown, Type>([
  // A task need not tell when a source column grows, so every integer gets room.
  ...each('INT1 INT2 INT4 INT8 INT16 INT32 INT64 UINT1 UINT2 UINT4 UINT16 UINT32', { kind: 'long' }),
  ...each('UINT8 UINT64', { kind: 'decimal', precision: 20, scale: 0 }),
  ...each('REAL4 REAL8 FLOAT DOUBLE', { kind: 'double' }),
  ...each('STRING WSTRING CLOB NCLOB', { kind: 'string' }),
  ['BOOLEAN', { kind: 'boolean' }],
  ['DATE', { kind: 'date' }],
  ['TIME', { kind: 'time' }],
  ['DATETIME', { kind: 'timestamp' }],
]);

function dmsType({ type, precision, scale }: Struct): Type | undefined {
  if (type !== 'NUMERIC') return DMS_TYPES.get(type);
  const [digits, places] = [Number(digitsOf(precision)), Number(digitsOf(scale))];
  const isWhole = digits > 0 && digits <= 38 && places <= Math.min(digits, 30);
  return isWhole ? { kind: 'decimal', precision: digits, scale: places } : { kind: 'decimal' };
}
