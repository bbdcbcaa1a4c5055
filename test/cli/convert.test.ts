import { existsSync, readFileSync } from 'node:fs';
import { beforeEach, expect, it, vi } from 'vitest';
import { convertCommand } from '../../lib/cli/convert.js';
import { duckdb } from '../support/duckdb.js';
import { scratchFile } from '../support/files.js';

const CSV =
  'id,zip,npv,ok,seen\n6705362103919221351,0916,10.50,TRUE,2024-01-01 10:00\n2,1234,-3,FALSE,\n3,5,9,TRUE,\n';
let printed;

beforeEach(() => {
  printed = [];
  const spies = ['log', 'error'].map((name) =>
    vi.spyOn(console, name).mockImplementation((line) => printed.push(line)),
  );
  return () => spies.map((spy) => spy.mockRestore());
});

const convert = (...args) =>
  convertCommand()
    .exitOverride()
    .configureOutput({ writeErr() {} })
    .parseAsync(args, { from: 'user' });

it('filters and selects into Parquet', async () => {
  const output = scratchFile('out.parquet');
  await convert(scratchFile('in.csv', CSV), output, '--where', 'npv > 9.5', '--select', 'zip,id', '--json');
  expect(await duckdb(`FROM '${output}'`)).toEqual([{ zip: '0916', id: '6705362103919221351' }]);
  expect(JSON.parse(printed[0])).toEqual({ rows: 1, notices: [] });
});

it('leaves the spelling of CSV alone, and still compares numbers as numbers', async () => {
  const output = scratchFile('out.csv');
  await convert(scratchFile('in.csv', CSV), output, '--where', 'npv > 9 OR npv < 0');
  expect(readFileSync(output, 'utf8')).toBe(CSV.replace('3,5,9,TRUE,\n', ''));
});

it('compares two columns of numbers as numbers, whatever the output', async () => {
  const output = scratchFile('out.csv');
  await convert(scratchFile('in.csv', 'a,b\n10,9\n9,10\n'), output, '--where', 'a > b');
  expect(readFileSync(output, 'utf8')).toBe('a,b\n10,9\n');
});

it('says what it assumed and what it changed', async () => {
  const output = scratchFile('out.tsv');
  await convert(scratchFile('in.csv', 'Report;\n;\nid;note\n1;=A1\n'), output);
  expect(readFileSync(output, 'utf8')).toBe("id\tnote\n1\t'=A1\n");
  expect(printed).toEqual([
    expect.stringMatching(/header is on line 3/),
    expect.stringMatching(/apostrophe/),
    'Wrote 1 row.',
  ]);
});

it('loads a table, loads it again by key, and exports it', async () => {
  const [input, db, output] = [scratchFile('in.csv', CSV), scratchFile('db'), scratchFile('out.jsonl')];
  await expect(convert(`${db}#npv`, output)).rejects.toThrow(/no database in/);
  expect(existsSync(db)).toBe(false);
  await convert(input, 'table:npv', '--db', db, '--key', 'id', '--types', 'npv:decimal(38,5)');
  await convert(input, `${db}#npv`);
  await convert(`${db}#npv`, output, '--select', 'id', 'zip', '--where', 'id > 2');
  expect(readFileSync(output, 'utf8')).toBe('{"id":3,"zip":"5"}\n{"id":6705362103919221351,"zip":"0916"}\n');
});

it("reads a file in its notation into a table's own types, and leaves the table's text as it was written", async () => {
  const [db, output] = [scratchFile('db'), scratchFile('out.csv')];
  await convert(scratchFile('in.csv', 'px,day,note\n0.5,2024-01-01,x\n'), `${db}#t`);
  const input = scratchFile('in.csv', '1.234,567;03/01/2024;12,50\nNA;NA;TRUE\n');
  await convert(
    input,
    `${db}#t`,
    '--columns',
    'PX,day,note',
    '--decimal-comma',
    '--date-format',
    'dd/MM/yyyy',
    '--null',
    'NA',
  );
  await convert(`${db}#t`, output, '--where', "note <> 'x'");
  expect(readFileSync(output, 'utf8')).toBe('px,day,note\n,,TRUE\n1234.567,2024-01-03,"12,50"\n');

  const parquet = scratchFile('out.parquet');
  await convert(`${db}#t`, parquet);
  expect(printed.at(-2)).toMatch(/"px" was written as text.*--types/);
  await convert(`${db}#t`, parquet, '--types', 'px:decimal(9,3)');
  expect(await duckdb(`SELECT sum(px) AS px FROM '${parquet}'`)).toEqual([{ px: '1235.067' }]);
});

it.each([
  ['out.xlsx', /save its sheet as CSV/],
  ['out.parqet', /format of out.parqet is unknown/],
  ['table:t', /give --db/],
  ['postgres://me:secret@127.0.0.1/db', /^(?!.*secret).*DATABASE#TABLE/],
])('takes %s for wrong usage', async (output, message) => {
  await expect(convert('in.csv', output)).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringMatching(message),
  });
});

it('does not write over its input', async () => {
  const path = scratchFile('in.csv', CSV);
  await expect(convert(path, path, '--where', 'id = 2')).rejects.toThrow(/would replace the input/);
});
