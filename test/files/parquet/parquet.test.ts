import { writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { coerce } from '../../../lib/event/coerce.js';
import { toJson } from '../../../lib/event/json.js';
import { Temporal } from '../../../lib/event/temporal.js';
import { parseType } from '../../../lib/event/type-name.js';
import { folderStore } from '../../../lib/files/folder-store.js';
import { openParquet, type ParquetReader, readParquet } from '../../../lib/files/parquet/reader.js';
import { parquetBytes, writeParquet } from '../../../lib/files/parquet/writer.js';
import { duckdb, scratchFolder } from '../../support/duckdb.js';

const schemaOf = (types: Record<string, string>) => ({
  columns: Object.entries(types).map(([name, type]) => ({ name, type: parseType(type) })),
});

function saved(bytes: Uint8Array) {
  const path = `${scratchFolder()}/file.parquet`;
  writeFileSync(path, bytes);
  return `'${path}'`;
}

async function rowsOf(reader: ParquetReader) {
  const rows = [];
  for await (const batch of reader.batches()) rows.push(...batch);
  return rows;
}

const WIDE = '-123456789012345678901234567890123.45678';
const UUID = 'f23e4567-e89b-12d3-a456-426614174000';

describe('writing Parquet', () => {
  it.each([
    ['string', 'é😀', 'VARCHAR', 'é😀'],
    ['boolean', true, 'BOOLEAN', 'true'],
    ['int', -2147483648, 'INTEGER', '-2147483648'],
    ['long', '6705362103919221351', 'BIGINT', '6705362103919221351'],
    ['float', 1.5, 'FLOAT', '1.5'],
    ['double', 0.1, 'DOUBLE', '0.1'],
    ['decimal(38,5)', WIDE, 'DECIMAL(38,5)', WIDE],
    ['decimal(19,0)', '9999999999999999999', 'DECIMAL(19,0)', '9999999999999999999'],
    ['decimal(5,2)', '-0.05', 'DECIMAL(5,2)', '-0.05'],
    ['date', '0001-01-01', 'DATE', '0001-01-01'],
    ['time', '23:59:59.999999', 'TIME', '23:59:59.999999'],
    ['datetime', '1969-12-30 23:59:59.999999', 'TIMESTAMP', '1969-12-30 23:59:59.999999'],
    ['timestamp', '9999-12-31T23:59:59.999999Z', 'TIMESTAMP WITH TIME ZONE', '9999-12-31 23:59:59.999999+00'],
    ['binary', new Uint8Array([0, 255]), 'BLOB', '\\x00\\xFF'],
    ['uuid', UUID, 'UUID', UUID],
    ['json', { n: 6705362103919221351n }, 'JSON', '{"n":6705362103919221351}'],
    ['list<list<int>>', [[1, null], [], null], 'INTEGER[][]', '[[1, NULL], [], NULL]'],
    [
      'list<struct<a:decimal(38,1),__proto__:list<string>>>',
      JSON.parse('[{"a":1.5,"__proto__":["x"]},null,{}]'),
      'STRUCT(a DECIMAL(38,1), __proto__ VARCHAR[])[]',
      "[{'a': 1.5, '__proto__': [x]}, NULL, {'a': NULL, '__proto__': NULL}]",
    ],
  ])('keeps a %s exact for DuckDB and for itself', async (type, given, duckType, text) => {
    const schema = schemaOf({ v: type });
    const rows = [[coerce(given, parseType(type))], [null]];
    const bytes = parquetBytes(schema, rows);
    expect(await duckdb(`SELECT typeof(v) AS type, v::VARCHAR AS text FROM ${saved(bytes)}`)).toEqual([
      { type: duckType, text },
      { type: duckType, text: null },
    ]);
    const reader = await readParquet(bytes);
    expect(reader.schema).toEqual(schema);
    expect(toJson(await rowsOf(reader))).toBe(toJson(rows));
  });

  it('writes a number of no declared precision as text', async () => {
    const bytes = parquetBytes(schemaOf({ v: 'decimal' }), [[coerce(`${WIDE}901`, { kind: 'decimal' })]]);
    expect(await duckdb(`FROM ${saved(bytes)}`)).toEqual([{ v: `${WIDE}901` }]);
  });

  it('packs nulls past eight values, with statistics that another reader accepts', async () => {
    const rows = Array.from({ length: 11 }, (_, at) => [at % 2 ? null : BigInt(at + 1) << 40n, null]);
    const file = saved(parquetBytes(schemaOf({ n: 'long', e: 'string' }), rows));
    expect(await duckdb(`SELECT count(*) a, count(n) n, sum(n) s, count(e) e FROM ${file}`)).toEqual([
      { a: '11', n: '6', s: String(36n << 40n), e: '0' },
    ]);
    expect(
      await duckdb(`SELECT stats_min_value lo, stats_max_value hi FROM parquet_metadata(${file})`),
    ).toEqual([
      { lo: String(1n << 40n), hi: String(11n << 40n) },
      { lo: null, hi: null },
    ]);
  });

  it('streams row groups whose bounds never hide a row', async () => {
    const store = folderStore(scratchFolder());
    const schema = schemaOf({ n: 'decimal(38,5)', s: 'string', few: 'string' });
    const rows = Array.from({ length: 3000 }, (_, at) => [
      coerce(at - 1500, parseType('decimal(38,5)')),
      `${['\uffff', '😀', 'a'][at % 3]}${at}`,
      at % 7 ? `é${at % 2}` : null,
    ]);
    await store.put('f.parquet', writeParquet(schema, [rows], 20_000));
    const file = `'${store.location}/f.parquet'`;
    const count = async (where: string) => (await duckdb(`FROM ${file} WHERE ${where}`)).length;
    expect(
      (await duckdb(`SELECT DISTINCT row_group_id FROM parquet_metadata(${file})`)).length,
    ).toBeGreaterThan(9);
    expect([await count('n < 0'), await count("s >= '😀'"), await count('few IS NULL')]).toEqual([
      1500, 1000, 429,
    ]);
    const read = await rowsOf(await openParquet(store, 'f.parquet'));
    expect(read.map((row) => row.slice(1))).toEqual(rows.map((row) => row.slice(1)));
  });

  it.each([19, 22, 30, 38])('packs decimals of %i digits side by side', async (digits) => {
    const type = `decimal(${digits},0)`;
    const texts = ['-1', '9'.repeat(digits), `-${'9'.repeat(digits)}`, '0', null, '255'];
    const rows = texts.map((text) => [coerce(text, parseType(type))]);
    const file = saved(parquetBytes(schemaOf({ v: type }), rows));
    expect((await duckdb(`SELECT v::VARCHAR AS v FROM ${file}`)).map(({ v }) => v)).toEqual(texts);
  });

  it('gives a dictionary up when the values stop repeating', async () => {
    const rows = Array.from({ length: 9000 }, (_, at) => [
      at % 9 ? `v${at < 1500 ? at % 3 : at}` : null,
      BigInt(at % 5),
    ]);
    const file = saved(parquetBytes(schemaOf({ s: 'string', n: 'long' }), rows));
    expect((await duckdb(`FROM ${file}`)).map(({ s, n }) => [s, BigInt(n as string)])).toEqual(rows);
  });

  it('writes a file of no rows', async () => {
    const bytes = parquetBytes(schemaOf({ v: 'int' }), []);
    expect(await duckdb(`FROM ${saved(bytes)}`)).toEqual([]);
    expect(await rowsOf(await readParquet(bytes))).toEqual([]);
  });

  it('refuses a time outside one day', () => {
    expect(() => parquetBytes(schemaOf({ v: 'time' }), [[Temporal.parse('838:00:00')]])).toThrow('one day');
  });
});

describe('reading Parquet', () => {
  const layouts = ['snappy', 'zstd', 'gzip', 'lz4', 'brotli', 'uncompressed', 'zstd, PARQUET_VERSION v2'];

  it.each(layouts)('reads what DuckDB writes with %s', async (layout) => {
    const store = folderStore(scratchFolder());
    await duckdb(`COPY (SELECT i, 'row ' || i AS s, ${WIDE}::DECIMAL(38,5) AS wide, -1.5::DECIMAL(4,2) AS narrow,
        18446744073709551615::UBIGINT AS u64, 4294967295::UINTEGER AS u32, -3::TINYINT AS tiny,
        '1969-12-30 23:59:59.999999999'::TIMESTAMP_NS AS ns, '2020-01-01 00:00:00.5'::TIMESTAMP_MS AS ms,
        MAP {'k': 1.10} AS map, [{'a': [1, NULL]}] AS nested, INTERVAL '14 months 3 days 1.5 seconds' AS span,
        'b'::ENUM('a', 'b') AS label, NULL AS nothing
      FROM range(5000) AS r(i)) TO '${store.location}/f.parquet' (COMPRESSION ${layout}, ROW_GROUP_SIZE 2048)`);
    const rows = await rowsOf(await openParquet(store, 'f.parquet'));
    expect(rows).toHaveLength(5000);
    expect(toJson(rows[4999] ?? null)).toBe(
      `[4999,"row 4999",${WIDE},-1.50,18446744073709551615,4294967295,-3,"1969-12-30T23:59:59.999999999",` +
        '"2020-01-01T00:00:00.5",{"k":1.10},[{"a":[1,null]}],"P14M3DT1.5S","b",null]',
    );
  });

  it.each(['', 'id,name\n1,a\n', 'PAR1 cut short'])('says that %j is not Parquet', async (text) => {
    const store = folderStore(scratchFolder());
    await store.put('f.parquet', text);
    await expect(openParquet(store, 'f.parquet')).rejects.toThrow('f.parquet is not a whole Parquet file');
  });

  it('refuses two columns of one name', async () => {
    const [column] = schemaOf({ a: 'int' }).columns;
    await expect(readParquet(parquetBytes({ columns: [column, column] }, [[1, 2]]))).rejects.toThrow(
      'named "a"',
    );
  });

  it('names the file and the column of a page that it cannot read, and reads the others', async () => {
    const bytes = parquetBytes(schemaOf({ a: 'int', b: 'int' }), [[1, 2]]).fill(0xff, 8, 30);
    const reader = await readParquet(bytes, 'f.parquet');
    await expect(rowsOf(reader)).rejects.toThrow('f.parquet, column "a": a page is damaged');
    expect((await reader.batches(['b']).next()).value).toEqual([[null, 2]]);
  });

  it('says when the file is missing', async () => {
    await expect(openParquet(folderStore(scratchFolder()), 'f.parquet')).rejects.toThrow('there is no file');
  });
});
