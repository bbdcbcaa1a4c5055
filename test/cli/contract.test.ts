import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { inScratchFolder } from '../support/live-table.js';
import { compilePrograms, runHere } from '../support/program.js';

const folder = mkdtempSync(join(tmpdir(), 'tailrace-cli-'));
afterAll(() => rmSync(folder, { recursive: true }));
const cli = await compilePrograms('lib/cli/main.ts');

/** Whatever happens, the CLI must print no stack trace and no password. */
function checked(result: { code: unknown; out: string; err: string }) {
  expect(result.out + result.err).not.toMatch(/^\s+at .*:\d+|hunter2/m);
  return result;
}

const wordsOf = (line: string) => line.split(' ').filter(Boolean);

/** Runs the CLI as a process, in a folder of its own. */
function tailrace(line: string, ...more: string[]) {
  return new Promise<any>((done) =>
    execFile(process.execPath, [...cli(), ...wordsOf(line), ...more], { cwd: folder }, (error, out, err) =>
      done({ code: error?.code ?? 0, out, err }),
    ),
  ).then(checked);
}

/** The same entry point in this process, which is much quicker. */
const here = (line: string, ...more: string[]) =>
  runHere('lib/cli/main.ts', [...wordsOf(line), ...more]).then(checked);

const commandsIn = (help: string) =>
  Array.from(
    (help.split('Commands:')[1] ?? '').split('\n\n')[0].matchAll(/^ {2}(?!help)(\w+)/gm),
    ([, name]) => name,
  );

const EVENTS = resolve('examples/orders/events.json');
const MAPPINGS = resolve('examples/orders/mappings.yaml');

describe('every command', () => {
  it('has help with an example, takes --json, and is in the manual', async () => {
    const manual = readFileSync('docs/cli.md', 'utf8');
    const { out } = await tailrace('--help');
    expect(out).toContain('Example');
    const pending = commandsIn(out);
    expect(pending).toEqual(expect.arrayContaining(['init', 'run', 'quarantine']));
    for (const command of pending) {
      const { code, out: help } = await here(`${command} --help`);
      const subcommands = commandsIn(help);
      expect(code).toBe(0);
      expect(help).toMatch(RegExp(`Examples?:\\n  tailrace ${command} `));
      expect(manual).toContain(`\`${command}`);
      if (subcommands.length) pending.push(...subcommands.map((name) => `${command} ${name}`));
      else expect(help).toContain('--json');
    }
  });

  it('gives the version', async () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(await tailrace('--version')).toEqual({ code: 0, out: `${version}\n`, err: '' });
  });

  // This waits for seconds between its attempts to connect, so it runs beside the next.
  it.concurrent('exits 1 with a message when the database is out of reach', async () => {
    const { code, out, err } = await tailrace('status --db mysql://app:hunter2@127.0.0.1:1/shop');
    expect(out + err).toMatch(/^error: /m);
    expect(code).toBe(1);
  });

  it.concurrent('prints just JSON under --json, and exits 0', async () => {
    const json = async (line: string, ...more: string[]) => {
      const { code, out, err } = await tailrace(line, ...more, '--json');
      expect(code, err).toBe(0);
      return JSON.parse(out);
    };
    expect((await json('init', EVENTS)).mappings).toHaveLength(1);
    expect((await json('plan --mappings mappings.yaml', EVENTS)).records).toBe(8);
    expect((await json('doctor --mappings mappings.yaml', EVENTS)).errors).toBe(0);
    expect(readdirSync(folder).sort()).toEqual(['mappings.yaml', 'schema.sql']);
    expect((await json('run --mappings', MAPPINGS, EVENTS)).sql.quarantined).toBe(2);
    expect((await json('status')).tables).toMatchObject([
      { table: 'public.orders', quarantined: 1 },
      { table: 'public.orders_log', quarantined: 1 },
      { sink: 'parquet', table: 'Orders', quarantined: 1 },
    ]);
    expect(await json('quarantine list')).toHaveLength(3);
    expect(await json('quarantine show')).toHaveLength(2);
    expect((await json('redrive --dry-run --lake .tailrace/lake --mappings', MAPPINGS)).redriven).toBe(1);
    expect((await json('mappings validate mappings.yaml')).valid).toEqual(['orders']);
    expect((await json('convert table:orders orders.csv --db .tailrace/db')).rows).toBe(2);
    expect((await json('compact')).failures).toEqual([]);
    expect(await json('views')).toMatchObject([{ prefix: 'orders' }]);
  });

  it('counts a record that both sinks refuse once', async () => {
    writeFileSync(join(folder, 'unknown.json'), '{"hello":1}');
    const { out } = await tailrace('run --quarantine held unknown.json --mappings', MAPPINGS);
    expect(out).toContain('  1 × the format is unknown');
  });

  it("does not hide the SDK's warning about an old Node", async () => {
    const { err } = await tailrace('mappings list');
    expect(err).toMatch(/^error: cannot read the mappings/m);
    expect(err.includes('NodeVersionSupportWarning')).toBe(Number.parseInt(process.versions.node, 10) < 22);
  });

  const URL = 'postgres://app:hunter2@127.0.0.1:1/shop';
  const MALFORMED = 'postgres://app:hunter2/#@127.0.0.1:1/shop';

  it.each([
    '',
    URL,
    'init',
    `init x --engine ${URL}`,
    `plan --bd=${URL} --mappings m x`,
    'plan x',
    `doctor --limit ${URL}`,
    `status ${URL}`,
    'run x',
    'backfill',
    'verify',
    'redrive',
    'quarantine',
    'quarantine list --since yesterday',
    'mappings validate',
    `convert ${URL} ${MALFORMED}`,
    'compact --lake',
    'views lake',
  ])('exits 2 for the wrong usage "%s"', async (line) => {
    const run = line === '' || line === URL ? tailrace : here;
    expect(await run(line)).toMatchObject({
      code: 2,
      out: '',
      err: expect.stringMatching(/^(?:error: |Usage: )/),
    });
  });

  it.each([
    `init --out elsewhere ${URL}`,
    `plan --mappings ${URL} x`,
    `plan --mappings M --db ${MALFORMED} E`,
    `doctor --mappings ${URL} --db ${MALFORMED} ${URL}`,
    'status --db host=127.0.0.1;password=hunter2',
    `run --mappings M --db ${MALFORMED} E`,
    `backfill --mappings M --db ${MALFORMED} ${MALFORMED}#orders`,
    `verify --mappings M --db ${MALFORMED} ${MALFORMED}#orders`,
    `redrive --mappings missing.yaml --db ${URL}`,
    `quarantine list --quarantine ${URL}`,
    `mappings validate ${URL}`,
    'convert missing.csv out.json',
    `compact --lake ${URL}`,
    `views --lake ${URL}`,
  ])('exits 1 with a message for "%s"', async (line) => {
    inScratchFolder();
    const { code, out, err } = await here(
      '',
      ...line.split(' ').map((word) => ({ M: MAPPINGS, E: EVENTS })[word] ?? word),
    );
    expect(out + err).toMatch(/^error: /m);
    expect(code).toBe(1);
  });
});
