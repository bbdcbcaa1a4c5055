import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { GetParametersByPathCommand, SSMClient } from '@aws-sdk/client-ssm';
import { mockClient } from 'aws-sdk-client-mock';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { SetupError } from '../../../lib/event/errors.js';
import { loadHashKey } from '../../../lib/mapping/secrets.js';
import { cachedMappings } from '../../../lib/mapping/ssm/cache.js';
import { mappingOf } from '../support.js';

const ssm = mockClient(SSMClient);
const text = (name, source = 'T') => `{ name: ${name}, source: ${source}, sql: {} }`;
let problems: string[];
let unread: string[];
let load;

/** One parameter a page, after an empty one. */
function store(values) {
  const pages = [[], ...Object.entries(values).map(([name, Value]) => [{ Name: `/p/${name}`, Value }])];
  ssm.on(GetParametersByPathCommand).callsFake(({ NextToken = 0 }) => ({
    Parameters: pages[NextToken],
    NextToken: pages[+NextToken + 1] && String(+NextToken + 1),
  }));
}

async function sourcesLater() {
  vi.advanceTimersByTime(60_000);
  return (await load()).map(({ source }) => source);
}

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['Date'] });
  ssm.reset();
  problems = [];
  unread = [];
  load = cachedMappings('/p', {
    brokenMapping: (problem) => problems.push(problem),
    mappingsUnread: (problem) => unread.push(problem),
  });
});
afterEach(() => vi.useRealTimers());

it('reads every page once a minute, and keeps unedited mappings identical', async () => {
  store({ a: text('a'), b: text('b') });
  const [first] = await Promise.all([load(), load()]);
  await load();
  expect([first.length, ssm.calls().length]).toEqual([2, 3]);
  await sourcesLater();
  expect(await load()).toBe(first);
  store({ a: text('a', 'U') });
  expect(await sourcesLater()).toEqual(['U']);
});

it('keeps the last good version through an outage and a broken edit, while other edits go on', async () => {
  store({ a: text('a'), b: text('b') });
  await load();
  ssm.on(GetParametersByPathCommand).rejects(new Error('throttled'));
  expect(await sourcesLater()).toEqual(['T', 'T']);
  store({ a: 'name: [', b: text('b', 'U') });
  expect(await sourcesLater()).toEqual(['T', 'U']);
  expect(unread).toEqual([expect.stringMatching(/throttled/)]);
  expect(problems).toEqual([expect.stringMatching(/ssm:\/p\/a.*\n.*last good/)]);
});

it('holds records while a mapping has no good version, or there are none', async () => {
  store({ a: text('a'), b: 'name: b' });
  await expect(load()).rejects.toThrow(SetupError);
  store({});
  await expect(load()).rejects.toThrow(/no mappings/);
  store({ a: text('a') });
  vi.advanceTimersByTime(1000);
  expect(await load()).toHaveLength(1);
});

it('asks less and less often while it has nothing to give, and at least twice a minute', async () => {
  ssm.on(GetParametersByPathCommand).rejects(new Error('throttled'));
  const asked = [];
  for (let second = 0; second < 90; second++) {
    await expect(load()).rejects.toThrow('throttled');
    if (ssm.calls().length > asked.length) asked.push(second);
    vi.advanceTimersByTime(1000);
  }
  expect(asked).toEqual([0, 1, 2, 5, 12, 27, 57, 87]);
  expect(problems).toEqual([]);
});

it('reads a hash key once, tries again after a failure, and refuses a short one', async () => {
  const secrets = mockClient(SecretsManagerClient);
  const SecretString = 'sixteen bytes or more';
  secrets
    .on(GetSecretValueCommand)
    .rejectsOnce(new Error('denied'))
    .resolvesOnce({ SecretString })
    .resolves({ SecretString: 'short' });
  const mapping = mappingOf({ hashKeySecret: 'key' });
  await expect(loadHashKey(mapping)).rejects.toThrow(SetupError);
  expect([await loadHashKey(mapping), await loadHashKey(mapping)].map(String)).toEqual([
    SecretString,
    SecretString,
  ]);
  await expect(loadHashKey(mappingOf({ hashKeySecret: 'other' }))).rejects.toThrow(/guess/);
  expect(await loadHashKey(mappingOf())).toBeUndefined();
});
