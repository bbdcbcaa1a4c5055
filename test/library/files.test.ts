import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { mockClient } from 'aws-sdk-client-mock';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DataStream } from '../../lib/library/data-stream.js';
import * as files from '../../lib/library/files.js';
import { duckdb } from '../support/duckdb.js';
import { scratchFile, textRows, typeNames } from '../support/files.js';

const columns = {
  id: ['long', 6705362103919221351n],
  zip: ['string', '0916'],
  px: ['decimal(38,5)', '-123456789012345678901234567890123.12345'],
  ratio: ['double', 0.1],
  open: ['boolean', true],
  day: ['date', '1969-12-31'],
  clock: ['time', '23:59:59.000001'],
  seen: ['timestamp', '1969-12-30T23:59:59.999999Z'],
  wall: ['datetime', '2024-03-10T02:30:00'],
  bytes: ['binary', Uint8Array.of(0xf8, 0xff, 0x10)],
  uid: ['uuid', '11111111-2222-4333-8444-555555555555'],
  doc: ['json', { k: [1, 'two'] }],
  tags: ['list<string>', ['a', null]],
  who: ['struct<name:string,age:int>', { name: 'Zoë "Z"\n', age: 50 }],
};
const types = Object.fromEntries(Object.entries(columns).map(([name, [type]]) => [name, type]));
const awkward = DataStream.fromValues(types, [Object.values(columns).map(([, value]) => value), { id: 2 }]);

describe.each([
  ['out.csv', files.CsvSink, files.CsvSource, (path) => `read_csv('${path}', all_varchar=true)`],
  ['out.csv.gz', files.CsvSink, files.CsvSource, (path) => `read_csv('${path}', all_varchar=true)`],
  ['out.json', files.JsonSink, files.JsonSource, (path) => `read_json('${path}')`],
  ['out.jsonl.gz', files.JsonLinesSink, files.JsonSource, (path) => `read_json('${path}')`],
  ['out.parquet', files.ParquetSink, files.ParquetSource, (path) => `read_parquet('${path}')`],
  ['out.avro', files.AvroSink, files.AvroSource, undefined],
  ['out.orc', files.OrcSink, files.OrcSource, undefined],
])('%s', (name, Sink, Source, duckRead) => {
  it('gives back every type exactly', async () => {
    const path = scratchFile(name);
    expect(await awkward.to(Sink(path))).toBe(2);
    const stream = Source(path, { types }).toDataStream();
    expect(await typeNames(stream)).toEqual(types);
    expect(await textRows(stream)).toEqual(await textRows(awkward));
  });

  // DuckDB needs a download to read Avro, and has no ORC, so their own tests have other readers judge them.
  if (duckRead)
    it('is read the same by DuckDB', async () => {
      const path = scratchFile(name);
      await awkward.to(Sink(path));
      expect(
        await duckdb(
          `SELECT id::text AS id, zip, epoch_us(seen::timestamptz) AS seen FROM ${duckRead(path)}`,
        ),
      ).toEqual([
        { id: '6705362103919221351', zip: '0916', seen: '-86400000001' },
        { id: '2', zip: null, seen: null },
      ]);
    });

  it('keeps the sign of zero', async () => {
    const path = scratchFile(name);
    const types = { v: 'double', l: 'list<double>' };
    const rows = Array.from({ length: 50 }, (_, at) => (at % 2 ? [-0, [-0]] : [0, [0]]));
    await DataStream.fromValues(types, rows).to(Sink(path));
    expect((await Source(path, { types }).toDataStream().collect()).map((row) => row.values)).toEqual(rows);
  });

  it('never rounds a mapped value to a scale that was inferred', async () => {
    const path = scratchFile(name);
    const rates = files
      .JsonSource(scratchFile('in.json', '{"rate":0.5,"same":1.25,"s":{"l":[0.5]}}'))
      .toDataStream();
    await rates
      .map((row) => ({ ...row.toObject(), rate: row.get('rate') * 0.19, s: { l: [0.125] } }))
      .to(Sink(path));
    const stream = Source(path).toDataStream();
    expect(await textRows(stream)).toEqual([['0.095', '1.25', '{"l":[0.125]}']]);
    expect(await typeNames(stream)).toMatchObject({ rate: 'decimal(18,3)', same: 'decimal(18,2)' });
  });

  it('holds no rows when there are none', async () => {
    const path = scratchFile(name);
    await awkward.take(0).to(Sink(path));
    expect(await Source(path).toDataStream().count()).toBe(0);
  });

  it('is left as it was by a failure on the last row', async () => {
    const path = scratchFile(name, 'earlier');
    const rows = [...Array.from({ length: 5000 }, (_, n) => [n]), ['x']];
    await expect(DataStream.fromValues({ n: 'int' }, rows).to(Sink(path))).rejects.toThrow(/row 5001/);
    expect(readdirSync(dirname(path))).toEqual([name]);
    expect(readFileSync(path, 'utf8')).toBe('earlier');
  });

  it('is named when it is missing', async () => {
    await expect(Source(scratchFile(name)).toDataStream().count()).rejects.toThrow(
      /there is no file .*out\./,
    );
  });
});

it('reads Parquet that DuckDB wrote', async () => {
  const path = scratchFile('duck.parquet');
  await duckdb(
    `COPY (SELECT 6705362103919221351 AS id, {'px': -2.25::decimal(38,5)} AS s, [1, NULL] AS l) TO '${path}'`,
  );
  const [row] = await files.ParquetSource(path).toDataStream().collect();
  expect([row.get('id'), Number(row.get('s').px), row.get('l')]).toEqual([
    6705362103919221351n,
    -2.25,
    [1, null],
  ]);
});

it('refuses gzip that is cut short', async () => {
  const path = scratchFile('in.csv.gz', gzipSync('a\n1\n2\n').subarray(0, -9));
  await expect(files.CsvSource(path).toDataStream().count()).rejects.toThrow(/not a whole gzip file/);
});

it('writes to S3 and reads from it', async () => {
  const objects = new Map();
  const s3 = mockClient(S3Client);
  onTestFinished(() => s3.restore());
  s3.on(PutObjectCommand).callsFake(({ Bucket, Key, Body }) => objects.set(`${Bucket}:${Key}`, Body) && {});
  s3.on(GetObjectCommand).callsFake(({ Bucket, Key }) => ({
    Body: Readable.from(objects.get(`${Bucket}:${Key}`)),
  }));
  for (const location of ['s3://exports/a/b.csv.gz', 's3://exports/c.csv']) {
    await awkward.to(files.CsvSink(location));
    expect(await textRows(files.CsvSource(location, { types }).toDataStream())).toEqual(
      await textRows(awkward),
    );
  }
  expect([...objects.keys()]).toEqual(['exports:a/b.csv.gz', 'exports:c.csv']);
});
