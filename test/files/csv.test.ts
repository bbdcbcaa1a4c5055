import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readCsv } from '../../lib/files/csv/read.js';
import { DataStream } from '../../lib/library/data-stream.js';
import { CsvSink, CsvSource } from '../../lib/library/files.js';
import { duckdb } from '../support/duckdb.js';
import { scratchFile, textRows, typeNames } from '../support/files.js';

const read = (content, options?) => CsvSource(scratchFile('in.csv', content), options).toDataStream();

describe('inferring types', () => {
  it.each([
    ['int', '1', '-2147483648'],
    ['long', '1', '6705362103919221351'],
    ['decimal(38,0)', '1', '9223372036854775808'],
    ['decimal(18,2)', '1', '-2.20'],
    ['decimal', '0.1', '1'.repeat(39)],
    ['boolean', 'true', 'false'],
    ['date', '2024-02-29', '1969-12-31'],
    ['timestamp', '2024-01-01T00:00:00.000001Z'],
    ['datetime', '2024-01-01T10:00:00'],
    ['string', '1', '0916'],
    ['string', '1', '+441234'],
    ['string', '1', '1E5'],
    ['string', '1', '-0'],
    ['string', '2024-01-01', '2023-02-29'],
    ['string', '01/02/2024'],
    ['string', '2024-01-01T00:00:00.000000001Z'],
    ['string', '2024-01-01T00:00:00+02:00'],
    ['string', '2024-01-01T00:00:00Z', '2024-01-01T00:00:00'],
  ])('chooses %s for %s, %s and keeps the values', async (type, ...values) => {
    const stream = read(`v\n${values.join('\n')}\n`);
    expect(await typeNames(stream)).toEqual({ v: type });
    expect((await textRows(stream)).flat()).toEqual(values);
  });

  it('reads scientific notation exactly', async () => {
    expect(await textRows(read('v\n1.5e-7\n2\n'))).toEqual([['0.00000015'], ['2']]);
  });

  it('takes the last row into account', async () => {
    const notices = new Set();
    const stream = read(`id,v\n${'1,7\n'.repeat(50_000)}2,n/a`, { onNotice: (each) => notices.add(each) });
    expect(await typeNames(stream)).toEqual({ id: 'int', v: 'string' });
    expect([...notices]).toEqual([expect.stringMatching(/"v" was kept as text.*line 50002/)]);
    expect(await textRows(stream.drop(49_999))).toEqual([
      ['1', '7'],
      ['2', 'n/a'],
    ]);
  });

  it('names the line and column that a declared type does not fit, but not the value', async () => {
    const error = await read('a,b\n"x\ny",1\nz,secret\n', { types: { b: 'int' } })
      .count()
      .catch((e) => e);
    expect(error.message).toMatch(/in\.csv: line 4, column "b": the value is not a number/);
    expect(error.message).not.toContain('secret');
  });

  it('keeps decimal commas as text until told, and says so', async () => {
    const notices = [];
    const text = 'px;n\n1,5;1.234\n';
    expect((await textRows(read(text, { onNotice: (each) => notices.push(each) })))[0][0]).toBe('1,5');
    expect(notices).toEqual([expect.stringMatching(/"px".*decimal comma/)]);
    expect(await typeNames(read(text, { decimalComma: true }))).toEqual({ px: 'decimal(18,1)', n: 'string' });
    expect(await textRows(read(text, { decimalComma: true }))).toEqual([['1.5', '1.234']]);
  });
});

describe('files as spreadsheets save them', () => {
  const clean = 'id,name,px\n1,Zoë €,2.5\n2,,-3\n';
  it.each([
    ['a byte-order mark', `\ufeff${clean}`],
    ['semicolons', clean.replaceAll(',', ';')],
    ['a space after each comma', clean.replaceAll(',', ', ')],
    ['tabs', clean.replaceAll(',', '\t')],
    ['a sep= line', `sep=:\r\n${clean.replaceAll(',', ':')}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['CR', clean.replaceAll('\n', '\r')],
    ['mixed line ends', clean.replace('\n', '\r\n')],
    ['no last line end', clean.trimEnd()],
    ['blank rows', `\n,,\n${clean.replaceAll('\n', '\n,,\n \n')}`],
    ['a title', `Prices\n${clean}`],
    ['a padded title', `Prices,,\n,,\n${clean}`],
    ['a title with a comma', `Prices, March\n\n${clean.replaceAll(',', ';')}`],
    ['empty columns', clean.replace(/^.+$/gm, ',$&,,')],
    ['spaces around names', clean.replace('id,name', 'id , name')],
    ['everything quoted', '"id","name","px"\r\n"1","Zoë €","2.5"\r\n"2","","-3"\r\n'],
    ['UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le'), { encoding: 'utf-16le' }],
    ['Windows-1252', Buffer.from(clean.replace('€', '\x80'), 'latin1'), { encoding: 'windows-1252' }],
  ])('reads %s', async (_, content, options?) => {
    const stream = read(content, options);
    expect(await typeNames(stream)).toEqual({ id: 'int', name: 'string', px: 'decimal(18,1)' });
    expect(await textRows(stream)).toEqual([
      ['1', 'Zoë €', '2.5'],
      ['2', null, '-3'],
    ]);
  });

  it.each([
    ['', /no header/],
    ['Who,,What\nid,name,px\n1,a,2\n', /lines 1 and 2 both look like headers/],
    ['a,a\n1,2\n', /columns 1 and 2 the same name/],
    ['a,b\n1,2\n3\n4,5\n', /line 3 has 1 of the header's 2 values/],
    ['a,b\n1,2\n3,4,5\n', /line 3 has a value in column 3/],
    ['a,b\n1,2\n3,"x\n4,5\n', /line 3: a quoted value does not end/],
    ['a,b\n1,2\n3,"x"y\n4,"z"\n', /line 3: a quoted value does not end/],
    ['name\nSmith, John\nDoe, Jane\n', /either could be the header/],
    [Buffer.from('a\nZoë\n', 'latin1'), /not utf-8 text.*encoding/],
    [Buffer.from('a,b\n', 'utf16le'), /UTF-16/],
  ])('refuses %j and names the cause', async (content, message) => {
    await expect(read(content).count()).rejects.toThrow(message);
  });

  it('refuses a row that never ends before it has read the file', async () => {
    async function* endless() {
      yield 'a,b\n1,"';
      for (;;) yield 'x\n'.repeat(1 << 15);
    }
    await expect(readCsv(endless)).rejects.toThrow(/line 2: the row is longer than 16 MiB/);
  });
});

describe('writing', () => {
  async function write(schema, rows, options?) {
    const path = scratchFile('out.csv');
    await DataStream.fromValues(schema, rows).to(CsvSink(path, options));
    return path;
  }

  it('disarms formulas and leaves negative numbers alone', async () => {
    const rows = [
      ['=1+1', -1],
      ['@SUM(A1)', -2.5],
      ['-2+3', 0],
      [' +cmd', 0],
      ['-7.5', 0],
      ['a;=1', 0],
    ];
    const schema = { '=h': 'string', n: 'decimal' };
    expect(readFileSync(await write(schema, rows), 'utf8')).toBe(
      `'=h,n\n'=1+1,-1\n'@SUM(A1),-2.5\n'-2+3,0\n' +cmd,0\n-7.5,0\n"a;=1",0\n`,
    );
    expect(readFileSync(await write(schema, [rows[0]], { keepFormulas: true }), 'utf8')).toBe(
      '=h,n\n=1+1,-1\n',
    );
  });

  it('keeps a row of nulls', async () => {
    const path = await write({ n: 'int' }, [[1], [null], [2]]);
    expect(await textRows(CsvSource(path).toDataStream())).toEqual([['1'], [null], ['2']]);
  });

  it('writes any text so that DuckDB reads it back, and so do we, however the chunks fall', async () => {
    const text = fc.option(fc.string({ unit: fc.constantFrom(...'a,;"\n\r é😀') }));
    const rows = fc.sample(fc.tuple(fc.constant('k'), text, text), { seed: 7, numRuns: 500 });
    const path = await write({ k: 'string', a: 'string', b: 'string' }, rows, { keepFormulas: true });
    const theirs = await duckdb(`FROM read_csv('${path}', header=true, delim=',', allow_quoted_nulls=false)`);
    expect(theirs.map(Object.values)).toEqual(rows);
    for (const size of [1, 7, 4096]) {
      const { batches } = await readCsv(async function* () {
        yield* readFileSync(path, 'utf8').match(new RegExp(`.{1,${size}}`, 'gs'));
      });
      const ours = [];
      for await (const batch of batches) ours.push(...batch);
      expect(ours).toEqual(rows);
    }
  });
});
