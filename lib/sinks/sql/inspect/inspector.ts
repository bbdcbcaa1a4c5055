import type { Column } from '../../../event/schema.js';
import type { Engine, Session } from '../database.js';
import { mysql } from '../mysql/inspector.js';
import { postgres } from '../postgres/inspector.js';
import type { Table, TableName, TargetColumn } from '../table.js';

/** Privileges on one object. Without a name, the object is the connection's own schema or database. */
export interface Need {
  readonly kind: 'table' | 'sequence' | 'schema' | 'database';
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
  bookkeepingNeeds(session: Session, exists: boolean): Promise<Need[]>;
  /** Those of the need's privileges that the session's user lacks. */
  lacking(session: Session, need: Need, login: DatabaseUser): Promise<string[]>;
  grantStatements(need: Need, login: DatabaseUser): string[];
  /** The first column of each index, unique or not. */
  indexedColumns(session: Session, table: Table): Promise<string[]>;
  /** Why writes to the table may not do what they say, with the fix. */
  hazardOf(session: Session, table: Table): Promise<string | undefined>;
  /** The fix, when the column's collation takes different texts for one key. */
  collationFix(column: TargetColumn): string | undefined;
  /** A column as it would be described once `create` had added it. */
  drafted(column: Column): TargetColumn;
}

const inspectors: Record<Engine, Inspector> = { postgres, mysql };

export function inspectorOf({ engine }: { readonly engine: Engine }): Inspector {
  return inspectors[engine];
}
