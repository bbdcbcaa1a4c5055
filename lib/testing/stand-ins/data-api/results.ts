import type { ExecuteStatementRequest, ResultSetOptions } from '@aws-sdk/client-rds-data';
import pg from 'pg';
import { sum } from '../../../event/collections.js';
import type { FieldKind, QueryResult, ResultColumn, TextValue } from '../backends/backend.js';
import { AwsError } from '../service.js';

const maxResultBytes = 1024 * 1024;
const maxRowBytes = 64 * 1024;

const textArrayId: number = 1009;
const parseArray: (text: string) => (TextValue | TextValue[])[] = pg.types.getTypeParser(textArrayId);

type FieldType = 'boolean' | 'long' | 'double' | 'string' | 'blob';

/** The body of an `ExecuteStatement` response. */
export function responseOf(result: QueryResult, request: ExecuteStatementRequest): object {
  const { columns, rows, updated: numberOfRecordsUpdated } = result;
  if (columns.length === 0) return { numberOfRecordsUpdated, generatedFields: generatedFieldsOf(result) };
  checkResult(result);
  const types = columns.map(({ kind }) => fieldTypeOf(kind, request.resultSetOptions));
  const fieldsOf = <T>(
    row: readonly TextValue[],
    field: (cell: TextValue, column: ResultColumn, type: FieldType) => T,
  ) => columns.map((column, index) => field(row[index] ?? null, column, types[index] ?? 'string'));

  if (request.formatRecordsAs === 'JSON') {
    const objects = rows.map((row) => `{${fieldsOf(row, jsonMemberOf).join(',')}}`);
    return { numberOfRecordsUpdated, formattedRecords: `[${objects.join(',')}]` };
  }
  return {
    numberOfRecordsUpdated,
    records: rows.map((row) => fieldsOf(row, fieldOf)),
    columnMetadata: request.includeResultMetadata
      ? columns.map(({ name, typeName }) => ({ name, label: name, typeName }))
      : undefined,
  };
}

export function generatedFieldsOf({ insertId }: QueryResult): object[] {
  return insertId ? [{ longValue: insertId }] : [];
}

function checkResult({ columns, rows }: QueryResult): void {
  const refused = columns.find(({ kind }) => kind === 'unsupported');
  if (refused)
    throw unsupported(`The result contains the unsupported data type ${refused.typeName.toUpperCase()}.`);
  const bytesOf = (cell: TextValue, index: number) =>
    Buffer.byteLength(cell ?? '') / (columns[index]?.kind === 'blob' ? 2 : 1);
  const sizes = rows.map((row) => sum(row.entries(), ([index, cell]) => bytesOf(cell, index)));
  if (sum(sizes, (size) => size) > maxResultBytes) {
    throw unsupported('The result exceeds the size limit 1 MB.');
  }
  if (sizes.some((size) => size > maxRowBytes))
    throw unsupported('A row of the result exceeds the size limit 64 KB.');
}

function fieldTypeOf(kind: FieldKind, options: ResultSetOptions = {}): FieldType {
  if (kind === 'long') return options.longReturnType === 'STRING' ? 'string' : 'long';
  if (kind === 'decimal') return options.decimalReturnType === 'DOUBLE_OR_LONG' ? 'double' : 'string';
  return kind === 'temporal' || kind === 'unsupported' ? 'string' : kind;
}

function fieldOf(cell: TextValue, column: ResultColumn, type: FieldType): object {
  if (cell === null) return { isNull: true };
  const value = contentOf(cell, column, type);
  if (column.isArray) return { arrayValue: { [`${type === 'blob' ? 'string' : type}Values`]: value } };
  return column.kind === 'decimal' && Number.isInteger(value)
    ? { longValue: value }
    : { [`${type}Value`]: value };
}

function jsonMemberOf(cell: TextValue, column: ResultColumn, type: FieldType): string {
  const isJsonAlready = cell === null || (type === 'long' && !column.isArray);
  return `${JSON.stringify(column.name)}:${isJsonAlready ? cell : JSON.stringify(contentOf(cell, column, type))}`;
}

function contentOf(text: string, { kind, isArray }: ResultColumn, type: FieldType): unknown {
  if (!isArray) return scalarOf(text, kind, type);
  return parseArray(text).map((element) => {
    if (Array.isArray(element)) throw unsupported('The result contains a multidimensional array.');
    return element === null ? null : scalarOf(element, kind, type);
  });
}

function scalarOf(text: string, kind: FieldKind, type: FieldType): string | number | boolean {
  if (kind === 'temporal') {
    if (text.endsWith('infinity')) throw new AwsError('InternalFailure');
    return text.replace(/\+00$/, '');
  }
  if (type === 'boolean') return text === 't';
  if (type === 'blob') return Buffer.from(text.slice(2), 'hex').toString('base64');
  return type !== 'string' && Number.isFinite(Number(text)) ? Number(text) : text;
}

function unsupported(message: string): AwsError {
  return new AwsError('UnsupportedResultException', message);
}
