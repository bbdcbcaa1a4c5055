import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { compilePrograms } from '../support/program.js';

const program = await compilePrograms('examples/run.ts');
const node = (...words: string[]) => promisify(execFile)(process.execPath, words);

/** Each printed table's rows, by its title. The lake's files are taken together. */
async function start(...words: string[]) {
  const { stdout } = await node(...program(), ...words);
  const tables: Record<string, string[]> = {};
  for (const block of stdout.trim().split('\n\n').slice(1)) {
    const [title, , ...rows] = block.split('\n');
    const name = title.replace(/^Table | file .*/, '');
    tables[name] = [...(tables[name] ?? []), ...rows.map((row) => row.trim().replace(/ {2,}/g, '|'))];
  }
  return { stdout, tables };
}

describe('npm start', () => {
  it('replicates and logs the orders, whatever came late, twice or broken', async () => {
    const { tables } = await start();
    const total = '123456789012345678901234567890123.45678';
    expect(tables.orders).toEqual([
      'A-1001|SHIPPED|2|59.90000|2025-03-03 09:00:58.120456+00',
      `A-1002|PLACED|1|${total}|2025-03-03 09:01:59+00`,
    ]);
    expect(tables.orders_log.map((row) => row.split('|').slice(1, 4).join(' '))).toEqual([
      'Added A-1001 PLACED',
      'Added A-1002 PLACED',
      'Added A-1003 PLACED',
      'ModifiedOld A-1001 PLACED',
      'ModifiedNew A-1001 PAID',
      'ModifiedOld A-1001 PAID',
      'ModifiedNew A-1001 SHIPPED',
      'Removed A-1003 PLACED',
    ]);
    expect(tables.Quarantine).toEqual(Array(3).fill(expect.stringContaining('column "quantity"')));
    expect(tables.Parquet).toHaveLength(7);
    expect(tables.Parquet).toContain(`insert|A-1002|PLACED|1|${total}|2025-03-03T09:01:59Z`);
  });

  it('splits a single-table design into three tables', async () => {
    expect((await start('single-table')).tables).toEqual({
      customers: ['17|gold|{"country": "NL"}', '42|basic|{"country": "JP", "newsletter": true}'],
      orders: ['501|17|2025-03-03|PAID'],
      order_lines: ['501|0|BOLT-M8|250'],
    });
  });

  it("replicates a DMS task's schema with a wildcard", async () => {
    expect((await start('dms-wildcard')).tables).toEqual({
      'replica.products': ['BOLT-M8|0.12'],
      'replica.stock': ['AMS|BOLT-M8|4750', 'OSA|BOLT-M8|800'],
      'replica.vendors': ['7|DE'],
    });
  });

  it('masks both sinks alike', async () => {
    const { stdout, tables } = await start('masking');
    const tokens = (rows: string[]) => rows.map((row) => /[\da-f]{64}/.exec(row)?.[0]);
    const [first, second, third] = tokens(tables.accounts);
    expect(first).toBe(third);
    expect(first).not.toBe(second);
    expect(tokens(tables.Parquet)).toEqual([first, second, third]);
    expect(tables.accounts[0]).toBe(
      `AC-1|{"brand": "visa", "number": "************1111"}|${first}|***-***-0143`,
    );
    expect(stdout).not.toMatch(/@example|not-a-real|41111|reception/);
  });

  it('names the examples when asked for another', async () => {
    await expect(node('--import', 'tsx', 'examples/run.ts', 'nope')).rejects.toMatchObject({
      code: 2,
      stderr: expect.stringContaining('single-table'),
    });
  });
});
