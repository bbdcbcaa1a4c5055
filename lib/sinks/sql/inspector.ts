import type { Diagnosis } from '../../event/errors.js';
import type { Session } from './database.js';
import type { Table, TableName, TargetColumn } from './table.js';

/** Privileges on one object. Without a name, the object is the connection's own schema or database. */
export interface Need {
  readonly kind: 'table' | 'sequence' | 'schema' | 'database' | 'type' | 'function';
  readonly on?: TableName;
  readonly privileges: readonly string[];
}

/** What a mapping does with a table or a view. */
export interface Use {
  readonly name: TableName;
  /** Undefined when it does not exist, or there is no database to ask. */
  readonly found?: Table;
  readonly privileges: readonly string[];
  readonly creates?: 'table' | 'view';
}

export interface DatabaseUser {
  readonly user: string;
  readonly database: string;
  readonly schema: string;
}

/** An engine's answers to the questions of `plan` and `doctor`. Nothing here writes. */
export interface Inspector {
  /** With placeholders when there is no database to ask. */
  login(session: Session): Promise<DatabaseUser>;
  needsOf(session: Session, use: Use): Promise<Need[]>;
  /** `format` is the bookkeeping's, if there is any. */
  bookkeepingNeeds(session: Session, format: number | undefined): Promise<Need[]>;
  /** Those of the need's privileges that the session's user lacks. */
  lacking(session: Session, need: Need, login: DatabaseUser): Promise<string[]>;
  grantStatements(need: Need, login: DatabaseUser): string[];
  /** The first column of each index, unique or not. */
  indexedColumns(session: Session, table: Table): Promise<string[]>;
  /** Why writes to the table may not do what they say. */
  hazardOf(session: Session, table: Table): Promise<Diagnosis | undefined>;
  /** The fix, when the column's collation takes different texts for one key. */
  collationFix(column: TargetColumn): string | undefined;
}

export const READ_AND_WRITE = ['SELECT', 'INSERT', 'UPDATE', 'DELETE'];

/** Not a privilege that can be granted: PostgreSQL lets only a table's owner alter it. */
export const OWNERSHIP = 'OWNERSHIP';
