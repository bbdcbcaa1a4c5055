import { sum } from '../../event/collections.js';
import type { Column } from '../../event/schema.js';
import type { Value } from '../../event/value.js';
import type { Cells } from '../state/change.js';
import type { Database, DatabaseFailure, Session } from './database.js';
import type { Statement } from './statement.js';
import type { Table, TableName, Target, TargetColumn } from './table.js';
import type { TableLayout } from './write/edit.js';
import type { WriteRequest } from './write/plan.js';

export type TextColumn = readonly (string | null)[];

export type OwnTable = 'meta' | 'targets' | 'filled' | 'ledger' | 'logged' | 'row_indexes' | 'waiting';

export interface WriteReply {
  /** Changes whose rows were written. */
  readonly applied: number;
  /** Some waiting records are due for another try. */
  readonly waitingDue: boolean;
}

export function combined(replies: readonly WriteReply[]): WriteReply {
  return {
    applied: sum(replies, (reply) => reply.applied),
    waitingDue: replies.some((reply) => reply.waitingDue),
  };
}

export async function inTurn<T>(
  items: readonly T[],
  write: (item: T) => Promise<WriteReply>,
): Promise<WriteReply> {
  const replies: WriteReply[] = [];
  for (const item of items) replies.push(await write(item));
  return combined(replies);
}

/** Our own SQLSTATEs. */
export const CONTESTED = 'TR001';
export const OUTDATED = 'TR002';

/** How an engine spells things. Whatever is not about syntax lives outside the dialects. */
export interface Syntax {
  quote(name: string): string;
  /** Why the engine cannot hold this name as it is, if it cannot. */
  nameProblem(name: string): string | undefined;
  own(table: OwnTable | 'ledger_1'): string;
  /** Columns of equal length, as a table `r` with the text columns `c0`, `c1`… and the ordinal `n`. */
  rows(columns: readonly TextColumn[]): Statement;
  /** Joins `rows` to a table, looking each row up. */
  readonly lookupJoin: string;
  /** For after `lookupJoin`: the table as `t`, where an index finds the one row that meets `match`. */
  indexed(table: string, match: string, columns?: string): string;
  /** SQL that joins a group's texts with line breaks, where the engine would not cut that short. */
  readonly lines?: (text: string) => string;
  /** Ends a read that must see the latest committed rows in a transaction. */
  readonly latest: string;
  /** Goes in place of a statement's first word, to pin the settings that its result depends on. */
  pinned(verb: 'SELECT' | 'INSERT' | 'UPDATE' | 'DELETE'): string;
  /** Ends an insert that passes over the keys that exist; `column` is any of its table's. */
  orSkip(column: string): string;
  readonly bigint: string;
  /** Neither text is null. */
  concat(first: Statement, second: Statement): Statement;
  /** Begins a statement that deletes rows, as `t`. */
  deleteFrom(table: string): string;
  /** SQL that reads a text as one of the `ownTypes`, or gives a stored value as such a text. */
  fromHex(text: Statement): Statement;
  toHex(bytes: string): string;
  keyFromHex(text: Statement): Statement;
  keyToHex(packedKey: string): string;
  asJson(text: Statement): Statement;
  /** SQL that reads a cell's text as the column's type. */
  cast(column: TargetColumn, text: string): string;
  /** SQL that compares by the column's own collation. */
  equals(column: TargetColumn, stored: string, value: string): string;
  /** SQL that is true when a key column holds just this value, whatever its collation. */
  matches(column: TargetColumn, stored: string, value: string): string;
  /** SQL that gives a stored value as text for `valueOf`. */
  textOf(column: TargetColumn, stored: string): string;
  /** SQL for the text of a JSON array of these texts. */
  jsonArray(texts: readonly string[]): string;
  /** SQL that hands a text to the client with every character intact. */
  result(text: string): string;
  valueOf(column: TargetColumn, text: string): Value;
  /** Encodes coerced values for `cast`. May throw `BadRecord`. */
  encoder(column: TargetColumn): (value: Exclude<Value, null>) => string;
}

export interface Catalogue {
  /** No two tables ever have one identity. Otherwise it tells only that their keys are the same. */
  readonly identityIsUnique: boolean;
  /** SQL for the part of a table's name that changes when its database is copied under another. */
  readonly home: string;
  /** Gives the database's time, in epoch microseconds. */
  readonly now: Statement;
  /** Gives about how many rows a table has, from statistics, since counting would read them all. */
  estimatedRows(table: Table): Statement;
  /** For after IN: the schemas in which a name that has none is looked for. */
  readonly defaultSchemas: Statement;
  /** The tables that have this name, in any case. */
  candidates(session: Session, name: TableName): Promise<Table[]>;
  /** SQL for a table's present fingerprint. */
  fingerprint(table: Required<TableName>): Statement;
}

export interface Definitions {
  /** Runs `work` while no other Tailrace process changes a schema. */
  exclusively<T>(database: Database, work: (session: Session) => Promise<T>): Promise<T>;
  /** Gives a row when the bookkeeping's `meta` table exists. */
  readonly findBookkeeping: Statement;
  /** Types for the bookkeeping's columns. `token` compares by bytes. */
  readonly ownTypes: {
    token(length: number): string;
    text: string;
    json: string;
    serial: string;
    bytes: string;
    packedKey: string;
  };
  /** Makes or renews what the bookkeeping needs besides its tables. */
  prepareBookkeeping(session: Session): Promise<void>;
  readonly ownTableOptions: string;
  /** Column definitions for a table with this key. */
  columnTypes(session: Session, key: readonly string[]): Promise<(column: Column) => string>;
  /** A column as it would be described once `create` had added it. */
  drafted(column: Column): TargetColumn;
  /** The clause of ALTER TABLE that widens a column, if that can be done without losing its other traits. */
  widen(column: TargetColumn, type: string): string | undefined;
  /** Gives a row while this user runs an ALTER of the table. `ours` may be cancelled if it only waits for a lock. */
  findAlter(table: Table, ours: string): Statement;
  /** Locks a table against everyone, or fails without making anyone wait. */
  lockAtOnce?(table: Table): Statement;
}

export interface Trial {
  readonly requests: readonly WriteRequest[];
  /** Once a trial has passed, the later ones of its lane are not tried. */
  readonly lane: number;
}

export type TrialReply = WriteReply | DatabaseFailure | undefined;

/** A row that is to be written or, without `cells`, deleted. */
export interface Candidate {
  readonly cells?: Cells;
  /** Holds the key under which the table may have it now. */
  readonly storedAs: Cells;
}

export interface Finding {
  readonly failsCheck?: boolean;
  /** It would be a new row, and lacks a required column. */
  readonly isIncomplete?: boolean;
  readonly hasChildren?: boolean;
  /** The foreign keys whose parent is missing, by their place among the table's. */
  readonly orphaned: readonly number[];
  /** Likewise, the unique indexes in which another row holds its value. */
  readonly held: readonly number[];
  /** Names for its unique values. Rows that want the same value give it the same name. */
  readonly values: readonly string[];
}

export interface Guard {
  /** One request is atomic by itself, so it needs no transaction, and one call can try many. */
  readonly atomicRequests: boolean;
  /** Fails with `CONTESTED` when a claim needs its ledger entry, and `OUTDATED` when a check fails. */
  apply(session: Session, request: WriteRequest): Promise<WriteReply>;
  /**
   * Applies each trial whole or not at all, in order, and leaves the transaction usable. It always tries
   * the first, and gives no reply for those that it has had no room or time for.
   */
  attempt(transaction: Session, trials: readonly Trial[], deadline: number): Promise<TrialReply[]>;
  /** For an engine that tries one at a time: what it can tell of each row without trying it. */
  judge?(
    transaction: Session,
    layout: TableLayout,
    rows: readonly Candidate[],
  ): Promise<(Finding | undefined)[]>;
  /** Locks these ledger keys, given in order, adding blank entries for those that have none. */
  lock(transaction: Session, keys: readonly string[]): Promise<void>;
  /** Returns once every transaction that had already checked this target has ended. */
  awaitWriters(database: Database, target: Target): Promise<void>;
}

export interface Listing {
  /**
   * Gives the schema and name of each table in a schema, by default the connection's own, once for each table
   * there that it refers to, which comes third. Views and partitions hold no rows of their own, and are left out.
   */
  schemaTables(schema: string | undefined): Statement;
}

export type Dialect = Syntax & Catalogue & Listing & Definitions & Guard;
