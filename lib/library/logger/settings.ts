import { SetupError, throwAny } from '../../event/errors.js';
import type { Schema } from '../../event/schema.js';
import { columnIndex } from '../../files/infer.js';
import { matchName } from '../../mapping/names.js';
import type { Mapping } from '../../mapping/settings.js';
import { displayName, type Table } from '../../sinks/sql/table.js';
import { unfilledColumns, writableColumn } from '../../sinks/sql/target/columns.js';
import type { Login } from '../../sinks/sql/transports/connect.js';
import { libraryMapping } from '../sql/events.js';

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
  const isFilled = (name: string) => columns?.has(name) || own.includes(name);
  if (columns) throwAny(unfilledColumns(table, keyColumns ?? [], isFilled, 'give it a dataColumn'));
  const sql = {
    table: displayName(table),
    mode: logMode ? 'log' : 'replicate',
    rowIndexColumn,
    operationColumn,
    batchSize,
    transaction: options.transaction,
    logPreviousValues: options.previousValues,
  };
  return libraryMapping('SqlLogger', columns, { keyColumns, timeZone, sql });
}

function declaredColumns(table: Table, { dataColumns }: LoggerSettings, source?: Schema) {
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

/** Made by `SqlLogger.builder`. */
export class LoggerBuilder<Logger> {
  readonly #open: (settings: LoggerSettings) => Promise<Logger>;
  #settings: LoggerSettings = { dataColumns: [] };

  constructor(open: (settings: LoggerSettings) => Promise<Logger>) {
    this.#open = open;
  }

  /** The database user, if the URL has none. */
  user(user: string): this {
    return this.#set({ user });
  }

  password(password: string): this {
    return this.#set({ password });
  }

  /** {@link user}, under the name that JDBC loggers give it. */
  jdbcUser(user: string): this {
    return this.user(user);
  }

  /** {@link password}, under the name that JDBC loggers give it. */
  jdbcPassword(password: string): this {
    return this.password(password);
  }

  /** The IANA time zone for columns that store none. UTC by default. */
  calendar(timeZone: string): this {
    return this.#set({ timeZone });
  }

  /** The most rows in a statement. By default, as many as fit a request. */
  batchSize(batchSize: number): this {
    return this.#set({ batchSize });
  }

  /** Appends a row for each change, in place of keeping a replica. */
  logMode(logMode = true): this {
    return this.#set({ logMode });
  }

  /** The column for a number that stands for the source row. It may be the key. */
  rowIndexColumn(rowIndexColumn: string): this {
    return this.#set({ rowIndexColumn });
  }

  /** Log mode: the column for Added, Removed, ModifiedOld or ModifiedNew. */
  operationColumn(operationColumn: string): this {
    return this.#set({ operationColumn });
  }

  /** Logs this column. Without any, columns match by name. */
  dataColumn(target: string, source = target): this {
    return this.#set({ dataColumns: [...this.#settings.dataColumns, [target, source]] });
  }

  /** The target's columns that identify a row. Its primary key by default. */
  keyColumns(...keyColumns: string[]): this {
    return this.#set({ keyColumns });
  }

  /** Connects, and checks the options against the table. */
  build(): Promise<Logger> {
    return this.#open(this.#settings);
  }

  #set(changes: Partial<LoggerSettings>): this {
    this.#settings = { ...this.#settings, ...changes };
    return this;
  }
}
