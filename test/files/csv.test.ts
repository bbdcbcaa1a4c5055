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
    expect(notices).toEqual([
      expect.stringMatching(/"px".*decimal comma/),
      expect.stringMatching(/"n".*--thousands/),
    ]);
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
    ['UTF-16 by its mark', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['big-endian UTF-16 by its mark', Buffer.from(`\ufeff${clean}`, 'utf16le').swap16()],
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

/** A file's names and rows as text, and what was said about it. */
async function outcome(content, options = {}, name = 'in.csv') {
  const notices = [];
  const source = CsvSource(scratchFile(name, content), {
    ...options,
    onNotice: (each) => notices.push(each),
  });
  const rows = await source.toDataStream().collect();
  const lines = [
    rows[0].schema.columns.map(({ name }) => name),
    ...rows.map((row) => row.values.map((value) => `${value}`)),
  ];
  return { table: lines.map((cells) => cells.join('|')).join('/'), notice: notices.join('\n') };
}

describe('files that could be read in two ways', () => {
  it.each([
    ['in.tsv', 'Last, First\tCity\nSmith, Anna\tBoston', 'Last, First|City/Smith, Anna|Boston', ''],
    ['in.tsv', 'Last, First\nSmith, Anna', 'Last, First/Smith, Anna', ''],
    ['in.tsv', 'a,b\nx,y', 'a|b/x|y', 'split at commas, not tabs'],
    ['in.txt', 'a,b,c\td\nw,x,y\tz', 'a,b,c|d/w,x,y|z', 'split at tabs, not commas'],
    ['in.csv', 'Name;Betrag, EUR\nA;12,50', 'Name|Betrag, EUR/A|12,50', 'split at semicolons.*--delimiter'],
    ['in.csv', 'Name, Ort;Betrag, EUR\nA, B;12,50', 'Name, Ort|Betrag, EUR/A, B|12,50', 'at semicolons'],
    ['in.csv', 'id,name,lat;lon\n1,x,52;13', 'id|name|lat;lon/1|x|52;13', 'split at commas, not semicolons'],
    [
      'in.csv',
      'a;n\nx;1.250\ny;12.000\nz;900',
      'a|n/x|1.250/y|12.000/z|900',
      '"n" was kept as text.*--thousands',
    ],
    ['in.csv', 'a;n\nx;1.250\ny;0.125', 'a|n/x|1.250/y|0.125', ''],
    ['in.csv', 'a,b\n1.0,x\n,\n\n3.0,z', 'a|b/1.0|x/3.0|z', 'skipped 1 empty row; --keep-empty-rows'],
    ['in.csv', 'a\n1\n\n\n3', 'a/1/3', 'skipped 2 empty rows'],
    ['in.csv', 'a,n\nx,1\nTotal,1', 'a|n/x|1/Total|1', 'line 3 looks like a row of totals'],
    ['in.csv', 'a, b, c\n1,"x, y", 2', 'a|b|c/1|x, y|2', ''],
    ['in.csv', 'n\n1\n2\nNA', 'n/1/2/NA', '--null'],
    ['in.csv', 'd\n03/01/2024', 'd/03/01/2024', '--date-format'],
    ['in.csv', 'id,name,2024,2023\n1,a,5,6', 'id|name|2024|2023/1|a|5|6', ''],
    ['in.csv', 'name,2024,2023\na,5,6', 'name|2024|2023/a|5|6', 'taken for the header.*--no-header'],
    ['in.csv', 'city,2024-01-01\na,5', 'city|2024-01-01/a|5', 'taken for the header.*--no-header'],
    ['in.csv', '0,1,2\n7,8,9', '0|1|2/7|8|9', 'taken for the header.*--no-header'],
  ])('reads %s %j, and says what it assumed', async (name, content, table, notice) => {
    expect(await outcome(content, {}, name)).toEqual({
      table,
      notice: notice && expect.stringMatching(notice),
    });
  });

  const money = { types: { n: 'decimal(9,2)' } };
  it.each([
    [
      '1,Anna,12.50\n2,Bo,3.00',
      {},
      '--no-header',
      { header: false },
      'column1|column2|column3/1|Anna|12.50/2|Bo|3.00',
    ],
    ['Anna,1990\nBo,1985', {}, '--no-header', { columns: ['who', 'born'] }, 'who|born/Anna|1990/Bo|1985'],
    [
      '2024-01-01,x,x',
      {},
      '--no-header',
      { header: false, schema: { d: 'date', a: 'string', b: 'string' } },
      'd|a|b/2024-01-01|x|x',
    ],
    ['size,10,20\nS,1,2', {}, '--header-line 1', { headerLine: 1 }, 'size|10|20/S|1|2'],
    ['a;n\nx;1.250', money, '--thousands', { thousands: '.' }, 'a|n/x|1250'],
    ['a;n\nx;1.250', money, '--thousands', { thousands: ',' }, 'a|n/x|1.25'],
    ['a;n\nx;1.234,50', money, '--decimal-comma', { decimalComma: true }, 'a|n/x|1234.50'],
    [
      'a;n\nx;1\u202f234,50',
      money,
      "--thousands ' '",
      { decimalComma: true, thousands: ' ' },
      'a|n/x|1234.50',
    ],
    ['n\n"1,234.50"', money, '--thousands ,', { thousands: ',' }, 'n/1234.50'],
    ['a,n\nNA,\\N\nx,1', money, '--null', { nulls: ['NA', '\\N'] }, 'a|n/null|null/x|1'],
    [
      'd\n03/01/2024',
      { types: { d: 'date' } },
      '--date-format',
      { dateFormat: 'dd/MM/yyyy' },
      'd/2024-01-03',
    ],
    ['a,b\n"say \\"hi\\"","c:\\\\"', {}, '--escape', { escape: '\\' }, 'a|b/say "hi"|c:\\'],
    ['a\tb\nx\t"5\ny\t6"', {}, '--quote none', { quote: false }, 'a|b/x|"5/y|6"'],
    ['a\tb\nx\t"5\ny\t6"', {}, `--quote '"'`, { quote: '"' }, 'a|b/x|5\ny\t6'],
    ['a,b\n1,"x \\"y\\", z"', {}, '--escape', { escape: '\\' }, 'a|b/1|x "y", z'],
    ['a\tb\nx\t"A" side', {}, '--quote none', { quote: false }, 'a|b/x|"A" side'],
  ])('stops at %j, and names the option that reads it', async (content, options, named, remedy, table) => {
    await expect(outcome(content, options)).rejects.toThrow(named);
    expect(await outcome(content, { ...options, ...remedy })).toEqual({ table, notice: '' });
  });

  it('keeps empty rows when asked, but not blank lines', async () => {
    expect((await outcome('a,b\n1,x\n,\n\n3,z\n', { keepEmptyRows: true })).table).toBe(
      'a|b/1|x/null|null/3|z',
    );
  });

  it('infers dates and times in the formats that it is given', async () => {
    const dateFormat = ['d.M.yyyy', 'MM/dd/yy h:mm a', 'dd MMM yyyy HH:mmXXX'];
    const stream = read('a,b,c,short\n3.1.2024,03/10/99 2:30 PM,01 Feb 2024 00:00+01:00,3.1.24', {
      dateFormat,
    });
    expect(await typeNames(stream)).toEqual({ a: 'date', b: 'datetime', c: 'timestamp', short: 'string' });
    expect(await textRows(stream)).toEqual([
      ['2024-01-03', '1999-03-10T14:30:00', '2024-01-31T23:00:00Z', '3.1.24'],
    ]);
    for (const wrong of ['DD/MM/YYYY', 'dd/mm/yyyy', 'yyyy-MM-dd hh:mm', '%d/%m/%Y']) {
      await expect(read('a\nx', { dateFormat: wrong }).count()).rejects.toThrow('is not a date format');
    }
  });

  it('reads 10,000 columns, and refuses more', async () => {
    const wide = (count) =>
      `${Array.from({ length: count }, (_, at) => `c${at}`)}\n${Array(count).fill(1)}\n`;
    expect((await read(wide(10_000)).collect())[0].get('c9999')).toBe(1);
    await expect(read(wide(200_000)).count()).rejects.toThrow('more than 10,000 columns');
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
