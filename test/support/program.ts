import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, parse, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { afterAll, vi } from 'vitest';
import { V8_FLAGS } from './v8-flags.js';

const root = resolve(import.meta.dirname, '../..');

/** A program finds its files beside its sources, not beside its bundle. */
const keepLocations: Plugin = {
  name: 'keep-locations',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      loader: 'ts',
      contents: (await readFile(path, 'utf8'))
        .replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path)))
        .replaceAll('import.meta.dirname', JSON.stringify(dirname(path))),
    })),
};

/**
 * Compiles TypeScript programs once for a file of tests, where `tsx` would do so at every start.
 * Gives a function from a program's path to Node's arguments for it.
 */
export async function compilePrograms(...paths: string[]) {
  // Inside the project, so that the programs find its packages.
  mkdirSync(join(root, '.tailrace'), { recursive: true });
  const outdir = mkdtempSync(join(root, '.tailrace/programs-'));
  afterAll(() => rmSync(outdir, { recursive: true }));
  await build({
    absWorkingDir: root,
    entryPoints: paths,
    entryNames: '[name]',
    outdir,
    bundle: true,
    splitting: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    plugins: [keepLocations],
  });
  // Such a program ends before optimised JavaScript would pay.
  return (path = paths[0]) => [...V8_FLAGS, '--no-opt', join(outdir, `${parse(path).name}.js`)];
}

let runs = 0;

/** Runs a program's entry point in this process, for a test in which the process is not the point. */
export async function runHere(path: string, words: string[]) {
  const printed = { out: '', err: '' };
  const into = (name: string, end: string) => (text) => {
    printed[name] += text + end;
    return true;
  };
  const spies = [
    vi.spyOn(process, 'argv', 'get').mockReturnValue(['node', path, ...words]),
    vi.spyOn(process.stdout, 'on').mockReturnThis(),
    vi.spyOn(process.stdout, 'write').mockImplementation(into('out', '')),
    vi.spyOn(process.stderr, 'write').mockImplementation(into('err', '')),
    vi.spyOn(console, 'log').mockImplementation(into('out', '\n')),
    vi.spyOn(console, 'error').mockImplementation(into('err', '\n')),
  ];
  try {
    await import(`${join(root, path)}?run=${++runs}`);
    return { code: process.exitCode ?? 0, ...printed };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}
