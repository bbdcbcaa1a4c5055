import { readFileSync } from 'node:fs';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { expect, it } from 'vitest';
import { tailraceProgram } from '../../../lib/cli/program.js';
import { invoke, mappingsFile } from '../../support/cli.js';
import { inScratchFolder } from '../../support/live-table.js';
import { freshDatabase, IS_MYSQL_ONLY } from '../../support/servers.js';

const tailrace = (...words: string[]) => invoke(tailraceProgram, ...words);

/** Gives the rows of the last statement, as the engine's own client reads them. */
async function run(url: string, sql: string): Promise<any[]> {
  if (url.startsWith('mysql:')) {
    const connection = await mysql.createConnection({
      uri: url,
      multipleStatements: true,
      dateStrings: true,
    });
    return (await connection.query(sql).finally(() => connection.end()))[0] as any[];
  }
  const client = new pg.Client(url);
  await client.connect();
  return [await client.query(sql).finally(() => client.end())].flat().at(-1).rows;
}

async function databaseWith(engine, sql: string) {
  const url = await freshDatabase(engine);
  await run(url, sql);
  return url;
}

const SHOP = readFileSync(new URL('rental-shop.sql', import.meta.url), 'utf8');
/** More than a first page holds, with each row's reference on the other. */
const N = 600;
const ROWS = `SET session_replication_role = replica;
  CREATE TEMP VIEW numbers AS SELECT generate_series(1, ${N}) AS n;
  INSERT INTO language (name) VALUES ('Dutch');
  INSERT INTO film (title, release_year, language_id, sequel_id, rating, features, fulltext, poster)
    SELECT 'Film ' || n, 1990 + n % 30, 1, NULLIF(n + 1, ${N + 1}), (enum_range(NULL::rating))[n % 4],
      ARRAY['a, b', NULL, n::text], to_tsvector('simple', 'a film ' || n), '\\x00ff' FROM numbers;
  INSERT INTO store SELECT n, ${N + 1} - n FROM numbers;
  INSERT INTO staff SELECT n, ${N + 1} - n, n % 2 = 0 FROM numbers;
  INSERT INTO customer SELECT n, n, ${N + 1} - n FROM numbers;
  INSERT INTO rental SELECT n, ${N + 1} - n, n, tsrange('2024-01-01', NULL) FROM numbers;
  INSERT INTO payment SELECT n, timestamptz '2024-01-01 00:00:00.000001Z' + n * interval '1 hour', n, n / 7.0 FROM numbers;
  INSERT INTO visit SELECT 'page ' || n % 2, '2024-01-01' FROM numbers;
  INSERT INTO "GiftCard" VALUES (gen_random_uuid(), 12345678901234567890.123456789)`;
const TABLES = [
  'GiftCard',
  'customer',
  'film',
  'language',
  'payment',
  'rental',
  'staff',
  'store',
  'visit',
  'wish',
];

/** Every cell as text. `rename` gives the target's name for a column. */
async function expectSameRows(source: string, target: string, rename = (name: string) => name) {
  for (const table of TABLES) {
    const columns = await run(
      source,
      `SELECT attname FROM pg_attribute WHERE attrelid = 'shop."${table}"'::regclass AND attnum > 0`,
    );
    const read = (url: string, nameOf) =>
      run(
        url,
        `SELECT ARRAY[${columns.map(({ attname }) => `rtrim("${nameOf(attname)}"::text)`)}] FROM shop."${table}" ORDER BY 1`,
      );
    expect(await read(target, rename), table).toEqual(await read(source, String));
  }
}

it.skipIf(IS_MYSQL_ONLY)(
  'loads a PostgreSQL schema into its copy, and into tables that it creates',
  async () => {
    inScratchFolder();
    const source = await databaseWith('postgres', SHOP + ROWS);
    const input = `${source}#shop.*`;
    const { json: starter } = await tailrace('init', input, '--json');
    expect(starter.mappings.map(({ source }) => source).sort()).toEqual(TABLES.map((name) => `shop.${name}`));
    expect(starter.mappings.filter(({ mode }) => mode === 'log')).toMatchObject([{ name: 'visit' }]);
    const on = (db: string, command: string) =>
      tailrace(command, '--mappings', 'mappings.yaml', '--db', db, '--json', input);

    const copy = await databaseWith('postgres', SHOP);
    expect((await on(copy, 'plan')).json).toMatchObject({ problems: [], bad: [], records: 7 * N + 2 });
    expect((await on(copy, 'doctor')).json.errors).toBe(0);
    const refusal = await on(copy, 'backfill').catch((error) => error.message);
    expect(refusal).toMatch(/require each other/);
    await run(copy, /ALTER TABLE .* DEFERRABLE/.exec(refusal)[0]);
    const { json, code, warnings } = await on(copy, 'backfill');
    expect([code, json.sql]).toMatchObject([
      0,
      { records: 7 * N + 2, applied: 7 * N + 2, waiting: 0, quarantined: 0 },
    ]);
    expect(warnings.filter((line) => line[0] !== '[')).toEqual([expect.stringMatching(/^Resuming after/)]);
    expect(warnings).toContainEqual(expect.stringMatching(/^\[\d+\/10\] shop.payment: 600 rows$/));
    await expectSameRows(source, copy);
    expect(await on(copy, 'verify')).toMatchObject({ code: 0, json: { length: 9 } });

    const styled = (name: string) => ({ cardId: 'card_id', 'Face Value': 'face_value' })[name] ?? name;
    for (const ddl of ['SELECT', readFileSync('schema.sql', 'utf8')]) {
      const created = await databaseWith('postgres', ddl);
      expect((await on(created, 'backfill')).json.sql).toMatchObject({ applied: 7 * N + 2, quarantined: 0 });
      await expectSameRows(source, created, styled);
      await run(created, 'DELETE FROM shop.payment WHERE payment_id = 1');
      const { json: reports } = await tailrace(
        'verify',
        '--mappings',
        'mappings.yaml',
        '--db',
        created,
        '--json',
        '--wait',
        '0',
        input,
      );
      expect(reports.filter((each) => each.missing + each.different + each.extra)).toMatchObject([
        { mapping: 'payment', missing: 1 },
      ]);
    }
  },
  180_000,
);

it.skipIf(IS_MYSQL_ONLY)(
  'opens a cycle at either side, logs no unfinished row, and exits 1 while rows wait',
  async () => {
    inScratchFolder();
    const ddl = `CREATE TABLE a (id int PRIMARY KEY, b int NOT NULL, up int REFERENCES a);
    CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL REFERENCES a);
    ALTER TABLE a ADD CONSTRAINT a_b FOREIGN KEY (b) REFERENCES b; CREATE TABLE c (id int PRIMARY KEY, a int REFERENCES a);`;
    const source = await databaseWith(
      'postgres',
      `${ddl} SET session_replication_role = replica;
    INSERT INTO a VALUES (1, 1, 2), (2, 2, 1); INSERT INTO b VALUES (1, 1), (2, 2); INSERT INTO c VALUES (1, 1), (2, 9)`,
    );
    const mappings = mappingsFile(
      { name: 'all', source: '*', sql: {} },
      { name: 'log', source: '*', sql: { table: '${table}_log', mode: 'log', create: true } },
    );
    for (const side of ['a ALTER CONSTRAINT a_b', 'b ALTER CONSTRAINT b_a_fkey']) {
      const db = await databaseWith('postgres', `${ddl} ALTER TABLE ${side} DEFERRABLE`);
      const { json, code, warnings } = await tailrace(
        'backfill',
        '--mappings',
        mappings,
        '--db',
        db,
        '--json',
        `${source}#*`,
      );
      expect([code, json.sql.waiting], side).toEqual([1, 1]);
      expect(warnings.at(-1)).toMatch(/^error: 1 of the rows still wait/);
      for (const table of ['a', 'a_log'])
        expect(await run(db, `SELECT * FROM ${table} ORDER BY id`)).toEqual(
          await run(source, 'SELECT * FROM a ORDER BY id'),
        );
    }
    await expect(tailrace('init', `${source}#none.*`)).rejects.toThrow('"none" has no table');
  },
);

it('loads a MySQL database into its copy, and shows the rows with query', async () => {
  inScratchFolder();
  const ddl = `CREATE TABLE team (id int PRIMARY KEY, leadId int, kind enum('x', 'y'));
    CREATE TABLE person (id int PRIMARY KEY, teamId int NOT NULL, pay decimal(30,2), born datetime(6), FOREIGN KEY (teamId) REFERENCES team (id));
    ALTER TABLE team ADD FOREIGN KEY (leadId) REFERENCES person (id);
    CREATE TABLE tag_a (id int PRIMARY KEY); CREATE TABLE tag_b (id int PRIMARY KEY); CREATE VIEW people AS SELECT * FROM person;`;
  const source = await databaseWith(
    'mysql',
    `${ddl} SET foreign_key_checks = 0;
    INSERT INTO team VALUES (1, 2, 'x'), (2, 1, NULL); INSERT INTO tag_a VALUES (1); INSERT INTO tag_b VALUES (2);
    INSERT INTO person VALUES (1, 2, 12345678901234567890.12, '1990-01-02 03:04:05.678901'), (2, 1, NULL, NULL)`,
  );
  const input = `${source}#${new URL(source).pathname.slice(1)}.*`;
  await tailrace('init', input, '--engine', 'mysql');
  const db = await databaseWith('mysql', ddl);
  for (const command of ['backfill', 'backfill', 'verify'])
    expect((await tailrace(command, '--mappings', 'mappings.yaml', '--db', db, input)).code).toBe(0);
  for (const table of ['team', 'person', 'tag_a', 'tag_b'])
    expect(await run(db, `SELECT * FROM ${table} ORDER BY id`)).toEqual(
      await run(source, `SELECT * FROM ${table} ORDER BY id`),
    );
  // The bookkeeping is no part of the schema.
  expect((await tailrace('init', `${db}#*`, '--out', 'again', '--json')).json.mappings).toHaveLength(4);

  const { text } = await tailrace(
    'query',
    'SELECT id, pay, born, teamId AS id FROM person ORDER BY 1',
    '--db',
    db,
    '--json',
  );
  expect(text).toContain(
    '{"id":1,"pay":12345678901234567890.12,"born":"1990-01-02 03:04:05.678901","id_2":2}',
  );
  await expect(tailrace('query', 'DROP TABLE tag_a', '--db', db)).rejects.toThrow('only reads');

  await run(
    db,
    `SET foreign_key_checks = 0; DELETE FROM person; DELETE FROM team; ALTER TABLE team MODIFY leadId int NOT NULL`,
  );
  await expect(tailrace('backfill', '--mappings', 'mappings.yaml', '--db', db, input)).rejects.toThrow(
    /require each other.*DROP FOREIGN KEY/,
  );
});
