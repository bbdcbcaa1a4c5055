import type { LoggerSettings } from './settings.js';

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
