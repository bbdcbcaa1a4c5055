import { SSM } from '@aws-sdk/client-ssm';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { tailraceProgram } from '../../../lib/cli/program.js';
import { STACK_OWNED_DESCRIPTION } from '../../../lib/mapping/ssm/parameter.js';
import { dynamoRecord } from '../../../lib/testing/events.js';
import { startLocalAws } from '../../../lib/testing/stand-ins/local-aws.js';
import { eventsFile, invoke, mappingsFile } from '../../support/cli.js';
import { scratchFolder } from '../../support/duckdb.js';

const aws = await startLocalAws({ database: false });
vi.stubEnv('AWS_ENDPOINT_URL', aws.endpoint);
afterAll(() => aws.close());

const tailrace = (...words: string[]) => invoke(tailraceProgram, ...words);
const names = async (path: string) =>
  (await tailrace('mappings', 'list', path, '--json')).json.map(({ name }) => name);
const push = (path: string, mappings: object[], ...more: string[]) =>
  tailrace('mappings', 'push', mappingsFile(...mappings), path, ...more);

const BASE = {
  name: 'o',
  source: 'Orders',
  columns: { id: null, zip: { type: 'int' } },
  sql: { table: 'o', create: true },
};
const LAKE = { ...BASE, sql: undefined, parquet: { prefix: 'o' } };
const LOG = { ...BASE, sql: { ...BASE.sql, mode: 'log' } };
const typed = (type: string) => ({ columns: { id: null, zip: { type } } });

describe('mappings diff and push', () => {
  it.each([
    [
      BASE,
      { columns: { ...BASE.columns, city: null } },
      /no value in "city"\n +run: tailrace verify --repair --only o SOURCE/,
    ],
    [
      LAKE,
      { columns: { ...BASE.columns, city: null } },
      /in the lake, .*"city".*new prefix\n +run: tailrace backfill --only o SOURCE/,
    ],
    [BASE, { columns: { id: null } }, /"zip" is no longer filled/],
    [
      LOG,
      { mask: { zip: 'drop' } },
      /"zip" stays readable in the log\n +run: tailrace erase --table Orders --column zip/,
    ],
    [BASE, { where: 'zip > 1' }, /no longer takes stay\n +run: tailrace verify --repair/],
    [BASE, { keyColumns: ['zip'] }, /needs a rebuild/],
    [
      BASE,
      { sql: { table: 'p', create: true } },
      /if "o" has been renamed.*\n +run: tailrace backfill --only o/,
    ],
    [{ ...BASE, paused: true }, { paused: false }, /run: tailrace redrive --only o/],
  ])('say what a change means (%#)', async (old, change, meaning) => {
    await push('ssm:/meanings', [old], '--force');
    const next = { ...old, ...change };
    expect((await tailrace('mappings', 'diff', mappingsFile(next), 'ssm:/meanings')).text).toMatch(meaning);
    expect((await push('ssm:/meanings', [next])).text).toMatch(meaning);
  });

  it.each([
    [BASE, typed('date'), /ALTER TABLE "o" ALTER COLUMN "zip" TYPE date USING/],
    [{ ...BASE, sql: { table: 'o' } }, typed('string'), /ALTER TABLE "o" ALTER COLUMN "zip" TYPE text/],
    [LAKE, typed('string'), /the prefix holds it as int, not string; map it under a new name/],
    [BASE, { mask: { zip: 'redact' } }, /gives text, and column "zip" is int; set its type to string/],
    [LAKE, { explode: 'lines' }, /cannot change its key/],
  ])('refuse what a target cannot follow, unless forced (%#)', async (old, change, reason) => {
    await push('ssm:/refusals', [old], '--force');
    const next = { ...old, ...change };
    expect((await tailrace('mappings', 'diff', mappingsFile(next), 'ssm:/refusals')).text).toMatch(reason);
    await expect(push('ssm:/refusals', [next])).rejects.toThrow(reason);
    expect((await push('ssm:/refusals', [next], '--force', '--json')).json).toMatchObject([
      { result: 'updated' },
    ]);
  });

  it("check the set that would result, and prune or delete all but a stack's", async () => {
    const Value = JSON.stringify({ name: 'owned', source: 'U', sql: {} });
    await new SSM().putParameter({
      Name: '/set/owned',
      Value,
      Type: 'String',
      Description: STACK_OWNED_DESCRIPTION,
    });
    await push('ssm:/set', [LAKE]);
    await expect(push('ssm:/set', [{ ...LAKE, name: 'p' }])).rejects.toThrow(/"o" is still in SSM.*--prune/);
    await expect(push('ssm:/set', [{ ...LAKE, name: 'p', where: 'zip > 1' }])).rejects.toThrow(
      /both write Orders to the prefix "o"/,
    );
    expect(await names('ssm:/set')).toEqual(['o', 'owned']);
    await push(
      'ssm:/set',
      [
        { ...LAKE, name: 'p', exclude: ['ssn'] },
        { name: 'all', source: '*', sql: {} },
      ],
      '--prune',
    );
    await expect(tailrace('mappings', 'delete', 'p', 'owned', 'ssm:/set')).rejects.toThrow(/a stack owns/);
    await expect(tailrace('mappings', 'delete', 'p', 'alll', 'ssm:/set')).rejects.toThrow(
      /did you mean "all"/,
    );
    expect(await names('ssm:/set')).toEqual(['all', 'owned', 'p']);
    expect((await tailrace('mappings', 'delete', 'p', '--path', '/set')).text).toContain(
      'no longer hidden from "all"',
    );
    expect(await names('ssm:/set')).toEqual(['all', 'owned']);
  });
});

describe('a sample', () => {
  let sequence = 0;
  const item = (PK: string, SK: string, newImage: object) =>
    dynamoRecord({ table: 'Shop', op: 'insert', keys: { PK, SK }, newImage, sequence: ++sequence });
  const events = () =>
    eventsFile(
      item('USER#1', 'PROFILE', { email: 'Ann@example.com', GSI1PK: 'EMAIL#ann@example.com', zip: '0170' }),
      item('USER#1', 'ORDER#7', { address: { city: 'Oslo', note: 'ask ann@example.com' }, price: 2 }),
      item('USER#1', 'ORDER#monday#8', {}),
      item('USER#1', 'ORDER#monday#9', {}),
      item('ann#1', 'ANN#SMITH', {}),
    );
  const users = {
    name: 'users',
    source: 'Shop',
    keyTemplates: { PK: 'USER#{id}', SK: 'PROFILE' },
    mask: { email: 'redact' },
    parquet: { prefix: 'users' },
  };
  const orders = {
    name: 'orders',
    source: 'Shop',
    keyTemplates: { PK: 'USER#{user}', SK: 'ORDER#{id}' },
    columns: { id: null, city: 'address.city', twice: { expr: 'price * 2' } },
    keyColumns: ['id'],
    restColumn: 'rest',
    parquet: { prefix: 'orders' },
  };
  const UNMAPPED = '3 items fit no mapping of "Shop": 2 × (PK=USER#*, SK=ORDER#*#*), 1 × (PK=*#*, SK=ANN#*)';

  it.each(['plan', 'doctor'])(
    'shows %s masked values elsewhere, and items that fit no mapping, once each',
    async (command) => {
      const both = { ...users, sql: { table: 'users', create: true } };
      const { text } = await tailrace(command, '--mappings', mappingsFile(both, orders), events());
      expect(text.match(/"email" is masked.*?(?=;|$)/gm)).toEqual([
        '"email" is masked, but its value is also in "GSI1PK", which is written readable',
        '"email" is masked in "users", but its value is also in "address", which is written readable to "rest"',
      ]);
      expect(text.split(UNMAPPED)).toHaveLength(2);
      expect(text).not.toMatch(/example\.com|monday|smith/i);
      const meant = mappingsFile({ ...users, mask: { email: 'redact', GSI1PK: 'none' } });
      expect((await tailrace(command, '--mappings', meant, events())).text).not.toContain('is masked');
    },
  );

  it('shows plan every place that a value goes', async () => {
    const { json } = await tailrace('plan', '--mappings', mappingsFile(orders), events(), '--json');
    expect(
      Object.fromEntries(json.parquet[0].columns.map(({ source, targets }) => [source, targets])),
    ).toEqual({
      PK: ['rest'],
      SK: ['id'],
      address: ['city', 'rest'],
      price: ['twice', 'rest'],
    });
  });

  it('has doctor give a problem that two mappings share once', async () => {
    const paused = [users, orders].map((each) => ({ ...each, paused: true }));
    const { json } = await tailrace('doctor', '--mappings', mappingsFile(...paused), '--json');
    expect(json.findings).toMatchObject([
      { subject: 'mapping "users", mapping "orders"', problem: expect.stringContaining('paused') },
    ]);
  });

  it('is counted by run, and a type that the lake then holds cannot be changed', async () => {
    const lake = ['--lake', scratchFolder()];
    const run = await tailrace(
      'run',
      '--mappings',
      mappingsFile(users, orders),
      ...lake,
      '--quarantine',
      scratchFolder(),
      events(),
    );
    expect(run.text).toContain(UNMAPPED);
    const retyped = { ...users, columns: { zip: { type: 'int' } }, otherColumns: 'match' };
    const reason = 'the prefix holds it as string, not int';
    await expect(push('ssm:/lake', [retyped], ...lake)).rejects.toThrow(reason);
    const check = (command: string) =>
      tailrace(command, '--mappings', mappingsFile(retyped), ...lake, events());
    expect(await check('plan')).toMatchObject({ code: 1, text: expect.stringContaining(reason) });
    const { code, text } = await check('doctor');
    expect([code, text.split(reason).length]).toEqual([1, 2]);
  });
});
