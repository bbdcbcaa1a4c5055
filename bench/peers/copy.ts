import { finished } from 'node:stream/promises';
import pg from 'pg';
import copy from 'pg-copy-streams';
import { DONE, lastChanges, spec } from './changes.js';

const client = new pg.Client(process.env.PEER_URL);
await client.connect();
await client.query('CREATE TEMP TABLE staged (LIKE t) ON COMMIT DELETE ROWS');
const names = spec.columns.map(([name]) => name);

export async function handler(event) {
  const [{ puts, deletes }] = lastChanges(event);
  await client.query('BEGIN');
  await finished(
    client
      .query(copy.from('COPY staged FROM STDIN'))
      .end(puts.map((row) => `${names.map((name) => row[name]).join('\t')}\n`).join('')),
  );
  await client.query(
    `INSERT INTO t TABLE staged ON CONFLICT (id) DO UPDATE SET ${names.slice(1).map((name) => `${name} = excluded.${name}`)}`,
  );
  await client.query('DELETE FROM t WHERE id = ANY($1)', [deletes.map((row) => row.id)]);
  await client.query('COMMIT');
  return DONE;
}
