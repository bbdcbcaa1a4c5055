-- ======== First use: the bookkeeping, and a replica ========

CREATE SCHEMA tailrace;

DROP TYPE IF EXISTS tailrace.step CASCADE;

CREATE TYPE tailrace.step AS (claims boolean, statement text, first text[], rest text[], shortcut text[],
    shortcut_rows int);

CREATE OR REPLACE FUNCTION tailrace.fail(code text) RETURNS boolean LANGUAGE plpgsql AS $$
  BEGIN RAISE EXCEPTION 'tailrace gave way' USING ERRCODE = code; END $$;

CREATE OR REPLACE FUNCTION tailrace.takes_shortcut(step tailrace.step, first text[], lost bigint[]) RETURNS boolean
  LANGUAGE plpgsql SET lock_timeout = '10ms' SET enable_hashjoin = off SET enable_mergejoin = off SET enable_seqscan = off AS $$
  DECLARE statement text; written int; total int = 0;
  BEGIN
    FOREACH statement IN ARRAY step.shortcut LOOP
      EXECUTE statement USING lost, step.rest, first[1], first[2], first[3], first[4], first[5], first[6], first[7], first[8], first[9], first[10], first[11], first[12], first[13], first[14], first[15], first[16];
      GET DIAGNOSTICS written = ROW_COUNT;
      total = total + written;
      IF total >= step.shortcut_rows THEN RETURN true; END IF;
    END LOOP;
    RAISE integrity_constraint_violation;
  EXCEPTION WHEN integrity_constraint_violation OR lock_not_available THEN RETURN false;
  END $$;

CREATE OR REPLACE FUNCTION tailrace.run(steps tailrace.step[]) RETURNS text LANGUAGE plpgsql
  SET jit = off SET lock_timeout = '20s' SET random_page_cost = 1.1 AS $$
  DECLARE step tailrace.step; first text[]; lost bigint[] = '{}'; report text = '';
  BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '15s', true);
    FOREACH step IN ARRAY steps LOOP
      first = step.first;
      IF step.claims THEN lost = '{}'; END IF;
      IF step.shortcut IS NULL OR lost <> '{}' OR NOT tailrace.takes_shortcut(step, first, lost) THEN
        IF step.claims THEN EXECUTE step.statement INTO lost USING lost, step.rest, first[1], first[2], first[3], first[4], first[5], first[6], first[7], first[8], first[9], first[10], first[11], first[12], first[13], first[14], first[15], first[16];
        ELSE EXECUTE step.statement USING lost, step.rest, first[1], first[2], first[3], first[4], first[5], first[6], first[7], first[8], first[9], first[10], first[11], first[12], first[13], first[14], first[15], first[16];
        END IF;
      END IF;
      IF step.claims THEN report = report || array_to_string(lost, ',') || '/'; END IF;
    END LOOP;
    RETURN report;
  END $$;

CREATE OR REPLACE FUNCTION tailrace.attempt(texts text[], trials text[], milliseconds int) RETURNS text LANGUAGE plpgsql AS $$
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
            IF i <= 18 THEN first = array_append(first, texts[numbers[i]]);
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
  END $$;

CREATE TABLE IF NOT EXISTS tailrace.targets (tag text COLLATE "C" PRIMARY KEY, name text NOT NULL,
    table_name text NOT NULL, truncated text COLLATE "C" NOT NULL DEFAULT '',
    truncated_at bigint NOT NULL DEFAULT 0, upgraded_at bigint NOT NULL DEFAULT 0, home text,
    table_identity text, writer text) WITH (fillfactor = 90);

CREATE TABLE IF NOT EXISTS tailrace.filled (tag text COLLATE "C", name text COLLATE "C", PRIMARY KEY (tag,
    name)) WITH (fillfactor = 90);

CREATE TABLE IF NOT EXISTS tailrace.ledger (row_key uuid PRIMARY KEY, origin int NOT NULL DEFAULT 0,
    state text COLLATE "C" NOT NULL DEFAULT 'p', newest bytea NOT NULL DEFAULT '', times bigint NOT NULL,
    base bytea, patches jsonb, notes text) WITH (fillfactor = 90);

CREATE TABLE IF NOT EXISTS tailrace.logged (row_key text COLLATE "C" PRIMARY KEY,
    committed_at bigint NOT NULL, written_at bigint NOT NULL, token bigint) WITH (fillfactor = 90);

CREATE TABLE IF NOT EXISTS tailrace.row_indexes (source_row text COLLATE "C" PRIMARY KEY,
    row_index bigint GENERATED ALWAYS AS IDENTITY, newest text COLLATE "C" NOT NULL,
    gone_at bigint) WITH (fillfactor = 90);

CREATE TABLE IF NOT EXISTS tailrace.waiting (name text COLLATE "C" PRIMARY KEY,
    due_at bigint NOT NULL) WITH (fillfactor = 90);

CREATE TABLE IF NOT EXISTS tailrace.meta (name text COLLATE "C" PRIMARY KEY,
    number bigint NOT NULL) WITH (fillfactor = 90);

INSERT INTO tailrace.meta (name, number) VALUES (:p0, CAST(:p1 AS bigint)) ON CONFLICT DO NOTHING;
--   :p0 = 'format'
--   :p1 = '2'

UPDATE tailrace.meta SET number = CAST(:p0 AS bigint) WHERE name = :p1 AND number < CAST(:p2 AS bigint);
--   :p0 = '2'
--   :p1 = 'format'
--   :p2 = '2'

CREATE TABLE "awkward"."select" ( "key" bytea, "order" text, "unit ""price""" numeric(38,5), "größe" integer,
    "when" timestamptz, "doc" jsonb, PRIMARY KEY ("key") );

INSERT INTO tailrace.targets (tag, name, table_name, home, table_identity, writer)
VALUES (:p0, :p1, :p2, CAST('' AS text), :p3, :p4)
ON CONFLICT DO NOTHING;
--   :p0 = 'OghzSj4M'
--   :p1 = 'awkward.select'
--   :p2 = 'select'
--   :p3 = '<the identity of the table>'
--   :p4 = 'lKUNL1nGqwvlQ74F2zy27X'

-- ======== A warm replica: a whole row, a partial one and a delete ========

SELECT CAST(EXISTS (SELECT 1
    FROM tailrace.waiting
    WHERE due_at <= CAST(:p0 AS bigint)) AS text), substr(report, start, 30000)
FROM tailrace.run(CAST(ARRAY[ /* step 1 */ /* step 2 */ /* step 3 */ /* step 4 */] AS tailrace.step[])) AS report,
    generate_series(1, length(report) + 1, 30000) AS start
ORDER BY start;
--   :p0 = '<now>'

-- step 1, by its shortcut, until 3 rows are written
INSERT INTO tailrace.ledger AS held (row_key, times, origin, state, newest, base, patches, notes)
SELECT row_key, times, origin, state, newest, base, patches, notes
FROM (SELECT CAST(($8 || r.c0) AS uuid) AS row_key, CAST($6 AS bigint) + CAST($11 AS bigint) AS times,
    CAST($10 AS bigint) AS origin, $16 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL,
    'hex') AS base, CAST(NULL AS jsonb) AS patches, NULL AS notes, n + 2 AS n
  FROM (SELECT unnest(string_to_array($5, '|', '')) AS c0, unnest(string_to_array($15, '|', '')) AS c1,
      generate_series(CAST(1 AS bigint), 1) AS n) AS r
  ORDER BY row_key) excluded;

-- step 1, by its shortcut, until 3 rows are written
UPDATE tailrace.ledger AS held SET patches = CASE
    WHEN excluded.state = 'p' THEN COALESCE(held.patches || excluded.patches, held.patches, excluded.patches)
    ELSE excluded.patches END, base = CASE WHEN excluded.state = 'p' THEN COALESCE(held.base, held.newest)
    ELSE excluded.base END, state = CASE WHEN excluded.state = 'p' THEN CASE WHEN held.state = 'p' THEN 'p'
    ELSE 'w' END ELSE excluded.state END, newest = excluded.newest, origin = excluded.origin,
    times = excluded.times - (excluded.times & 4294967295) + GREATEST((held.times & 4294967295),
    (excluded.times & 4294967295))
FROM (SELECT CAST(($8 || r.c0) AS uuid) AS row_key,
    CAST($6 AS bigint) + (CAST($9 AS bigint) + CAST(r.c2 AS bigint)) AS times, CAST($10 AS bigint) AS origin,
    r.c3 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL, 'hex') AS base, CAST(CASE
    WHEN r.c4 IS NOT NULL THEN CONCAT('{"', REPLACE(REPLACE(REPLACE(r.c4, '=', '":"'), ' ', '","'), '@',
    ($4 || r.c1)), '"}') END AS jsonb) AS patches, NULL AS notes, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($12, '|', '')) AS c1,
      unnest(string_to_array($13, '|', '')) AS c2, unnest(string_to_array($14, '|', '')) AS c3,
      unnest(string_to_array($7, '|', '')) AS c4, generate_series(CAST(1 AS bigint), 2) AS n) AS r
  ORDER BY row_key) excluded
WHERE held.row_key = excluded.row_key AND (held.origin IN (0, excluded.origin, -excluded.origin)
    OR excluded.origin = 0) AND held.newest <= COALESCE(excluded.base, excluded.newest)
    AND (held.state <> 's' OR (excluded.times & 4294967295) > (held.times & 4294967295)
    OR (held.times & 4294967295) = 0 OR held.newest = excluded.newest);

-- step 1, by its shortcut, until 3 rows are written
INSERT INTO tailrace.ledger AS held (row_key, times, origin, state, newest, base, patches, notes)
SELECT row_key, times, origin, state, newest, base, patches, notes
FROM (SELECT CAST(($8 || r.c0) AS uuid) AS row_key,
    CAST($6 AS bigint) + (CAST($9 AS bigint) + CAST(r.c2 AS bigint)) AS times, CAST($10 AS bigint) AS origin,
    r.c3 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL, 'hex') AS base, CAST(CASE
    WHEN r.c4 IS NOT NULL THEN CONCAT('{"', REPLACE(REPLACE(REPLACE(r.c4, '=', '":"'), ' ', '","'), '@',
    ($4 || r.c1)), '"}') END AS jsonb) AS patches, NULL AS notes, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($12, '|', '')) AS c1,
      unnest(string_to_array($13, '|', '')) AS c2, unnest(string_to_array($14, '|', '')) AS c3,
      unnest(string_to_array($7, '|', '')) AS c4, generate_series(CAST(1 AS bigint), 2) AS n) AS r
  ORDER BY row_key) excluded
WHERE NOT EXISTS (SELECT
  FROM tailrace.ledger AS held
  WHERE held.row_key = excluded.row_key);

-- step 1, which claims
WITH mine AS (SELECT CAST(($8 || r.c0) AS uuid) AS row_key,
    CAST($6 AS bigint) + (CAST($9 AS bigint) + CAST(r.c2 AS bigint)) AS times, CAST($10 AS bigint) AS origin,
    r.c3 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL, 'hex') AS base, CAST(CASE
    WHEN r.c4 IS NOT NULL THEN CONCAT('{"', REPLACE(REPLACE(REPLACE(r.c4, '=', '":"'), ' ', '","'), '@',
    ($4 || r.c1)), '"}') END AS jsonb) AS patches, NULL AS notes, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($12, '|', '')) AS c1,
      unnest(string_to_array($13, '|', '')) AS c2, unnest(string_to_array($14, '|', '')) AS c3,
      unnest(string_to_array($7, '|', '')) AS c4, generate_series(CAST(1 AS bigint), 2) AS n) AS r
  UNION ALL
  SELECT CAST(($8 || r.c0) AS uuid) AS row_key, CAST($6 AS bigint) + CAST($11 AS bigint) AS times,
      CAST($10 AS bigint) AS origin, $16 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL,
      'hex') AS base, CAST(NULL AS jsonb) AS patches, NULL AS notes, n + 2 AS n
  FROM (SELECT unnest(string_to_array($5, '|', '')) AS c0, unnest(string_to_array($15, '|', '')) AS c1,
      generate_series(CAST(1 AS bigint), 1) AS n) AS r),
      won AS (INSERT INTO tailrace.ledger AS held (row_key, times, origin, state, newest, base, patches,
      notes)
  SELECT row_key, times, origin, state, newest, base, patches, notes
  FROM mine
  ORDER BY row_key
  ON CONFLICT (row_key) DO UPDATE SET patches = CASE
      WHEN excluded.state = 'p' THEN COALESCE(held.patches || excluded.patches, held.patches,
      excluded.patches) ELSE excluded.patches END, base = CASE
      WHEN excluded.state = 'p' THEN COALESCE(held.base, held.newest) ELSE excluded.base END, state = CASE
      WHEN excluded.state = 'p' THEN CASE WHEN held.state = 'p' THEN 'p' ELSE 'w' END
      ELSE excluded.state END, newest = excluded.newest, origin = excluded.origin,
      times = excluded.times - (excluded.times & 4294967295) + GREATEST((held.times & 4294967295),
      (excluded.times & 4294967295))
  WHERE CASE WHEN (held.origin IN (0, excluded.origin, -excluded.origin) OR excluded.origin = 0)
      AND held.newest <= COALESCE(excluded.base, excluded.newest) AND (held.state <> 's'
      OR (excluded.times & 4294967295) > (held.times & 4294967295) OR (held.times & 4294967295) = 0
      OR held.newest = excluded.newest) THEN true WHEN (held.origin IN (0, excluded.origin, -excluded.origin)
      OR excluded.origin = 0) AND COALESCE(held.base, held.newest) > excluded.newest AND held.state IN ('w',
      'd') AND (held.notes IS NULL OR held.notes LIKE '~%') AND (excluded.state <> 's' OR (held.state = 'd'
      AND NOT POSITION(decode('e8e8', 'hex') IN excluded.newest) > 0)) AND ((held.times & 4294967295) = 0
      OR NOT (excluded.times & 4294967295) > (held.times & 4294967295)) THEN false
      ELSE tailrace.fail('TR001') END
  RETURNING row_key)
SELECT ARRAY(SELECT n
  FROM mine
  WHERE (SELECT count(*)
    FROM won) < 3 AND row_key NOT IN (SELECT row_key
    FROM won));
--   $3 = '4ff69ee41dc0e913dc83|863a76206d4841c98d77'
--   $4 = '3bd24435378731313332'
--   $5 = '00f8f80069bd0dd9d87e'
--   $6 = '<now, packed>'
--   $7 = 'gr%C3%B6%C3%9Fe=@|'
--   $8 = '66cb7f76f157'
--   $9 = '1700000004'
--   $10 = '-329051261'
--   $11 = '1700000003'
--   $12 = '60|6c'
--   $13 = '0|1'
--   $14 = 'p|d'
--   $15 = '54'
--   $16 = 'w'

-- step 2
WITH r AS (SELECT *
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, generate_series(CAST(1 AS bigint), 1) AS n) AS r
  WHERE cardinality($1) = 0 OR r.n + CAST($4 AS bigint) NOT IN (SELECT unnest($1)))
DELETE
FROM "awkward"."select" t USING r
WHERE t."key" = decode(r.c0, 'base64');
--   $3 = 'AAI='
--   $4 = '1'

-- step 3
WITH r AS (SELECT *
  FROM (SELECT unnest(string_to_array($6, '|', '')) AS c0, unnest(string_to_array($10, '|', '')) AS c1,
      unnest(string_to_array($3, '|', '')) AS c2, unnest(string_to_array($8, '|', '')) AS c3,
      unnest(string_to_array($4, '|', '')) AS c4, unnest(string_to_array($5, '|', '')) AS c5,
      unnest(string_to_array($7, '|', '')) AS c6, unnest(string_to_array($9, '|', '')) AS c7,
      generate_series(CAST(1 AS bigint), 2) AS n) AS r
  WHERE cardinality($1) = 0 OR CAST(r.c7 AS bigint) NOT IN (SELECT unnest($1))) ,
      updated AS (UPDATE "awkward"."select" t SET "order" = CASE SUBSTR(r.c6, 1, 1)
      WHEN '1' THEN CAST(r.c1 AS text) ELSE t."order" END, "unit ""price""" = CASE SUBSTR(r.c6, 2, 1)
      WHEN '1' THEN CAST(r.c2 AS numeric) ELSE t."unit ""price""" END, "größe" = CAST(r.c3 AS integer),
      "when" = CASE SUBSTR(r.c6, 3, 1) WHEN '1' THEN CAST(r.c4 AS timestamp with time zone)
      ELSE t."when" END, "doc" = CASE SUBSTR(r.c6, 4, 1) WHEN '1' THEN CAST(r.c5 AS jsonb) ELSE t."doc" END
  FROM r
  WHERE t."key" = decode(r.c0, 'base64')
  RETURNING r.n)
INSERT INTO "awkward"."select" ("key", "order", "unit ""price""", "größe", "when",
    "doc") OVERRIDING SYSTEM VALUE
SELECT decode(r.c0, 'base64'), CAST(r.c1 AS text), CAST(r.c2 AS numeric), CAST(r.c3 AS integer),
    CAST(r.c4 AS timestamp with time zone), CAST(r.c5 AS jsonb)
FROM r
WHERE r.n NOT IN (SELECT n
  FROM updated);
--   $3 = '123456789012345678901234567890123.45678|'
--   $4 = '2024-03-01T12:00:00.123456Z|'
--   $5 = '{"a":[1]}|'
--   $6 = 'AAM=|AAE='
--   $7 = '1111|0000'
--   $8 = '1|2'
--   $9 = '3|1'
--   $10 = '|'

-- step 4
SELECT tailrace.fail('TR002')
WHERE COALESCE((
    SELECT md5(string_agg(concat_ws(' ', attrelid, attname, atttypid, atttypmod, attnotnull, atthasdef,
        attidentity, (SELECT string_agg(enumlabel, ' '
              ORDER BY enumlabel)
            FROM pg_enum
            WHERE enumtypid = atttypid)), ' '
        ORDER BY attnum) || CAST(ARRAY(SELECT oid
          FROM pg_constraint
          WHERE conrelid = to_regclass($4)
          UNION
          SELECT oid
          FROM pg_trigger
          WHERE tgrelid = to_regclass($4)
          UNION
          SELECT oid
          FROM pg_attrdef
          WHERE adrelid = to_regclass($4)
          ORDER BY 1) AS text))
    FROM pg_attribute
    WHERE attrelid = to_regclass($4) AND attnum > 0 AND NOT attisdropped), '') <> $3
        OR COALESCE((SELECT truncated
    FROM tailrace.targets
    WHERE tag = $5), '-') <> $7 OR COALESCE((SELECT number
    FROM tailrace.meta
    WHERE name = 'erasures'), 0) <> CAST($6 AS bigint);
--   $3 = '<the fingerprint of the table>'
--   $4 = '"awkward"."select"'
--   $5 = 'OghzSj4M'
--   $6 = '0'
--   $7 = ''

-- ======== A new log, with its view ========

CREATE TABLE "awkward"."select log" ( "key" bytea, "order" text, "unit ""price""" numeric(38,5),
    "größe" integer, "when" timestamptz, "doc" jsonb, "operation" text, "position" text, "time" timestamptz );

INSERT INTO tailrace.targets (tag, name, table_name, home, table_identity, writer)
VALUES (:p0, :p1, :p2, CAST('' AS text), :p3, :p4)
ON CONFLICT DO NOTHING;
--   :p0 = '_V1g4KY1'
--   :p1 = 'awkward.select log'
--   :p2 = 'select log'
--   :p3 = '<the identity of the table>'
--   :p4 = 'gxcwYqPd1nhdu3BiP2PVcd'

CREATE OR REPLACE VIEW "awkward"."select versions" AS
SELECT valid_from, valid_to, is_current, "key", "order", "unit ""price""", "größe", "when", "doc",
    "operation", "position", "time"
FROM (
  SELECT "key", "order", "unit ""price""", "größe", "when", "doc", "operation", "position", "time",
      MIN("time") OVER (PARTITION BY "key"
    ORDER BY "position" DESC, CASE WHEN "operation" = 'ModifiedOld' THEN 1
        ELSE 0 END ROWS UNBOUNDED PRECEDING) AS valid_from, MIN("time") OVER (PARTITION BY "key"
    ORDER BY "position" DESC, CASE WHEN "operation" = 'ModifiedOld' THEN 1
        ELSE 0 END ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS valid_to,
        ROW_NUMBER() OVER (PARTITION BY "key"
    ORDER BY "position" DESC, CASE WHEN "operation" = 'ModifiedOld' THEN 1 ELSE 0 END) = 1 AS is_current
  FROM "awkward"."select log" ) versions
WHERE "operation" IN ('Added', 'ModifiedNew');

-- ======== A warm log: an update with its old values ========

SELECT CAST(EXISTS (SELECT 1
    FROM tailrace.waiting
    WHERE due_at <= CAST(:p0 AS bigint)) AS text), substr(report, start, 30000)
FROM tailrace.run(CAST(ARRAY[ /* step 1 */ /* step 2 */ /* step 3 */] AS tailrace.step[])) AS report,
    generate_series(1, length(report) + 1, 30000) AS start
ORDER BY start;
--   :p0 = '<now>'

-- step 1, by its shortcut, until 1 rows are written
INSERT INTO tailrace.logged AS held (row_key, committed_at, written_at)
SELECT row_key, committed_at, written_at
FROM (SELECT ($6 || r.c0) AS row_key, CAST($4 AS bigint) AS committed_at, CAST($5 AS bigint) AS written_at,
    n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, generate_series(CAST(1 AS bigint), 1) AS n) AS r
  ORDER BY row_key) excluded;

-- step 1, which claims
WITH mine AS (SELECT ($6 || r.c0) AS row_key, CAST($4 AS bigint) AS committed_at,
    CAST($5 AS bigint) AS written_at, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, generate_series(CAST(1 AS bigint), 1) AS n) AS r),
      won AS (INSERT INTO tailrace.logged AS held (row_key, committed_at, written_at)
  SELECT row_key, committed_at, written_at
  FROM mine
  ORDER BY row_key
  ON CONFLICT (row_key) DO NOTHING
  RETURNING row_key)
SELECT ARRAY(SELECT n
  FROM mine
  WHERE (SELECT count(*)
    FROM won) < 1 AND row_key NOT IN (SELECT row_key
    FROM won));
--   $3 = 'V2eK7HsQmT6JETd-bBU6wM'
--   $4 = '1700000002'
--   $5 = '<now>'
--   $6 = '_V1g4KY1'

-- step 2
WITH r AS (SELECT *
  FROM (SELECT unnest(string_to_array($10, '|', '')) AS c0, unnest(string_to_array($8, '|', '')) AS c1,
      unnest(string_to_array($3, '|', '')) AS c2, unnest(string_to_array($11, '|', '')) AS c3,
      unnest(string_to_array($4, '|', '')) AS c4, unnest(string_to_array($9, '|', '')) AS c5,
      unnest(string_to_array($7, '|', '')) AS c6, unnest(string_to_array($6, '|', '')) AS c7,
      unnest(string_to_array($5, '|', '')) AS c8, unnest(string_to_array($12, '|', '')) AS c9,
      generate_series(CAST(1 AS bigint), 2) AS n) AS r
  WHERE cardinality($1) = 0 OR CAST(r.c9 AS bigint) NOT IN (SELECT unnest($1)))
INSERT INTO "awkward"."select log" ("key", "order", "unit ""price""", "größe", "when", "doc", "operation",
    "position", "time") OVERRIDING SYSTEM VALUE
SELECT decode(r.c0, 'base64'), CAST(r.c1 AS text), CAST(r.c2 AS numeric), CAST(r.c3 AS integer),
    CAST(r.c4 AS timestamp with time zone), CAST(r.c5 AS jsonb), CAST(r.c6 AS text), CAST(r.c7 AS text),
    CAST(r.c8 AS timestamp with time zone)
FROM r
ORDER BY r.n;
--   $3 = '123456789012345678901234567890123.45678|123456789012345678901234567890123.45678'
--   $4 = '2024-03-01T12:00:00.123456Z|2024-03-01T12:00:00.123456Z'
--   $5 = '2023-11-14T22:13:22Z|2023-11-14T22:13:22Z'
--   $6 = '0d17040672000002012|0d17040672000002012'
--   $7 = 'ModifiedOld|ModifiedNew'
--   $8 = 'it's, \ é|it's, \ é'
--   $9 = '{"a":[1]}|{"a":[1]}'
--   $10 = 'AAE=|AAE='
--   $11 = '1|2'
--   $12 = '1|1'

-- step 3
SELECT tailrace.fail('TR002')
WHERE COALESCE((
    SELECT md5(string_agg(concat_ws(' ', attrelid, attname, atttypid, atttypmod, attnotnull, atthasdef,
        attidentity, (SELECT string_agg(enumlabel, ' '
              ORDER BY enumlabel)
            FROM pg_enum
            WHERE enumtypid = atttypid)), ' '
        ORDER BY attnum) || CAST(ARRAY(SELECT oid
          FROM pg_constraint
          WHERE conrelid = to_regclass($5)
          UNION
          SELECT oid
          FROM pg_trigger
          WHERE tgrelid = to_regclass($5)
          UNION
          SELECT oid
          FROM pg_attrdef
          WHERE adrelid = to_regclass($5)
          ORDER BY 1) AS text))
    FROM pg_attribute
    WHERE attrelid = to_regclass($5) AND attnum > 0 AND NOT attisdropped), '') <> $3
        OR COALESCE((SELECT truncated
    FROM tailrace.targets
    WHERE tag = $6), '-') <> $8 OR COALESCE((SELECT number
    FROM tailrace.meta
    WHERE name = 'erasures'), 0) <> CAST($7 AS bigint) OR EXISTS (SELECT 1
  FROM tailrace.filled
  WHERE tag = $6 AND POSITION(CONCAT(' ', name, ' ') IN $4) > 0);
--   $3 = '<the fingerprint of the table>'
--   $4 = ' operation position time '
--   $5 = '"awkward"."select log"'
--   $6 = '_V1g4KY1'
--   $7 = '0'
--   $8 = ''

-- ======== A new child table ========

CREATE TABLE "awkward"."select lines" ( "key" bytea, "index" integer, "sku" text, PRIMARY KEY ("key",
    "index") );

INSERT INTO tailrace.targets (tag, name, table_name, home, table_identity, writer)
VALUES (:p0, :p1, :p2, CAST('' AS text), :p3, :p4)
ON CONFLICT DO NOTHING;
--   :p0 = 'h1Fo1iYm'
--   :p1 = 'awkward.select lines'
--   :p2 = 'select lines'
--   :p3 = '<the identity of the table>'
--   :p4 = '6lj2Xg16dDM7JxCY8Dzb8y'

-- ======== A warm child table: a list shrinks, and a parent goes ========

SELECT CAST(EXISTS (SELECT 1
    FROM tailrace.waiting
    WHERE due_at <= CAST(:p0 AS bigint)) AS text), substr(report, start, 30000)
FROM tailrace.run(CAST(ARRAY[ /* step 1 */ /* step 2 */ /* step 3 */ /* step 4 */ /* step 5 */] AS tailrace.step[])) AS report,
    generate_series(1, length(report) + 1, 30000) AS start
ORDER BY start;
--   :p0 = '<now>'

-- step 1, by its shortcut, until 2 rows are written
UPDATE tailrace.ledger AS held SET patches = excluded.patches, base = excluded.base, state = excluded.state,
    newest = excluded.newest, origin = excluded.origin,
    times = excluded.times - (excluded.times & 4294967295) + GREATEST((held.times & 4294967295),
    (excluded.times & 4294967295))
FROM (SELECT CAST(($6 || r.c0) AS uuid) AS row_key,
    CAST($5 AS bigint) + (CAST($7 AS bigint) + CAST(r.c2 AS bigint)) AS times, CAST($8 AS bigint) AS origin,
    r.c3 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL, 'hex') AS base,
    CAST(NULL AS jsonb) AS patches, NULL AS notes, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($9, '|', '')) AS c1,
      unnest(string_to_array($10, '|', '')) AS c2, unnest(string_to_array($11, '|', '')) AS c3,
      generate_series(CAST(1 AS bigint), 2) AS n) AS r
  ORDER BY row_key) excluded
WHERE held.row_key = excluded.row_key AND (held.origin IN (0, excluded.origin, -excluded.origin)
    OR excluded.origin = 0) AND held.newest <= COALESCE(excluded.base, excluded.newest)
    AND (held.state <> 's' OR (excluded.times & 4294967295) > (held.times & 4294967295)
    OR (held.times & 4294967295) = 0 OR held.newest = excluded.newest);

-- step 1, by its shortcut, until 2 rows are written
INSERT INTO tailrace.ledger AS held (row_key, times, origin, state, newest, base, patches, notes)
SELECT row_key, times, origin, state, newest, base, patches, notes
FROM (SELECT CAST(($6 || r.c0) AS uuid) AS row_key,
    CAST($5 AS bigint) + (CAST($7 AS bigint) + CAST(r.c2 AS bigint)) AS times, CAST($8 AS bigint) AS origin,
    r.c3 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL, 'hex') AS base,
    CAST(NULL AS jsonb) AS patches, NULL AS notes, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($9, '|', '')) AS c1,
      unnest(string_to_array($10, '|', '')) AS c2, unnest(string_to_array($11, '|', '')) AS c3,
      generate_series(CAST(1 AS bigint), 2) AS n) AS r
  ORDER BY row_key) excluded
WHERE NOT EXISTS (SELECT
  FROM tailrace.ledger AS held
  WHERE held.row_key = excluded.row_key);

-- step 1, which claims
WITH mine AS (SELECT CAST(($6 || r.c0) AS uuid) AS row_key,
    CAST($5 AS bigint) + (CAST($7 AS bigint) + CAST(r.c2 AS bigint)) AS times, CAST($8 AS bigint) AS origin,
    r.c3 AS state, decode(($4 || r.c1), 'hex') AS newest, decode(NULL, 'hex') AS base,
    CAST(NULL AS jsonb) AS patches, NULL AS notes, n + 0 AS n
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($9, '|', '')) AS c1,
      unnest(string_to_array($10, '|', '')) AS c2, unnest(string_to_array($11, '|', '')) AS c3,
      generate_series(CAST(1 AS bigint), 2) AS n) AS r),
      won AS (INSERT INTO tailrace.ledger AS held (row_key, times, origin, state, newest, base, patches,
      notes)
  SELECT row_key, times, origin, state, newest, base, patches, notes
  FROM mine
  ORDER BY row_key
  ON CONFLICT (row_key) DO UPDATE SET patches = excluded.patches, base = excluded.base,
      state = excluded.state, newest = excluded.newest, origin = excluded.origin,
      times = excluded.times - (excluded.times & 4294967295) + GREATEST((held.times & 4294967295),
      (excluded.times & 4294967295))
  WHERE CASE WHEN (held.origin IN (0, excluded.origin, -excluded.origin) OR excluded.origin = 0)
      AND held.newest <= COALESCE(excluded.base, excluded.newest) AND (held.state <> 's'
      OR (excluded.times & 4294967295) > (held.times & 4294967295) OR (held.times & 4294967295) = 0
      OR held.newest = excluded.newest) THEN true WHEN (held.origin IN (0, excluded.origin, -excluded.origin)
      OR excluded.origin = 0) AND COALESCE(held.base, held.newest) > excluded.newest AND held.state IN ('w',
      'd') AND (held.notes IS NULL OR held.notes LIKE '~%') AND (excluded.state <> 's' OR (held.state = 'd'
      AND NOT POSITION(decode('e8e8', 'hex') IN excluded.newest) > 0)) AND ((held.times & 4294967295) = 0
      OR NOT (excluded.times & 4294967295) > (held.times & 4294967295)) THEN false
      ELSE tailrace.fail('TR001') END
  RETURNING row_key)
SELECT ARRAY(SELECT n
  FROM mine
  WHERE (SELECT count(*)
    FROM won) < 2 AND row_key NOT IN (SELECT row_key
    FROM won));
--   $3 = '4ff69ee41dc0e913dc83|863a76206d4841c98d77'
--   $4 = '3bd24435378731313332'
--   $5 = '<now, packed>'
--   $6 = 'b424340ae8f2'
--   $7 = '1700000003'
--   $8 = '-138969155'
--   $9 = '54|60'
--   $10 = '0|1'
--   $11 = 'w|d'

-- step 2
WITH r AS (SELECT *
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, generate_series(CAST(1 AS bigint), 1) AS n) AS r
  WHERE cardinality($1) = 0 OR r.n + CAST($4 AS bigint) NOT IN (SELECT unnest($1)))
DELETE
FROM "awkward"."select lines" t USING r
WHERE t."key" = decode(r.c0, 'base64');
--   $3 = 'AAI='
--   $4 = '1'

-- step 3
WITH r AS (SELECT *
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, generate_series(CAST(1 AS bigint), 1) AS n) AS r
  WHERE cardinality($1) = 0 OR r.n + CAST($4 AS bigint) NOT IN (SELECT unnest($1)))
DELETE
FROM "awkward"."select lines" t USING r
WHERE t."key" = decode(r.c0, 'base64') AND NOT EXISTS (SELECT
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($4, '|', '')) AS c1,
      generate_series(CAST(1 AS bigint), 1) AS n) AS r
  WHERE t."key" = decode(r.c0, 'base64') AND t."index" = CAST(r.c1 AS integer));
--   $3 = 'AAE='
--   $4 = '0'

-- step 4
WITH r AS (SELECT *
  FROM (SELECT unnest(string_to_array($3, '|', '')) AS c0, unnest(string_to_array($4, '|', '')) AS c1,
      unnest(string_to_array($5, '|', '')) AS c2, generate_series(CAST(1 AS bigint), 1) AS n) AS r
  WHERE cardinality($1) = 0 OR r.n + CAST($4 AS bigint) NOT IN (SELECT unnest($1))) ,
      updated AS (UPDATE "awkward"."select lines" t SET "sku" = CAST(r.c2 AS text)
  FROM r
  WHERE t."key" = decode(r.c0, 'base64') AND t."index" = CAST(r.c1 AS integer)
  RETURNING r.n)
INSERT INTO "awkward"."select lines" ("key", "index", "sku") OVERRIDING SYSTEM VALUE
SELECT decode(r.c0, 'base64'), CAST(r.c1 AS integer), CAST(r.c2 AS text)
FROM r
WHERE r.n NOT IN (SELECT n
  FROM updated);
--   $3 = 'AAE='
--   $4 = '0'
--   $5 = 'z'

-- step 5
SELECT tailrace.fail('TR002')
WHERE COALESCE((
    SELECT md5(string_agg(concat_ws(' ', attrelid, attname, atttypid, atttypmod, attnotnull, atthasdef,
        attidentity, (SELECT string_agg(enumlabel, ' '
              ORDER BY enumlabel)
            FROM pg_enum
            WHERE enumtypid = atttypid)), ' '
        ORDER BY attnum) || CAST(ARRAY(SELECT oid
          FROM pg_constraint
          WHERE conrelid = to_regclass($4)
          UNION
          SELECT oid
          FROM pg_trigger
          WHERE tgrelid = to_regclass($4)
          UNION
          SELECT oid
          FROM pg_attrdef
          WHERE adrelid = to_regclass($4)
          ORDER BY 1) AS text))
    FROM pg_attribute
    WHERE attrelid = to_regclass($4) AND attnum > 0 AND NOT attisdropped), '') <> $3
        OR COALESCE((SELECT truncated
    FROM tailrace.targets
    WHERE tag = $5), '-') <> $7 OR COALESCE((SELECT number
    FROM tailrace.meta
    WHERE name = 'erasures'), 0) <> CAST($6 AS bigint);
--   $3 = '<the fingerprint of the table>'
--   $4 = '"awkward"."select lines"'
--   $5 = 'h1Fo1iYm'
--   $6 = '0'
--   $7 = ''
