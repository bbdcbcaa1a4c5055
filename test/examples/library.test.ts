import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { duckdb, scratchFolder } from '../support/duckdb.js';
import { compilePrograms } from '../support/program.js';

const examples = resolve('examples/library');
// It takes in the examples, so that one run of the compiler checks both.
const tsconfig = resolve('test/library/types/tsconfig.json');
const run = promisify(execFile);

const prints =
  (...expected) =>
  (lines) =>
    expect(lines).toEqual(expected);

const checks = {
  'logger-quickstart.ts': prints(
    JSON.stringify([1, 2, 3].map((id) => [id, '2018-10-01T00:00:00', 31.14159])),
  ),
  'logger-builders.ts': prints('[[1,"MSFT"],[2,"MSFT"]]', '[[1,"Added",3]]', '[[4,"AAPL",25,227.26]]'),
  'logger-variants.ts': prints(
    '[["Added",1,100]]',
    '[["Added",1,100],["ModifiedOld",1,100],["ModifiedNew",1,200],["Added",2,100],["Removed",1,200]]',
    '[["Added",1,100],["ModifiedNew",1,200],["Added",2,100],["Removed",1,200]]',
  ),
  'sql-sink.ts': prints('{"id":2,"project":"Sluice","npv":-310.20}'),
  'event-functions.ts': prints(
    'MYSCHEMA.POSAUTHORIZATIONS',
    '6705362103919221351 COMPANY 5A',
    'COMPANY 5A NOT_UPDATED',
  ),
  async 'csv-to-parquet.ts'(_, folder) {
    expect(await duckdb(`FROM read_parquet('${folder}/output_npv.pq')`)).toEqual([
      { id: 1, project: 'Weir', npv: '1250.75' },
      { id: 4, project: 'Turbine', npv: '98000.10' },
    ]);
  },
  async 'custom-schema.ts'(_, folder) {
    const found =
      await duckdb(`SELECT NAME, SALARY, typeof(SALARY) AS type, CREATION_TIME > '2020-01-01' AS recent
      FROM (SELECT PERSON_DETAILS.* FROM '${folder}/people.parquet')`);
    expect(found.map(Object.values)).toEqual([
      ['Fred', '50000.99000', 'DECIMAL(38,5)', true],
      ['Gary', '20000.34000', 'DECIMAL(38,5)', true],
      ['Alice', '99999.98000', 'DECIMAL(38,5)', true],
    ]);
  },
  'table-to-json.ts'(_, folder) {
    const text = readFileSync(join(folder, 'DBR2JSON.json'), 'utf8');
    expect(text).toContain('"PRIMARY_ACCOUNT":6705362103919221351,');
    expect(JSON.parse(text)).toMatchObject([
      { TableName: 'MYSCHEMA.POSAUTHORIZATIONS', data: { EXP: '0916', AUTH_AMOUNT: 2.2, CITY: 'Quicksand' } },
    ]);
  },
};

const program = await compilePrograms(...Object.keys(checks).map((name) => join(examples, name)));

it.each(Object.keys(checks))('runs %s', async (name) => {
  const folder = scratchFolder();
  const { stdout, stderr } = await run(process.execPath, program(name), { cwd: folder });
  expect(stderr).toBe('');
  await checks[name](stdout.trimEnd().split('\n'), folder);
});

it('has a check for every example', () => {
  const programs = readdirSync(examples).filter((name) => name.endsWith('.ts') && name !== 'trades.ts');
  expect(programs.sort()).toEqual(Object.keys(checks).sort());
});

it('compiles the examples, and types rows by their schemas', async () => {
  expect(
    (await run('node_modules/.bin/tsc', ['-p', tsconfig, '--singleThreaded']).catch((failure) => failure))
      .stdout,
  ).toBe('');
});
