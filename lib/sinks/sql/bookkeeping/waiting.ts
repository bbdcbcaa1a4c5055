import { SetupError } from '../../../event/errors.js';
import type { WaitingList } from '../../sink.js';
import type { Database } from '../database.js';
import { dialectOf } from '../dialects.js';
import { retrying } from '../failure.js';
import { bigint } from '../fragments.js';
import type { Statement } from '../statement.js';
import { join, raw, sql } from '../statement.js';
import { hasBookkeeping } from './tables.js';

/** As many as fit a reply of the Data API. */
const NAMES_A_CALL = 2000;

/** Each write reports whether any of these is due, so a handler learns of them without a call of its own. */
export function waitingList(database: Database): WaitingList {
  const dialect = dialectOf(database);
  const table = raw(dialect.own('waiting'));
  const query = (statement: Statement) => retrying(() => database.query(statement));
  /** A database that has never been written to lists nothing, though another's records may share its bucket. */
  const queryIfAny = (statement: Statement) =>
    query(statement).catch(async (error) => {
      if (error instanceof SetupError && !(await retrying(() => hasBookkeeping(database)))) return [];
      throw error;
    });
  return {
    async add(name, dueAt) {
      await query(
        sql`INSERT INTO ${table} (name, due_at) VALUES (${name}, ${bigint(dialect, dueAt)}) ${raw(dialect.orSkip('name'))}`,
      );
    },
    async postpone(names, dueAt) {
      await query(sql`UPDATE ${table} SET due_at = ${bigint(dialect, dueAt)} WHERE name IN (${join(names)})`);
    },
    async first(limit) {
      const names: string[] = [];
      for (let page = 0; names.length === page * NAMES_A_CALL && names.length < limit; page++) {
        const range = `LIMIT ${Math.min(NAMES_A_CALL, limit - names.length)} OFFSET ${names.length}`;
        const rows = await queryIfAny(sql`SELECT name FROM ${table} ORDER BY due_at, name ${raw(range)}`);
        for (const [name] of rows) names.push(name as string);
      }
      return names;
    },
    async remove(names) {
      if (names.length) await queryIfAny(sql`DELETE FROM ${table} WHERE name IN (${join(names)})`);
    },
  };
}
