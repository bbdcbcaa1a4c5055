import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { Glue } from '@aws-sdk/client-glue';
import { paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { paginateGetParametersByPath, SSM } from '@aws-sdk/client-ssm';
import { Upload } from '@aws-sdk/lib-storage';
import { afterAll, describe, expect, it } from 'vitest';
import { startLocalAws } from '../../../lib/testing/stand-ins/local-aws.js';

const aws = await startLocalAws({ database: false });
const { endpoint } = aws;
afterAll(() => aws.close());

describe('Glue', () => {
  const glue = new Glue({ endpoint });
  const DatabaseName = aws.env.TAILRACE_GLUE_DATABASE;
  const refusal = (call: Promise<unknown>) =>
    call.then(
      () => 'none',
      ({ name }) => name,
    );

  it('updates a table only from the version that it holds', async () => {
    const write = (Owner: string, VersionId?: string) => ({
      DatabaseName,
      TableInput: { Name: 'One', Owner },
      VersionId,
    });
    expect(await refusal(glue.updateTable(write('a')))).toBe('EntityNotFoundException');
    await glue.createTable(write('a'));
    expect(await refusal(glue.createTable(write('b')))).toBe('AlreadyExistsException');
    await glue.updateTable(write('c', '0'));
    expect(await refusal(glue.updateTable(write('d', '0')))).toBe('ConcurrentModificationException');
    const table = { Name: 'one', DatabaseName, Owner: 'c', VersionId: '1' };
    expect((await glue.getTable({ DatabaseName, Name: 'ONE' })).Table).toEqual(table);
    expect([(await glue.getTables({ DatabaseName })).TableList, aws.glueTables()]).toEqual([
      [table],
      [table],
    ]);
    await glue.updateTable(write('e'));
    await glue.deleteTable({ DatabaseName, Name: 'one' });
    expect(aws.glueTables()).toEqual([]);
  });

  it('has one database, and refuses what passes its limits', async () => {
    expect((await glue.getDatabases({})).DatabaseList).toEqual([{ Name: DatabaseName }]);
    expect(await refusal(glue.createTable({ DatabaseName: 'other', TableInput: { Name: 't' } }))).toBe(
      'EntityNotFoundException',
    );
    for (const TableInput of [
      { Name: 't'.repeat(256) },
      { Name: 't', ViewOriginalText: 'x'.repeat(409_601) },
      { Name: 't', StorageDescriptor: { Columns: [{ Name: 'two\nlines' }] } },
    ]) {
      expect(await refusal(glue.createTable({ DatabaseName, TableInput }))).toBe('ValidationException');
    }
  });
});

describe('S3', () => {
  const s3 = new S3({ endpoint });
  const read = async (input: any) => (await s3.getObject(input)).Body?.transformToString();

  it('puts on condition, reads ranges and deletes', async () => {
    const at = { Bucket: 'one', Key: 'a b/é?&+%.txt' };
    const { ETag } = await s3.putObject({ ...at, Body: 'first', IfNoneMatch: '*' });
    await expect(s3.putObject({ ...at, Body: 'x', IfNoneMatch: '*' })).rejects.toMatchObject({
      name: 'PreconditionFailed',
    });
    await s3.putObject({ ...at, Body: 'second', IfMatch: ETag });
    await expect(s3.putObject({ ...at, Body: 'x', IfMatch: ETag })).rejects.toThrow('pre-conditions');
    expect(await read({ ...at, Range: 'bytes=1-2' })).toBe('ec');
    expect(await read({ ...at, Range: 'bytes=-3' })).toBe('ond');
    expect((await s3.headObject(at)).ContentLength).toBe(6);
    await s3.deleteObject(at);
    await expect(read(at)).rejects.toMatchObject({ name: 'NoSuchKey' });
    await expect(s3.headObject(at)).rejects.toMatchObject({ name: 'NotFound' });
  });

  it('lists in pages and by folder', async () => {
    const keys = ['a/1', 'a/2', 'b<&>', 'c/1', 'd'];
    for (const Key of keys.toReversed()) await s3.putObject({ Bucket: 'two', Key, Body: Key });
    const pages = [];
    for await (const page of paginateListObjectsV2({ client: s3, pageSize: 2 }, { Bucket: 'two' })) {
      pages.push(page.Contents?.map(({ Key }) => Key));
    }
    expect(pages).toEqual([keys.slice(0, 2), keys.slice(2, 4), keys.slice(4)]);
    const { CommonPrefixes } = await s3.listObjectsV2({ Bucket: 'two', Delimiter: '/' });
    expect(CommonPrefixes).toEqual([{ Prefix: 'a/' }, { Prefix: 'c/' }]);
  });

  it('joins streamed chunks and uploaded parts', async () => {
    const bytes = randomBytes(6_000_000);
    const stream = () => Readable.from([bytes.subarray(0, 100_000), bytes.subarray(100_000)]);
    await s3.putObject({ Bucket: 'three', Key: 'chunks', Body: stream(), ContentLength: bytes.length });
    await new Upload({ client: s3, params: { Bucket: 'three', Key: 'parts', Body: stream() } }).done();
    expect(aws.objects('three').map(({ body }) => body.equals(bytes))).toEqual([true, true]);
  });
});

describe('Parameter Store', () => {
  const ssm = new SSM({ endpoint });

  it('pages by ten, and may end with an empty page', async () => {
    aws.putMapping(
      Array.from({ length: 20 }, (_, n) => ({ name: `m${n}`, source: 'T', sql: { table: 't' } })),
    );
    const sizes = [];
    for await (const page of paginateGetParametersByPath(
      { client: ssm },
      { Path: aws.env.TAILRACE_MAPPINGS_PATH },
    )) {
      sizes.push(page.Parameters?.length);
    }
    expect(sizes).toEqual([10, 10, 0]);
  });

  it.each([
    { Name: '/a/big', Value: 'x'.repeat(4097) },
    { Name: '/a/bigger', Value: 'x'.repeat(8193), Tier: 'Advanced' as const },
    { Name: '/a/nested', Value: '{{b}}' },
    { Name: '/aws/mine', Value: 'x' },
  ])('refuses $Name', async (input) => {
    await expect(ssm.putParameter(input)).rejects.toMatchObject({ name: 'ValidationException' });
  });

  it('overwrites only when asked, describes and deletes', async () => {
    const Name = '/b/c';
    await ssm.putParameter({ Name, Value: '1', Description: 'mine' });
    await expect(ssm.putParameter({ Name, Value: '2' })).rejects.toMatchObject({
      name: 'ParameterAlreadyExists',
    });
    const { Parameters } = await ssm.describeParameters({
      ParameterFilters: [{ Key: 'Path', Values: ['/b'] }],
    });
    expect(Parameters).toMatchObject([{ Name, Description: 'mine', Version: 1 }]);
    await ssm.deleteParameter({ Name });
    await expect(ssm.getParameter({ Name })).rejects.toMatchObject({ name: 'ParameterNotFound' });
  });
});

it('serves secrets', async () => {
  const client = new SecretsManager({ endpoint });
  aws.putSecret('key', 'value');
  expect((await client.getSecretValue({ SecretId: 'key' })).SecretString).toBe('value');
  await expect(client.getSecretValue({ SecretId: 'other' })).rejects.toMatchObject({
    name: 'ResourceNotFoundException',
  });
});
