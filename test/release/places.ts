import { fileURLToPath } from 'node:url';
import mysql from 'mysql2/promise';

export const FIXTURES = fileURLToPath(new URL('fixtures', import.meta.url));

/** The ledger knows a MySQL table by its database's name too, so the dump must go back under this one. */
export const MYSQL_DATABASE = 'released';

/** Gives its address, on the server of `url`. */
export async function emptyMysqlDatabase(url: string) {
  const connection = await mysql.createConnection({ uri: url, multipleStatements: true });
  await connection
    .query(`DROP DATABASE IF EXISTS ${MYSQL_DATABASE}; CREATE DATABASE ${MYSQL_DATABASE}`)
    .finally(() => connection.end());
  return new URL(MYSQL_DATABASE, url).href;
}
