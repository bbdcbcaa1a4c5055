import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { scratchFolder } from '../support/duckdb.js';
import { compilePrograms } from '../support/program.js';

const program = await compilePrograms('lib/cli/main.ts');
const inFolder = (folder) => ({ env: { ...process.env, TMPDIR: folder } });

it('reads standard input, and writes nothing but rows to standard output', () => {
  const folder = scratchFolder();
  const pipe = (input, ...words) =>
    spawnSync(process.execPath, [...program(), 'convert', '-', '-', ...words], {
      input,
      ...inFolder(folder),
    });
  const first = pipe('1,0.50\n2,9\n', '--no-header', '--to', 'orc');
  expect(String(first.stderr)).toBe('Wrote 2 rows.\n');
  expect(String(pipe(first.stdout, '--where', 'column2 < 1').stdout)).toBe('column1,column2\n1,0.50\n');
  expect(readdirSync(folder)).toEqual([]);
});

it('leaves no temporary file when it is stopped', async () => {
  const folder = scratchFolder();
  const child = spawn(
    process.execPath,
    [...program(), 'convert', '-', join(folder, 'out.csv')],
    inFolder(folder),
  );
  await vi.waitUntil(() => readdirSync(folder, { recursive: true }).length > 1, { timeout: 60_000 });
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([null, 'SIGTERM']);
  expect(readdirSync(folder)).toEqual([]);
});
