export type Row = Record<string, any>;
export type TableName = 'customers' | 'orders';

/** In the order of the tables' definitions. */
export const COLUMNS: Record<TableName, string[]> = {
  customers: ['id', 'email', 'region', 'note'],
  orders: ['id', 'customer_id', 'status', 'items'],
};

/** One row's change, as the source's log has it. */
export interface Change {
  readonly table: TableName;
  readonly before?: Row;
  readonly after?: Row;
  /** The LSN, or the event's offset in its binlog file. */
  readonly position: number;
  /** Its place among the rows at that position. */
  readonly row: number;
  /** In epoch milliseconds: the commit in a WAL, and the second that the statement began in a binlog. */
  readonly time: number;
}

export interface Transaction {
  readonly id: number;
  /** The binlog file. */
  readonly file?: string;
  /** Where its first record or event starts, and where its commit ends. */
  readonly start: number;
  readonly end: number;
  /** In a WAL, where the commit before it ended. */
  readonly lastCommit?: number;
  readonly time: number;
  readonly changes: Change[];
}

/** Both tables at one instant, and the end of the log then. */
export interface Snapshot {
  readonly file?: string;
  readonly position: number;
  readonly time: number;
  readonly tables: Record<TableName, Row[]>;
}

export type Step = Transaction | Snapshot;

export const isSnapshot = (step: Step): step is Snapshot => 'tables' in step;

/** What a producer reads, in order, and the tables as they then are. */
export interface Story {
  readonly steps: Step[];
  readonly end: Snapshot;
}

export interface Session {
  query(sql: string): Promise<Row[]>;
  end(): Promise<void>;
}

/** A database server whose log can be read. */
export interface Source {
  /** MariaDB leaves what a cascade changes out of its binlog, so no producer could follow one. */
  readonly logsCascades: boolean;
  connect(): Promise<Session>;
  /** The statement that loads a tab-separated file. */
  bulkLoad(table: TableName, path: string): string;
  /** The transactions that have committed since the last call. */
  readLog(): Promise<Transaction[]>;
  endOfLog(): Promise<Pick<Snapshot, 'file' | 'position'>>;
  isSomeoneWaiting(): Promise<boolean>;
  /** Whether an error is a constraint's refusal, which random statements must expect. */
  isRefusal(error: any): boolean;
  stop(): Promise<void>;
}

export const tablesDdl = (items: string, onKeyChange = '') => `
  CREATE TABLE customers (
    id int PRIMARY KEY, email varchar(40) NOT NULL UNIQUE, region varchar(2) NOT NULL, note varchar(40));
  CREATE TABLE orders (
    id int PRIMARY KEY, customer_id int NOT NULL, status varchar(40) NOT NULL, ${items}
    FOREIGN KEY (customer_id) REFERENCES customers (id) ${onKeyChange})`;
