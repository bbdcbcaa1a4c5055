import type { Mark } from '../../event/order.js';
import type { Column, Schema } from '../../event/schema.js';

export interface TableName {
  readonly schema?: string;
  readonly name: string;
}

export interface TargetColumn extends Column {
  /** The type that text is cast to. It has no length, so that the cast cannot cut. */
  readonly sqlType: string;
  /** MySQL's collation, or on PostgreSQL the name of one that makes different texts equal. */
  readonly collation?: string;
  /** `char(n)` or `binary(n)`: the database pads its values. */
  readonly padded?: boolean;
  /** SQL for its default, where that can stand in a statement of ours. */
  readonly defaultSql?: string;
  /** The source column that it was made for, where `naming` has given it another name. */
  readonly source?: string;
  /** Tailrace fills it, with no value of the source's. */
  readonly isOwn?: boolean;
  /** An identity that is always generated: it can be inserted, but never updated. */
  readonly isFixed?: boolean;
  /** Its cells hold a source row's digest, which the database turns into that row's number. */
  readonly isRowIndex?: boolean;
}

export interface ForeignKey {
  readonly name: string;
  /** Its check can be put off until a transaction's end. */
  readonly isDeferrable?: boolean;
  readonly columns: readonly string[];
  readonly parent: Required<TableName>;
  readonly parentColumns: readonly string[];
  /** Deleting the parent changes this table's rows. */
  readonly cascades: boolean;
  /** So does changing the parent's key. */
  readonly followsKey: boolean;
}

/** What a query needs to tell which rows a table would refuse. The SQL names columns without their table. */
export interface RowRules {
  /** The name and SQL of each generated column, in the table's order. */
  readonly generated: readonly (readonly [name: string, sql: string])[];
  readonly checks: readonly string[];
  /** For each unique index, the SQL of its parts. */
  readonly uniques: readonly (readonly string[])[];
  /** The foreign keys that stop a delete, each with the table that has it. */
  readonly referrers: readonly (ForeignKey & { readonly child: Required<TableName> })[];
}

/** A table as its database's catalogue describes it. */
export interface Table extends Schema, Required<TableName> {
  readonly columns: readonly TargetColumn[];
  /** The columns of each unique index, the primary key's included. */
  readonly uniques: readonly (readonly string[])[];
  readonly foreignKeys: readonly ForeignKey[];
  /** On MySQL, unless a trigger may change a row before they judge it. */
  readonly rules?: RowRules;
  /** Some foreign key points at this table. */
  readonly referenced: boolean;
  /** One of those follows a change of its key. */
  readonly cascadesKey?: boolean;
  /** How far a delete reaches: 1 for its children, and 2 for theirs or further. */
  readonly deleteDepth?: number;
  /** Or children by inheritance, which its key does not reach. Either way, a write may not do just what it says. */
  readonly hasTriggers: boolean;
  /** Changes when the table's definition does. */
  readonly fingerprint: string;
  /** Stays when the table is renamed; see `Catalogue.identityIsUnique`. */
  readonly identity?: string;
}

export const TAG_LENGTH = 8;

/** A table that we write, with what the bookkeeping knows of it. */
export interface Target extends Table {
  /** Begins each of the table's ledger keys. */
  readonly tag: string;
  /** Columns that a source has filled by name. Once filled, a column that a row lacks is null. */
  readonly filled: ReadonlySet<string>;
  /** Those of `filled` that the bookkeeping does not hold yet. */
  readonly newlyFilled: readonly string[];
  readonly truncate?: Mark;
  /** How often erasures had been added to the bookkeeping. */
  readonly erasureCount?: number;
  /** When the bookkeeping left format 1, in epoch seconds, if that had written to the table. */
  readonly upgradedAt?: number;
  /** Where format 1's entries are: in the ledger itself until the upgrade, and then beside it until they have moved. */
  readonly formerLedger?: 'ledger' | 'ledger_1';
}

export function displayName({ schema, name }: TableName): string {
  return schema ? `${schema}.${name}` : name;
}

export function refersToItself(table: Table): boolean {
  return table.foreignKeys.some(({ parent }) => displayName(parent) === displayName(table));
}

export function parseTableName(text: string): TableName {
  const dot = text.indexOf('.');
  return dot < 0 ? { name: text } : { schema: text.slice(0, dot), name: text.slice(dot + 1) };
}

export function withFilled(target: Target, columns: Iterable<string>): Target {
  const more = [...columns].filter((name) => !target.filled.has(name));
  if (!more.length) return target;
  return {
    ...target,
    filled: new Set([...target.filled, ...more]),
    newlyFilled: [...target.newlyFilled, ...more],
  };
}

/** The target once a write has recorded its newly filled columns. */
export function asRecorded(target: Target): Target {
  return target.newlyFilled.length ? { ...target, newlyFilled: [] } : target;
}
