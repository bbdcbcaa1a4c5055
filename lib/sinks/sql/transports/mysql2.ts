import mysql from 'mysql2/promise';
import type { Value } from '../../../event/value.js';
import type { Connection } from '../database.js';
import { databaseOver, exactNumber } from './driver.js';

export function mysqlDatabase(url: string): Connection {
  const pool = mysql.createPool({
    uri: url,
    charset: 'utf8mb4',
    rowsAsArray: true,
    supportBigNumbers: true,
    jsonStrings: true,
    maxPreparedStatements: 100,
  });
  return databaseOver<mysql.PoolConnection>({
    engine: 'mysql',
    isDirect: true,
    async query(statement, connection) {
      const text = statement.text(() => '?');
      const session = connection ?? pool;
      const [rows] = await (statement.values.length
        ? session.execute(text, [...statement.values])
        : session.query(text));
      return Array.isArray(rows) ? (rows as unknown[][]) : [];
    },
    async ask(sql, connection) {
      const [rows, fields = []] = await connection.query({ sql, typeCast: exactly });
      return {
        columns: fields.map(({ name }) => name),
        rows: Array.isArray(rows) ? (rows as Value[][]) : [],
      };
    },
    async begin() {
      const connection = await pool.getConnection();
      await connection.beginTransaction();
      return connection;
    },
    end: (connection, how) => connection.query(how).finally(() => connection.release()),
    close: () => pool.end(),
    codesOf: ({ sqlState, errno, code }) =>
      sqlState
        ? { sqlState: String(sqlState), errorNumber: Number(errno) }
        : { exception: String(code ?? 'ECONNRESET') },
  });
}

/** Keeps the digits and the times that the driver would turn into doubles and dates. */
const exactly: mysql.TypeCast = (field, next) => {
  const isNumber = /DECIMAL|LONGLONG|FLOAT/.test(field.type);
  if (field.type === 'GEOMETRY') return field.buffer();
  if (!isNumber && !/DATE|TIME/.test(field.type)) return next();
  const text = field.string();
  return isNumber && text !== null ? exactNumber(text) : text;
};
