import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished, vi } from 'vitest';
import { CsvSource, convert, DataStream, OrcSink, OrcSource, ParquetSource } from '../../lib/index.js';
import { startLocalAws } from '../../lib/testing/index.js';
import { duckdb, scratchFolder } from '../support/duckdb.js';
import { scratchFile, textRows, typeNames } from '../support/files.js';

function folderOf(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries<any>(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

const SALES = {
  'year=2023/city=S%C3%A3o%2FPaulo/000000_0': 'id,px,note\n1,,007\n',
  'year=2024/city=__HIVE_DEFAULT_PARTITION__/part-0.csv.gz': gzipSync('px,id,note,late\n2.50,2,8,true\n'),
  'year=2024/.part-0.csv.crc': 'x',
  'year=2024/empty.csv': '',
  '_temporary/0/part-1.csv': 'id\n9\n',
  _SUCCESS: 'x',
  'README.md': '# Sales',
};

it("reads a folder as one table, with its folders' names as columns and one type for each column", async () => {
  const notices = new Set();
  const stream = CsvSource(folderOf(SALES), { onNotice: (each) => notices.add(each) }).toDataStream();
  expect(await typeNames(stream)).toEqual({
    id: 'int',
    px: 'decimal(18,2)',
    note: 'string',
    year: 'int',
    city: 'string',
    late: 'boolean',
  });
  expect(await textRows(stream)).toEqual([
    ['1', null, '007', '2023', 'São/Paulo', null],
    ['2', '2.50', '8', '2024', null, 'true'],
  ]);
  expect([...notices]).toEqual([expect.stringMatching(/left out 1 file.*README\.md/)]);
});

it.each([
  ['year=2024', [['2', '2024']]],
  ['year=2024/*/*.gz', [['2', '2024']]],
  ['**/0*', [['1', '2023']]],
  ['year={2022,2023}', [['1', '2023']]],
])('reads %s', async (glob, rows) => {
  expect(
    await textRows(
      CsvSource(join(folderOf(SALES), glob))
        .toDataStream()
        .select('id', 'year'),
    ),
  ).toEqual(rows);
});

it("reads DuckDB's partitions, and widens a column that the files disagree on", async () => {
  const folder = join(scratchFolder(), 'out.parquet');
  await duckdb(`COPY (SELECT 1 AS id, DATE '2024-01-01' AS day) TO '${folder}' (FORMAT parquet, PARTITION_BY (day));
    COPY (SELECT 6705362103919221351 AS id) TO '${folder}/more.parquet'`);
  const stream = ParquetSource(folder).toDataStream();
  expect(await typeNames(stream)).toEqual({ id: 'long', day: 'date' });
  expect(await textRows(stream)).toEqual([
    ['1', '2024-01-01'],
    ['6705362103919221351', null],
  ]);

  await duckdb(`COPY (SELECT 'x' AS id) TO '${folder}/other.parquet'`);
  await expect(stream.count()).rejects.toThrow(/"id" is long in .* and string in .*other\.parquet/);
  expect((await textRows(ParquetSource(folder, { schema: { id: 'string' } }).toDataStream())).flat()).toEqual(
    ['1', '6705362103919221351', 'x'],
  );
});

it.each(['csv', 'jsonl', 'json.gz', 'parquet', 'avro', 'orc'])(
  'knows %s by its first bytes',
  async (extension) => {
    const [named, output] = [scratchFile(`data.${extension}`), scratchFile('out')];
    await convert(scratchFile('in.csv', 'ORC,b\n1,x\n'), named);
    await convert(folderOf({ '000000_0': readFileSync(named) }), output, { to: 'tsv' });
    expect(readFileSync(output, 'utf8')).toBe('ORC\tb\n1\tx\n');
  },
);

it.each([
  [{ 'a.csv': 'a\n1\n', 'b.csv': 'a\n1,2\n3\n4\n' }, '', /b\.csv: line 2/],
  [{ 'a.csv': 'a\n1\n', 'b.json': '{}' }, '', /CSV and JSON files; choose one kind with --from/],
  [{ 'a.dat': 'a\n1\n' }, 'a.dat', /format of .*a\.dat is unknown; give --from/],
  [{ 'a.parquet': 'x', '_delta_log/0.json': '{}' }, '', /Delta Lake/],
  [{ 'a.csv': 'a\n1\n' }, '*.tsv', /no file matches/],
  [{ 'out.csv': 'a\n1\n' }, '*.csv', /would replace the input/],
])('refuses the folder %j', async (files, glob, message) => {
  const folder = folderOf(files);
  await expect(convert(join(folder, glob), join(folder, 'out.csv'))).rejects.toThrow(message);
});

it('reads a prefix, a glob and an object on S3', async () => {
  const aws = await startLocalAws();
  onTestFinished(() => aws.close());
  for (const [name, value] of Object.entries<string>(aws.env)) vi.stubEnv(name, value);
  const table = `s3://${aws.env.TAILRACE_LAKE_BUCKET}/sales`;
  for (const path of ['/year=2023/a.orc', '/year=2024/b.orc', '-old/year=2020/c.orc']) {
    await DataStream.fromValues({ id: 'int' }, [[1]]).to(OrcSink(table + path));
  }
  const read = (rest) => textRows(OrcSource(table + rest).toDataStream());
  expect(await read('')).toEqual([
    ['1', '2023'],
    ['1', '2024'],
  ]);
  expect(await read('/*/b.orc')).toEqual([['1', '2024']]);
  expect(await read('/year=2024/b.orc')).toEqual([['1']]);
});
