import { SetupError } from '../../event/errors.js';
import type { Column, Type } from '../../event/schema.js';
import type { Session } from './database.js';
import { dialectOf } from './dialects.js';
import { quotedName } from './fragments.js';
import { sql } from './statement.js';
import type { Table, TableName, TargetColumn } from './table.js';

/** What a table lacks. Nothing is ever dropped or narrowed. */
export interface Growth {
  readonly added: readonly Column[];
  readonly widened: readonly { readonly column: TargetColumn; readonly type: Type }[];
}

export async function createStatements(
  session: Session,
  table: TableName,
  columns: readonly Column[],
  key: readonly string[],
): Promise<string[]> {
  const dialect = dialectOf(session);
  const problem = dialect.nameProblem(table.name) ?? dialect.nameProblem(table.schema ?? table.name);
  if (problem) throw new SetupError(`cannot create the table "${table.name}": ${problem}`, 'set sql.table');
  const typeOf = await dialect.columnTypes(session, key);
  const lines = columns.map((column) => `${dialect.quote(column.name)} ${typeOf(column)}`);
  if (key.length) lines.push(`PRIMARY KEY (${key.map(dialect.quote).join(', ')})`);
  const create = `CREATE TABLE ${quotedName(dialect, table)} (\n  ${lines.join(',\n  ')}\n)`;
  if (table.schema === undefined) return [create];
  const schemas = await session.query(
    sql`SELECT 1 FROM information_schema.schemata WHERE schema_name = ${table.schema}`,
  );
  return schemas.length ? [create] : [`CREATE SCHEMA ${dialect.quote(table.schema)}`, create];
}

export async function alterStatement(
  session: Session,
  table: Table,
  { added, widened }: Growth,
): Promise<string> {
  const dialect = dialectOf(session);
  const typeOf = await dialect.columnTypes(session, []);
  const clauses = [
    ...added.map((column) => `ADD COLUMN ${dialect.quote(column.name)} ${typeOf(column)}`),
    ...widened.map(({ column, type }) => dialect.widen(column, typeOf({ name: column.name, type }))),
  ];
  return `ALTER TABLE ${quotedName(dialect, table)} ${clauses.join(', ')}`;
}

/** The most digits that both engines' decimals hold, in all and after the point. */
const [MAX_PRECISION, MAX_SCALE] = [65, 30];

/** The narrowest type that holds every value of both, if `held` does not already. */
export function widerType(held: Type, wanted: Type): Type | undefined {
  if (held.kind === 'float' && wanted.kind === 'double') return wanted;
  if (held.kind === 'int' && wanted.kind === 'long') return wanted;
  const [has, needs] = [digitsOf(held), digitsOf(wanted)];
  if (!has || !needs || (has.whole >= needs.whole && has.scale >= needs.scale)) return undefined;
  if (held.kind !== 'decimal' && wanted.kind !== 'decimal') return undefined;
  const scale = Math.max(has.scale, needs.scale);
  const precision = Math.max(has.whole, needs.whole) + scale;
  return precision <= MAX_PRECISION && scale <= MAX_SCALE ? { kind: 'decimal', precision, scale } : undefined;
}

function digitsOf(type: Type): { whole: number; scale: number } | undefined {
  if (type.kind === 'int') return { whole: 10, scale: 0 };
  if (type.kind === 'long') return { whole: String(type.max ?? 2n ** 63n).length, scale: 0 };
  if (type.kind !== 'decimal' || !type.precision) return undefined;
  return { whole: type.precision - (type.scale ?? 0), scale: type.scale ?? 0 };
}
