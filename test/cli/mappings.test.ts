import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SSM } from '@aws-sdk/client-ssm';
import { afterAll, expect, it, vi } from 'vitest';
import { mappingsCommand } from '../../lib/cli/mappings.js';
import { STACK_OWNED_DESCRIPTION } from '../../lib/mapping/ssm/parameter.js';
import { startLocalAws } from '../../lib/testing/stand-ins/local-aws.js';
import { scratchFile } from '../support/files.js';

const aws = await startLocalAws({ database: false });
vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
const ssm = new SSM();
afterAll(() => aws.close());

const yaml = (name, more = '') => `# kept\nname: ${name}\nsource: T\nsql: { table: t }\n${more}`;

async function tailrace(...args) {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  vi.spyOn(console, 'error').mockImplementation(() => {});
  try {
    const command = mappingsCommand();
    for (const each of command.commands) each.exitOverride().configureOutput({ writeErr() {} });
    await command.parseAsync(args, { from: 'user' });
    const text = log.mock.calls.join('\n');
    return { text, json: args.includes('--json') && JSON.parse(text), code: process.exitCode ?? 0 };
  } finally {
    process.exitCode = undefined;
    vi.restoreAllMocks();
  }
}

it('validates a location given either way', async () => {
  const file = scratchFile('m.yaml', yaml('a'));
  expect((await tailrace('validate', file)).text).toBe('Valid: a');
  expect((await tailrace('validate', '--mappings', file, '--json')).json).toEqual({ valid: ['a'] });
  await expect(tailrace('validate')).rejects.toMatchObject({ exitCode: 2 });
});

it('pushes, lists, compares and pulls', async () => {
  const file = scratchFile('a.yaml', yaml('a'));
  const folder = dirname(file);
  const pushed = async () =>
    (await tailrace('push', folder, 'ssm:/one', '--json')).json.map(({ result }) => result);
  expect([await pushed(), await pushed()]).toEqual([['created'], ['unchanged']]);
  expect((await tailrace('list', '--path', '/one')).text).toMatch(/a +T +t \(replicate\) +active/);
  expect(await tailrace('diff', folder, 'ssm:/one')).toMatchObject({ text: 'No differences.', code: 0 });
  await tailrace('pull', 'ssm:/one', folder);
  expect(readFileSync(file, 'utf8')).toContain('# kept');

  writeFileSync(file, yaml('a', 'paused: true'));
  expect(await tailrace('diff', folder, 'ssm:/one')).toMatchObject({
    text: 'a: changed\n  paused: false in SSM, true here',
    code: 1,
  });
  await expect(tailrace('pull', 'ssm:/one', folder)).rejects.toThrow(/--force/);
  await tailrace('pull', 'ssm:/one', folder, '--force');
  expect(readFileSync(file, 'utf8')).toBe('name: a\nsource: T\nsql:\n  table: t\n');
  await tailrace('pull', 'ssm:/one', join(folder, 'all.json'));
  expect((await tailrace('diff', join(folder, 'all.json'), 'ssm:/one')).code).toBe(0);
});

it('mends a broken parameter, and keeps an advanced one advanced', async () => {
  await ssm.putParameter({ Name: '/two/a', Value: 'name: [', Type: 'String' });
  expect((await tailrace('list', 'ssm:/two', '--json')).json).toEqual([{ name: 'a', state: 'broken' }]);
  for (const length of [5000, 1]) {
    await tailrace('push', scratchFile('a.yaml', yaml('a', `exclude: [${'x'.repeat(length)}]`)), 'ssm:/two');
  }
  expect((await ssm.getParameter({ Name: '/two/a' })).Parameter).toMatchObject({
    Version: 3,
    Value: expect.stringContaining('["x"]'),
  });
});

it("pushes nothing when one mapping is too large or is a stack's", async () => {
  const Value = '{"name":"b","source":"U","sql":{}}';
  await ssm.putParameter({ Name: '/three/b', Value, Type: 'String', Description: STACK_OWNED_DESCRIPTION });
  const push = (second) =>
    tailrace('push', scratchFile('m.yaml', `${yaml('a')}---\n${second}`), 'ssm:/three');
  await expect(push(yaml('b'))).rejects.toThrow(/a stack owns/);
  await expect(push(yaml('c', `exclude: [${'x'.repeat(9000)}]`))).rejects.toThrow(/holds 8192/);
  expect((await ssm.getParametersByPath({ Path: '/three' })).Parameters).toMatchObject([{ Value }]);
});
