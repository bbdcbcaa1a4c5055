import { expect, it } from 'vitest';
import { queryCommand } from '../../lib/cli/query.js';
import { invoke } from '../support/cli.js';
import { freshDatabase, IS_MYSQL_ONLY } from '../support/servers.js';

it.skipIf(IS_MYSQL_ONLY)('prints exact rows from PostgreSQL, and cannot write', async () => {
  const db = await freshDatabase('postgres');
  const query = (...words: string[]) => invoke(queryCommand, ...words, '--db', db);
  const select = `SELECT 12345678901234567890.10 AS n, true AS yes, NULL AS nothing, jsonb '{"a": [1]}' AS doc, date '2024-01-02' AS day`;
  expect((await query(select, '--json')).text).toBe(
    '[\n  {"n":12345678901234567890.10,"yes":true,"nothing":null,"doc":{"a": [1]},"day":"2024-01-02"}\n]',
  );
  expect((await query('SELECT 1 AS one, NULL AS two')).text).toBe('one  two\n1    NULL\n\n1 row');
  expect((await query('SELECT 1 AS one WHERE false', '--json')).json).toEqual([]);
  await expect(query('SELECT * FROM absent')).rejects.toThrow('relation "absent" does not exist');
  await expect(query('SELECT 1 INTO made')).rejects.toThrow('read-only');
  await expect(query('SELECT 1; COMMIT; CREATE TABLE made (n int)')).rejects.toThrow('multiple commands');
});
