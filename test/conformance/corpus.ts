import { describe, expect, it } from 'vitest';
import { parseJson, toJson } from '../../lib/event/json.js';
import { existingTable } from '../../lib/sinks/sql/describe.js';
import { scanTable } from '../../lib/sinks/sql/read/table.js';
import { dataApi } from '../../lib/sinks/sql/transports/data-api.js';
import { hasCorpus, knownFault, loadFixture } from '../support/corpus.js';
import { expectTable, quarantinedIn, settingsFor, streamFixtures } from '../support/corpus-tables.js';
import { type Backend, dynamo, openRig, replica } from '../support/rig.js';

async function tableOf({ aws: { env } }) {
  Object.assign(process.env, { AWS_ENDPOINT_URL: env.AWS_ENDPOINT_URL });
  const database = dataApi({
    engine: env.TAILRACE_ENGINE,
    clusterArn: env.TAILRACE_CLUSTER_ARN,
    secretArn: env.TAILRACE_SECRET_ARN,
    database: env.TAILRACE_DATABASE,
  });
  const schema = await existingTable(database, 't');
  const rows: any[] = [];
  for await (const { rows: batch } of scanTable(database, schema)) {
    // MySQL's FLOAT and PostgreSQL's real hold seven digits.
    const cell = (value, { type }) =>
      type.kind === 'float' && value !== null ? Number(value.toPrecision(7)) : parseJson(toJson(value));
    rows.push(
      ...batch.map((row) =>
        Object.fromEntries(schema.columns.map((column, index) => [column.name, cell(row[index], column)])),
      ),
    );
  }
  return rows;
}

export function corpus(backend: Backend) {
  const isMysql = backend === 'mysql';

  describe.skipIf(!hasCorpus)('public change records (skipped without ../shared)', () => {
    it.each(streamFixtures)('%s', async (name) => {
      const fixture = loadFixture(name);
      const { records } = fixture;
      const rig = await openRig(backend, '', { ...settingsFor(fixture), sql: { table: 't', create: true } });
      if (name.includes('keys-only')) return expect(await rig.hold(records)).toContain('NEW_AND_OLD_IMAGES');
      for (const record of records) await rig.send(record);
      await rig.send(records);
      expect(rig.reasons()).toHaveLength(quarantinedIn(fixture));
      if (fixture.expected.key?.length) expectTable(await tableOf(rig), fixture);
    });
  });

  describe.skipIf(!hasCorpus)('known faults (skipped without ../shared)', () => {
    const [json, instant, bytes] = isMysql
      ? ['json', 'datetime(6)', 'blob']
      : ['jsonb', 'timestamptz', 'bytea'];
    const utc = (text) => expect.stringMatching(RegExp(`^${text}(?:\\.?0*)(?:\\+00)?$`));
    const textKey = 'id varchar(40) PRIMARY KEY';
    const cases: [number, string, unknown[][], number?][] = [
      [1, `n int, doc ${json}`, [[1, 2, expect.stringMatching(/^\{"k": ?1\}$/)]]],
      [2, 'v text', [[1, 'b']]],
      [3, 'qty int DEFAULT 5', [[1, null]]],
      [4, 'note text', [[1, null]]],
      [5, 'v text', [[1, 'b']]],
      isMysql
        ? [6, `${textKey}, s text, plain text`, [['a', 'a\0b', 'e\\u0000f']]]
        : [6, `${textKey}, s text, m jsonb`, [], 1],
      [
        7,
        'amt decimal(9,2)',
        [
          [1, '-12.34'],
          [2, '1.28'],
        ],
      ],
      [
        8,
        `at ${instant}`,
        [
          [1, utc('2024-03-01 01:30:00')],
          [2, utc('2024-02-29 23:30:00')],
        ],
      ],
      [9, 'due date', [[1, null]]],
      [9, `due date, seen ${instant}`, [], 1],
      [
        11,
        `${textKey}, x decimal(30,1), y decimal(50,0)`,
        [['a', '12345678901234567890.5', `45${'0'.repeat(44)}`]],
      ],
      [12, `${textKey}, b ${bytes}`, [['a', Buffer.from([0, 255, 16])]]],
      [13, `${textKey}, v text`, [['a', 'later']]],
      [14, `${textKey}, v varchar(20)`, [['plain', '007']]],
      [
        15,
        `due ${instant}`,
        [
          [1, utc('2024-06-01 12:00:00.25')],
          [2, null],
        ],
      ],
      [16, `${textKey}, m ${json}`, [['a', expect.stringMatching(/^\{"k": ?1\}$/)]]],
      [19, `at ${instant}`, [[1, utc('1969-12-30 23:59:59.999999')]]],
    ];

    it.each(cases)('%i into (%s)', async (number, columns, rows, quarantined = 0) => {
      const rig = await openRig(
        backend,
        `CREATE TABLE t (${columns.startsWith('id') ? '' : 'id int PRIMARY KEY, '}${columns})`,
        replica(),
      );
      const records = knownFault(number);
      for (const batch of number === 2 ? [records] : records) await rig.send(batch);
      expect(await rig.rows('SELECT * FROM t ORDER BY id')).toEqual(rows);
      expect(rig.kept()).toHaveLength(quarantined);
    });

    it('6 with replaceNul', async () => {
      const rig = await openRig(
        backend,
        `CREATE TABLE t (${textKey}, s text, m ${json}, plain text)`,
        replica('t', { replaceNul: '?' }),
      );
      await rig.send(knownFault(6));
      expect(await rig.rows('SELECT * FROM t')).toEqual([
        ['a', 'a?b', expect.stringContaining('"c?d"'), 'e\\u0000f'],
      ]);
    });

    it('18 writes 40 long rows without reading them back', async () => {
      const rig = await openRig(backend, 'CREATE TABLE t (id int PRIMARY KEY, v text)', replica());
      await rig.send(
        Array.from({ length: 40 }, (_, id) => dynamo().insert(id + 1, { id, v: 'x'.repeat(50_000) })),
      );
      expect(await rig.rows('SELECT count(*), min(length(v)) FROM t')).toEqual([[40, 50_000]]);
    });

    it('10 gives a clear error, and a second delivery changes no table', async () => {
      const rig = await openRig(backend, '', replica('t', { sql: { create: true } }));
      await rig.send(knownFault(10));
      expect(await rig.send(knownFault(10))).toBeLessThan(4);
      expect(rig.reasons()).toEqual([expect.stringContaining('rename it under columns')]);
    });
  });
}
