import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { existingTable } from '../../../lib/sinks/sql/describe.js';
import { readRows } from '../../../lib/sinks/sql/read/rows.js';
import { scanTable } from '../../../lib/sinks/sql/read/table.js';
import { raw } from '../../../lib/sinks/sql/statement.js';
import { connect } from '../../../lib/sinks/sql/transports/connect.js';
import { startLocalAws } from '../../../lib/testing/index.js';
import { ENGINES, freshDatabase } from '../../support/servers.js';

/** Each is a unit and a count. In a row's JSON they lie on both sides of a piece's end, and span several calls. */
const TEXTS: [string, number][] = [
  ['a', 3],
  ...[7989, 7990, 7991, 7992, 7993, 15_991].map((count): [string, number] => ['b', count]),
  ['😀', 20_000],
  ['"[\n', 50_000],
  ['é0123456789', 100_000],
  ...Array.from({ length: 60 }, (_, n): [string, number] => [`row ${n + 10};`, 2000]),
];
const expected = TEXTS.map(([unit, count], id) => [id, unit.repeat(count)]);

describe.each(ENGINES)('reading a table on %s', (engine) => {
  let aws;
  const databases = {};
  beforeAll(async () => {
    const url = await freshDatabase(engine);
    aws = await startLocalAws({ database: url });
    for (const [name, value] of Object.entries<string>(aws.env)) vi.stubEnv(name, value);
    const { TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE } = aws.env;
    const direct = await connect(url);
    databases['its URL'] = direct;
    databases['the Data API'] = await connect(
      [TAILRACE_CLUSTER_ARN, TAILRACE_SECRET_ARN, TAILRACE_DATABASE, engine].join(),
    );
    const rows = TEXTS.map(([unit, count], id) => `(${id}, REPEAT('${unit}', ${count}))`);
    const numbers = Array.from({ length: 6000 }, (_, n) => `(${n % 4000})`);
    for (const statement of [
      `CREATE TABLE texts (id int PRIMARY KEY, v ${engine === 'mysql' ? 'longtext' : 'text'})`,
      `INSERT INTO texts VALUES ${rows}`,
      'CREATE TABLE keyless (n int)',
      `INSERT INTO keyless VALUES ${numbers}`,
    ])
      await direct.query(raw(statement));
  });
  afterAll(async () => {
    for (const database of Object.values<any>(databases)) await database.close();
    await aws.close();
  });

  async function scan(database, name, from?) {
    const pages = [];
    for await (const page of scanTable(database, await existingTable(database, name), undefined, from))
      pages.push(page);
    return { pages, rows: pages.flatMap(({ rows }) => rows) };
  }

  describe.each(['its URL', 'the Data API'])('through %s', (way) => {
    it('gives long rows whole, with no call for each', async () => {
      const database = databases[way];
      const table = await existingTable(database, 'texts');
      expect((await scan(database, 'texts')).rows).toEqual(expected);
      const [keys, before] = [expected.map(([id]) => [String(id)]).reverse(), database.calls];
      const found = await readRows(
        database,
        { target: table, columns: table.columns, key: [0] },
        keys,
        [0, 1],
      );
      expect(found.reverse()).toEqual(expected);
      expect(database.calls - before).toBeLessThan(20);
    });

    it('gives the equal rows of a table without a key together, and goes on from any page', async () => {
      const { pages, rows } = await scan(databases[way], 'keyless');
      const numbers = rows.flat();
      expect(numbers.toSorted()).toEqual(Array.from({ length: 6000 }, (_, n) => n % 4000).sort());
      expect(numbers.filter((n, at) => n !== numbers[at - 1])).toHaveLength(4000);
      const { cursor } = pages[1];
      expect((await scan(databases[way], 'keyless', cursor)).rows).toEqual(rows.slice(cursor.rows));
    });
  });
});
