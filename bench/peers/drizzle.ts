import { inArray, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/aws-data-api/pg';
import { boolean, integer, numeric, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { DONE, lastChanges, spec, statementsOf } from './changes.js';
import { client, cluster, valueNames } from './data-api.js';

const TYPES = {
  text,
  int: integer,
  decimal: numeric,
  boolean,
  timestamp: () => timestamp({ withTimezone: true }),
};
const table = pgTable('t', Object.fromEntries(spec.columns.map(([name, kind]) => [name, TYPES[kind]()])));
const db = drizzle(client, cluster);
const set = Object.fromEntries(valueNames.map((name) => [name, sql.raw(`excluded.${name}`)]));

export async function handler(event) {
  for (const { puts, deletes } of lastChanges(event)) {
    for (const rows of statementsOf(puts)) {
      const values = rows.map((row) => ({ ...row, qty: Number(row.qty), placed: new Date(row.placed) }));
      await db.insert(table).values(values).onConflictDoUpdate({ target: table.id, set });
    }
    if (deletes.length)
      await db.delete(table).where(
        inArray(
          table.id,
          deletes.map((row) => row.id),
        ),
      );
  }
  return DONE;
}
