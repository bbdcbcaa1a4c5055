import mysql, { type FieldPacket, type QueryError, type ResultSetHeader } from 'mysql2/promise';
import { AwsError } from '../service.js';
import type { Backend, BoundValue, FieldKind, QueryResult, ResultColumn, TextValue } from './backend.js';

const binaryCharacterSet = 63;

const typesByCode: Readonly<Record<number, [typeName: string, FieldKind]>> = {
  1: ['TINYINT', 'long'],
  2: ['SMALLINT', 'long'],
  3: ['INT', 'long'],
  4: ['FLOAT', 'double'],
  5: ['DOUBLE', 'double'],
  7: ['TIMESTAMP', 'temporal'],
  8: ['BIGINT', 'long'],
  9: ['MEDIUMINT', 'long'],
  10: ['DATE', 'temporal'],
  11: ['TIME', 'temporal'],
  12: ['DATETIME', 'temporal'],
  13: ['YEAR', 'long'],
  16: ['BIT', 'blob'],
  245: ['JSON', 'string'],
  246: ['DECIMAL', 'decimal'],
  255: ['GEOMETRY', 'unsupported'],
};

export function mysqlBackend(url: string): Backend {
  const pool = mysql.createPool({
    uri: url,
    connectionLimit: 50,
    multipleStatements: true,
    rowsAsArray: true,
    supportBigNumbers: true,
    bigNumberStrings: true,
    dateStrings: true,
    jsonStrings: true,
  });
  // The driver throws past every handler when a pool ends during a reset.
  let resets = Promise.resolve();

  return {
    engine: 'mysql',
    database: decodeURIComponent(new URL(url).pathname.slice(1)),
    async connect() {
      const connection = await pool.getConnection().catch(rethrow);
      return {
        id: connection.threadId,
        async run(text, parameters) {
          // Some statements cannot be prepared, so only those with parameters are.
          const reply = parameters?.length
            ? connection.execute(text, parameters.map(bind))
            : connection.query(text);
          return resultOf(...(await reply.catch(rethrow)));
        },
        async cancel() {
          await pool.query(`KILL QUERY ${connection.threadId}`);
        },
        release() {
          const reset = connection.reset().then(
            () => connection.release(),
            () => connection.destroy(),
          );
          resets = resets.then(() => reset);
          return reset;
        },
      };
    },
    close: () => resets.then(() => pool.end()).catch(() => {}),
  };
}

function bind({ type, value }: BoundValue) {
  if (typeof value !== 'string') return value;
  if (type === 'int8') return mysql.TypedParameter.BIGINT(value);
  if (type === 'numeric') return mysql.TypedParameter.DECIMAL(value);
  if (type === 'float8') return Number(value);
  return type === 'bool' ? value === 'true' : value;
}

function resultOf(
  rows: unknown,
  fields: (FieldPacket | FieldPacket[] | undefined)[] | undefined,
): QueryResult {
  if (!Array.isArray(rows)) {
    const { affectedRows, insertId } = rows as ResultSetHeader;
    return { columns: [], rows: [], updated: affectedRows, insertId: Number(insertId) || undefined };
  }
  const isSeveral = !fields?.[0] || Array.isArray(fields[0]);
  if (isSeveral) {
    // A procedure's rows are followed by its status.
    const last = fields?.findLastIndex(Array.isArray) ?? -1;
    return resultOf(rows.at(last), fields?.[last] as FieldPacket[] | undefined);
  }
  return {
    columns: (fields as FieldPacket[]).map(columnOf),
    rows: rows.map((row) => row.map(cellOf)),
    updated: 0,
  };
}

function columnOf({ name, columnType = 0, characterSet }: FieldPacket): ResultColumn {
  const [typeName, kind] =
    typesByCode[columnType] ??
    (characterSet === binaryCharacterSet
      ? (['VARBINARY', 'blob'] as const)
      : (['VARCHAR', 'string'] as const));
  return { name, typeName, kind };
}

function cellOf(value: unknown): TextValue {
  if (value === null) return null;
  return Buffer.isBuffer(value) ? `\\x${value.toString('hex')}` : String(value);
}

function rethrow({ message, errno, sqlState }: QueryError): never {
  if (!sqlState) throw new AwsError('DatabaseUnavailableException', message);
  throw new AwsError('DatabaseErrorException', `${message}; Error code: ${errno}; SQLState: ${sqlState}`);
}
