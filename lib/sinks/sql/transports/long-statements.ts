import { sum } from '../../../event/collections.js';
import type { Connection, Engine, Session, TextRows } from '../database.js';
import { inTransaction } from '../database.js';
import type { Statement } from '../statement.js';
import { join, raw, sql } from '../statement.js';

export const MAX_SQL_CHARACTERS = 65_536;
/** As in `:p1234`. */
const PLACEHOLDER_CHARACTERS = 6;

const isTooLong = ({ parts, values }: Statement) =>
  sum(parts, (part) => part.length) + values.length * PLACEHOLDER_CHARACTERS > MAX_SQL_CHARACTERS;

/** Each stores the text and the values in the connection's own variables, and has the database run that. */
const INDIRECTLY: Record<Engine, (transaction: Session, statement: Statement) => Promise<TextRows>> = {
  async postgres(transaction, statement) {
    const isQuery = /^\s*SELECT /.test(statement.parts[0] ?? '');
    const text = statement.text((index) => `current_setting('tailrace.p${index}')`);
    const settings = [...statement.values, isQuery ? `DECLARE tailrace CURSOR FOR ${text}` : text].map(
      (value, index) => sql`length(set_config('tailrace.p${raw(String(index))}', ${value}, true))`,
    );
    await transaction.query(sql`SELECT ${join(settings, ' + ')}`);
    await transaction.query(
      raw(`DO $$ BEGIN EXECUTE current_setting('tailrace.p${statement.values.length}'); END $$`),
    );
    if (!isQuery) return [];
    const rows = await transaction.query(raw('FETCH ALL FROM tailrace'));
    await transaction.query(raw('CLOSE tailrace'));
    return rows;
  },
  async mysql(transaction, statement) {
    const values = [...new Set(statement.values)];
    const settings = values.map((value, index) => sql`@p${raw(String(index))} = ${value}`);
    await transaction.query(sql`SET ${join([sql`@tailrace = ${statement.text(() => '?')}`, ...settings])}`);
    await transaction.query(raw('PREPARE tailrace FROM @tailrace'));
    const names = statement.values.map((value) => `@p${values.indexOf(value)}`);
    return transaction.query(raw(`EXECUTE tailrace${names.length ? ` USING ${names.join()}` : ''}`));
  },
};

/** The Data API limits a statement's text, which one that names hundreds of columns can pass. It does not limit a parameter. */
export function withLongStatements(database: Connection): Connection {
  const { engine } = database;
  return {
    engine,
    get calls() {
      return database.calls;
    },
    query: (statement) =>
      isTooLong(statement)
        ? inTransaction(database, (transaction) => INDIRECTLY[engine](transaction, statement))
        : database.query(statement),
    async begin() {
      const transaction = await database.begin();
      return {
        ...transaction,
        query: (statement) =>
          isTooLong(statement) ? INDIRECTLY[engine](transaction, statement) : transaction.query(statement),
      };
    },
    ask: (query) => database.ask(query),
    close: () => database.close(),
  };
}
