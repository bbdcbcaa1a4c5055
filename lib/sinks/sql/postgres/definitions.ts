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
  'DROP TYPE IF EXISTS tailrace.step CASCADE',
  'CREATE TYPE tailrace.step AS (claims boolean, statement text, first text[], rest text[], shortcut text[], shortcut_rows int)',

  `CREATE OR REPLACE FUNCTION tailrace.fail(code text) RETURNS boolean LANGUAGE plpgsql AS $$
  BEGIN RAISE EXCEPTION 'tailrace gave way' USING ERRCODE = code; END $$`,

  // A shortcut looks each key up, and takes its locks in no set order, so it gives way at once to whoever holds one.
  `CREATE OR REPLACE FUNCTION tailrace.takes_shortcut(step tailrace.step, first text[], lost bigint[]) RETURNS boolean
  LANGUAGE plpgsql SET lock_timeout = '10ms' SET enable_hashjoin = off SET enable_mergejoin = off SET enable_seqscan = off AS $$
  DECLARE statement text; written int; total int = 0;
  BEGIN
    FOREACH statement IN ARRAY step.shortcut LOOP
      EXECUTE statement ${USING};
      GET DIAGNOSTICS written = ROW_COUNT;
      total = total + written;
      IF total >= step.shortcut_rows THEN RETURN true; END IF;
    END LOOP;
    RAISE integrity_constraint_violation;
  EXCEPTION WHEN integrity_constraint_violation OR lock_not_available THEN RETURN false;
  END $$`,

  // Each step takes a snapshot of its own, so a write sees the rows of the claims that it waited for.
  // The idle time-out frees the locks of a handler that died in a transaction.
  `CREATE OR REPLACE FUNCTION tailrace.run(steps tailrace.step[]) RETURNS text LANGUAGE plpgsql
  SET jit = off SET lock_timeout = '20s' SET random_page_cost = 1.1 AS $$
  DECLARE step tailrace.step; first text[]; lost bigint[] = '{}'; report text = '';
  BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '15s', true);
    FOREACH step IN ARRAY steps LOOP
      first = step.first;
      IF step.claims THEN lost = '{}'; END IF;
      IF step.shortcut IS NULL OR lost <> '{}' OR NOT tailrace.takes_shortcut(step, first, lost) THEN
        IF step.claims THEN EXECUTE step.statement INTO lost ${USING};
        ELSE EXECUTE step.statement ${USING};
        END IF;
      END IF;
      IF step.claims THEN report = report || array_to_string(lost, ',') || '/'; END IF;
    END LOOP;
    RETURN report;
  END $$`,

  // A trial is `lane=step/step`, and a step is 1 if it claims, then the numbers of its statement and values in `texts`.
  `CREATE OR REPLACE FUNCTION tailrace.attempt(texts text[], trials text[], milliseconds int) RETURNS text LANGUAGE plpgsql AS $$
  DECLARE
    stop_at timestamptz = clock_timestamp() + milliseconds * interval '1 ms';
    trial text; step text; lane int; numbers int[]; first text[]; rest text[]; steps tailrace.step[];
    passed boolean[]; report text; reports text[];
  BEGIN
    FOREACH trial IN ARRAY trials LOOP
      lane = CAST(split_part(trial, '=', 1) AS int);
      report = '-';
      IF passed[lane] IS NULL THEN
        steps = '{}';
        FOREACH step IN ARRAY string_to_array(split_part(trial, '=', 2), '/') LOOP
          numbers = CAST(string_to_array(step, ',') AS int[]);
          first = '{}'; rest = '{}';
          FOR i IN 3 .. cardinality(numbers) LOOP
            IF i <= ${SEPARATE_PARAMETERS + 2} THEN first = array_append(first, texts[numbers[i]]);
            ELSE rest = array_append(rest, texts[numbers[i]]); END IF;
          END LOOP;
          steps = array_append(steps, CAST((numbers[1] = 1, texts[numbers[2]], first, rest, NULL, 0) AS tailrace.step));
        END LOOP;
        BEGIN
          SET CONSTRAINTS ALL DEFERRED;
          report = tailrace.run(steps);
          SET CONSTRAINTS ALL IMMEDIATE;
          passed[lane] = true;
        EXCEPTION WHEN OTHERS THEN report = '!' || SQLSTATE;
        END;
      END IF;
      reports = array_append(reports, report);
      EXIT WHEN clock_timestamp() > stop_at;
    END LOOP;
    RETURN array_to_string(reports, ' ');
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
    bytes: 'bytea',
    packedKey: 'uuid',
  },
  async prepareBookkeeping(session) {
    // Even IF NOT EXISTS needs the right to create schemas, which a role given this one may lack.
    const [[schema] = []] = await session.query(raw(`SELECT CAST(to_regnamespace('tailrace') AS text)`));
    if (!schema) await session.query(raw('CREATE SCHEMA tailrace'));
    for (const routine of ROUTINES) await session.query(raw(routine));
  },
  // Room on each page lets an entry be updated without touching its index.
  ownTableOptions: 'WITH (fillfactor = 90)',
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
