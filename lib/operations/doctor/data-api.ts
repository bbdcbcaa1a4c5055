import { type Diagnosis, TailraceError } from '../../event/errors.js';
import { type Database, DatabaseFailure, type Engine, inTransaction } from '../../sinks/sql/database.js';
import { dialectOf } from '../../sinks/sql/dialects.js';
import { meaningOf, retrying } from '../../sinks/sql/failure.js';
import { RAISED } from '../../sinks/sql/mysql/statements.js';
import { readPage } from '../../sinks/sql/read/page.js';
import { join, raw, type Statement, sql } from '../../sinks/sql/statement.js';
import { MAX_SQL_CHARACTERS } from '../../sinks/sql/transports/long-statements.js';
import { MAX_ROW_BYTES } from '../../sinks/sql/write/plan.js';
import type { Finding, Findings } from './finding.js';

/** Something that the handlers rely on, and that AWS does not document. */
interface Assumption extends Required<Diagnosis> {
  readonly level?: Finding['level'];
  readonly engine?: Engine;
  /** Names no table, so it needs no grant and leaves nothing behind. */
  holds(database: Database): Promise<boolean>;
}

/** The largest row, with room for its statement's text. */
const LARGEST_REQUEST = MAX_ROW_BYTES + 100_000;
/** A request holds up to 500 statements, with about a dozen each. */
const MOST_PARAMETERS = 6000;
const WIDE_TEXT = 'é日😀';

const ASSUMPTIONS: readonly Assumption[] = [
  {
    engine: 'mysql',
    problem: 'savepoints do not work, so a row that the database refuses would hold its batch',
    remedy: 'drop the constraints and triggers that can refuse a row, or use Aurora PostgreSQL',
    holds: (database) =>
      inTransaction(
        database,
        async (transaction) => {
          await transaction.query(raw('SAVEPOINT attempt'));
          await codesOf(transaction.query(TWO_ROWS));
          await transaction.query(raw('ROLLBACK TO SAVEPOINT attempt'));
          return true;
        },
        () => false,
      ),
  },
  {
    problem: 'a request of 4 MB does not arrive whole, so a large row or batch would be held',
    remedy:
      "exclude the largest columns and lower the batch size; on MySQL, check the cluster's max_allowed_packet",
    holds: (database) =>
      gives(
        database,
        sql`SELECT CHAR_LENGTH(r.c0) FROM ${dialectOf(database).rows([['x'.repeat(LARGEST_REQUEST)]])}`,
        String(LARGEST_REQUEST),
      ),
  },
  {
    problem: `a statement cannot have ${MOST_PARAMETERS} parameters, so a batch for many wide tables would be held`,
    remedy: 'lower the batch size, or map fewer columns',
    engine: 'postgres',
    holds: (database) =>
      gives(
        database,
        sql`SELECT cardinality(ARRAY[${join(Array(MOST_PARAMETERS).fill('x'), ',')}])`,
        String(MOST_PARAMETERS),
      ),
  },
  {
    level: 'warning',
    problem:
      'a statement cannot travel as a parameter, so a table of several hundred columns would hold its batches',
    remedy: 'map fewer columns',
    holds: (database) =>
      gives(database, sql`SELECT CHAR_LENGTH(${'x'})${raw(' '.repeat(MAX_SQL_CHARACTERS))}`, '1'),
  },
  {
    problem: 'text beyond ASCII, such as an emoji, does not arrive and come back unchanged',
    remedy:
      "on MySQL, set the cluster's character_set_* parameters to utf8mb4; on PostgreSQL, use a UTF8 database",
    async holds(database) {
      const dialect = dialectOf(database);
      const document = raw(dialect.jsonArray(['r.c0', 'CONCAT(CHAR_LENGTH(r.c0))']));
      const query = sql`SELECT r.n, ${document} AS doc FROM ${dialect.rows([[WIDE_TEXT]])}`;
      const { rows } = await readPage(database, dialect, query);
      return rows[0]?.cells.join() === `${WIDE_TEXT},${[...WIDE_TEXT].length}`;
    },
  },
  {
    engine: 'mysql',
    problem: "a statement's hints are lost, so times and misfits depend on the cluster's settings",
    remedy: "set the cluster's time_zone to UTC, and its sql_mode to STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO",
    holds: (database) =>
      gives(
        database,
        raw(`${dialectOf(database).pinned('SELECT')} @@time_zone IN ('+00:00', 'UTC')
          AND @@sql_mode LIKE '%STRICT_ALL_TABLES%' AND @@sql_mode LIKE '%NO_AUTO_VALUE_ON_ZERO%'`),
        '1',
      ),
  },
  {
    problem: 'its errors cannot be told apart, so a bad row or a contested key would hold its batch',
    remedy:
      "on MySQL, set the cluster's lc_messages to en_US; otherwise write by the database's URL, with tailrace run",
    async holds(database) {
      const codes = await codesOf(database.query(TWO_ROWS));
      return database.engine === 'mysql' ? codes?.errorNumber === RAISED : codes?.sqlState === '21000';
    },
  },
  {
    engine: 'mysql',
    level: 'warning',
    problem:
      "its errors carry no code, so only common ones are known, and a trigger's refusal would hold its batch",
    remedy: "let constraints refuse rows, and not triggers, and keep the cluster's lc_messages English",
    holds: async (database) =>
      (await codesOf(database.query(raw('SELECT no_such_column'))))?.errorNumber === 1054,
  },
];

/** Fails on both engines, and on MySQL just as the guard's own statements do. */
const TWO_ROWS = raw('SELECT (SELECT 1 UNION ALL SELECT 2)');

/** Tries each assumption on the cluster itself. */
export async function checkDataApi(findings: Findings, database: Database): Promise<void> {
  for (const { engine = database.engine, level = 'error', problem, remedy, holds } of ASSUMPTIONS) {
    if (engine !== database.engine) continue;
    const outcome = await retrying(() => holds(database)).catch((error) => {
      if (error instanceof TailraceError) return error;
      throw error;
    });
    if (outcome === true) continue;
    // The message ends with the failure's codes.
    const codes = outcome ? (/ \([^(]*\)$/.exec(outcome.message)?.[0] ?? '') : '';
    findings.add(level, 'Data API', problem + codes, remedy);
  }
}

async function gives(database: Database, statement: Statement, expected: string): Promise<boolean> {
  const [[cell] = []] = await database.query(statement);
  return cell === expected;
}

/** The codes of a statement that is meant to fail. An outage is no answer, and is thrown. */
async function codesOf(call: Promise<unknown>) {
  try {
    return void (await call);
  } catch (error) {
    if (error instanceof DatabaseFailure && !['outage', 'resuming'].includes(meaningOf(error) ?? ''))
      return error.codes;
    throw error;
  }
}
