import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { mockClient } from 'aws-sdk-client-mock';
import { afterAll, beforeEach, describe, expect, it } from 'vitest';
import { openStore } from '../../lib/files/file.js';
import { folderStore } from '../../lib/files/folder-store.js';
import type { Store } from '../../lib/files/store.js';
import { scratchFolder } from '../support/duckdb.js';

async function keysOf(store: Store, prefix = '') {
  const keys = [];
  for await (const { key } of store.list(prefix)) keys.push(key);
  return keys;
}

describe('a folder store', () => {
  it('reads an object whole, by range and as a stream', async () => {
    const store = folderStore(scratchFolder());
    await store.put('a/b', 'hello');
    const reads = [
      await store.get('a/b'),
      await store.getRange('a/b', 1, 3),
      await buffer(store.stream('a/b')),
    ];
    expect(reads.map(String)).toEqual(['hello', 'el', 'hello']);
    await store.delete('a/b');
    await store.delete('a/b');
    expect([await store.get('a/b'), await store.getRange('a/b', 0, 1)]).toEqual([undefined, undefined]);
  });

  it('lists by prefix in key order, as S3 does', async () => {
    const store = folderStore(scratchFolder());
    for (const key of ['b', 'a/z/1', 'a.x', 'a0', 'a/y']) await store.put(key, '');
    expect(await keysOf(store, 'a')).toEqual(['a.x', 'a/y', 'a/z/1', 'a0']);
    expect(await keysOf(store, 'a/z')).toEqual(['a/z/1']);
    expect(await keysOf(store, 'none/')).toEqual([]);
  });

  it('keeps the old object when a streamed write fails', async () => {
    const store = folderStore(scratchFolder());
    await store.put('a', 'old');
    async function* broken() {
      yield Buffer.from('half');
      throw new Error('cut');
    }
    await expect(store.put('a', broken())).rejects.toThrow('cut');
    expect(String(await store.get('a'))).toBe('old');
  });

  it('lets one of several conditional writers win', async () => {
    const store = folderStore(scratchFolder());
    for (const round of ['create', 'replace']) {
      const version = (await store.getVersioned('a'))?.version;
      const won = await Promise.all([1, 2, 3, 4].map((n) => store.putIf('a', round + n, version)));
      expect(won.filter(Boolean)).toHaveLength(1);
    }
    expect(await keysOf(store)).toEqual(['a']);
  });

  it('refuses a key that leads out of its folder', async () => {
    await expect(folderStore(`${scratchFolder()}/inner`).put('../a', '')).rejects.toThrow('leads out');
  });
});

describe('an S3 store', () => {
  const s3 = mockClient(S3Client);
  const failure = (name: string, httpStatusCode: number) =>
    new S3ServiceException({ name, $fault: 'client', $metadata: { httpStatusCode } });
  beforeEach(() => void s3.reset());
  afterAll(() => s3.restore());

  it('keeps keys relative to its prefix across pages', async () => {
    s3.on(ListObjectsV2Command, { Bucket: 'b', Prefix: 'lake/a' })
      .resolvesOnce({ Contents: [{ Key: 'lake/a1' }], NextContinuationToken: 'more' })
      .resolvesOnce({ Contents: [{ Key: 'lake/a2' }] });
    const store = openStore('s3://b/lake/');
    expect([store.location, openStore('s3://b').location]).toEqual(['s3://b/lake', 's3://b']);
    expect(await keysOf(store, 'a')).toEqual(['a1', 'a2']);
  });

  it('uploads a stream', async () => {
    s3.on(PutObjectCommand).resolves({});
    await openStore('s3://b').put('k', Readable.from([new Uint8Array([97]), new Uint8Array([98])]));
    expect(String(s3.commandCalls(PutObjectCommand)[0]?.args[0].input.Body)).toBe('ab');
  });

  it('tells a missing object and a lost race from denied access', async () => {
    const store = openStore('s3://b');
    s3.on(GetObjectCommand).rejectsOnce(failure('NoSuchKey', 404)).rejects(failure('AccessDenied', 403));
    s3.on(PutObjectCommand, { IfNoneMatch: '*' }).rejects(failure('PreconditionFailed', 412));
    s3.on(PutObjectCommand, { IfMatch: 'v1' }).rejects(failure('AccessDenied', 403));
    expect([await store.get('k'), await store.putIf('k', '')]).toEqual([undefined, false]);
    await expect(store.get('k')).rejects.toMatchObject({ name: 'AccessDenied' });
    await expect(store.putIf('k', '', 'v1')).rejects.toMatchObject({ name: 'AccessDenied' });
  });

  it('is the only kind of address that opens', () => {
    expect(() => openStore('gs://b')).toThrow('give a path or s3://');
  });
});
