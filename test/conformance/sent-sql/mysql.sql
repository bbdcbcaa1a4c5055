-- ======== First use: the bookkeeping, and a replica ========

CREATE TABLE IF NOT EXISTS tailrace_targets (tag VARBINARY(8) PRIMARY KEY, name LONGTEXT NOT NULL,
    table_name LONGTEXT NOT NULL, truncated VARBINARY(4000) NOT NULL DEFAULT '',
    truncated_at bigint NOT NULL DEFAULT 0, upgraded_at bigint NOT NULL DEFAULT 0, home LONGTEXT,
    table_identity LONGTEXT, writer LONGTEXT) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tailrace_filled (tag VARBINARY(8), name VARBINARY(800), PRIMARY KEY (tag,
    name)) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tailrace_ledger (row_key BINARY(16) PRIMARY KEY, origin int NOT NULL DEFAULT 0,
    state VARBINARY(1) NOT NULL DEFAULT 'p', newest VARBINARY(4000) NOT NULL DEFAULT '',
    times bigint NOT NULL, base VARBINARY(4000), patches LONGTEXT,
    notes LONGTEXT) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tailrace_logged (row_key VARBINARY(32) PRIMARY KEY, committed_at bigint NOT NULL,
    written_at bigint NOT NULL, token bigint) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tailrace_row_indexes (source_row VARBINARY(32) PRIMARY KEY,
    row_index BIGINT AUTO_INCREMENT UNIQUE, newest VARBINARY(4000) NOT NULL,
    gone_at bigint) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tailrace_waiting (name VARBINARY(255) PRIMARY KEY,
    due_at bigint NOT NULL) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS tailrace_meta (name VARBINARY(32) PRIMARY KEY,
    number bigint NOT NULL) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT INTO tailrace_meta (name, number) VALUES (:p0, CAST(:p1 AS SIGNED)) ON DUPLICATE KEY UPDATE name = name;
--   :p0 = 'format'
--   :p1 = '2'

UPDATE tailrace_meta SET number = CAST(:p0 AS SIGNED) WHERE name = :p1 AND number < CAST(:p2 AS SIGNED);
--   :p0 = '2'
--   :p1 = 'format'
--   :p2 = '2'

CREATE TABLE `awkward`.`select` ( `key` VARBINARY(3072),
    `order` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin, `unit "price"` DECIMAL(38,5),
    `größe` INT, `when` DATETIME(6),
    `doc` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin CHECK (JSON_VALID(`doc`)),
    PRIMARY KEY (`key`) );

INSERT INTO tailrace_targets (tag, name, table_name, home, table_identity, writer)
VALUES (:p0, :p1, :p2, CONVERT(DATABASE() USING utf8mb4), :p3, :p4)
ON DUPLICATE KEY UPDATE tag = tag;
--   :p0 = 'OghzSj4M'
--   :p1 = 'awkward.select'
--   :p2 = 'select'
--   :p3 = '-bpfUe6y4xRzLElbuDZsEF'
--   :p4 = 'lKUNL1nGqwvlQ74F2zy27X'

INSERT INTO tailrace_filled (tag, name)
SELECT r.c0, r.c1
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE tag = tag;
--   :p0 = '[["OghzSj4M","doc"],["OghzSj4M","gr%C3%B6%C3%9Fe"],["OghzSj4M","key"],["OghzSj4M","order"],["OghzSj4M","unit%20%22price%22"],["OghzSj4M","when"]]'

-- ======== A warm replica: a whole row, a partial one and a delete ========

-- BeginTransaction

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
INSERT /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
INTO tailrace_ledger (row_key, times, origin, state, newest, base, patches, notes)
SELECT UNHEX(CONCAT(:p0, r.c0)), CAST(:p1 AS SIGNED) + (CAST(:p2 AS SIGNED) + CAST(r.c2 AS SIGNED)),
    CAST(:p3 AS SIGNED), r.c3, UNHEX(CONCAT(:p4, r.c1)), UNHEX(NULL), CASE
    WHEN r.c4 IS NOT NULL THEN CONCAT('{"', REPLACE(REPLACE(REPLACE(r.c4, '=', '":"'), ' ', '","'), '@',
    CONCAT(:p5, r.c1)), '"}') END, NULL
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p6 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR,
      c2 LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]' ERROR ON ERROR,
      c3 LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]' ERROR ON ERROR,
      c4 LONGTEXT CHARACTER SET utf8mb4 PATH '$[4]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE times = IF((tailrace_ledger.origin IN (0, VALUES(origin), -VALUES(origin))
    OR VALUES(origin) = 0) AND tailrace_ledger.newest <= COALESCE(VALUES(base), VALUES(newest))
    AND (tailrace_ledger.state <> 's' OR (VALUES(times) & 4294967295) > (tailrace_ledger.times & 4294967295)
    OR (tailrace_ledger.times & 4294967295) = 0 OR tailrace_ledger.newest = VALUES(newest)),
    VALUES(times) - (VALUES(times) & 4294967295) + GREATEST((tailrace_ledger.times & 4294967295),
    (VALUES(times) & 4294967295)), (SELECT tailrace_ledger.times
    UNION ALL
    SELECT tailrace_ledger.times)), patches = CASE
        WHEN VALUES(state) = 'p' THEN COALESCE(JSON_MERGE_PATCH(patches, VALUES(patches)), patches,
        VALUES(patches)) ELSE VALUES(patches) END, base = CASE
        WHEN VALUES(state) = 'p' THEN COALESCE(tailrace_ledger.base, tailrace_ledger.newest)
        ELSE VALUES(base) END, state = CASE WHEN VALUES(state) = 'p' THEN CASE
        WHEN tailrace_ledger.state = 'p' THEN 'p' ELSE 'w' END ELSE VALUES(state) END,
        newest = VALUES(newest), origin = VALUES(origin);
--   :p0 = '66cb7f76f157'
--   :p1 = '<now, packed>'
--   :p2 = '1700000003'
--   :p3 = '-329051261'
--   :p4 = '3bd24435378731313332'
--   :p5 = '3bd24435378731313332'
--   :p6 = '[["00f8f80069bd0dd9d87e","54","0","w",null],["4ff69ee41dc0e913dc83","60","1","p","gr%C3%B6%C3%9Fe=@"],["863a76206d4841c98d77","6c","2","d",null]]'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
DELETE /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
t
FROM (SELECT *
  FROM (SELECT *
    FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
        '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
        n FOR ORDINALITY)) AS j) AS r
  WHERE (SELECT 1
    UNION ALL
    SELECT 1
    FROM DUAL
    WHERE COALESCE((SELECT CONCAT(BIT_XOR(CRC32(CONCAT_WS(' ', CONVERT(COLUMN_NAME USING utf8mb4),
        CONVERT(COLUMN_TYPE USING utf8mb4), CONVERT(IS_NULLABLE USING utf8mb4),
        CONVERT(COLLATION_NAME USING utf8mb4), CONVERT(COLUMN_KEY USING utf8mb4),
        CONVERT(COLUMN_DEFAULT USING utf8mb4), CONVERT(EXTRA USING utf8mb4)))))
        FROM information_schema.COLUMNS
        WHERE TABLE_SCHEMA = :p1 AND TABLE_NAME = :p2), '') <> :p3 OR COALESCE((SELECT truncated
        FROM tailrace_targets
        WHERE tag = :p4 LOCK IN SHARE MODE), '-') <> :p5 OR COALESCE((SELECT number
        FROM tailrace_meta
        WHERE name = 'erasures' LOCK IN SHARE MODE), 0) <> CAST(:p6 AS SIGNED) OR EXISTS (SELECT 1
      FROM tailrace_waiting
      WHERE due_at <= CAST(:p7 AS SIGNED)))) AS r
STRAIGHT_JOIN `awkward`.`select` t ON t.`key` = FROM_BASE64(r.c0);
--   :p0 = '[["AAI="]]'
--   :p1 = 'awkward'
--   :p2 = 'select'
--   :p3 = '<the fingerprint of the table>'
--   :p4 = 'OghzSj4M'
--   :p5 = ''
--   :p6 = '0'
--   :p7 = '<now>'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
UPDATE /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
(SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR,
      c2 LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]' ERROR ON ERROR,
      c3 LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]' ERROR ON ERROR,
      c4 LONGTEXT CHARACTER SET utf8mb4 PATH '$[4]' ERROR ON ERROR,
      c5 LONGTEXT CHARACTER SET utf8mb4 PATH '$[5]' ERROR ON ERROR,
      c6 LONGTEXT CHARACTER SET utf8mb4 PATH '$[6]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
STRAIGHT_JOIN `awkward`.`select` t ON t.`key` = FROM_BASE64(r.c0) SET t.`order` = CASE SUBSTR(r.c6, 1, 1)
    WHEN '1' THEN r.c1 ELSE t.`order` END, t.`unit "price"` = CASE SUBSTR(r.c6, 2, 1)
    WHEN '1' THEN CAST(r.c2 AS DECIMAL(38,5)) ELSE t.`unit "price"` END, t.`größe` = CAST(r.c3 AS SIGNED),
    t.`when` = CASE SUBSTR(r.c6, 3, 1) WHEN '1' THEN CAST(r.c4 AS DATETIME(6)) ELSE t.`when` END,
    t.`doc` = CASE SUBSTR(r.c6, 4, 1) WHEN '1' THEN r.c5 ELSE t.`doc` END;
--   :p0 = '[["AAM=",null,"123456789012345678901234567890123.45678","1","2024-03-01T12:00:00.123456","{\"a\":[1]}","1111"],["AAE=",null,null,"2",null,null,"0000"]]'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
INSERT /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
INTO `awkward`.`select` (`key`, `order`, `unit "price"`, `größe`, `when`, `doc`)
SELECT FROM_BASE64(r.c0), r.c1, CAST(r.c2 AS DECIMAL(38,5)), CAST(r.c3 AS SIGNED), CAST(r.c4 AS DATETIME(6)),
    r.c5
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR,
      c2 LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]' ERROR ON ERROR,
      c3 LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]' ERROR ON ERROR,
      c4 LONGTEXT CHARACTER SET utf8mb4 PATH '$[4]' ERROR ON ERROR,
      c5 LONGTEXT CHARACTER SET utf8mb4 PATH '$[5]' ERROR ON ERROR,
      c6 LONGTEXT CHARACTER SET utf8mb4 PATH '$[6]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
LEFT JOIN `awkward`.`select` t ON t.`key` = FROM_BASE64(r.c0)
WHERE t.`key` IS NULL;
--   :p0 = '[["AAM=",null,"123456789012345678901234567890123.45678","1","2024-03-01T12:00:00.123456","{\"a\":[1]}","1111"],["AAE=",null,null,"2",null,null,"0000"]]'

-- CommitTransaction

-- ======== A new log, with its view ========

CREATE TABLE `awkward`.`select log` ( `key` LONGBLOB,
    `order` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin, `unit "price"` DECIMAL(38,5),
    `größe` INT, `when` DATETIME(6),
    `doc` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin CHECK (JSON_VALID(`doc`)),
    `operation` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin,
    `position` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin, `time` DATETIME(6) );

INSERT INTO tailrace_targets (tag, name, table_name, home, table_identity, writer)
VALUES (:p0, :p1, :p2, CONVERT(DATABASE() USING utf8mb4), :p3, :p4)
ON DUPLICATE KEY UPDATE tag = tag;
--   :p0 = '_V1g4KY1'
--   :p1 = 'awkward.select log'
--   :p2 = 'select log'
--   :p3 = 'T1PNoYwrqgwDVLtfmj7L5e'
--   :p4 = 'gxcwYqPd1nhdu3BiP2PVcd'

CREATE OR REPLACE VIEW `awkward`.`select versions` AS
SELECT valid_from, valid_to, is_current, `key`, `order`, `unit "price"`, `größe`, `when`, `doc`, `operation`,
    `position`, `time`
FROM (
  SELECT `key`, `order`, `unit "price"`, `größe`, `when`, `doc`, `operation`, `position`, `time`,
      MIN(`time`) OVER (PARTITION BY `key`
    ORDER BY `position` DESC, CASE WHEN `operation` = 'ModifiedOld' THEN 1
        ELSE 0 END ROWS UNBOUNDED PRECEDING) AS valid_from, MIN(`time`) OVER (PARTITION BY `key`
    ORDER BY `position` DESC, CASE WHEN `operation` = 'ModifiedOld' THEN 1
        ELSE 0 END ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS valid_to,
        ROW_NUMBER() OVER (PARTITION BY `key`
    ORDER BY `position` DESC, CASE WHEN `operation` = 'ModifiedOld' THEN 1 ELSE 0 END) = 1 AS is_current
  FROM `awkward`.`select log` ) versions
WHERE `operation` IN ('Added', 'ModifiedNew');

INSERT INTO tailrace_filled (tag, name)
SELECT r.c0, r.c1
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE tag = tag;
--   :p0 = '[["_V1g4KY1","doc"],["_V1g4KY1","gr%C3%B6%C3%9Fe"],["_V1g4KY1","key"],["_V1g4KY1","order"],["_V1g4KY1","unit%20%22price%22"],["_V1g4KY1","when"]]'

-- ======== A warm log: an update with its old values ========

-- BeginTransaction

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
INSERT /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
INTO tailrace_logged (row_key, committed_at, written_at, token)
SELECT CONCAT(:p0, r.c0), CAST(:p1 AS SIGNED), CAST(:p2 AS SIGNED), CAST(:p3 AS SIGNED)
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p4 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE token = (SELECT tailrace_logged.token
  UNION ALL
  SELECT tailrace_logged.token);
--   :p0 = '_V1g4KY1'
--   :p1 = '1700000002'
--   :p2 = '<now>'
--   :p3 = '<a random token>'
--   :p4 = '[["V2eK7HsQmT6JETd-bBU6wM"]]'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
INSERT /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
INTO `awkward`.`select log` (`key`, `order`, `unit "price"`, `größe`, `when`, `doc`, `operation`, `position`,
    `time`)
SELECT FROM_BASE64(r.c0), r.c1, CAST(r.c2 AS DECIMAL(38,5)), CAST(r.c3 AS SIGNED), CAST(r.c4 AS DATETIME(6)),
    r.c5, r.c6, r.c7, CAST(r.c8 AS DATETIME(6))
FROM (SELECT *
  FROM (SELECT *
    FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
        '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
        c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR,
        c2 LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]' ERROR ON ERROR,
        c3 LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]' ERROR ON ERROR,
        c4 LONGTEXT CHARACTER SET utf8mb4 PATH '$[4]' ERROR ON ERROR,
        c5 LONGTEXT CHARACTER SET utf8mb4 PATH '$[5]' ERROR ON ERROR,
        c6 LONGTEXT CHARACTER SET utf8mb4 PATH '$[6]' ERROR ON ERROR,
        c7 LONGTEXT CHARACTER SET utf8mb4 PATH '$[7]' ERROR ON ERROR,
        c8 LONGTEXT CHARACTER SET utf8mb4 PATH '$[8]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
  WHERE (SELECT 1
    UNION ALL
    SELECT 1
    FROM DUAL
    WHERE COALESCE((SELECT CONCAT(BIT_XOR(CRC32(CONCAT_WS(' ', CONVERT(COLUMN_NAME USING utf8mb4),
        CONVERT(COLUMN_TYPE USING utf8mb4), CONVERT(IS_NULLABLE USING utf8mb4),
        CONVERT(COLLATION_NAME USING utf8mb4), CONVERT(COLUMN_KEY USING utf8mb4),
        CONVERT(COLUMN_DEFAULT USING utf8mb4), CONVERT(EXTRA USING utf8mb4)))))
        FROM information_schema.COLUMNS
        WHERE TABLE_SCHEMA = :p1 AND TABLE_NAME = :p2), '') <> :p3 OR COALESCE((SELECT truncated
        FROM tailrace_targets
        WHERE tag = :p4 LOCK IN SHARE MODE), '-') <> :p5 OR COALESCE((SELECT number
        FROM tailrace_meta
        WHERE name = 'erasures' LOCK IN SHARE MODE), 0) <> CAST(:p6 AS SIGNED) OR EXISTS (SELECT 1
      FROM tailrace_filled
      WHERE tag = :p7 AND POSITION(CONCAT(' ', name, ' ') IN :p8) > 0 LOCK IN SHARE MODE) OR EXISTS (SELECT 1
      FROM tailrace_waiting
      WHERE due_at <= CAST(:p9 AS SIGNED)))) AS r;
--   :p0 = '[["AAE=","it's, \\ é","123456789012345678901234567890123.45678","1","2024-03-01T12:00:00.123456","{\"a\":[1]}","ModifiedOld","0d17040672000002012","2023-11-14T22:13:22"],["AAE=","it's, \\ é","123456789012345678901234567890123.45678","2","2024-03-01T12:00:00.123456","{\"a\":[1]}","ModifiedNew","0d17040672000002012","2023-11-14T22:13:22"]]'
--   :p1 = 'awkward'
--   :p2 = 'select log'
--   :p3 = '<the fingerprint of the table>'
--   :p4 = '_V1g4KY1'
--   :p5 = ''
--   :p6 = '0'
--   :p7 = '_V1g4KY1'
--   :p8 = ' operation position time '
--   :p9 = '<now>'

-- CommitTransaction

-- ======== A new child table ========

CREATE TABLE `awkward`.`select lines` ( `key` VARBINARY(1536), `index` INT,
    `sku` LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin, PRIMARY KEY (`key`, `index`) );

INSERT INTO tailrace_targets (tag, name, table_name, home, table_identity, writer)
VALUES (:p0, :p1, :p2, CONVERT(DATABASE() USING utf8mb4), :p3, :p4)
ON DUPLICATE KEY UPDATE tag = tag;
--   :p0 = 'h1Fo1iYm'
--   :p1 = 'awkward.select lines'
--   :p2 = 'select lines'
--   :p3 = 'Jp97vujTeDRDiN7BF48tlH'
--   :p4 = '6lj2Xg16dDM7JxCY8Dzb8y'

INSERT INTO tailrace_filled (tag, name)
SELECT r.c0, r.c1
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE tag = tag;
--   :p0 = '[["h1Fo1iYm","index"],["h1Fo1iYm","key"],["h1Fo1iYm","sku"]]'

-- ======== A warm child table: a list shrinks, and a parent goes ========

-- BeginTransaction

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
INSERT /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
INTO tailrace_ledger (row_key, times, origin, state, newest, base, patches, notes)
SELECT UNHEX(CONCAT(:p0, r.c0)), CAST(:p1 AS SIGNED) + (CAST(:p2 AS SIGNED) + CAST(r.c2 AS SIGNED)),
    CAST(:p3 AS SIGNED), r.c3, UNHEX(CONCAT(:p4, r.c1)), UNHEX(NULL), NULL, NULL
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p5 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR,
      c2 LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]' ERROR ON ERROR,
      c3 LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE times = IF((tailrace_ledger.origin IN (0, VALUES(origin), -VALUES(origin))
    OR VALUES(origin) = 0) AND tailrace_ledger.newest <= COALESCE(VALUES(base), VALUES(newest))
    AND (tailrace_ledger.state <> 's' OR (VALUES(times) & 4294967295) > (tailrace_ledger.times & 4294967295)
    OR (tailrace_ledger.times & 4294967295) = 0 OR tailrace_ledger.newest = VALUES(newest)),
    VALUES(times) - (VALUES(times) & 4294967295) + GREATEST((tailrace_ledger.times & 4294967295),
    (VALUES(times) & 4294967295)), (SELECT tailrace_ledger.times
    UNION ALL
    SELECT tailrace_ledger.times)), patches = VALUES(patches), base = VALUES(base), state = VALUES(state),
        newest = VALUES(newest), origin = VALUES(origin);
--   :p0 = 'b424340ae8f2'
--   :p1 = '<now, packed>'
--   :p2 = '1700000003'
--   :p3 = '-138969155'
--   :p4 = '3bd24435378731313332'
--   :p5 = '[["4ff69ee41dc0e913dc83","54","0","w"],["863a76206d4841c98d77","60","1","d"]]'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
DELETE /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
t
FROM (SELECT *
  FROM (SELECT *
    FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
        '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
        n FOR ORDINALITY)) AS j) AS r
  WHERE (SELECT 1
    UNION ALL
    SELECT 1
    FROM DUAL
    WHERE COALESCE((SELECT CONCAT(BIT_XOR(CRC32(CONCAT_WS(' ', CONVERT(COLUMN_NAME USING utf8mb4),
        CONVERT(COLUMN_TYPE USING utf8mb4), CONVERT(IS_NULLABLE USING utf8mb4),
        CONVERT(COLLATION_NAME USING utf8mb4), CONVERT(COLUMN_KEY USING utf8mb4),
        CONVERT(COLUMN_DEFAULT USING utf8mb4), CONVERT(EXTRA USING utf8mb4)))))
        FROM information_schema.COLUMNS
        WHERE TABLE_SCHEMA = :p1 AND TABLE_NAME = :p2), '') <> :p3 OR COALESCE((SELECT truncated
        FROM tailrace_targets
        WHERE tag = :p4 LOCK IN SHARE MODE), '-') <> :p5 OR COALESCE((SELECT number
        FROM tailrace_meta
        WHERE name = 'erasures' LOCK IN SHARE MODE), 0) <> CAST(:p6 AS SIGNED) OR EXISTS (SELECT 1
      FROM tailrace_waiting
      WHERE due_at <= CAST(:p7 AS SIGNED)))) AS r
STRAIGHT_JOIN `awkward`.`select lines` t ON t.`key` = FROM_BASE64(r.c0);
--   :p0 = '[["AAI="]]'
--   :p1 = 'awkward'
--   :p2 = 'select lines'
--   :p3 = '<the fingerprint of the table>'
--   :p4 = 'h1Fo1iYm'
--   :p5 = ''
--   :p6 = '0'
--   :p7 = '<now>'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
DELETE /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
t
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      n FOR ORDINALITY)) AS j) AS r
STRAIGHT_JOIN `awkward`.`select lines` t ON t.`key` = FROM_BASE64(r.c0)
LEFT JOIN (SELECT DISTINCT UNHEX(SHA2(CONCAT_WS(',', HEX(CONCAT(t.`key`)), HEX(CONCAT(t.`index`))),
    256)) AS id
  FROM (SELECT *
    FROM JSON_TABLE(CONVERT(:p1 USING utf8mb4),
        '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
        c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
  STRAIGHT_JOIN `awkward`.`select lines` t ON t.`key` = FROM_BASE64(r.c0)
      AND t.`index` = CAST(r.c1 AS SIGNED) LOCK IN SHARE MODE) kept ON kept.id = UNHEX(SHA2(CONCAT_WS(',',
      HEX(CONCAT(t.`key`)), HEX(CONCAT(t.`index`))), 256))
WHERE kept.id IS NULL;
--   :p0 = '[["AAE="]]'
--   :p1 = '[["AAE=","0"]]'

/*M! SET STATEMENT time_zone='+00:00',
    sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO' FOR */
INSERT /*+ SET_VAR(time_zone='+00:00') SET_VAR(sql_mode='STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO') */
INTO `awkward`.`select lines` (`key`, `index`, `sku`)
SELECT FROM_BASE64(r.c0), CAST(r.c1 AS SIGNED), r.c2
FROM (SELECT *
  FROM JSON_TABLE(CONVERT(:p0 USING utf8mb4),
      '$[*]' COLUMNS (c0 LONGTEXT CHARACTER SET utf8mb4 PATH '$[0]' ERROR ON ERROR,
      c1 LONGTEXT CHARACTER SET utf8mb4 PATH '$[1]' ERROR ON ERROR,
      c2 LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]' ERROR ON ERROR, n FOR ORDINALITY)) AS j) AS r
ON DUPLICATE KEY UPDATE `awkward`.`select lines`.`key` = IF(`awkward`.`select lines`.`key` = VALUES(`awkward`.`select lines`.`key`)
    AND `awkward`.`select lines`.`index` = VALUES(`awkward`.`select lines`.`index`),
    `awkward`.`select lines`.`key`, (SELECT `awkward`.`select lines`.`key`
    UNION ALL
    SELECT `awkward`.`select lines`.`key`)),
        `awkward`.`select lines`.`sku` = VALUES(`awkward`.`select lines`.`sku`);
--   :p0 = '[["AAE=","0","z"]]'

-- CommitTransaction
