import { afterEach, describe, expect, it, vi } from 'vitest';
import { compactCommand, viewsCommand } from '../../lib/cli/lake.js';
import { duckdb, scratchFolder } from '../support/duckdb.js';
import { scratchFile } from '../support/files.js';
import { itemChange, testLake } from '../support/lake.js';

afterEach(() => void vi.restoreAllMocks());

async function run(command, ...words: string[]) {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  await command().parseAsync(words, { from: 'user' });
  return log.mock.lastCall?.[0];
}

async function twoFiles() {
  const lake = testLake({ parquet: { prefix: "it's [1]" } });
  await lake.write(itemChange(1, 'a', { n: 1 }));
  await lake.write(itemChange(1, 'a', { n: 1 }), itemChange(2, 'a', { n: 2 }));
  return lake;
}

describe('tailrace compact', () => {
  it("merges the mappings' files, once", async () => {
    const lake = await twoFiles();
    const words = [
      '--mappings',
      scratchFile('m.json', JSON.stringify(lake.mappings)),
      '--lake',
      lake.store.location,
    ];
    expect(await run(compactCommand, ...words)).toBe(
      'Merged 2 files into 1: 2 rows written, 1 repeats dropped.',
    );
    expect(await run(compactCommand, ...words)).toBe('Nothing to merge.');
  });

  it('says so when the folder is not a lake', async () => {
    await expect(run(compactCommand, '--lake', scratchFolder())).rejects.toThrow(
      'holds nothing; check --lake',
    );
  });
});

describe('tailrace views', () => {
  it('prints SQL that DuckDB runs', async () => {
    const sql = await run(viewsCommand, '--lake', (await twoFiles()).store.location);
    expect(await duckdb(`${sql} FROM it_s__1__current`)).toEqual([{ id: 'a', n: '2' }]);
  });
});
