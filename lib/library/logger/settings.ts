import { SetupError, throwAny } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import { columnIndex } from '../../files/infer.js';
import { matchName } from '../../mapping/names.js';
import type { Mapping } from '../../mapping/settings.js';
import { validateMapping } from '../../mapping/validate.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
import { unfilledColumns, writableColumn } from '../../sinks/sql/target/columns.js';
import type { Login } from '../../sinks/sql/transports/connect.js';

export interface LoggerSettings extends Login {
  readonly timeZone?: string;
  readonly batchSize?: number;
  readonly logMode?: boolean;
  readonly rowIndexColumn?: string;
  readonly operationColumn?: string;
  readonly dataColumns: readonly (readonly [target: string, source: string])[];
  readonly keyColumns?: readonly string[];
}

export interface LogOptions {
  /** Go on after the snapshot, logging each update. Off by default. */
  readonly updates?: boolean;
  /** `atomic`, the default, makes one transaction of the snapshot and one of each update. */
  readonly transaction?: 'atomic' | 'rowByRow';
  /** Log mode: also log a modified row's old values. On by default. */
  readonly previousValues?: boolean;
}

/** The mapping that a logger's settings amount to. Throws if the table, or the source, does not suit them. */
export function loggerMapping(
  table: Table,
  settings: LoggerSettings,
  options: LogOptions,
  source?: Schema,
): Mapping {
  const { logMode, batchSize, timeZone, dataColumns } = settings;
  const [rowIndexColumn, operationColumn] = [settings.rowIndexColumn, settings.operationColumn].map(
    (name) => name && writableColumn(table, name),
  );
  const own = [rowIndexColumn, operationColumn];
  if (operationColumn && !logMode)
    throw new SetupError('operationColumn is for log mode', 'add logMode(true)');
  const givenKey = settings.keyColumns?.map((name) => writableColumn(table, name));
  const keyColumns = logMode ? undefined : (givenKey ?? table.key);
  if (!logMode && !keyColumns?.length) {
    throw new SetupError(
      `table "${displayName(table)}" has no primary key`,
      'give keyColumns, or use logMode(true)',
    );
  }

  const columns =
    dataColumns.length > 0 ? declaredColumns(table, settings, source) : matchedColumns(table, own, source);
  if (columns)
    throwAny(
      unfilledColumns(
        table,
        keyColumns ?? [],
        (name) => columns.has(name) || own.includes(name),
        'give it a dataColumn',
      ),
    );
  const sql = {
    table: displayName(table),
    mode: logMode ? 'log' : 'replicate',
    rowIndexColumn,
    operationColumn,
    batchSize,
    transaction: options.transaction,
    logPreviousValues: options.previousValues,
  };
  return validateMapping(
    {
      name: 'SqlLogger',
      source: '*',
      columns: columns && Object.fromEntries(columns),
      keyColumns,
      timeZone,
      sql,
    },
    'SqlLogger',
  );
}

function declaredColumns(
  table: Table,
  { dataColumns }: LoggerSettings,
  source?: Schema,
): Map<string, string> {
  const columns = new Map<string, string>();
  for (const [name, from] of dataColumns) {
    const column = writableColumn(table, name);
    if (columns.has(column)) throw new SetupError(`dataColumn names "${column}" twice`, 'remove one');
    if (source) columnIndex(source.columns, from);
    columns.set(column, from);
  }
  return columns;
}

/** Undefined for a source without a schema, whose columns are matched as they come. */
function matchedColumns(table: Table, own: readonly (string | undefined)[], source?: Schema) {
  if (!source) return undefined;
  const sources = source.columns.map(({ name }) => name);
  const matched = new Map<string, string>();
  for (const { name, generated } of table.columns) {
    const from = generated || own.includes(name) ? undefined : matchName(name, sources);
    if (from !== undefined) matched.set(name, from);
  }
  if (matched.size > 0) return matched;
  throw new SetupError(
    `no column of "${displayName(table)}" has a source column's name`,
    'pair them with dataColumn',
  );
}
