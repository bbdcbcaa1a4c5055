import { inTransaction } from '../database.js';
import type { Definitions } from '../dialect.js';
import { quotedName } from '../fragments.js';
import { raw, sql } from '../statement.js';
import { syntax } from './syntax.js';
import { definitionOf, typeOf } from './types.js';

/**
 * A step's statement reads the claims that lost as $1, its first parameters as $3 and on, and the
 * rest from the array $2. PostgreSQL copies that whole array for each mention, so large ones go first.
 */
export const SEPARATE_PARAMETERS = 16;
const USING = `USING lost, step.rest, ${Array.from({ length: SEPARATE_PARAMETERS }, (_, index) => `first[${index + 1}]`).join(', ')}`;

// The Data API rewrites `:name` even inside $$, so these bodies hold no colon.
const ROUTINES = [
  'CREATE TYPE tailrace.step AS (claims boolean, statement text, first text[], rest text[])',

  `CREATE FUNCTION tailrace.fail(code text) RETURNS boolean LANGUAGE plpgsql AS $$
  BEGIN RAISE EXCEPTION 'tailrace gave way' USING ERRCODE = code; END $$`,

  // Each step takes a snapshot of its own, so a write sees the rows of the claims that it waited for.
  // The idle time-out frees the locks of a handler that died in a transaction.
  `CREATE FUNCTION tailrace.run(steps tailrace.step[]) RETURNS text LANGUAGE plpgsql
  SET jit = off SET lock_timeout = '20s' SET random_page_cost = 1.1 AS $$
  DECLARE step tailrace.step; first text[]; lost bigint[] = '{}'; report text = '';
  BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '15s', true);
    FOREACH step IN ARRAY steps LOOP
      first = step.first;
      IF step.claims THEN
        EXECUTE step.statement INTO lost ${USING};
        report = report || array_to_string(lost, ',') || '/';
      ELSE
        EXECUTE step.statement ${USING};
      END IF;
    END LOOP;
    RETURN report;
  END $$`,

  `CREATE FUNCTION tailrace.attempt(steps tailrace.step[]) RETURNS text LANGUAGE plpgsql AS $$
  DECLARE report text;
  BEGIN
    SET CONSTRAINTS ALL DEFERRED;
    report = tailrace.run(steps);
    SET CONSTRAINTS ALL IMMEDIATE;
    RETURN report;
  EXCEPTION WHEN OTHERS THEN RETURN '!' || SQLSTATE;
  END $$`,
];

export const definitions: Definitions = {
  exclusively: (database, work) =>
    inTransaction(database, async (session) => {
      await session.query(
        raw(`SELECT set_config('lock_timeout', '20s', true), set_config('idle_in_transaction_session_timeout', '15s', true),
          CAST(pg_advisory_xact_lock(hashtext('tailrace')) AS text)`),
      );
      return work(session);
    }),
  findBookkeeping: raw(`SELECT 1 FROM pg_tables WHERE schemaname = 'tailrace' AND tablename = 'meta'`),
  ownTypes: {
    token: () => 'text COLLATE "C"',
    text: 'text',
    json: 'jsonb',
    serial: 'bigint GENERATED ALWAYS AS IDENTITY',
  },
  async prepareBookkeeping(session) {
    // Even IF NOT EXISTS needs the right to create schemas, which a role given this one may lack.
    const found = await session.query(raw(`SELECT 1 FROM pg_namespace WHERE nspname = 'tailrace'`));
    if (!found.length) await session.query(raw('CREATE SCHEMA tailrace'));
    for (const routine of ROUTINES) await session.query(raw(routine));
  },
  // Room on each page lets an entry be updated without touching its index.
  ownTableOptions: 'WITH (fillfactor = 80)',
  columnTypes: async () => (column) => definitionOf(column.type),
  drafted({ name, type }) {
    const builtIn = { string: 'text', json: 'jsonb' }[type.kind as string];
    return { name, type: builtIn ? typeOf(builtIn, -1, null) : type, sqlType: 'text' };
  },
  widen: (column, type) => `ALTER COLUMN ${syntax.quote(column.name)} TYPE ${type}`,
  // Readers queue behind an ALTER that waits for its lock, and outside a transaction that wait has no limit.
  findAlter: (table, ours) => sql`SELECT CASE WHEN wait_event_type = 'Lock' AND starts_with(${ours}, query)
      AND query_start < clock_timestamp() - interval '1 minute' THEN CAST(pg_cancel_backend(pid) AS text) END
    FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'
      AND starts_with(query, ${`ALTER TABLE ${quotedName(syntax, table)} `})`,
  lockAtOnce: (table) => raw(`LOCK TABLE ${quotedName(syntax, table)} NOWAIT`),
};
