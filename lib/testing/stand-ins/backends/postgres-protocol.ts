import { AwsError } from '../service.js';
import type { BoundValue, FieldKind, QueryResult, ResultColumn, TextValue } from './backend.js';

const typeIds = {
  unknown: 0,
  bool: 16,
  bytea: 17,
  int8: 20,
  text: 25,
  json: 3802,
  float8: 701,
  date: 1082,
  time: 1083,
  timestamp: 1114,
  numeric: 1700,
  uuid: 2950,
} satisfies Record<BoundValue['type'], number>;

const typesByKind: [FieldKind, string[]][] = [
  ['boolean', ['bool']],
  ['long', ['int2', 'int4', 'int8']],
  ['double', ['float4', 'float8']],
  ['decimal', ['numeric']],
  ['blob', ['bytea']],
  ['temporal', ['date', 'time', 'timestamp', 'timestamptz']],
  ['string', ['text', 'varchar', 'bpchar', 'name', 'json', 'jsonb', 'uuid', 'inet', 'cidr', 'vector']],
];

export interface TextResult {
  readonly fields: readonly { name: string; dataTypeID: number }[];
  readonly rows: TextValue[][];
  readonly command?: string;
  readonly rowCount?: number | null;
}

/** `types` has the id of each value's type. Without `values`, the text may hold several statements. */
export type TextQuery = (text: string, values?: unknown[], types?: number[]) => Promise<TextResult>;

/** The types that one database's results have had, by id. */
export type TypeCache = Map<number, Omit<ResultColumn, 'name'>>;

/** Makes `Connection.run` from a driver's query, for the server and the embedded database alike. */
export function postgresRunner(query: TextQuery, types: TypeCache = new Map()) {
  async function describe(id: number) {
    const { rows } = await query(
      `SELECT t.typname, e.typname, e.typtype FROM pg_catalog.pg_type t JOIN pg_catalog.pg_type e
       ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END WHERE t.oid = ${id}`,
    );
    const [typeName, element, sort] = rows[0] as [string, string, string];
    const kind = sort === 'e' ? 'string' : typesByKind.find(([, names]) => names.includes(element))?.[0];
    const type = { typeName, kind: kind ?? 'unsupported', isArray: typeName !== element } as const;
    types.set(id, type);
    return type;
  }

  return async (text: string, parameters?: readonly BoundValue[]): Promise<QueryResult> => {
    const [values, ids] = [
      parameters?.map(({ value }) => value),
      parameters?.map(({ type }) => typeIds[type]),
    ];
    const { fields, rows, command = '', rowCount } = await query(text, values, ids).catch(rethrow);
    if (text === 'COMMIT' && command === 'ROLLBACK') {
      throw new AwsError('TransactionNotFoundException', 'The transaction was aborted by an earlier error.');
    }
    const columns: ResultColumn[] = [];
    for (const { name, dataTypeID } of fields) {
      columns.push({ name, ...(types.get(dataTypeID) ?? (await describe(dataTypeID).catch(rethrow))) });
    }
    return { columns, rows, updated: /^(INSERT|UPDATE|DELETE|MERGE)$/.test(command) ? (rowCount ?? 0) : 0 };
  };
}

/** Words a driver's error as the Data API does, which leaves PostgreSQL's Detail line out. */
export function rethrow(
  error: Error & Partial<Record<'severity' | 'code' | 'hint' | 'position', string>>,
): never {
  const { severity, message, hint, position, code } = error;
  if (!severity) throw new AwsError('DatabaseUnavailableException', message);
  const parts = [`${severity}: ${message}`, hint && `Hint: ${hint}`, position && `Position: ${position}`];
  throw new AwsError('DatabaseErrorException', [...parts, `SQLState: ${code}`].filter(Boolean).join('; '));
}
