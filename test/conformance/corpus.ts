import { describe, expect, it } from 'vitest';
import { Decimal } from '../../lib/event/decimal.js';
import { parseJson, toJson } from '../../lib/event/json.js';
import { Temporal } from '../../lib/event/temporal.js';
import { readTable } from '../../lib/sql/read-table.js';
import { dataApi } from '../../lib/sql/transports/data-api.js';
import { fixtureNames, hasCorpus, knownFault, loadFixture } from '../support/corpus.js';
import { type Backend, openRig, replica } from '../support/rig.js';

/** Messages without a schema need their times' units declared. */
const DECLARED = {
  'debezium/seatunnel-oracle-types-no-schema.txt': {
    F27: 'datetime milliseconds',
    F28: 'datetime microseconds',
    F29: 'datetime microseconds',
  },
  'debezium/seatunnel-postgresql-types-no-schema.txt': {
    f44: 'date',
    ...each(['f45', 'f49'], 'time microseconds'),
    ...each(['f46', 'f50'], 'time milliseconds'),
    ...each(['f51', 'f55'], 'datetime microseconds'),
    ...each(['f52', 'f56'], 'datetime milliseconds'),
  },
  'debezium/seatunnel-sqlserver-types-no-schema.txt': {
    f29: 'binary',
    f35: 'date',
    f36: 'time nanoseconds',
    f37: 'time milliseconds',
    f39: 'datetime nanoseconds',
    ...each(['f38', 'f40', 'f43'], 'datetime milliseconds'),
  },
};

function each(names, declaration) {
  return Object.fromEntries(names.map((name) => [name, declaration]));
}

/** One spelling for equal values, as the corpus asks. */
function byValue(value) {
  if (value === null || value === undefined) return null;
  if (typeof value === 'boolean') return value ? '1' : '0';
  if (Array.isArray(value)) return value.map(byValue);
  if (typeof value === 'object' && !(value instanceof Decimal)) {
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, byValue(member)]));
  }
  const text = String(value);
  if (/^(?:\{"|\[["\d{]|\[\])/.test(text)) return byValue(parseJson(text));
  if (/^-?\d+(?:\.\d+)?$/.test(text)) return Decimal.from(text).canonical();
  return Temporal.parse(text)?.toString().replace('Z', '') ?? text;
}

async function tableOf({ aws: { env } }) {
  Object.assign(process.env, { AWS_ENDPOINT_URL: env.AWS_ENDPOINT_URL });
  const database = dataApi({
    engine: env.TAILRACE_ENGINE,
    clusterArn: env.TAILRACE_CLUSTER_ARN,
    secretArn: env.TAILRACE_SECRET_ARN,
    database: env.TAILRACE_DATABASE,
  });
  const { schema, batches } = await readTable(database, 't');
  const rows: any[] = [];
  for await (const batch of batches) {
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
    it.each(fixtureNames().filter((name) => !/^(?:kpl|dynamodb-export)/.test(name)))('%s', async (name) => {
      const {
        records,
        expected: { key = [], rows = [], unappliable = [] },
      } = loadFixture(name);
      const columns = Object.entries<string>(DECLARED[name] ?? {}).map(([column, text]) => {
        const [type, epoch] = text.split(' ');
        return [column, { type, epoch }];
      });
      const settings = {
        source: '*',
        columns: Object.fromEntries(columns),
        otherColumns: 'match',
        sql: { create: true },
      };
      const rig = await openRig(
        backend,
        '',
        replica('t', { ...settings, keyColumns: key.length ? key : undefined }),
      );
      if (name.includes('keys-only')) return expect(await rig.hold(records)).toContain('NEW_AND_OLD_IMAGES');
      for (const record of records) await rig.send(record);
      await rig.send(records);

      // A truncate is quarantined unless the mapping applies it.
      expect(rig.reasons()).toHaveLength(name.includes('truncate') ? 1 : unappliable.length);
      if (!key.length) return;
      const keyOf = (row) => JSON.stringify(key.map((column) => byValue(row[column])));
      const found = new Map((await tableOf(rig)).map((row) => [keyOf(row), row]));
      expect([...found.keys()].sort()).toEqual(rows.map(keyOf).sort());
      for (const row of rows) {
        const shown = Object.keys(row).map((column) => [column, found.get(keyOf(row))[column]]);
        expect(byValue(Object.fromEntries(shown))).toEqual(byValue(row));
      }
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

    it('10 gives a clear error, and a second delivery changes no table', async () => {
      const rig = await openRig(backend, '', replica('t', { sql: { create: true } }));
      await rig.send(knownFault(10));
      expect(await rig.send(knownFault(10))).toBeLessThan(4);
      expect(rig.reasons()).toEqual([expect.stringContaining('rename it under columns')]);
    });
  });
}
