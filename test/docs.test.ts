import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { readContext } from '../infra/context.js';
import { tailraceProgram } from '../lib/cli/program.js';
import { parseMappings } from '../lib/mapping/load.js';
import { dynamoRecord } from '../lib/testing/events.js';
import { documentedMappingsRun } from './conformance/documented.js';
import { blocks, PAGES, textOf } from './support/docs.js';
import { itemChange, testLake } from './support/lake.js';
import { openRig } from './support/rig.js';

it('has no kind of snippet that goes unchecked', () => {
  const languages = PAGES.flatMap((page) => textOf(page).match(/(?<=^```)\w+/gm) ?? []);
  expect(new Set(languages)).toEqual(new Set(['json', 'sh', 'sql', 'text', 'ts', 'yaml']));
  expect(new Set(blocks('sql').map(({ page }) => page))).toEqual(
    new Set(['docs/guarantees.md', 'docs/lake.md']),
  );
});

it.each(blocks('yaml'))('$page: mapping $index is valid', ({ code, page }) => {
  expect(parseMappings(code, page)).not.toEqual([]);
});

documentedMappingsRun(['embedded', 'lake']);

it.each(blocks('json'))('$page: context $index is valid', ({ code }) => {
  expect(readContext(code)).toHaveProperty('dynamoTables');
});

const commands = blocks('sh').flatMap(({ code }) => code.match(/(?<=^(?:npx )?tailrace )[^|\n]+/gm) ?? []);

it.each(commands)('the CLI accepts: tailrace %s', async (line) => {
  const accepted = new Error('accepted');
  const program = tailraceProgram().hook('preAction', () => Promise.reject(accepted));
  const words = line.match(/"[^"]*"|'[^']*'|\S+/g)?.map((word) => word.replace(/^["']|["']$/g, ''));
  await expect(program.parseAsync(words, { from: 'user' })).rejects.toBe(accepted);
});

it('names only scripts that exist', () => {
  const named = PAGES.flatMap((page) => textOf(page).match(/(?<=npm run )[\w:]+/g) ?? []);
  expect(Object.keys(JSON.parse(textOf('package.json')).scripts)).toEqual(expect.arrayContaining(named));
});

it('has TypeScript that compiles', () => {
  // Inside the project, so that the snippets find its packages.
  mkdirSync('.tailrace', { recursive: true });
  const folder = mkdtempSync('.tailrace/snippets-');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const { page, index, code } of blocks('ts'))
    writeFileSync(join(folder, `${page.replace(/\W/g, '-')}-${index}.ts`), code);
  const paths = {
    tailrace: ['../../lib/index.ts'],
    'tailrace/cdk': ['../../infra/index.ts'],
    'tailrace/testing': ['../../lib/testing/index.ts'],
  };
  const config = {
    extends: '../../tsconfig.json',
    compilerOptions: { noEmit: true, rootDir: '../..', paths },
    include: ['*.ts'],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  expect(
    spawnSync('node_modules/.bin/tsc', ['-p', folder, '--singleThreaded'], { encoding: 'utf8' }),
  ).toMatchObject({
    stdout: '',
    status: 0,
  });
});

const NOON = Date.UTC(2025, 2, 1, 12) / 1000;

it('has an as-of query that finds the version of that moment in SQL', async () => {
  const [[mapping], [query]] = ['yaml', 'sql'].map((language) => blocks(language, ['docs/guarantees.md']));
  const rig = await openRig('embedded', '', parse(mapping.code));
  const change = (sequence, status, time) =>
    dynamoRecord({ table: 'Orders', op: 'update', keys: { id: 'a' }, newImage: { status }, sequence, time });
  await rig.send(change(1, 'PLACED', NOON - 60), change(2, 'PAID', NOON + 60));
  expect(await rig.query(`SET TIME ZONE 'UTC'; ${query.code}`)).toMatchObject([{ status: 'PLACED' }]);
});

it('has an as-of query that finds the version of that moment in the lake', async () => {
  const lake = testLake();
  await lake.write(
    itemChange(1, 'A-17', { status: 'PLACED' }, { time: NOON - 60 }),
    itemChange(2, 'A-17', { status: 'PAID' }, { time: NOON + 60 }),
  );
  const [current, asOf] = blocks('sql', ['docs/lake.md'])[0].code.split(';');
  expect(await lake.query(current)).toMatchObject([{ status: 'PAID' }]);
  expect(await lake.query(asOf)).toMatchObject([{ status: 'PLACED' }]);
});

it.each([...PAGES, 'CHANGELOG.md'])('%s links only to pages and headings that exist', (page) => {
  const anchorsOf = (path) =>
    textOf(path)
      .match(/(?<=^#+ ).*/gm)
      ?.map((title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
  const broken = (textOf(page).match(/(?<=\]\()(?!https?:)[^)\s]+(?=\))/g) ?? []).filter((link) => {
    const [file, anchor] = link.split('#');
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(path) || (anchor && !anchorsOf(path)?.includes(anchor));
  });
  expect(broken).toEqual([]);
});
