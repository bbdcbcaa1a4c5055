import type { Engine } from '../../../sinks/sql/database.js';

/** A bound value, with its type under PostgreSQL's name. An untyped null is `unknown`. */
export interface BoundValue {
  readonly type: 'unknown' | 'text' | 'int8' | 'float8' | 'bool' | 'bytea' | HintedType;
  readonly value: string | Buffer | null;
}

export type HintedType = 'date' | 'time' | 'timestamp' | 'numeric' | 'json' | 'uuid';

/** How the Data API returns a type. It has no way to return an `unsupported` one. */
export type FieldKind =
  'boolean' | 'long' | 'double' | 'decimal' | 'string' | 'temporal' | 'blob' | 'unsupported';

export interface ResultColumn {
  readonly name: string;
  readonly typeName: string;
  /** For an array, that of its elements. */
  readonly kind: FieldKind;
  readonly isArray?: boolean;
}

/** The database's own text, except that booleans are `t` or `f` and blobs are `\x` and hex. */
export type TextValue = string | null;

export interface QueryResult {
  readonly columns: readonly ResultColumn[];
  readonly rows: readonly (readonly TextValue[])[];
  readonly updated: number;
  /** MySQL's first generated key. */
  readonly insertId?: number;
}

/** Failures are `AwsError`s that carry the database's text as the Data API words it. */
export interface Connection {
  readonly id: number;
  /** Without `parameters`, the text may hold several statements, and the last one's result is given. */
  run(text: string, parameters?: readonly BoundValue[]): Promise<QueryResult>;
  /** Stops the statement that is running, if it can. */
  cancel(): Promise<void>;
  /** Rolls back, forgets the session's state, and frees the connection. Never fails. */
  release(): Promise<void>;
}

export interface Backend {
  readonly engine: Engine;
  readonly database: string;
  connect(): Promise<Connection>;
  close(): Promise<void>;
}
