import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, it } from 'vitest';
import { DataStream, OrcSink, OrcSource } from '../../../lib/index.js';
import { scratchFolder } from '../../support/duckdb.js';
import { textRows, typeNames } from '../../support/files.js';
import { runOnTrino } from '../../support/trino-client.js';

const query = async (sql: string, codec = 'GZIP') => {
  const session = { 'files.timestamp_precision': 'NANOSECONDS', 'files.compression_codec': codec };
  return (await runOnTrino(process.env.TAILRACE_TEST_TRINO_URL, sql, session)).rows;
};

async function createTable(name: string, columns: string[], folder: string) {
  const location = pathToFileURL(folder);
  await query(
    `CREATE TABLE files.orc.${name} (${columns}) WITH (format = 'ORC', external_location = '${location}')`,
  );
}

beforeAll(() => query('CREATE SCHEMA IF NOT EXISTS files.orc'));

const WIDE = '-123456789012345678901234567890123.12345';
const UUID = '11111111-2222-4333-8444-555555555555';

/** Our type and a value, then Trino's type and its literal for that value. */
const OURS = {
  ok: ['boolean', true, 'boolean', 'true'],
  n: ['int', -2147483648, 'integer', '-2147483648'],
  big: ['long', 6705362103919221351n, 'bigint', '6705362103919221351'],
  single: ['float', 1.5, 'real', "REAL '1.5'"],
  ratio: ['double', 0.1, 'double', '1e-1'],
  px: ['decimal(38,5)', WIDE, 'decimal(38,5)', `DECIMAL '${WIDE}'`],
  cents: ['decimal(5,2)', '-0.5', 'decimal(5,2)', '-0.50'],
  open: ['decimal', `${WIDE}6789`, 'varchar', `'${WIDE}6789'`],
  text: ['string', 'é😀', 'varchar', "'é😀'"],
  raw: ['binary', Uint8Array.of(0, 255), 'varbinary', "X'00ff'"],
  day: ['date', '0001-01-01', 'date', "DATE '0001-01-01'"],
  clock: ['time', '23:59:59.000001', 'varchar', "'23:59:59.000001'"],
  wall: ['datetime', '1969-12-30T23:59:59.999999', 'timestamp(9)', "TIMESTAMP '1969-12-30 23:59:59.999999'"],
  early: ['datetime', '1900-01-01T00:00:00.0005', 'timestamp(9)', "TIMESTAMP '1900-01-01 00:00:00.0005'"],
  seen: ['timestamp', '2024-03-10T02:30:00.12Z', 'timestamp(9)', "TIMESTAMP '2024-03-10 02:30:00.12'"],
  uid: ['uuid', UUID, 'varchar', `'${UUID}'`],
  doc: ['json', { k: [1] }, 'varchar', `'{"k":[1]}'`],
  tags: ['list<list<string>>', [['a', 'b'], []], 'array(array(varchar))', "ARRAY[ARRAY['a', 'b'], ARRAY[]]"],
  who: [
    'struct<name:string,age:int>',
    { name: 'Zoë', age: 50 },
    'row(name varchar, age integer)',
    "ROW('Zoë', 50)",
  ],
} as const;

it('writes what Trino reads, with statistics that hide no row', async () => {
  const folder = scratchFolder();
  const columns = Object.entries(OURS);
  const schema = { id: 'int', ...Object.fromEntries(columns.map(([name, [type]]) => [name, type])) };
  const values = columns.map(([, [, value]]) => value);
  const rows = Array.from({ length: 30_000 }, (_, id) => (id % 3 ? [id, ...values] : { id }));
  await DataStream.fromValues(schema, rows).to(OrcSink(join(folder, 'all.orc')));
  await DataStream.fromValues(schema, []).to(OrcSink(join(folder, 'none.orc')));
  await createTable(
    'ours',
    ['id integer', ...columns.map(([name, [, , type]]) => `${name} ${type}`)],
    folder,
  );

  const count = (tests: string[]) =>
    query(`SELECT count(*), sum(id) FROM files.orc.ours WHERE ${tests.join(' AND ')}`);
  const equal = columns.map(([name, [, , , literal]]) => `${name} = ${literal}`);
  expect(await count(equal)).toEqual([[20_000, 300_000_000]]);
  expect(await count(columns.map(([name]) => `${name} IS NULL`))).toEqual([[10_000, 149_985_000]]);
});

/** Trino's type and a value of row `i`, then our type and the text of that value. */
const THEIRS: Record<string, [string, string, string, (i: number) => unknown]> = {
  id: ['integer', 'i', 'int', (i) => i],
  tiny: ['tinyint', '-(i % 100)', 'int', (i) => 0 - (i % 100)],
  patched: [
    'bigint',
    'IF(i % 97 = 0, 6705362103919221351, i * 31 % 200 - 9)',
    'long',
    (i) => (i % 97 ? ((i * 31) % 200) - 9 : '6705362103919221351'),
  ],
  falling: ['bigint', '-i * i', 'long', (i) => 0 - i * i],
  ok: ['boolean', 'IF(i % 5 > 0, i % 2 = 0)', 'boolean', (i) => (i % 5 ? i % 2 === 0 : null)],
  ratio: ['double', 'i / 8e0', 'double', (i) => i / 8],
  px: ['decimal(38,5)', `DECIMAL '${WIDE}'`, 'decimal(38,5)', () => WIDE],
  few: ['varchar', "'é😀' || CAST(i % 3 AS varchar)", 'string', (i) => `é😀${i % 3}`],
  raw: ['varbinary', "X'00ff'", 'binary', () => 'AP8='],
  day: ['date', "DATE '1969-12-31'", 'date', () => '1969-12-31'],
  wall: [
    'timestamp(9)',
    "TIMESTAMP '1969-12-30 23:59:59.999999999'",
    'datetime',
    () => '1969-12-30T23:59:59.999999999',
  ],
  early: [
    'timestamp(9)',
    "TIMESTAMP '1900-01-01 00:00:00.0005'",
    'datetime',
    () => '1900-01-01T00:00:00.0005',
  ],
  pairs: ['map(varchar, bigint)', "MAP(ARRAY['k'], ARRAY[i])", 'json', (i) => `{"k":${i}}`],
  items: [
    'array(row(a bigint))',
    'ARRAY[CAST(ROW(i) AS row(a bigint)), NULL]',
    'list<struct<a:long>>',
    (i) => `[{"a":${i}},null]`,
  ],
};

it.each(['GZIP', 'SNAPPY', 'ZSTD', 'LZ4', 'NONE'])('reads what Trino writes with %s', async (codec) => {
  const folder = scratchFolder();
  const columns = Object.entries(THEIRS);
  await createTable(
    `by_${codec}`,
    columns.map(([name, [type]]) => `${name} ${type}`),
    folder,
  );
  const values = columns.map(([, [type, value]]) => `CAST(${value} AS ${type})`);
  await query(
    `INSERT INTO files.orc.by_${codec} SELECT ${values} FROM UNNEST(sequence(0, 2999)) AS t(i)`,
    codec,
  );

  const stream = OrcSource(folder).toDataStream();
  expect(await typeNames(stream)).toEqual(
    Object.fromEntries(columns.map(([name, [, , type]]) => [name, type])),
  );
  const expected = Array.from({ length: 3000 }, (_, i) =>
    columns.map(([, [, , , at]]) => at(i)?.toString() ?? null),
  );
  expect((await textRows(stream)).sort(([a], [b]) => a - b)).toEqual(expected);
});
